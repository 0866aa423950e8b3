// SPDX-License-Identifier: MIT
#include "userspace/cpu/compute.h"

namespace rocket::cpu {

bool Compute(const AttentionMask& mask, const Operands& operands) {
  if (operands.out().type != DataType::kFloat32) return false;
  ParallelFor(operands.out().elements() / mask.keys, mask.keys, [&](Share share) {
    for (size_t row = share.first; row < share.end; ++row) {
      const auto [first, end] = mask.Seen(operands, row);
      float* const out = operands.Output() + row * mask.keys;
      std::fill(out, out + first, -HUGE_VALF);
      std::fill(out + first, out + end, 0.0f);
      std::fill(out + end, out + mask.keys, -HUGE_VALF);
    }
  });
  return true;
}

}  // namespace rocket::cpu
