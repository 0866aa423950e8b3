// SPDX-License-Identifier: MIT
#include "userspace/npu/chips.h"

#include "userspace/base/error.h"
#include "userspace/hw/rk3576/chip.h"
#include "userspace/npu/rk3576/decoder.h"

namespace rocket {

const TaskDecoder& DecoderFor(const hw::Chip& chip) {
  static constexpr rk3576::Decoder kRk3576;
  if (&chip == &hw::rk3576::kChip) return kRk3576;
  Fail(ErrorKind::kUnsupported, "tasks for the {} cannot be decoded", chip.name);
}

}  // namespace rocket
