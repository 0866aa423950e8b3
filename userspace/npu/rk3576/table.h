// SPDX-License-Identifier: MIT
// The tasks that load and use the DPU's lookup table.
#pragma once

#include <functional>

#include "userspace/npu/rk3576/task_builder.h"

namespace rocket::npu {

// Entries are this far apart in the value that goes to the output multiplier.
inline constexpr int kTableStep = 32;

// Entries are this many times the output's steps.
inline constexpr int kEntryScale = 128;

// The entry for each distance of the input from its zero point.
std::function<int(int)> EntriesOf(const Lookup& lookup, const Tensor& input, const Tensor& output);

// What every task of the DPU alone has.
TaskBuilder DpuTask(BufferRef source, BufferRef output, int width, int height, int channels);

// `entry(i)` is the result for the value `i * kTableStep`, from -512 to 512. The task touches no
// memory, but its addresses must be mapped.
Task TableLoad(BufferRef mapped, const std::function<int(int)>& entry);

// Makes a convolution task send its values through the table.
void UseTable(Task& task, const std::function<int(int)>& entry);

}  // namespace rocket::npu
