// SPDX-License-Identifier: MIT
// The list of the chips that can be simulated.
#include "userspace/base/error.h"
#include "userspace/hw/rk3576/chip.h"
#include "userspace/sim/rk3576/npu.h"

namespace rocket::sim {

std::span<const Question> QuestionsFor(const hw::Chip& chip) {
  if (&chip == &hw::rk3576::kChip) return rk3576::Questions();
  Fail(ErrorKind::kUnsupported, "there is no sim of the {}", chip.name);
}

std::unique_ptr<Npu> MakeNpu(const hw::Chip& chip, Bus& bus, const Assumptions& assumptions) {
  if (&chip == &hw::rk3576::kChip) return std::make_unique<rk3576::TwoCores>(bus, assumptions);
  Fail(ErrorKind::kUnsupported, "there is no sim of the {}", chip.name);
}

}  // namespace rocket::sim
