// SPDX-License-Identifier: MIT
#include "userspace/npu/chips.h"

#include "userspace/npu/rk3576/decoder.h"
#include "userspace/npu/rk3576/encoder.h"
#include "userspace/npu/rk3576/forms.h"
#include "userspace/npu/rk3588/decoder.h"
#include "userspace/npu/rk3588/encoder.h"
#include "userspace/npu/rk3588/forms.h"

namespace rocket {

std::unique_ptr<npu::Encoder> EncoderFor(const Target& target) {
  return target.chip == &rk3588::kChip ? rk3588::MakeEncoder(target) : rk3576::MakeEncoder();
}

const TaskDecoder& DecoderFor(const hw::Chip& chip) {
  static constexpr rk3576::Decoder kRk3576;
  static constexpr rk3588::Decoder kRk3588;
  if (&chip == &rk3588::kChip) return kRk3588;
  return kRk3576;
}

FormEvidence EvidenceOf(const hw::Chip& chip, Form form) {
  const FormsByEvidence& forms = &chip == &rk3588::kChip ? rk3588::kForms : rk3576::kForms;
  const auto has = [&](FormSet set) { return set.Has(form); };
  return static_cast<FormEvidence>(std::ranges::find_if(forms, has) - forms.begin());
}

FormSet FormsOfTask(const Program& program, const TaskFields& task) {
  return program.chip == &rk3588::kChip ? rk3588::FormsOfTask(task)
                                        : rk3576::FormsOfTask(program, task);
}

}  // namespace rocket
