// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>

#include "userspace/hw/field.h"

namespace rocket::sim {

// The register values of one task. It tracks which fields the blocks have looked at, so that no
// value can pass unnoticed: whatever the model does not understand stalls the task, by name.
class TaskRegisters {
 public:
  void Write(uint32_t offset, uint32_t value) { values_[offset] = value; }

  int64_t Get(const hw::Field& field);
  int64_t GetAddress(const hw::Field& field);
  int64_t GetOneOf(const hw::Field& field, std::initializer_list<int64_t> known);
  void Expect(const hw::Field& field, int64_t value) { GetOneOf(field, {value}); }
  void Expect(std::initializer_list<const hw::Field*> fields, int64_t value);

  // For fields that were measured to have no effect.
  void Ignore(const hw::Field& field) { Get(field); }

  // Every register of `blocks` must be written, and every field not looked at hold its usual value.
  void ExpectTheRestUsual(uint32_t blocks);

 private:
  uint32_t Value(uint32_t offset) const;

  std::map<uint32_t, uint32_t> values_;
  std::set<const hw::Field*> seen_;
};

// Stalls the task unless `known`, blaming the value of `field`.
void ExpectThat(bool known, const hw::Field& field, const char* otherwise);

}  // namespace rocket::sim
