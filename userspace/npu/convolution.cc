// SPDX-License-Identifier: MIT
// Plans a convolution: its tiles, their output stages, and what is fused into them.
#include "userspace/npu/decline.h"
#include "userspace/npu/epilogue.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

class NpuConvolution : public NpuOperator {
 public:
  explicit NpuConvolution(ConvLayer layer) : layer_(std::move(layer)) { PlanTiles(); }

  NpuConvolution(ConvLayer layer, const LayerPlan& plan) : layer_(std::move(layer)) {
    const std::vector<Tile> tiles = TilesOfPlan(layer_, plan);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const std::optional<Scaling>& scaling = plan.tiles[i].scaling;
      tiles_.push_back({tiles[i],
                        {scaling ? OutputStageWith(layer_, tiles[i].channels, *scaling)
                                 : PlanOutputStage(layer_, tiles[i].channels)}});
    }
  }

  NpuConvolution(ConvLayer layer, const Scaling& scaling) : layer_(std::move(layer)) {
    for (const Tile& tile : TileConvolution(layer_, layer_.chip().limits.dimension))
      tiles_.push_back({tile, {OutputStageWith(layer_, tile.channels, scaling)}});
  }

  int64_t output_group_stride() const override {
    return RoundUp(layer_.output().pixels(), layer_.depthwise() ? 4 : 1);
  }

  bool writes_zero_points() const override {
    // The channels that only fill a pass come out as 0.
    return layer_.output_channels() % (kGroupChannels * std::min(layer_.group_multiple(), 2)) ==
               0 &&
           !epilogue_;
  }

  int64_t group_multiple() const override { return layer_.group_multiple(); }

  int64_t tasks() const override {
    int64_t tasks = loads_table();
    for (const PlannedTile& one : tiles_) {
      tasks += one.stages.size() * one.tile.rows.size() * layer_.input().batch();
      if (one.merge) tasks += one.merge->tasks();
    }
    return tasks;
  }

  int64_t scratch_bytes() const override {
    int64_t most = 0;
    for (const PlannedTile& one : tiles_) {
      if (one.merge) most = std::max(most, CopiesOf(one).Size(layer_.input().batch()));
    }
    return most;
  }

  bool loads_table() const override { return epilogue_ && epilogue_->loads_table(); }

  std::optional<Effort> EffortOf(Cut cut) const override {
    std::vector<Tile> tiles;
    for (const PlannedTile& one : tiles_) {
      if (one.merge && cut != Cut::kNone) return std::nullopt;
      tiles.insert(tiles.end(), one.stages.size(), one.tile);
    }
    return EffortOfTiles(layer_, tiles, cut);
  }

  void AvoidOverrun() override {
    if (DivideUp(layer_.output_channels(), kGroupChannels) == Groups(layer_.output())) return;
    layer_ = layer_.WithTrueCounts();
    if (resolution_.kind == Resolution::kAny) return PlanTiles();
    // The tiles stay the same, so that the fused operator still fits them.
    ChannelRange& last = tiles_.back().tile.channels;
    last.count = layer_.output_channels() - last.first;
    tiles_.back().stages[0].channels.resize(last.count);
  }

  bool FuseTable(const Lookup& lookup, const Tensor& output, bool apply) override {
    return Fuse([&] { return TableEpilogue(layer_, lookup, output); }, apply);
  }

  bool FuseAdd(Activation activation, const Tensor& other, const Tensor& output) override {
    return Fuse([&] { return AddEpilogue(layer_, activation, other, output); }, true);
  }

  bool FuseRoundedAdd(const Binary& sum, const Tensor& other, const Tensor& output,
                      bool apply) override {
    return Fuse([&] { return RoundedAddEpilogue(layer_, sum, other, output); }, apply);
  }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Cube& input = at.inputs[0];
    const ConvLayer layer = input.padded ? layer_ : layer_.CancellingPadding();
    if (!layer.packed_image()) {
      ReadsPaddingGroups(input, Groups(layer.input()),
                         DivideUp(layer.input_channels(), kGroupChannels), layer.input(), memory);
    }
    std::vector<NpuTask> tasks = epilogue_ ? epilogue_->Prologue(at) : std::vector<NpuTask>();
    for (const PlannedTile& one : tiles_) {
      const auto from = [&](ChannelRange range) {
        return at.output.From(range.first / kGroupChannels);
      };
      if (!one.merge) {
        for (const Tile& part : CutTile(layer_, one.tile, at.cut)) {
          OutputStage stage = one.stages[0];
          const auto own =
              std::span(one.stages[0].channels)
                  .subspan(part.channels.first - one.tile.channels.first, part.channels.count);
          stage.channels.assign(own.begin(), own.end());
          EmitTile(layer, part, stage, at, from(part.channels), memory, tasks);
        }
        continue;
      }
      const Cube scratch{at.scratch, CopiesOf(one)};
      const int groups = layer.pass_channels() / kGroupChannels;
      for (size_t i = 0; i < one.stages.size(); ++i) {
        const Cube copy = scratch.From(i * groups);
        EmitTile(layer, one.tile, one.stages[i], at, copy, memory, tasks);
        ReadsPaddingGroups(copy, DivideUp(one.tile.channels.count, kGroupChannels), groups,
                           layer.output(), memory);
      }
      std::ranges::move(one.merge->Emit({{scratch}, from(one.tile.channels)}, memory),
                        std::back_inserter(tasks));
    }
    return tasks;
  }

 private:
  // A tile with several output stages is computed once for each, into scratch memory. `merge` then
  // picks each channel from the copy whose stage suits it.
  struct PlannedTile {
    Tile tile;
    std::vector<OutputStage> stages;
    NpuOperatorPtr merge;
  };

  // A tile's channels share one multiplier. If their scales lie too far apart for that, this tries
  // narrower tiles, down to one pass.
  void PlanTiles() {
    for (int most = layer_.chip().limits.dimension; most > layer_.pass_channels(); most /= 2) {
      tiles_.clear();
      try {
        for (const Tile& tile : TileConvolution(layer_, most))
          tiles_.push_back({tile, {PlanOutputStage(layer_, tile.channels)}});
        return;
      } catch (const Declined&) {
        continue;
      }
    }
    tiles_.clear();
    for (const Tile& tile : TileConvolution(layer_, layer_.pass_channels())) {
      tiles_.push_back({tile, PlanOutputStages(layer_, tile.channels)});
      PlannedTile& one = tiles_.back();
      if (one.stages.size() > 1) one.merge = PlanChannelMerge(layer_, one.stages);
    }
  }

  template <typename MakeEpilogue>
  bool Fuse(MakeEpilogue make, bool apply) {
    if (resolution_.kind != Resolution::kAny ||
        layer_.options().output_form != OutputForm::kEqualShifts ||
        tasks() >= layer_.chip().max_job_tasks) {
      return false;
    }
    try {
      std::unique_ptr<Epilogue> epilogue = make();
      std::vector<PlannedTile> tiles;
      for (const PlannedTile& one : tiles_) {
        tiles.push_back({epilogue->Fit(layer_, one.tile),
                         {PlanOutputStage(layer_, one.tile.channels, epilogue->resolution())}});
        if (tiles.back().stages[0].negated) return false;
      }
      tiles_ = std::move(tiles);
      resolution_ = epilogue->resolution();
      if (apply) epilogue_ = std::move(epilogue);
      return true;
    } catch (const Declined&) {
      return false;
    }
  }

  CubeLayout CopiesOf(const PlannedTile& one) const {
    return {layer_.pass_channels() / kGroupChannels * std::ssize(one.stages),
            output_group_stride()};
  }

  // The groups from `first` to before `end` hold no channel of `tensor`, but are read.
  static void ReadsPaddingGroups(const Cube& cube, int64_t first, int64_t end, const Tensor& tensor,
                                 MemoryPlanner& memory) {
    for (int image = 0; image < tensor.batch(); ++image) {
      for (int64_t group = first; group < end; ++group) {
        memory.ReadsPadding(cube.At(image, group), tensor.pixels() * kAtomBytes,
                            Int8ZeroPoint(tensor));
      }
    }
  }

  void EmitTile(const ConvLayer& layer, const Tile& tile, const OutputStage& stage,
                const Addresses& at, const Cube& output, MemoryPlanner& memory,
                std::vector<NpuTask>& tasks) const {
    const auto weights =
        std::make_shared<const TileWeights>(TileWeights{layer, tile.channels, stage});
    for (int image = 0; image < layer.input().batch(); ++image) {
      for (const RowWindow& rows : tile.rows) {
        ConvolutionTask task{weights,
                             rows,
                             image,
                             at.inputs[0],
                             output,
                             stage.clamp,
                             {stage.multiplier, stage.offset}};
        if (epilogue_) epilogue_->Apply(task, at, memory);
        tasks.push_back({std::move(task)});
      }
    }
    memory.Wrote(output, layer.input().batch(),
                 RoundUp(DivideUp(tile.channels.count, kGroupChannels), layer.group_multiple()),
                 layer.output().pixels());
  }

  ConvLayer layer_;
  std::vector<PlannedTile> tiles_;
  Resolution resolution_;
  std::unique_ptr<Epilogue> epilogue_;
};

}  // namespace

NpuOperatorPtr PlanConvolution(const Graph& graph, const Operator& op,
                               const CompileOptions& options, const LayerSetup& setup) {
  const ConvLayer layer(graph, op, options, setup);
  if (layer.half()) return PlanHalfConvolution(layer);
  try {
    return std::make_unique<NpuConvolution>(layer);
  } catch (const Declined&) {
    if (options.channel_form == ChannelForm::kTrueCount ||
        !options.target.Allows(Form::kUnpaddedChannels)) {
      throw;
    }
  }
  // It may fit the convolution buffer without its padding channels.
  return std::make_unique<NpuConvolution>(layer.WithTrueCounts());
}

NpuOperatorPtr PlanLayer(const Graph& layer, const CompileOptions& options, bool packed_image) {
  if (!packed_image) return PlanConvolution(layer, layer.operators[0], options);
  return std::make_unique<NpuConvolution>(
      ConvLayer(layer, layer.operators[0], options, {.packed_image = true}));
}

NpuOperatorPtr PlanScaledLayer(const Graph& layer, const Scaling& scaling, const Target& target) {
  return std::make_unique<NpuConvolution>(
      ConvLayer(layer, layer.operators[0], PlainOptions(target)), scaling);
}

NpuOperatorPtr PlanFixedLayer(const Graph& layer, const CompileOptions& options,
                              const LayerPlan& plan) {
  return std::make_unique<NpuConvolution>(
      ConvLayer(layer, layer.operators[0], options, {.packed_image = plan.packed_image}), plan);
}

}  // namespace rocket::npu
