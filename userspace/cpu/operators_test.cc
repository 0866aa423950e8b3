// SPDX-License-Identifier: MIT
#include <gtest/gtest.h>

#include "userspace/base/half.h"
#include "userspace/cpu/operator_check.h"
#include "userspace/cpu/panels.h"

namespace rocket::cpu {
namespace {

TEST(FastOperators, AgreeWithTheReference) { CheckOperators(250); }

TEST(FastOperators, AgreeWithTheReferenceOnTheBaseline) {
  UseLoops(simd::Baseline());
  CheckOperators(60);
  UseLoops(simd::Best());
}

TEST(FastOperators, TurnScoresIntoPowersInHalves) {
  Random random(1);
  for (size_t count = 1; count < 200; ++count) {
    const simd::Loops& loops = count % 2 == 0 ? simd::Best() : simd::Baseline();
    std::vector<float> sums(count), factors(count, 0.5), values(count);
    for (float& sum : sums) sum = 300 - 35 * random.Fraction();
    if (count > 3) sums[3] = -INFINITY;
    const auto scale = [&](bool adds) {
      return loops.scale_scores(ToBytes(sums).data(), factors.data(), 1, count, adds,
                                values.data());
    };
    scale(false);
    const float largest = scale(true);
    ASSERT_EQ(values, sums);
    ASSERT_EQ(largest, std::ranges::max(sums));
    Bytes halves(2 * count);
    double total = loops.power_halves(values.data(), largest, count, halves.data());
    for (size_t i = 0; i < count; ++i) {
      const double exact = sums[i] - largest < -27 ? 0 : std::exp2(14.0 + sums[i] - largest);
      const float power = FromHalf(Load<uint16_t>(halves, 2 * i));
      ASSERT_NEAR(power, exact, exact * 6e-4);
      total -= power;
    }
    EXPECT_NEAR(total, 0, 0.1);
    sums[count / 2] = NAN;
    EXPECT_TRUE(std::isnan(scale(false)));
  }
}

Tensor Numbers(const Shape& shape, uint64_t seed) {
  Random random(seed);
  Tensor tensor{"numbers", DataType::kFloat32, shape};
  tensor.data = Generate(tensor, [&](size_t) { return random.Fraction() - 0.5; });
  return tensor;
}

// The reference would hold all the scores, so it is given only the last queries.
TEST(FastOperators, AttendCausallyOverManyTokens) {
  constexpr int kTokens = 2048, kSize = 8, kChecked = 30;
  const auto attend = [&](int queries, Evaluator evaluate) {
    const Tensor all = Numbers({kTokens, kSize}, 1);
    Tensor last{"queries", DataType::kFloat32, {queries, kSize}};
    last.data = all.data.Share(ByteView(all.data).last(last.bytes()));
    Tensor mask{"mask", DataType::kFloat32, {queries, kTokens}};
    mask.data = Generate(mask, [&](size_t i) {
      return i % kTokens > i / kTokens + kTokens - queries ? -HUGE_VAL : 0;
    });
    const std::vector tensors{last, Numbers(all.shape, 2), Numbers(all.shape, 3), mask,
                              last.Like()};
    const std::vector<ByteView> inputs{last.data, tensors[1].data, tensors[2].data, mask.data};
    return evaluate(tensors, {Attention{8, true}, {0, 1, 2, 3}, {4}}, inputs)[0];
  };
  const Bytes got = attend(kTokens, Evaluate), wanted = attend(kChecked, reference::Evaluate);
  RequireClose({"", DataType::kFloat32, {kChecked, kSize}}, ByteView(got).last(wanted.size()),
               wanted, 1e-6);
  // The first token sees only itself.
  EXPECT_EQ(Load<float>(got, 0), Load<float>(Numbers({1}, 3).data, 0));
}

TEST(FastOperators, RoundMeansOfStepsAsDefined) {
  Tensor in{"in", DataType::kInt8, {1, 32, 32, 5}, {{0.0123f}, {7}}}, out = in;
  out.shape = {1, 16, 16, 5};
  in.data = Random(1).Noise(in.bytes());
  const WindowAxis two{.kernel = 2, .stride = 2};
  const Operator pool{AveragePool{{two, two}}, {0}, {1}};
  const std::vector tensors{in, out};
  const ByteView inputs[] = {in.data};
  EXPECT_EQ(Evaluate(tensors, pool, inputs), reference::Evaluate(tensors, pool, inputs));
}

TEST(FastOperators, SkipTheZerosOfATransposedConvolution) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const auto between = [&](int low, int high) { return random.Between(low, high); };
    Tensor in = Numbers({between(1, 2), between(1, 6), between(1, 6), between(1, 5)}, seed);
    if (seed % 4 == 0) Store(in.data.Edit(), 0, HUGE_VALF);
    Tensor spread = in.Like(), out = in.Like();
    out.shape[3] = between(1, 9);
    Pad pad{Shape(4, 0), Shape(4, 1)};
    Convolution conv{.weights = 3, .bias = 4, .activation = Activation::kRelu};
    for (const int axis : {1, 2}) {
      WindowAxis& window = axis == 1 ? conv.window.y : conv.window.x;
      pad.before[axis] = between(-1, 4), pad.step[axis] = between(1, 3);
      spread.shape[axis] = in.shape[axis] * pad.step[axis] + between(3, 6);
      window.kernel = between(1, 4);
      out.shape[axis] =
          ApplyPadding(static_cast<Padding>(random.Flip()), spread.shape[axis], window);
    }
    const Shape kernel{out.shape[3], conv.window.y.kernel, conv.window.x.kernel, in.shape[3]};
    const std::vector tensors{in, spread, out, Numbers(kernel, 1), Numbers({kernel[0]}, 2)};
    const Operator first{pad, {0}, {1}}, second{conv, {1}, {2}};
    const Bytes between_them = Evaluate(tensors, first, std::vector<ByteView>{in.data})[0];
    const ByteView inputs[] = {between_them};
    Bytes got(out.bytes());
    PackedWeights packed;
    cpu::Run(tensors, second, inputs, std::vector<ByteSpan>{got}, &packed, &first);
    WithContext(fmt::format("seed {}", seed), [&] {
      RequireClose(out, got, reference::Evaluate(tensors, second, inputs)[0], 1e-6);
    });
  }
}

TEST(PackedWeights, AreSharedUntilTheirLastHolderEnds) {
  const Tensor weights = Numbers({20, 30}, 1);
  const PanelShape shape{1, 20, 1, 30, true};
  std::optional<PackedWeights> first(std::in_place), second(std::in_place);
  const std::weak_ptr<const Panels> packed = PackOperand(weights, weights.data, shape, &*first);
  EXPECT_EQ(PackOperand(weights, weights.data, shape, &*second), packed.lock());
  EXPECT_NE(PackOperand(weights, weights.data, {1, 30, 1, 20, false}, &*second), packed.lock());
  first.reset();
  EXPECT_FALSE(packed.expired());
  second.reset();
  EXPECT_TRUE(packed.expired());
}

}  // namespace
}  // namespace rocket::cpu
