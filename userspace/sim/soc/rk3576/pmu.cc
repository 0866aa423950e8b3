// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/pmu.h"

namespace rocket::soc::rk3576 {
namespace {

constexpr uint32_t kIdleRequest = 0x110;
constexpr uint32_t kIdleAcknowledge = 0x120;
constexpr uint32_t kIdleStatus = 0x128;
constexpr uint32_t kPowerOff = 0x210;
constexpr uint32_t kPowerOffStatus = 0x230;
constexpr uint32_t kChainOnStatus = 0x248;
constexpr uint32_t kMemoryOffStatus = 0x250;
constexpr uint32_t kMemoryOff = 0x300;
constexpr uint32_t kRepairedStatus = 0x570;

}  // namespace

uint32_t Pmu::Read(uint32_t offset) const {
  if (offset == kIdleAcknowledge || offset == kIdleStatus) return Pair(kIdleRequest);
  if (offset == kPowerOffStatus) return Pair(kPowerOff);
  if (offset == kChainOnStatus || offset == kRepairedStatus) return ~Pair(kPowerOff);
  if (offset == kMemoryOffStatus) return Pair(kPowerOff) | Pair(kMemoryOff);
  return registers_.Read(offset);
}

bool Pmu::Powered(Domain domain) const { return (Pair(kPowerOff) & domain.power) == 0; }

bool Pmu::Reachable(Domain domain) const {
  return Powered(domain) && (Pair(kIdleRequest) & domain.idle) == 0;
}

}  // namespace rocket::soc::rk3576
