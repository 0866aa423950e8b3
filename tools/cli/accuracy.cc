// SPDX-License-Identifier: MIT
#include "userspace/runtime/accuracy.h"

#include <fmt/core.h>

#include "tools/cli/commands.h"
#include "tools/cli/network.h"
#include "tools/cli/report.h"
#include "userspace/base/error.h"

namespace rocket::cli {

int Accuracy(const Options& options) {
  std::unique_ptr<Device> device;  // It must outlive the model.
  Network network(options, true);
  const Graph& graph = network.graph();
  const std::vector<Bytes> inputs = network.ReadInputs().data;
  device = OpenChosenDevice(options);
  network.model().Load(*device);
  Session session(network.model(), options.core);
  NoteDeclined(session.program());
  const std::vector<LayerScore> layers =
      ScoreLayers(graph, session, {inputs}, ProgressLine("comparing"));
  Require(!layers.empty(), "{} has no layer with an eight-bit output to score", options.model);

  Table table{{"#", "operator", "output", "runs on", "within 1", "bit-exact", "largest",
               "identical", "wrong channels"}};
  Json rows = Json::array();
  size_t passed = 0;
  int tolerance = 1;
  for (const auto& [op, score] : layers) {
    const Placement& placement = session.program().placements[op];
    const Tensor& output = graph.tensors[placement.output];
    const char* runs_on = placement.on_npu() ? "NPU" : "CPU";
    passed += score.passed();
    tolerance = std::max(tolerance, score.tolerance());
    table.push_back({std::to_string(op), placement.name, Describe(output.shape), runs_on,
                     fmt::format("{}/{}", score.ChannelsWithin(1), score.channels()),
                     fmt::format("{}/{}", score.ChannelsWithin(0), score.channels()),
                     std::to_string(score.LargestDifference()),
                     fmt::format("{:.3f}%", std::floor(score.IdenticalShare() * 1e5) / 1e3),
                     score.FailedChannels()});
    rows.push_back({{"index", op},
                    {"operator", placement.name},
                    {"runs_on", runs_on},
                    {"output", TensorJson(output)},
                    {"channels", score.channels()},
                    {"channels_within_1", score.ChannelsWithin(1)},
                    {"channels_exact", score.ChannelsWithin(0)},
                    {"largest_difference", score.LargestDifference()},
                    {"tolerance", score.tolerance()},
                    {"identical_share", score.IdenticalShare()}});
  }
  if (options.json) {
    PrintJson(
        {{"device", device->info().name}, {"passed", passed == layers.size()}, {"layers", rows}});
  } else {
    Print(table);
    fmt::print("{} of {} layers are within {} of exact arithmetic on {}\n", passed, layers.size(),
               tolerance == 1 ? "1" : fmt::format("1, or for a norm at most {},", tolerance),
               device->info().name);
  }
  return passed == layers.size() ? kExitDone : kExitFailed;
}

}  // namespace rocket::cli
