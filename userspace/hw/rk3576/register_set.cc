// SPDX-License-Identifier: MIT
#include "userspace/hw/rk3576/register_set.h"

#include "userspace/base/error.h"
#include "userspace/hw/rk3576/command.h"

namespace rocket::hw::rk3576 {

uint64_t RegisterSet::Word(const Register& reg) const {
  uint32_t value = 0;
  for (const Field* field : reg.fields) {
    if (const auto found = values_.find(field); found != values_.end()) {
      value |= found->second;
    } else if (field->usual) {
      value |= *field->usual << field->low;
    } else {
      Fail(ErrorKind::kInternal, "{} was not set", field->name);
    }
  }
  return Command{reg.block->target, reg.offset, value}.word();
}

std::vector<uint64_t> RegisterSet::Words(uint32_t blocks) const {
  std::vector<uint64_t> words;
  // A task of the DPU opens by selecting each block's register group; a pool does so block by
  // block.
  for (const Field* field :
       {&cna::kPointer, &core::kPointer, &cna::kReuseMode, &dpu::kPointer, &dpu_rdma::kPointer}) {
    const Register& reg = *kRegisters.Find(field->offset);
    if (reg.block->enable_mask & blocks) words.push_back(Word(reg));
  }
  const bool pointers_written = !words.empty();
  for (const Register& reg : kRegisters.all) {
    const bool is_pointer = reg.offset - reg.block->base == cna::kPointer.offset - cna::kBlock.base;
    if ((reg.block->enable_mask & blocks) && !(is_pointer && pointers_written)) {
      words.push_back(Word(reg));
    }
  }
  return words;
}

}  // namespace rocket::hw::rk3576
