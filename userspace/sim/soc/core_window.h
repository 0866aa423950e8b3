// SPDX-License-Identifier: MIT
// A core and its IOMMU, which share a register window, a reset, a power domain and an interrupt.
#pragma once

#include <array>

#include "userspace/sim/core.h"
#include "userspace/sim/soc/host.h"
#include "userspace/sim/soc/iommu.h"

namespace rocket::soc {

class CoreWindow : private sim::Bus {
 public:
  static constexpr uint32_t kBytes = 0x8000;

  CoreWindow(Host& host, sim::Chip& chip, int index)
      : host_(host), index_(index), core_(*this, chip) {}

  static bool IsIommuRegister(uint32_t offset);
  std::optional<uint32_t> ReadRegister(uint32_t offset) const;
  bool WriteRegister(uint32_t offset, uint32_t value);

  bool running() const { return core_.running(); }
  bool interrupt() const;

  // Does nothing while the IOMMU holds the core's accesses.
  void Step();
  void Reset();

 private:
  bool Read(uint32_t address, ByteSpan bytes) override;
  bool Write(uint32_t address, ByteView bytes) override;
  template <typename Span>
  bool Transfer(uint32_t address, Span bytes, bool (Host::*access)(uint64_t, Span));

  Host& host_;
  int index_;
  sim::Core core_;
  std::array<IommuBank, 2> banks_;
};

}  // namespace rocket::soc
