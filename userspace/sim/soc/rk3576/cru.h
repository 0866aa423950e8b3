// SPDX-License-Identifier: MIT
// The clock and reset unit. Only the NPU's gates and resets have an effect.
#pragma once

#include "userspace/sim/soc/masked_registers.h"

namespace rocket::soc::rk3576 {

// A bit of a gate or reset register.
struct Line {
  uint32_t offset;
  int bit;
};

class Cru {
 public:
  // It starts as a bootloader leaves it, with every clock running and the NPU's at 786 MHz.
  static constexpr int64_t kRestingHz = 200'000'000;

  // An RK3588 boots with the NPU's clock at that rate.
  explicit Cru(bool resting);

  uint32_t Read(uint32_t offset) const;
  void Write(uint32_t offset, uint32_t value) { registers_.Write(offset, value); }

  // These say whether the clocks of the registers, and those of the convolution buffer, are
  // running.
  bool RegistersClocked() const;
  bool BufferClocked() const;

  // A gate that is set stops its clock.
  bool IsSet(Line line) const { return registers_.Bit(line.offset, line.bit); }

  int64_t NpuHz() const;

 private:
  MaskedRegisters registers_;
};

}  // namespace rocket::soc::rk3576
