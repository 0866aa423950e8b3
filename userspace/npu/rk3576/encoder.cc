// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3576/encoder.h"

#include <map>
#include <utility>

#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

// The DPU's second stage fetches a block of four slots. The first two are an addend or a slope.
Bytes SecondStageBlock(std::initializer_list<size_t> slots, int32_t value) {
  Bytes block(64);
  for (const size_t slot : slots) Store(block, 16 * slot, value);
  return block;
}

class TaskEncoder : public npu::Encoder {
 public:
  std::optional<Task> Encode(const npu::NpuTask& task, npu::MemoryPlanner& memory) override {
    return std::visit([&](const auto& work) { return this->Of(work, memory); }, task.work);
  }

 private:
  Task Of(const npu::ConvolutionTask& task, npu::MemoryPlanner& memory) {
    if (task.half) return OfHalves(task, memory);
    const auto [found, added] = tiles_.try_emplace(task.weights);
    TileAddresses& constants = found->second;
    if (added) {
      const npu::TileWeights& tile = *task.weights;
      const std::string recipe =
          fmt::format("{}, {} from {}, {}", tile.layer.WeightsRecipe(), task.channels().count,
                      task.channels().first, tile.stage.negated);
      constants = {
          memory.AddWeights(tile.layer.weights(), recipe, [&] { return PackWeights(tile); }),
          memory.AddConstant(PackCoefficients(*task.weights)),
          memory.AddConstant(PackShiftWord(*task.weights))};
    }
    if (task.table && task.table->fused)
      constants.second_stage = memory.AddConstant(PackStage({.gain = {npu::kTableStep, 0}}));
    if (task.add && task.add->own_gain)
      constants.second_stage = memory.AddConstant(PackStage({.gain = *task.add->own_gain}));
    return EncodeConvolution(task, constants);
  }

  Task OfHalves(const npu::ConvolutionTask& task, npu::MemoryPlanner& memory) {
    if (task.half != half_stage_) {
      half_stage_ = task.half;
      const npu::ConvLayer& layer = task.layer();
      const auto add = [&](ByteView bytes) {
        using Scope = npu::MemoryPlanner::Scope;
        return memory.AddConstant(
            bytes, layer.setup().depends_on_sizes ? Scope::kTheseSizes : Scope::kAnySize);
      };
      const int sources = layer.packed_image() ? kHalfImageLanes : layer.input_channels();
      const auto pack = [&] { return PackHalves(layer.WithRoundedWeights(), sources); };
      half_layer_ = {layer.setup().depends_on_sizes
                         ? add(pack())
                         : memory.AddWeights(layer.weights(), layer.WeightsRecipe(), pack),
                     add(PackHalfCoefficients(layer, *task.half)), add(PackHalfSlope(*task.half))};
      if (task.half->table) half_layer_.second_stage = add(PackHalfTableScaling(*task.half->table));
    }
    return EncodeConvolution(task, half_layer_);
  }

  void AddConstantsOf(const npu::PlaneTask::OfInt8& function, npu::MemoryPlanner& memory) {
    if (std::exchange(function_, function) == function) return;
    if (function->kind == npu::ElementwiseTask::Function::kLeakyRelu)
      slope_ = memory.AddConstant(SecondStageBlock({0}, function->slope.value));
    // A leaky second stage has no shift of its own, so the first shifts for the slope too.
    first_stage_ = memory.AddConstant(PackStage(function->first, function->slope.shift));
  }

  Task Of(const npu::ElementwiseTask& task, npu::MemoryPlanner& memory) {
    AddConstantsOf(task.function, memory);
    return EncodeElementwise(task, first_stage_, slope_);
  }

  Task Of(const npu::PlaneTask& task, npu::MemoryPlanner& memory) {
    if (const auto* widening = std::get_if<npu::PlaneTask::Widening>(&task.work))
      return EncodePlanes(task,
                          memory.AddConstant(SecondStageBlock({0, 1}, -widening->zero_point)));
    if (const auto* function = std::get_if<npu::PlaneTask::OfInt8>(&task.work))
      AddConstantsOf(*function, memory);
    return EncodePlanes(task, first_stage_);
  }

  static Task Of(const npu::EnlargeTask& task, npu::MemoryPlanner& /*memory*/) {
    return EncodeEnlargement(task);
  }

  Task Of(const npu::ResetTask& task, npu::MemoryPlanner& memory) {
    if (!zeros_) zeros_ = memory.AddConstant(Bytes(kResetZeros));
    return EncodeReset(task, *zeros_);
  }

  Task Of(const npu::MatmulTask& task, npu::MemoryPlanner& memory) {
    if (task.layout.precision == Precision::kFp16) return EncodeMatmul(task, {});
    const auto [found, added] = matmul_coefficients_.try_emplace(task.layout.tile_columns);
    if (added) found->second = memory.AddConstant(MatmulCoefficients(task.layout));
    return EncodeMatmul(task, found->second);
  }

  static Task Of(const npu::PoolTask& task, npu::MemoryPlanner& /*memory*/) {
    return EncodePool(task);
  }

  static Task Of(const npu::TableLoadTask& task, npu::MemoryPlanner& /*memory*/) {
    return EncodeTableLoad(task);
  }

  // These are the constants that earlier tasks have added, and that later ones may share. A key of
  // the first does not keep its weights in memory.
  std::map<std::weak_ptr<const npu::TileWeights>, TileAddresses, std::owner_less<>> tiles_;
  std::map<int, BufferRef> matmul_coefficients_;
  std::shared_ptr<const npu::ElementwiseTask::Function> function_;
  BufferRef first_stage_{};
  BufferRef slope_{};
  std::shared_ptr<const npu::HalfStage> half_stage_;
  TileAddresses half_layer_{};
  std::optional<BufferRef> zeros_;
};

}  // namespace

std::unique_ptr<npu::Encoder> MakeEncoder() { return std::make_unique<TaskEncoder>(); }

}  // namespace rocket::rk3576
