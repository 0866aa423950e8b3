// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/cru.h"

namespace rocket::soc::rk3576 {
namespace {

constexpr Line kHclkGate{0x87c, 4};
constexpr Line kNpuGate{0x87c, 5};
constexpr Line kPclkGate{0x87c, 8};
constexpr Line kBufferAclkGate{0x880, 0};
constexpr Line kBufferHclkGate{0x880, 12};

constexpr uint32_t kPllModes = 0x280;
constexpr uint32_t kNpuSelector = 0x458;
constexpr uint16_t kFromAupll = 2 << 7, kFifthOfCpll = 1 << 7 | 4 << 2;

// The rate is 24 MHz * (m + k / 65536) / p >> s.
struct Pll {
  uint32_t offset;
  uint16_t m, p, s, k;
};
constexpr Pll kPlls[] = {
    {0x00000, 200, 2, 1, 0},     // BPLL
    {0x48040, 200, 2, 1, 0},     // LPLL
    {0x00160, 198, 2, 1, 0},     // VPLL
    {0x00180, 262, 2, 2, 9437},  // AUPLL, 786.432 MHz
    {0x001a0, 250, 3, 1, 0},     // CPLL, 1000 MHz
    {0x001c0, 198, 2, 1, 0},     // GPLL, 1188 MHz
    {0x08200, 275, 3, 1, 0},     // PPLL
};
constexpr uint32_t kPllStatus = 0x18;
constexpr uint32_t kPllLocked = 1 << 15;

}  // namespace

Cru::Cru(bool resting) {
  for (const Pll& pll : kPlls) {
    registers_.Set(pll.offset, pll.m);
    registers_.Set(pll.offset + 4, pll.s << 6 | pll.p);
    registers_.Set(pll.offset + 8, pll.k);
  }
  registers_.Set(kPllModes, 0x555);  // Two bits for each PLL; 1 is its own output.
  registers_.Set(kNpuSelector, resting ? kFifthOfCpll : kFromAupll);
}

uint32_t Cru::Read(uint32_t offset) const {
  for (const Pll& pll : kPlls) {
    if (offset == pll.offset + kPllStatus) return kPllLocked;
  }
  return registers_.Read(offset);
}

bool Cru::RegistersClocked() const { return !IsSet(kPclkGate) && !IsSet(kHclkGate); }

bool Cru::BufferClocked() const {
  return !IsSet(kNpuGate) && !IsSet(kHclkGate) && !IsSet(kBufferAclkGate) &&
         !IsSet(kBufferHclkGate);
}

int64_t Cru::NpuHz() const {
  // GPLL, CPLL, AUPLL and SPLL, as they boot.
  constexpr int64_t kParents[] = {1'188'000'000, 1'000'000'000, 786'432'000, 702'000'000};
  const uint32_t selector = registers_.Read(kNpuSelector);
  return kParents[selector >> 7 & 3] / ((selector >> 2 & 0x1f) + 1);
}

}  // namespace rocket::soc::rk3576
