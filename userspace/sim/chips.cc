// SPDX-License-Identifier: MIT
// The list of the chips that can be simulated.
#include "userspace/sim/rk3576/npu.h"
#include "userspace/sim/rk3588/npu.h"

namespace rocket::sim {

std::span<const Question> QuestionsFor(const hw::Chip& chip) {
  return &chip == &hw::rk3588::kChip ? rk3588::Questions() : rk3576::Questions();
}

std::unique_ptr<Npu> MakeNpu(const hw::Chip& chip, Bus& bus, const Assumptions& assumptions) {
  if (&chip == &hw::rk3588::kChip) return std::make_unique<rk3588::ThreeCores>(bus, assumptions);
  return std::make_unique<rk3576::TwoCores>(bus, assumptions);
}

}  // namespace rocket::sim
