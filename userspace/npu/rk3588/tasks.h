// SPDX-License-Identifier: MIT
// The command words of each kind of NpuTask on the RK3588, and the constants that they fetch.
#pragma once

#include "userspace/hw/rk3588/command.h"
#include "userspace/npu/npu_task.h"
#include "userspace/npu/task_builder.h"

namespace rocket::rk3588 {

using TaskBuilder = npu::TaskBuilder<kChip>;

// In fp16, these are the whole layer's.
struct TileAddresses {
  BufferRef weights;
  BufferRef coefficients;
};

// If a tile's channels differ only in their biases, this returns their weights' zero point. The
// registers then hold all the rest, as in the tasks that most boards have run.
std::optional<int> SharedZeroPoint(const npu::TileWeights& tile);
Bytes PackWeights(const npu::TileWeights& tile);
Bytes PackCoefficients(const npu::TileWeights& tile);
Bytes PackHalfWeights(const npu::ConvLayer& layer);
Bytes PackHalfCoefficients(const npu::ConvLayer& layer, const npu::HalfStage& stage);

// A task that uses a table also loads it, so it needs nothing of the tasks before.
Task EncodeConvolution(const npu::ConvolutionTask& task, const TileAddresses& constants,
                       bool chains_tables);
Task EncodeMatmul(const npu::MatmulTask& task);
Task EncodeElementwise(const npu::ElementwiseTask& task);
Task EncodePlanes(const npu::PlaneTask& task);
Task EncodeEnlargement(const npu::EnlargeTask& task);
Task EncodePool(const npu::PoolTask& task);

// Returns the registers of a task in which the DPU only copies int8.
TaskBuilder DpuTask(BufferRef source, BufferRef output, int width, int height, int channels);

// Each of the rest sets a part of the DPU.
void SetDpuSize(TaskBuilder& regs, int width, int height, int channels);
// A pass makes `atoms` groups, which lie `group_stride` atoms apart.
void SetPasses(TaskBuilder& regs, int atoms, int64_t group_stride);
void SetResult(TaskBuilder& regs, const npu::Requantisation& result);
void SetHalfPrecision(TaskBuilder& regs);
void SetInt8Operand(TaskBuilder& regs, const npu::OperandScale& scale, bool multiplies,
                    bool broadcast);
void SetHalfOperand(TaskBuilder& regs, Binary::Function function, npu::Bounds clamp,
                    bool broadcast);
void SetTable(TaskBuilder& regs, bool chained);
// Also sets the stages round the table. It returns the entries, which it scales to suit them.
npu::TableFunction SetHalfTable(TaskBuilder& regs, const PiecewiseLinear& table);
void AppendEntries(Task& task, const npu::TableFunction& entry);

}  // namespace rocket::rk3588
