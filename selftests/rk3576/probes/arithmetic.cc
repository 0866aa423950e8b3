// SPDX-License-Identifier: MIT
// Probes of how a sum becomes a byte.
#include <algorithm>
#include <cmath>

#include "selftests/rk3576/probes/probe.h"

namespace rocket::selftest::rk3576 {
namespace {

using Readings = std::vector<std::pair<const char*, std::function<int64_t(int)>>>;

// Returns the name of the hypothesis that predicts exactly what the ramp gave.
std::string Classify(Bench& bench, const std::string& label, const Experiment& ramp,
                     const Readings& readings) {
  const Trial trial = bench.Try(label, Expect(ramp, readings[0].second));
  for (const auto& [name, result] : readings) {
    if (trial.done && trial.output == Expect(ramp, result).expected) return name;
  }
  return "";
}

// Changes one column of a ramp's table, for all of its channels.
template <typename T>
void PatchTable(Experiment& ramp, size_t column, const std::function<T(T)>& change) {
  const ByteSpan table = ConstantsToPatch(ramp.program, rdma::kCoefficientAddress);
  for (size_t channel = 0; channel < 32; ++channel) {
    const size_t at = channel / 8 * 64 + column + channel % 8 * sizeof(T);
    Store<T>(table, at, change(Load<T>(table, at)));
  }
}

std::string Floor(Bench& bench) {
  const Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 32}, 30).Convolve({}).graph();
  bench.Control("lifted through coefficient A",
                Experiment(graph, {{}, OutputForm::kFloorWithLift}));
  Experiment reported(graph, {{}, OutputForm::kFloor});
  const Bytes whole = reported.expected;
  for (uint8_t& byte : reported.expected) byte = byte < 0x80 ? byte : 0;
  bench.Control("the reported form is floored", reported);

  Experiment equal = reported;
  equal.expected = whole;
  Store<uint32_t>(ConstantsToPatch(equal.program, rdma::kShiftWordAddress), 0, 0x0404);
  const Trial trial = bench.Try("equal shifts", equal);
  if (trial.passed()) return "shift-word";
  if (!trial.done || !Within(trial.output, reported.expected, 1)) return "";
  // On the RK3588, this bit bypasses the stage's ReLU.
  const Trial bypassed = bench.Try("and bit 6 of 0x4038", equal.With(dpu::kBsControl, 0x1200c0));
  return bypassed.passed() ? "enable-bit" : "coefficient-a";
}

std::string Clamps(Bench& bench) {
  Experiment ramp = Expect(Ramp(4).With(dpu::kOutputShift, 16), [](int x) { return x - 128; });
  bench.Control("no clamps", ramp);
  ramp = ramp.With(dpu::kBnBypass, 0).With(dpu::kClampMin, 80).With(dpu::kSecondClampMin, 80);
  return Classify(bench, "clamps of 80 and 200",
                  ramp.With(dpu::kClampMax, 200).With(dpu::kSecondClampMax, 200),
                  {{"before-multiplier", [](int x) { return std::clamp(x, 20, 50) - 128; }},
                   {"after-multiplier", [](int x) { return std::clamp(x, 80, 200) - 128; }},
                   {"ignored", [](int x) { return x - 128; }}});
}

// Returns each rounding of `sign` * (x - `middle`) / 2, with `offset` added.
Readings Roundings(int sign, int middle, int offset) {
  const auto half = [=](int x) { return sign * (x - middle) / 2.0; };
  return {{"to-even", [=](int x) { return std::lrint(half(x)) + offset; }},
          {"up", [=](int x) { return std::lrint(std::floor(half(x) + 0.5)) + offset; }},
          {"away", [=](int x) { return std::lround(half(x)) + offset; }},
          {"offset-first", [=](int x) { return std::lrint(half(x) + offset); }}};
}

std::string ShiftTies(Bench& bench) {
  Experiment ramp = Ramp().With(dpu::kOutputOffset, 0);
  PatchTable<int32_t>(ramp, 0, [](int32_t bias) { return bias - 128; });
  bench.Control("sums of both signs", ramp);
  Store<uint32_t>(ConstantsToPatch(ramp.program, rdma::kShiftWordAddress), 0, 0x0101);
  return Classify(bench, "halved by the shift word", ramp, Roundings(1, 128, 0));
}

// Negative results come from a negative multiplier, which no floor can reach.
std::string OutputTies(Bench& bench) {
  const Experiment ramp = Ramp().With(dpu::kOutputOffset, 1);
  const Experiment negated = ramp.With(dpu::kOutputMultiplier, -0x4000);
  bench.Control("a negative multiplier", Expect(negated, [](int x) { return 1 - x; }));
  const std::string above =
      Classify(bench, "halved", ramp.With(dpu::kOutputShift, 15), Roundings(1, 0, 1));
  const std::string below = Classify(bench, "negated and halved",
                                     negated.With(dpu::kOutputShift, 15), Roundings(-1, 0, 1));
  // Above zero, rounding up and rounding away from zero are the same.
  return above == (below == "away" ? "up" : below) ? below : "";
}

std::string OutputShift(Bench& bench) {
  const auto shifted = [](int shift) {
    Experiment ramp = Ramp(64).With(dpu::kOutputShift, shift);
    PatchTable<int16_t>(ramp, 48, [=](int16_t /*gain*/) { return 1 << (shift - 20); });
    return Expect(ramp, [](int x) { return x - 128; });
  };
  bench.Control("a shift of 31", shifted(31));
  return Classify(bench, "a shift of 34", shifted(34),
                  {{"six-bits", [](int x) { return x - 128; }},
                   {"five-bits", [](int x) { return (int64_t{x} << 32) - 128; }}});
}

std::string ZeroPointByte(Bench& bench) {
  const Experiment ramp = Ramp(1, true);
  const auto with_bytes = [&](uint8_t first, uint8_t second) {
    Experiment changed = ramp;
    const ByteSpan bytes = ConstantsToPatch(changed.program, cna::kWeightAddress);
    for (size_t i = 0; i < 64; ++i) bytes[i] = i % 4 < 2 ? first : second;
    return changed;
  };
  bench.Control("the bytes -126 and 127", with_bytes(0x82, 0x7f));
  return Classify(bench, "the bytes -127 and 0x80", with_bytes(0x81, 0x80),
                  {{"plus-128", [](int x) { return x - 128; }},
                   {"minus-128", [](int x) { return std::max(128 - 255 * (x - 128), 0) - 128; }}});
}

}  // namespace

Probes ArithmeticProbes() {
  const char* const needs_lift =
      "results below the zero point are lost: run models with --output-form floor-with-lift";
  const char* const wrong_relu = "a ReLU or ReLU6 narrower than its output's range is wrong";
  const Hypothesis to_even{"to-even", "a tie goes to the even value"};
  const Hypothesis up{"up", "a tie goes up"};
  const Hypothesis away{"away", "a tie goes away from zero"};
  return {
      {"floor",
       "What floors the output at its zero point?",
       Floor,
       {{"shift-word", "unequal shifts do, and equal ones do not"},
        {"enable-bit", "a ReLU does, which bit 6 of 0x4038 bypasses", needs_lift},
        {"coefficient-a", "only a lift through coefficient A escapes it", needs_lift}},
       {&dpu::kBsControl}},
      {"clamps",
       "Where do the ReLU clamps act?",
       Clamps,
       {{"before-multiplier", "on the value that goes into the output multiplier"},
        {"after-multiplier", "on the value that comes out of it", wrong_relu},
        {"ignored", "nowhere", wrong_relu}},
       {&dpu::kClampMin, &dpu::kClampMax}},
      {"shift-ties", "How does the shift word round a tie?", ShiftTies, {to_even, up, away}},
      {"output-ties",
       "How does the output shift round a tie, with an odd offset?",
       OutputTies,
       {to_even, up, away, {"offset-first", "the offset is added first, then a tie goes to even"}}},
      {"output-shift",
       "How wide is the output shift?",
       OutputShift,
       {{"six-bits", "it reaches 63"},
        {"five-bits", "it wraps at 32", "layers with very small gains saturate"}},
       {&dpu::kOutputShift}},
      {"zero-point-byte",
       "What is 0x80 worth as a depthwise weight's second byte?",
       ZeroPointByte,
       {{"plus-128", "128, as the vendor's compiler takes it"}, {"minus-128", "-128"}}},
  };
}

}  // namespace rocket::selftest::rk3576
