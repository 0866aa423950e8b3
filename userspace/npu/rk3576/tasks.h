// SPDX-License-Identifier: MIT
// The command words of each kind of NpuTask on the RK3576. The constants that a task fetches are
// packed by the functions beside it, and the Encoder gives them their addresses.
#pragma once

#include "userspace/npu/npu_task.h"
#include "userspace/npu/rk3576/task_builder.h"

namespace rocket::rk3576 {

struct TileAddresses {
  BufferRef weights;
  BufferRef coefficients;
  BufferRef shift_word;
  BufferRef table_gain;  // Only a task with a fused table fetches this.
};

Bytes PackWeights(const npu::TileWeights& tile);
Bytes PackCoefficients(const npu::TileWeights& tile);
Bytes PackShiftWord(const npu::TileWeights& tile);
Task EncodeConvolution(const npu::ConvolutionTask& task, const TileAddresses& constants);

// The DPU's first stage gives (x + offset) * gain, shifted right by an amount for each sign.
Bytes PackFirstStage(const npu::ElementwiseTask::Function& function);
// Its second stage multiplies negative values by a leaky ReLU's slope.
Task EncodeElementwise(const npu::ElementwiseTask& task, BufferRef first_stage, BufferRef slope);

Task EncodePool(const npu::PoolTask& task);
Task EncodeTableLoad(const npu::TableLoadTask& task);

// Returns coefficients that an integer product fetches, and that have no effect.
Bytes MatmulCoefficients(const MatmulLayout& layout);
Task EncodeMatmul(const npu::MatmulTask& task, BufferRef coefficients);

// Returns the registers that every task of the DPU alone has.
TaskBuilder DpuTask(BufferRef source, BufferRef output, int width, int height, int channels);

// Returns the values, and the fields for each, that send a convolution's results through the table.
std::vector<std::pair<std::vector<const hw::Field*>, int64_t>> TableSettings(
    const npu::TableFunction& entry);

inline void SetResult(TaskBuilder& regs, const npu::Requantisation& result) {
  regs.Set(dpu::kOutputMultiplier, result.multiplier.value);
  regs.Set(dpu::kOutputShift, result.multiplier.shift);
  regs.Set(dpu::kOutputOffset, result.offset);
}

inline void SetSecondOperand(TaskBuilder& regs, const npu::OperandScale& scale) {
  regs.Set(dpu::kEwBypass, 0);
  regs.Set(dpu::kEwOffset, scale.offset);
  regs.Set(dpu::kEwScale, scale.gain.value);
  regs.Set(dpu::kEwShift, scale.gain.shift);
}

}  // namespace rocket::rk3576
