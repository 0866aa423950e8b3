// SPDX-License-Identifier: MIT
// Plans a convolution in fp16. It needs no scaling, so all of its tiles share one output stage.
#include "userspace/npu/decline.h"
#include "userspace/npu/npu_operator.h"

namespace rocket::npu {
namespace {

class HalfConvolution : public NpuOperator {
 public:
  explicit HalfConvolution(ConvLayer layer)
      : layer_(std::move(layer)),
        stage_{.clamp = Bounds::Of(layer_.activation())},
        tiles_(TileConvolution(layer_, layer_.chip().limits.dimension)) {
    stage_.RequireForms(layer_.target());
  }

  int64_t output_group_stride() const override {
    return RoundUp(layer_.output().pixels(), layer_.depthwise() ? 4 : 1);
  }
  int64_t group_multiple() const override { return layer_.group_multiple(); }
  bool loads_table() const override { return stage_.table.has_value(); }

  int64_t tasks() const override {
    int64_t windows = 0;
    for (const Tile& tile : tiles_) windows += std::ssize(tile.rows);
    return loads_table() + windows * layer_.input().batch();
  }

  std::optional<Effort> EffortOf(Cut cut) const override {
    return EffortOfTiles(layer_, tiles_, cut);
  }

  bool FuseStage(const HalfStage& next) override {
    std::optional<HalfStage> both = stage_.Then(next);
    if (!both || layer_.narrows() || tasks() >= layer_.chip().max_job_tasks) return false;
    const Target& target = layer_.target();
    if (next.adds && (layer_.depthwise() || layer_.packed_image() || layer_.setup().spreads() ||
                      !target.Allows(Form::kFp16FusedAdd))) {
      return false;
    }
    both->RequireForms(target);
    stage_ = std::move(*both);
    // No known program keeps rows in a direct task with a table.
    for (Tile& tile : tiles_) {
      if (stage_.table && !layer_.depthwise()) tile = WithoutKeptRows(layer_, tile);
    }
    return true;
  }

  std::vector<NpuTask> Emit(const Addresses& at, MemoryPlanner& memory) const override {
    const Tensor &input = layer_.input(), &output = layer_.output();
    // An atom of int8 takes two of fp16, of which the tensor may have only the first.
    for (int image = 0; layer_.narrows() && Groups(input) % 2 == 1 && image < input.batch();
         ++image)
      memory.ReadsPadding(at.inputs[0].At(image, Groups(input)), input.pixels() * kAtomBytes, 0);
    // A second operand is read for all the groups that are written.
    for (int image = 0; stage_.adds && image < input.batch(); ++image) {
      if (Groups(output) % group_multiple() == 0) break;
      memory.ReadsPadding(at.inputs[1].At(image, Groups(output)), output.pixels() * kAtomBytes, 0);
    }
    std::vector<NpuTask> tasks;
    if (stage_.table) tasks.push_back({TableLoadTask{EntriesOf(*stage_.table), at.output.start}});
    const auto stage = std::make_shared<const HalfStage>(stage_);
    std::vector<Tile> parts;
    for (const Tile& tile : tiles_)
      std::ranges::move(CutTile(layer_, tile, at.cut), std::back_inserter(parts));
    for (const Tile& tile : parts) {
      ConvolutionTask task{
          .weights = std::make_shared<const TileWeights>(TileWeights{layer_, tile.channels}),
          .input = at.inputs[0],
          .output = at.output.From(tile.channels.first / GroupChannels(output)),
          .half = stage};
      if (stage_.adds) task.add = {at.inputs[1]};
      for (task.image = 0; task.image < input.batch(); ++task.image) {
        for (const RowWindow& rows : tile.rows) {
          task.rows = rows;
          tasks.push_back({task});
        }
      }
    }
    memory.Wrote(at.output, output.batch(), Groups(output), output.pixels());
    return tasks;
  }

 private:
  ConvLayer layer_;
  HalfStage stage_;
  std::vector<Tile> tiles_;
};

}  // namespace

NpuOperatorPtr PlanHalfConvolution(ConvLayer layer) {
  return std::make_unique<HalfConvolution>(std::move(layer));
}

}  // namespace rocket::npu
