// SPDX-License-Identifier: MIT
// The command words of each kind of NpuTask on the RK3576. The constants that a task fetches are
// packed by the functions beside it, and the Encoder gives them their addresses.
#pragma once

#include "userspace/hw/rk3576/command.h"
#include "userspace/npu/npu_task.h"
#include "userspace/npu/task_builder.h"
#include "userspace/npu/weight_layout.h"

namespace rocket::rk3576 {

using TaskBuilder = npu::TaskBuilder<kChip>;

// The registers that hold a precision know fp16 by this number.
inline constexpr int kFp16Code = 2;

// In fp16, the weights and the coefficients are those of the whole layer.
struct TileAddresses {
  BufferRef weights;
  BufferRef coefficients;
  BufferRef shift_word;
  BufferRef second_stage;  // Only a task with a fused table or a rounded add fetches this.
};

Bytes PackWeights(const npu::TileWeights& tile);
Bytes PackCoefficients(const npu::TileWeights& tile);
Bytes PackShiftWord(const npu::TileWeights& tile);
Task EncodeConvolution(const npu::ConvolutionTask& task, const TileAddresses& constants);

inline constexpr int kHalfImageLanes = 4;  // A packed image has weights for this many channels.
Bytes PackHalfCoefficients(const npu::ConvLayer& layer, const npu::HalfStage& stage);
Bytes PackHalfSlope(const npu::HalfStage& stage);
Bytes PackHalfTableScaling(const PiecewiseLinear& table);
// Sets all that is not the task's geometry.
void SetHalfConvolution(TaskBuilder& regs, const npu::ConvolutionTask& task,
                        const TileAddresses& constants);
// These set the DPU to work in fp16, and to combine its result with a second operand.
void SetHalfPrecision(TaskBuilder& regs);
void SetHalfCombination(TaskBuilder& regs, Binary::Function function, npu::Bounds clamp);

// A stage of the DPU gives (x + offset) * gain. It shifts negative values right by `slope_shift`
// more than the others.
Bytes PackStage(const npu::OperandScale& scale, int slope_shift = 0);
// Its second stage multiplies negative values by a leaky ReLU's slope.
Task EncodeElementwise(const npu::ElementwiseTask& task, BufferRef first_stage, BufferRef slope);
// Sets all but the addresses and the sizes of the two operands.
void SetInt8Arithmetic(TaskBuilder& regs, const npu::ElementwiseTask::Function& function,
                       BufferRef first_stage);

Task EncodePlanes(const npu::PlaneTask& task, BufferRef constants);
Task EncodeEnlargement(const npu::EnlargeTask& task);
// It fetches its input, weights and bias from `zeros`.
inline constexpr size_t kResetZeros = 256;
Task EncodeReset(const npu::ResetTask& task, BufferRef zeros);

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

inline void SetSecondStage(TaskBuilder& regs, int control) {
  regs.Set(dpu::kBnBypass, control & 1);
  regs.Set(dpu::kBnMode, control >> 1);
}

inline void SetSecondOperand(TaskBuilder& regs, const npu::OperandScale& scale) {
  regs.Set(dpu::kEwBypass, 0);
  regs.Set(dpu::kEwOffset, scale.offset);
  regs.Set(dpu::kEwScale, scale.gain.value);
  regs.Set(dpu::kEwShift, scale.gain.shift);
}

}  // namespace rocket::rk3576
