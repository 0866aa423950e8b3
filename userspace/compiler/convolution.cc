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
  NpuConvolution(ConvLayer layer, OutputForm form) : layer_(std::move(layer)), form_(form) {
    Divide();
  }

  NpuConvolution(ConvLayer layer, OutputForm form, const LayerPlan& plan)
      : layer_(std::move(layer)), form_(form) {
    const std::vector<Tile> tiles = TilesOfPlan(layer_, plan);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const std::optional<Scaling>& scaling = plan.tiles[i].scaling;
      parts_.push_back({tiles[i],
                        {scaling ? OutputStageWith(layer_, tiles[i].channels, form, *scaling)
                                 : PlanOutputStage(layer_, tiles[i].channels, form)}});
    }
  }

  NpuConvolution(ConvLayer layer, const Scaling& scaling)
      : layer_(std::move(layer)), form_(OutputForm::kEqualShifts) {
    for (const Tile& tile : TileConvolution(layer_, kMaxDimension)) {
      parts_.push_back({tile, {OutputStageWith(layer_, tile.channels, form_, scaling)}});
    }
  }

  int64_t output_group_stride() const override {
    return RoundUp(layer_.output().pixels(), layer_.depthwise() ? 4 : 1);
  }

  bool writes_zero_points() const override {
    return layer_.output_channels() % kGroupChannels == 0;
  }

  size_t tasks() const override {
    size_t tasks = 0;
    for (const Part& part : parts_) {
      tasks += part.stages.size() * part.tile.rows.size() * layer_.input().batch();
      if (part.gather) tasks += part.gather->tasks();
    }
    return tasks;
  }

  int64_t scratch_bytes() const override {
    int64_t most = 0;
    for (const Part& part : parts_) {
      if (part.gather) most = std::max(most, CopiesOf(part).Size(layer_.input().batch()));
    }
    return most;
  }

  void KeepToItsGroups() override {
    if (DivideUp(layer_.output_channels(), kGroupChannels) == Groups(layer_.output())) return;
    layer_ = layer_.WithTrueCounts();
    Divide();
  }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Cube& input = at.inputs[0];
    const ConvLayer layer = input.padded ? layer_ : layer_.CancellingPadding();
    if (!layer.packed_image()) {
      ReadGroups(input, Groups(layer.input()), DivideUp(layer.input_channels(), kGroupChannels),
                 layer.input(), memory);
    }
    std::vector<Task> tasks;
    for (const Part& part : parts_) {
      const Cube slice = at.output.From(part.tile.channels.first / kGroupChannels);
      if (!part.gather) {
        EmitTile(layer, part.tile, part.stages[0], input, slice, memory, tasks);
        continue;
      }
      const Cube scratch{at.scratch, CopiesOf(part)};
      const int groups = layer.pass_channels() / kGroupChannels;
      for (size_t i = 0; i < part.stages.size(); ++i) {
        const Cube copy = scratch.From(i * groups);
        EmitTile(layer, part.tile, part.stages[i], input, copy, memory, tasks);
        ReadGroups(copy, DivideUp(part.tile.channels.count, kGroupChannels), groups, layer.output(),
                   memory);
      }
      for (Task& task : part.gather->Emit({{scratch}, slice}, memory)) {
        tasks.push_back(std::move(task));
      }
    }
    return tasks;
  }

 private:
  // With several stages, the tile is computed once for each, and the right channels are gathered.
  struct Part {
    Tile tile;
    std::vector<OutputStage> stages;
    Plan gather;
  };

  // A tile's channels share one multiplier. If their scales lie too far apart, this tries narrower
  // tiles, down to one pass.
  void Divide() {
    for (int most = kMaxDimension; most > layer_.pass_channels(); most /= 2) {
      parts_.clear();
      try {
        for (const Tile& tile : TileConvolution(layer_, most)) {
          parts_.push_back({tile, {PlanOutputStage(layer_, tile.channels, form_)}});
        }
        return;
      } catch (const Declined&) {
        continue;
      }
    }
    parts_.clear();
    for (const Tile& tile : TileConvolution(layer_, layer_.pass_channels())) {
      Part& part = parts_.emplace_back(Part{tile, PlanOutputStages(layer_, tile.channels, form_)});
      if (part.stages.size() > 1) part.gather = PlanGather(layer_, part.stages);
    }
  }

  CubeLayout CopiesOf(const Part& part) const {
    return {layer_.pass_channels() / kGroupChannels * std::ssize(part.stages),
            output_group_stride()};
  }

  // The groups from `first` to before `end` hold no channel of `tensor`, but are read.
  static void ReadGroups(const Cube& cube, int64_t first, int64_t end, const Tensor& tensor,
                         MemoryPlanner& memory) {
    for (int image = 0; image < tensor.batch(); ++image) {
      for (int64_t group = first; group < end; ++group) {
        memory.ReadsPadding(cube.At(image, group), tensor.pixels() * kAtomBytes,
                            Int8ZeroPoint(tensor));
      }
    }
  }

  static void EmitTile(const ConvLayer& layer, const Tile& tile, const OutputStage& stage,
                       const Cube& input, const Cube& output, MemoryPlanner& memory,
                       std::vector<Task>& tasks) {
    const TileConstants constants{memory.AddConstant(PackWeights(layer, tile.channels, stage)),
                                  memory.AddConstant(PackCoefficients(layer, tile.channels, stage)),
                                  memory.AddConstant(PackShiftWord(layer, stage))};
    for (int image = 0; image < layer.input().batch(); ++image) {
      for (const RowWindow& rows : tile.rows) {
        tasks.push_back(
            Encode({layer, tile.channels, rows, stage, constants, input, output, image}));
      }
    }
    memory.Wrote(output, layer.input().batch(), DivideUp(tile.channels.count, kGroupChannels),
                 layer.output().pixels());
  }

  ConvLayer layer_;
  OutputForm form_;
  std::vector<Part> parts_;
};

class OwnLayer : public NpuOperator {
 public:
  OwnLayer(Graph graph, const CompileOptions& options)
      : graph_(std::move(graph)), plan_(PlanConvolution(graph_, graph_.operators[0], options)) {}
  OwnLayer(Graph graph, const Scaling& scaling)
      : graph_(std::move(graph)),
        plan_(std::make_unique<NpuConvolution>(ConvLayer(graph_, graph_.operators[0], {}),
                                               scaling)) {}

  int64_t output_group_stride() const override { return plan_->output_group_stride(); }
  bool writes_zero_points() const override { return plan_->writes_zero_points(); }
  size_t tasks() const override { return plan_->tasks(); }
  int64_t scratch_bytes() const override { return plan_->scratch_bytes(); }
  void KeepToItsGroups() override { plan_->KeepToItsGroups(); }
  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    return plan_->Emit(at, memory);
  }

 private:
  Graph graph_;
  Plan plan_;
};

}  // namespace

Plan PlanLayer(Graph layer, const CompileOptions& options) {
  return std::make_unique<OwnLayer>(std::move(layer), options);
}

Plan PlanScaledLayer(Graph layer, const Scaling& scaling) {
  return std::make_unique<OwnLayer>(std::move(layer), scaling);
}

Plan PlanConvolution(const Graph& graph, const Operator& op, const CompileOptions& options,
                     const LayerPlan* plan) {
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
