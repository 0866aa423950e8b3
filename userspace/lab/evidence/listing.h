// SPDX-License-Identifier: MIT
// Formats the values of fields, and finds the fields in which two tasks differ.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "userspace/program/task_fields.h"

namespace rocket::evidence {

// Returns text such as "CNA, CORE, DPU, DPU_RDMA".
std::string BlockNames(const TaskFields& task);

// Returns text such as "7", "1808 (0x710)", or for an address "constants+0x400".
std::string ValueText(const Program& program, const TaskFields& task, const hw::Field& field);

// Returns the bits of a register that lie in none of its fields.
uint32_t StrayBits(const TaskFields& task, const hw::Register& reg);

struct Difference {
  size_t task;
  std::string what;        // It is a label such as "CNA.window.width (0x102c)".
  const hw::Field* field;  // It is null if the difference is not in a field.
  std::string left;
  std::string right;
};

struct Side {
  const Program& program;
  const TaskFields& task;
};

using SamePlace = std::function<bool(BufferRef left, BufferRef right)>;

std::vector<Difference> DifferencesOfTask(size_t index, Side left, Side right,
                                          const SamePlace& same_place);

// Compares two programs task by task. Two buffers correspond if the same field is the first to use
// each.
std::vector<Difference> Differences(const Program& left, const Program& right);

}  // namespace rocket::evidence
