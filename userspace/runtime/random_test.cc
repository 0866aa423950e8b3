// SPDX-License-Identifier: MIT
// Seeded random convolutions against exact arithmetic. ROCKET_RANDOM_CASES sets how many.
#include <cmath>
#include <iostream>
#include <map>

#include "userspace/runtime/random_layers.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

constexpr int kQuickCases = 150;

// Written from what boards have run, not from the compiler.
std::optional<std::string> LimitPassed(const Graph& graph) {
  const auto& conv = graph.operators[0].kind.Get<Convolution>();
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
