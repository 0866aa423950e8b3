// SPDX-License-Identifier: MIT
#include "userspace/npu/rk3576/encoder.h"

#include <map>

#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

// The DPU's second stage fetches a block of four slots. The first is an addend or a slope, and the
// third a gain.
Bytes SecondStageBlock(int slot, int32_t value) {
  Bytes block(64);
  Store(block, 16 * slot, value);
  return block;
}

class TaskEncoder : public npu::Encoder {
 public:
  Task Encode(const npu::NpuTask& task, npu::MemoryPlanner& memory) override {
    return std::visit([&](const auto& work) { return this->Of(work, memory); }, task.work);
  }

 private:
  Task Of(const npu::ConvolutionTask& task, npu::MemoryPlanner& memory) {
    const auto [found, added] = tiles_.try_emplace(task.weights);
    TileAddresses& constants = found->second;
    if (added) {
      constants = {memory.AddConstant(PackWeights(*task.weights)),
                   memory.AddConstant(PackCoefficients(*task.weights)),
                   memory.AddConstant(PackShiftWord(*task.weights))};
    }
    if (task.table && task.table->fused)
      constants.table_gain = memory.AddConstant(SecondStageBlock(2, npu::kTableStep));
    return EncodeConvolution(task, constants);
  }

  Task Of(const npu::ElementwiseTask& task, npu::MemoryPlanner& memory) {
    if (task.function != function_) {
      function_ = task.function;
      if (!task.second) slope_ = memory.AddConstant(SecondStageBlock(0, function_->slope.value));
      first_stage_ = memory.AddConstant(PackFirstStage(*function_));
    }
    return EncodeElementwise(task, first_stage_, slope_);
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
};

}  // namespace

std::unique_ptr<npu::Encoder> MakeEncoder() { return std::make_unique<TaskEncoder>(); }

}  // namespace rocket::rk3576
