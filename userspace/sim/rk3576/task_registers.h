// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>

#include "userspace/hw/rk3576/command.h"

namespace rocket::sim::rk3576 {

using namespace rocket::rk3576;  // NOLINT(google-build-using-namespace)

// A core's block registers, which keep their values until a reset. Each block has two groups of
// them, and its tasks use the groups in turn. This class tracks which fields the blocks have looked
// at in this task, so that no value can pass unnoticed: whatever the sim does not understand stalls
// the task, by name.
class TaskRegisters {
 public:
  void StartChain();
  void StartTask() { seen_.clear(); }
  // Moves each of `blocks` on to its other group.
  void FinishTask(uint32_t blocks) { second_groups_ ^= blocks; }
  void Write(uint32_t offset, uint32_t value) { values_[KeyOf(offset)] = {value, true}; }

  int64_t Get(const hw::Field& field);
  int64_t GetAddress(const hw::Field& field);
  int64_t GetOneOf(const hw::Field& field, std::initializer_list<int64_t> known);
  void Expect(const hw::Field& field, int64_t value) { GetOneOf(field, {value}); }
  void Expect(std::initializer_list<const hw::Field*> fields, int64_t value);

  // Accepts any value of a field that has no effect in this kind of task.
  void Ignore(const hw::Field& field) { Get(field); }

  // These three work on the whole register that holds `field`. Peek() does not count as looking at
  // it.
  uint32_t Peek(const hw::Field& field) const { return Value(field.offset); }
  void ExpectRegister(const hw::Field& field, uint32_t value);
  void IgnoreRegister(const hw::Field& field) { ExpectRegister(field, Peek(field)); }

  // Says how many of a block's registers this chain has written, and names one that it has not.
  struct Coverage {
    int written = 0;
    const hw::Register* omitted = nullptr;
  };
  Coverage CoverageOf(const hw::Block& block) const;

  // Every field of `blocks` that was not looked at must hold its usual value.
  void ExpectTheRestUsual(uint32_t blocks);

 private:
  struct Slot {
    uint32_t value;
    bool from_this_chain;
  };

  uint32_t KeyOf(uint32_t offset) const;
  uint32_t Value(uint32_t offset) const;

  std::map<uint32_t, Slot> values_;
  uint32_t second_groups_ = 0;  // These blocks are at their second group.
  std::set<const void*> seen_;  // It holds both fields and whole registers.
};

// Stalls the task unless `known`, blaming the value of `field`.
void ExpectThat(bool known, const hw::Field& field, const char* otherwise);

}  // namespace rocket::sim::rk3576
