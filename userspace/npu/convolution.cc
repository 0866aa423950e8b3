// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3576/convolution.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/npu/channel_merge.h"
#include "userspace/npu/decline.h"
#include "userspace/npu/epilogue.h"
#include "userspace/npu/npu_operator.h"
#include "userspace/npu/rk3576/weights.h"

namespace rocket::npu {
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
    return layer_.output_channels() % kGroupChannels == 0 && !epilogue_;
  }

  size_t tasks() const override {
    size_t tasks = loads_table();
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
    if (grain_.kind == Grain::kAny) return Divide();
    // The same tiles, so that what it has taken on still fits.
    ChannelRange& last = parts_.back().tile.channels;
    last.count = layer_.output_channels() - last.first;
    parts_.back().stages[0].channels.resize(last.count);
  }

  bool loads_table() const override { return epilogue_ && epilogue_->loads_table(); }

  double microseconds() const override {
    double time = 0;
    for (const Part& part : parts_) time += TimeOf(layer_, part.tile) * part.stages.size();
    return time * layer_.input().batch();
  }

  size_t tasks_beside() const override {
    size_t windows = 0;
    for (const Tile& tile : Halves()) windows += tile.rows.size();
    return windows / 2 * layer_.input().batch();
  }

  bool TakeTable(const Lookup& lookup, const Tensor& output, bool applies) override {
    return Take([&] { return TableEpilogue(layer_, lookup, output); }, applies);
  }

  bool TakeSum(Activation activation, const Tensor& other, const Tensor& output) override {
    return Take([&] { return SumEpilogue(layer_, activation, other, output); }, true);
  }

  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Cube& input = at.inputs[0];
    const ConvLayer layer = input.padded ? layer_ : layer_.CancellingPadding();
    if (!layer.packed_image()) {
      ReadGroups(input, Groups(layer.input()), DivideUp(layer.input_channels(), kGroupChannels),
                 layer.input(), memory);
    }
    std::vector<Task> tasks = epilogue_ ? epilogue_->Prepare(at) : std::vector<Task>(), second;
    const std::vector<Tile> halves = Halves();
    for (const Part& part : parts_) {
      const Cube slice = at.output.From(part.tile.channels.first / kGroupChannels);
      if (!part.gather) {
        const size_t first = tasks.size();
        EmitTile(layer, halves.empty() ? part.tile : halves[&part - parts_.data()], part.stages[0],
                 at, slice, memory, tasks);
        const auto middle =
            halves.empty() ? tasks.end() : tasks.begin() + (first + tasks.size()) / 2;
        std::move(middle, tasks.end(), std::back_inserter(second));
        tasks.erase(middle, tasks.end());
        continue;
      }
      const Cube scratch{at.scratch, CopiesOf(part)};
      const int groups = layer.pass_channels() / kGroupChannels;
      for (size_t i = 0; i < part.stages.size(); ++i) {
        const Cube copy = scratch.From(i * groups);
        EmitTile(layer, part.tile, part.stages[i], at, copy, memory, tasks);
        ReadGroups(copy, DivideUp(part.tile.channels.count, kGroupChannels), groups, layer.output(),
                   memory);
      }
      for (Task& task : part.gather->Emit({{scratch}, slice}, memory)) {
        tasks.push_back(std::move(task));
      }
    }
    std::ranges::move(second, std::back_inserter(tasks));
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

  template <typename Make>
  bool Take(Make make, bool applies) {
    if (grain_.kind != Grain::kAny || form_ != OutputForm::kEqualShifts ||
        tasks() >= hw::rk3576::kMaxChainTasks)
      return false;
    try {
      std::unique_ptr<Epilogue> epilogue = make();
      std::vector<Part> parts;
      for (const Part& part : parts_) {
        parts.push_back({epilogue->Fit(layer_, part.tile),
                         {PlanOutputStage(layer_, part.tile.channels, form_, epilogue->grain())}});
        if (parts.back().stages[0].negated) return false;
      }
      parts_ = std::move(parts);
      grain_ = epilogue->grain();
      if (applies) epilogue_ = std::move(epilogue);
      return true;
    } catch (const Declined&) {
      return false;
    }
  }

  // A tile for each part, whose later rows go to the second core. Empty unless that is quicker.
  std::vector<Tile> Halves() const {
    if (layer_.options().cores != Cores::kLayers || loads_table() ||
        tasks() > hw::rk3576::kMaxChainTasks / 2)
      return {};
    std::vector<Tile> tiles;
    cost::Traffic traffic;
    double both = 0;
    for (const Part& part : parts_) {
      const Tile& tile = tiles.emplace_back(Tile{part.tile.channels, HalveRows(layer_, part.tile)});
      if (part.gather || tile.rows.empty()) return {};
      for (const RowWindow& rows : tile.rows) traffic += TrafficOf(layer_, tile.channels, rows);
      both += TimeOf(layer_, tile);
    }
    const double halved = std::max(both / 2, cost::MemoryTime(traffic)) * layer_.input().batch();
    // Its neighbours may be halved too, and share a hand-over with it.
    return halved + 1.5 * cost::kHandOver < microseconds() ? tiles : std::vector<Tile>();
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

  void EmitTile(const ConvLayer& layer, const Tile& tile, const OutputStage& stage,
                const Addresses& at, const Cube& output, MemoryPlanner& memory,
                std::vector<Task>& tasks) const {
    const TileConstants constants{memory.AddConstant(PackWeights(layer, tile.channels, stage)),
                                  memory.AddConstant(PackCoefficients(layer, tile.channels, stage)),
                                  memory.AddConstant(PackShiftWord(layer, stage))};
    for (int image = 0; image < layer.input().batch(); ++image) {
      for (const RowWindow& rows : tile.rows) {
        const ConvTask task{layer,     tile.channels, rows,   stage,
                            constants, at.inputs[0],  output, image};
        tasks.push_back(Encode(task));
        if (epilogue_) epilogue_->Apply(task, at, memory, tasks.back());
      }
    }
    memory.Wrote(output, layer.input().batch(), DivideUp(tile.channels.count, kGroupChannels),
                 layer.output().pixels());
  }

  ConvLayer layer_;
  OutputForm form_;
  std::vector<Part> parts_;
  Grain grain_;
  std::unique_ptr<Epilogue> epilogue_;
};

class OwnLayer : public NpuOperator {
 public:
  OwnLayer(Graph graph, const CompileOptions& options, bool packed_image)
      : graph_(std::move(graph)),
        plan_(packed_image
                  ? std::make_unique<NpuConvolution>(
                        ConvLayer(graph_, graph_.operators[0], options, true), options.output_form)
                  : PlanConvolution(graph_, graph_.operators[0], options)) {}
  OwnLayer(Graph graph, const Scaling& scaling)
      : graph_(std::move(graph)),
        plan_(std::make_unique<NpuConvolution>(
            ConvLayer(graph_, graph_.operators[0], CompileOptions().KeepPlain()), scaling)) {}

  int64_t output_group_stride() const override { return plan_->output_group_stride(); }
  bool writes_zero_points() const override { return plan_->writes_zero_points(); }
  size_t tasks() const override { return plan_->tasks(); }
  int64_t scratch_bytes() const override { return plan_->scratch_bytes(); }
  bool loads_table() const override { return plan_->loads_table(); }
  void KeepToItsGroups() override { plan_->KeepToItsGroups(); }
  double microseconds() const override { return plan_->microseconds(); }
  size_t tasks_beside() const override { return plan_->tasks_beside(); }
  bool TakeTable(const Lookup& lookup, const Tensor& output, bool applies) override {
    return plan_->TakeTable(lookup, output, applies);
  }
  bool TakeSum(Activation activation, const Tensor& other, const Tensor& output) override {
    return plan_->TakeSum(activation, other, output);
  }
  std::vector<Task> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    return plan_->Emit(at, memory);
  }

 private:
  Graph graph_;
  Plan plan_;
};

}  // namespace

Plan PlanLayer(Graph layer, const CompileOptions& options, bool packed_image) {
  return std::make_unique<OwnLayer>(std::move(layer), options, packed_image);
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

}  // namespace rocket::npu
