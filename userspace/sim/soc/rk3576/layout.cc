// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/layout.h"

namespace rocket::soc::rk3576 {

std::span<const CoreLayout> CoresOf(const Settings& settings) {
  static const CoreLayout rk3576[] = {
      {kNpuBase, 0x8000, kFirstInterrupt, {0x2000, 0x2100}, kNpu0, {0x870, 9}, {{0xa70, 9}}},
      {0x27708000, 0x8000, 248, {0x2000, 0x2100}, kNpu1, {0x874, 0}, {{0xa74, 0}}},
  };
  // It borrows the RK3576's clock and power units, which the NPU's driver cannot tell from its own.
  // As on the real one, the first core's domain holds the others'. See dts/test-machine-rk3588.dts.
  static const CoreLayout rk3588[] = {
      {0x27ab0000, 0x10000, 110, {0x9000, 0xa000}, kNpuTop, {0x880, 0}, {{0xa80, 0}, {0xa80, 12}}},
      {0x27ac0000, 0x10000, 111, {0xa000}, kNpu0, {0x870, 9}, {{0xa70, 9}, {0xa70, 11}}},
      {0x27ad0000, 0x10000, 112, {0xa000}, kNpu1, {0x874, 0}, {{0xa74, 0}, {0xa74, 2}}},
  };
  if (settings.soc == Settings::kRk3588) return rk3588;
  return rk3576;
}

}  // namespace rocket::soc::rk3576
