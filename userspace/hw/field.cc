// SPDX-License-Identifier: MIT
#include "userspace/hw/field.h"

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::hw {

uint32_t Field::Encode(int64_t value) const {
  const int64_t count = int64_t{1} << width;
  const int64_t bias = encoding == Encoding::kMinusOne ? 1 : 0;
  const int64_t least = encoding == Encoding::kSigned ? -count / 2 : bias;
  if (value < least || value >= least + count) {
    Fail(ErrorKind::kUnsupported, "{} does not fit {}, which holds {} to {}", value, name, least,
         least + count - 1);
  }
  return (static_cast<uint32_t>(value - bias) << low) & mask();
}

int64_t Field::Decode(uint32_t register_value) const {
  const int64_t stored = (register_value & mask()) >> low;
  if (encoding == Encoding::kMinusOne) return stored + 1;
  if (encoding == Encoding::kSigned && stored >> (width - 1)) return stored - (int64_t{1} << width);
  return stored;
}

const Register* RegisterMap::Find(uint32_t offset) const {
  const auto found = std::partition_point(all.begin(), all.end(),
                                          [=](const Register& reg) { return reg.offset < offset; });
  return found != all.end() && found->offset == offset ? &*found : nullptr;
}

const Register* RegisterMap::WrittenBy(Command command) const {
  const Register* reg = Find(command.offset);
  return reg != nullptr && reg->block->target == command.target ? reg : nullptr;
}

uint32_t RegisterMap::BlocksEnabledBy(Command command) const {
  if (command.offset % 0x1000 != kEnableOffset) return 0;
  if (command.target == kTargetEnable) return command.offset == kEnableOffset ? command.value : 0;
  for (const Register& reg : all) {
    if (reg.block->target == command.target && reg.block->base + kEnableOffset == command.offset) {
      return command.value & reg.block->enable_mask;
    }
  }
  return 0;
}

}  // namespace rocket::hw
