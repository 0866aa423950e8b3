// SPDX-License-Identifier: MIT
// Code that plans an operator for the NPU throws Declined if the NPU cannot run it. The partitioner
// then tries another way, and at last gives the operator to the CPU, with the reason.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

#include "userspace/npu/target.h"

namespace rocket::npu {

struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Args>
void DeclineUnless(bool ok, fmt::format_string<Args...> reason, Args&&... args) {
  if (!ok) throw Declined(fmt::format(reason, std::forward<Args>(args)...));
}

inline void DeclineUnlessAllowed(const Target& target, Form form) {
  DeclineUnless(EvidenceOf(*target.chip, form) != FormEvidence::kAbsent, "the {} has no form '{}'",
                target.chip->name, DefOf(form).name);
  DeclineUnless(target.Allows(form), "the form '{}' is switched off", DefOf(form).name);
}

}  // namespace rocket::npu
