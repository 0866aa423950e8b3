// SPDX-License-Identifier: MIT
// The memory that a task reads and writes, worked out from its registers alone.
#pragma once

#include <optional>
#include <vector>

#include "userspace/program/task_fields.h"

namespace rocket {

struct Access {
  const hw::Field* base;  // The address field that `offset` counts from.
  int64_t offset;
  int64_t size;
  bool writes;
};

// Reads come first. For a kind of task that is not understood, some may be missing.
std::vector<Access> AccessesOf(const TaskFields& task);

struct TaskOutput {
  const hw::Field* base;
  int64_t channels, height, width;
  int element_bytes;
  int64_t group_stride;  // In bytes, like the next.
  int64_t pass_stride;
  int pass_groups;
};

// Empty if the task writes nothing.
std::optional<TaskOutput> OutputOf(const TaskFields& task);

// Whether it is a matrix product of fp16 inputs. Its input and its sums are then each one run.
bool IsHalfProduct(const TaskFields& task);

// The bytes of coefficients for each eight channels.
int RecordBytes(const TaskFields& task);

}  // namespace rocket
