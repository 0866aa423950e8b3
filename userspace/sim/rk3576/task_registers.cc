// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/task_registers.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "userspace/sim/common/stall.h"

namespace rocket::sim::rk3576 {

void TaskRegisters::StartChain() {
  for (auto& entry : values_) entry.second.from_this_chain = false;
}

uint32_t TaskRegisters::KeyOf(uint32_t offset) const {
  return 2 * offset + ((kRegisters.Find(offset)->block->enable_mask & second_groups_) != 0);
}

uint32_t TaskRegisters::Value(uint32_t offset) const {
  const auto found = values_.find(KeyOf(offset));
  if (found == values_.end()) {
    Stall("H8: {} ({:#06x}) is not written, and its value after a reset is unknown",
          kRegisters.Find(offset)->name, offset);
  }
  return found->second.value;
}

TaskRegisters::Coverage TaskRegisters::CoverageOf(const hw::Block& block) const {
  Coverage coverage;
  for (const hw::Register& reg : kRegisters.all) {
    if (reg.block != &block) continue;
    const auto found = values_.find(KeyOf(reg.offset));
    if (found != values_.end() && found->second.from_this_chain) {
      ++coverage.written;
    } else {
      coverage.omitted = &reg;
    }
  }
  return coverage;
}

void TaskRegisters::ExpectRegister(const hw::Field& field, uint32_t value) {
  const hw::Register& reg = *kRegisters.Find(field.offset);
  seen_.insert(&reg);
  if (Peek(field) != value) {
    Stall("{} ({:#06x}) is {:#x}; the model knows only {:#x} here", reg.name, reg.offset,
          Peek(field), value);
  }
}

int64_t TaskRegisters::Get(const hw::Field& field) {
  seen_.insert(&field);
  return field.Decode(Value(field.offset));
}

int64_t TaskRegisters::GetAddress(const hw::Field& field) {
  const int64_t address = Get(field);
  ExpectThat(address % 16 == 0, field, "is not a multiple of 16");
  return address;
}

int64_t TaskRegisters::GetOneOf(const hw::Field& field, std::initializer_list<int64_t> known) {
  const int64_t value = Get(field);
  if (std::find(known.begin(), known.end(), value) != known.end()) return value;
  Stall("{} ({:#06x}) is {:#x}; the model knows only {:#x} here", field.name, field.offset, value,
        fmt::join(known, " or "));
}

void TaskRegisters::Expect(std::initializer_list<const hw::Field*> fields, int64_t value) {
  for (const hw::Field* field : fields) Expect(*field, value);
}

void TaskRegisters::ExpectTheRestUsual(uint32_t blocks) {
  for (const hw::Register& reg : kRegisters.all) {
    if (!(reg.block->enable_mask & blocks) || seen_.contains(&reg)) continue;
    uint32_t stray = Value(reg.offset);
    for (const hw::Field* field : reg.fields) {
      stray &= ~field->mask();
      if (seen_.contains(field)) continue;
      ExpectThat(field->usual.has_value(), *field, "is not modelled in this kind of task");
      Expect(*field, field->Decode(*field->usual << field->low));
    }
    if (stray != 0) Stall("{} ({:#06x}) has bits {:#x} in no field", reg.name, reg.offset, stray);
  }
}

void ExpectThat(bool known, const hw::Field& field, const char* otherwise) {
  if (!known) Stall("{} ({:#06x}) {}", field.name, field.offset, otherwise);
}

}  // namespace rocket::sim::rk3576
