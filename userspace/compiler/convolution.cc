// SPDX-License-Identifier: MIT
#include "userspace/compiler/constants.h"
#include "userspace/compiler/conv_task.h"
#include "userspace/compiler/decline.h"
#include "userspace/compiler/gather.h"
#include "userspace/compiler/npu_operator.h"

namespace rocket::compiler {
namespace {

class NpuConvolution : public NpuOperator {
 public:
  NpuConvolution(ConvLayer layer, OutputForm form) : layer_(std::move(layer)) {
    // A tile's channels share one multiplier. If their scales lie too far apart, try narrower
    // tiles, down to one pass.
    for (int max_channels = kMaxDimension; max_channels > layer_.pass_channels();
         max_channels /= 2) {
      try {
        for (const Tile& tile : TileConvolution(layer_, max_channels)) {
          parts_.push_back({tile, {PlanOutputStage(layer_, tile.channels, form)}});
        }
        return;
      } catch (const Declined&) {
        parts_.clear();
      }
    }
    for (const Tile& tile : TileConvolution(layer_, layer_.pass_channels())) {
      Part& part = parts_.emplace_back(Part{tile, PlanOutputStages(layer_, tile.channels, form)});
      if (part.stages.size() > 1) part.gather = std::make_unique<Gather>(layer_, part.stages);
    }
  }

  NpuConvolution(ConvLayer layer, OutputForm form, const LayerPlan& plan)
      : layer_(std::move(layer)) {
    const std::vector<Tile> tiles = TilesOfPlan(layer_, plan);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const std::optional<Scaling>& scaling = plan.tiles[i].scaling;
      parts_.push_back({tiles[i],
                        {scaling ? OutputStageWith(layer_, tiles[i].channels, form, *scaling)
                                 : PlanOutputStage(layer_, tiles[i].channels, form)}});
    }
  }

  int64_t output_group_stride() const override {
    const int64_t pixels = int64_t{layer_.output().height()} * layer_.output().width();
    return layer_.depthwise() ? RoundUp(pixels, 4) : pixels;
  }

  int written_channels() const override { return layer_.output_channels(); }

  size_t tasks_per_image() const override {
    size_t tasks = 0;
    for (const Part& part : parts_) {
      tasks += part.stages.size() * part.tile.rows.size();
      if (part.gather) tasks += part.gather->tasks_per_image();
    }
    return tasks;
  }

  std::vector<Task> Emit(const Cube& input, const Cube& output,
                         MemoryPlanner& memory) const override {
    std::vector<Task> tasks;
    for (const Part& part : parts_) {
      const Cube slice = output.From(part.tile.channels.first / kGroupChannels);
      if (!part.gather) {
        EmitTile(part.tile, part.stages[0], input, slice, memory, tasks);
        continue;
      }
      const int groups = layer_.pass_channels() / kGroupChannels;
      const Cube scratch = memory.AddScratch(
          {groups * static_cast<int64_t>(part.stages.size()), output.layout.group_stride},
          layer_.input().batch());
      for (size_t i = 0; i < part.stages.size(); ++i) {
        EmitTile(part.tile, part.stages[i], input, scratch.From(i * groups), memory, tasks);
      }
      for (Task& task : part.gather->Emit(scratch, slice, memory)) tasks.push_back(std::move(task));
    }
    return tasks;
  }

 private:
  // With several stages, the tile is computed once for each, and the right channels are gathered.
  struct Part {
    Tile tile;
    std::vector<OutputStage> stages;
    std::unique_ptr<Gather> gather;
  };

  void EmitTile(const Tile& tile, const OutputStage& stage, const Cube& input, const Cube& output,
                MemoryPlanner& memory, std::vector<Task>& tasks) const {
    const TileConstants constants{
        memory.AddConstant(PackWeights(layer_, tile.channels, stage)),
        memory.AddConstant(PackCoefficients(layer_, tile.channels, stage)),
        memory.AddConstant(PackShiftWord(layer_, stage))};
    for (int image = 0; image < layer_.input().batch(); ++image) {
      for (const RowWindow& rows : tile.rows) {
        tasks.push_back(
            Encode({layer_, tile.channels, rows, stage, constants, input, output, image}));
      }
    }
  }

  ConvLayer layer_;
  std::vector<Part> parts_;
};

}  // namespace

std::unique_ptr<NpuOperator> PlanConvolution(const Graph& graph, const Operator& op,
                                             const CompileOptions& options, const LayerPlan* plan) {
  const OutputForm form = options.output_form;
  if (plan != nullptr) {
    return std::make_unique<NpuConvolution>(ConvLayer(graph, op, options, plan->packed_image), form,
                                            *plan);
  }
  try {
    return std::make_unique<NpuConvolution>(ConvLayer(graph, op, options), form);
  } catch (const Declined&) {
    if (options.channel_form == ChannelForm::kTrueCount) throw;
  }
  // It may fit the convolution buffer without its padding.
  CompileOptions tight = options;
  tight.channel_form = ChannelForm::kTrueCount;
  return PlanConvolution(graph, op, tight);
}

}  // namespace rocket::compiler
