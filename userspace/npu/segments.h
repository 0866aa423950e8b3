// SPDX-License-Identifier: MIT
// A segment is the shortest run of a job's tasks that can be a job of its own. Most are one task,
// but a task may need rows, a lookup table or registers that an earlier one has left on the chip.
#pragma once

#include <map>
#include <vector>

#include "userspace/npu/form.h"
#include "userspace/program/program.h"

namespace rocket {

struct Segment {
  size_t first;  // This is the index of its first task in the job.
  NpuStep job;
  FormSet forms;
};

// Cuts a job of `program` into segments. The Program must still have its constants.
std::vector<Segment> SegmentsOf(const Program& program, const NpuStep& job);

// Returns the Forms that the NPU meets in running `program`.
FormSet FormsOf(const Program& program);
// Returns the Forms of each operator's own tasks, by the index of its placement.
std::map<size_t, FormSet> FormsByOperator(const Program& program);

// Changes a Program that cannot be compiled again, so that the NPU meets no Form of `dropped`. It
// unchains tasks or runs one job at a time where that is enough, and else has them emulated.
Program WithStandIns(Program program, FormSet dropped);

// Has the pooling tasks of such a Program emulated, for a driver that would time them out.
Program WithEmulatedPooling(Program program);

}  // namespace rocket
