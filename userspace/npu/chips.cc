// SPDX-License-Identifier: MIT
#include "userspace/npu/chips.h"

#include "userspace/base/error.h"
#include "userspace/hw/rk3576/chip.h"
#include "userspace/npu/rk3576/decoder.h"
#include "userspace/npu/rk3576/encoder.h"
#include "userspace/npu/rk3576/forms.h"

namespace rocket {

std::unique_ptr<npu::Encoder> EncoderFor(const hw::Chip& chip) {
  if (&chip == &hw::rk3576::kChip) return rk3576::MakeEncoder();
  Fail(ErrorKind::kUnsupported, "networks cannot be compiled for the {}", chip.name);
}

const TaskDecoder& DecoderFor(const hw::Chip& chip) {
  static constexpr rk3576::Decoder kRk3576;
  if (&chip == &hw::rk3576::kChip) return kRk3576;
  Fail(ErrorKind::kUnsupported, "tasks for the {} cannot be decoded", chip.name);
}

FormSet FormsOfTask(const Program& program, const TaskFields& task) {
  if (program.chip == &hw::rk3576::kChip) return rk3576::FormsOfTask(program, task);
  Fail(ErrorKind::kUnsupported, "the {} has no Forms", program.chip->name);
}

}  // namespace rocket
