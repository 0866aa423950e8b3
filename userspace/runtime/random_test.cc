// SPDX-License-Identifier: MIT
// Seeded random convolutions against exact arithmetic. ROCKET_RANDOM_CASES sets how many.
#include <cmath>
#include <iostream>
#include <map>

#include "userspace/graph/synthetic.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

constexpr int kQuickCases = 150;
constexpr double kMostMacs = 2e7;

// Each doubling is as likely as the next.
int Spread(Random& random, int most) {
  return std::min<int>(std::exp2(random.Fraction() * std::log2(most + 1)), most);
}

int AnyChannels(Random& random) { return random.Between(0, 19) == 0 ? 2048 : Spread(random, 2048); }

WindowAxis AnyAxis(Random& random) {
  return {random.Between(0, 7) == 0 ? Spread(random, 36) : Spread(random, 5),
          random.Between(0, 9) == 0 ? random.Between(1, 64) : Spread(random, 7)};
}

// The three zero points each go through all 256 values as `seed` counts.
Graph AnyShape(Random& random, int seed) {
  while (true) {
    const Shape input{1, Spread(random, 300), Spread(random, 300), AnyChannels(random)};
    LayerSpec spec{.window = {AnyAxis(random), AnyAxis(random)},
                   .depthwise = random.Between(0, 3) == 0,
                   .weight_zero_point = seed * 37 % 256,
                   .output_zero_point = (seed * 101 + seed / 256) % 256,
                   .scale_spread = random.Flip() ? 1.0 : 1 + Spread(random, 1000),
                   .activation = static_cast<Activation>(random.Flip() * random.Between(1, 3))};
    spec.channels = spec.depthwise ? input[3] : AnyChannels(random);
    const auto& [y, x] = spec.window;
    if (y.kernel <= input[1] && x.kernel <= input[2] && random.Flip())
      spec.padding = Padding::kValid;
    const double macs = 1.0 * DivideUp(input[1], y.stride) * DivideUp(input[2], x.stride) *
                        y.kernel * x.kernel * RoundUp(input[3], 32) *
                        (spec.depthwise ? 1 : RoundUp(spec.channels, 32));
    if (macs > kMostMacs || input[1] * input[2] * input[3] > 1 << 21) continue;
    const DataType type = random.Flip() ? DataType::kInt8 : DataType::kUint8;
    return SyntheticNetwork(random.Next(), type, input, seed % 256).Convolve(spec).graph();
  }
}

Graph AnyConvolution(int seed) {
  Random random(seed);
  Graph graph = AnyShape(random, seed);
  if (random.Between(0, 3) > 0) return graph;
  const int shared = random.Between(-30, 24);
  for (float& scale : graph.tensors[1].quantization.scales) {
    scale = std::ldexp(scale, shared - random.Flip() * random.Between(0, 20));
  }
  return graph;
}

// Written from what boards have run, not from the compiler.
std::optional<std::string> LimitPassed(const Graph& graph) {
  const auto& conv = std::get<Convolution>(graph.operators[0].kind);
  const Tensor& input = graph.tensors[0];
  const auto& [y, x] = conv.window;
  if (std::max(y.kernel, x.kernel) > 32) return "a kernel side over 32";
  const Tensor& output = graph.tensors[graph.outputs[0]];
  if ((y.stride > 7 && output.height() > 1) || (x.stride > 7 && output.width() > 1)) {
    return "a stride over 7";
  }
  const int64_t depth = RoundUp(input.channels(), 16) * y.kernel * x.kernel;
  if (!conv.depthwise && depth > 6144) return "input channels times taps over 6144";

  // A depthwise layer can go 64 channels at a time. What its weights leave is for the rows.
  const int64_t groups = DivideUp(std::min(input.channels(), conv.depthwise ? 64 : 8192), 16);
  const int64_t held = groups + (groups % 4 == 3);
  const int64_t weight_bytes = 32 * (conv.depthwise ? held * y.kernel * x.kernel : depth);
  const int64_t granules = DivideUp(input.width() * held, 4) * std::min(y.kernel, input.height());
  if (granules > 7168 - RoundUp(weight_bytes, 65536) / 64)
    return "one window's rows over the buffer";
  return std::nullopt;
}

TEST(RandomConvolutions, AreWithinOneOrBeyondALimit) {
  const char* const asked = std::getenv("ROCKET_RANDOM_CASES");
  const int count = asked != nullptr ? std::stoi(asked) : kQuickCases;
  std::map<std::string, int> tally;
  for (int seed = 0; seed < count; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = AnyConvolution(seed);
    const Program program = Compile(graph, {static_cast<ChannelForm>(seed % 3)});
    const Placement& placement = program.placements[0];
    // The host has then done the striding.
    const std::optional<std::string> limit =
        placement.route.ends_with("laid out as channels") ? std::nullopt : LimitPassed(graph);
    ASSERT_EQ(placement.on_npu(), !limit) << placement.why_cpu << limit.value_or("");
    ASSERT_EQ(placement.why_cpu.empty(), !limit);
    ExpectWithinOne(ScoreOnSim(graph, program));
    ++tally[limit ? "declined for " + *limit : "within 1 on the NPU"];
  }
  for (const auto& [outcome, cases] : tally) std::cout << cases << ' ' << outcome << '\n';
  EXPECT_GT(tally["within 1 on the NPU"], count / 2);
}

}  // namespace
}  // namespace rocket
