// SPDX-License-Identifier: MIT
#pragma once

#include <initializer_list>
#include <vector>

#include "userspace/hw/rk3588/command.h"

namespace rocket::sim::rk3588 {

using namespace rocket::rk3588;  // NOLINT(google-build-using-namespace)

// A core's block registers. Each block has two groups of them, which its tasks use in turn, and
// both outlive a job. They start as 0, which some programs that run on boards rely on.
class Registers {
 public:
  void Write(const hw::Register& reg, uint32_t value) { values_[IndexOf(reg)] = value; }
  // Moves each of `blocks` on to its other group.
  void FinishTask(uint32_t blocks) { second_groups_ ^= blocks; }

  int64_t operator[](const hw::Field& field) const {
    return field.Decode(values_[IndexOf(*kRegisters.Find(field.offset))]);
  }

  // Each of the rest stalls the task, by the field's name, on a value that the sim does not know.
  int64_t OneOf(const hw::Field& field, std::initializer_list<int64_t> known) const;
  void Expect(std::initializer_list<const hw::Field*> fields, int64_t value) const;
  void ExpectUsual(std::initializer_list<const hw::Field*> fields) const;
  int64_t Aligned(const hw::Field& field) const;
  // No bit of `blocks` may lie outside every field, and no field of unknown meaning may vary.
  void ExpectKnownBits(uint32_t blocks) const;

 private:
  size_t IndexOf(const hw::Register& reg) const {
    return 2 * (&reg - kRegisters.all.data()) + ((reg.block->enable_mask & second_groups_) != 0);
  }

  std::vector<uint32_t> values_ = std::vector<uint32_t>(2 * kRegisters.all.size());
  uint32_t second_groups_ = 0;
};

void StallUnless(bool known, const hw::Field& field, const char* otherwise);

}  // namespace rocket::sim::rk3588
