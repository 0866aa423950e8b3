// SPDX-License-Identifier: MIT
// A core and its IOMMU, which share a register window, a reset, a power domain and an interrupt.
#pragma once

#include <functional>

#include "userspace/sim/common/bus.h"
#include "userspace/sim/common/mapped_core.h"
#include "userspace/sim/soc/iommu.h"
#include "userspace/sim/soc/rk3576/cru.h"
#include "userspace/sim/soc/rk3576/pmu.h"
#include "userspace/sim/soc/rk3576/settings.h"
#include "userspace/sim/soc/soc.h"

namespace rocket::soc::rk3576 {

// Where a core lies, and what it is wired to.
struct CoreLayout {
  uint64_t base;
  uint32_t bytes;
  int interrupt;
  std::vector<uint32_t> banks;  // The offsets of its IOMMU's banks.
  Domain domain;
  Line gate;
  std::vector<Line> resets;  // It is reset when all of them are asserted.
};

class CoreWindow : private sim::Bus {
 public:
  // What is to go wrong with a chain, on purpose.
  struct InjectedFault {
    bool silent = false;
    bool hangs = false;
    bool dma_error = false;
    bool faults = false;     // Its output goes to address 0, where no driver maps a buffer.
    int64_t held_until = 0;  // Nothing is computed before this time on the host's clock.
  };

  using CoreMaker = std::function<std::unique_ptr<sim::MappedCore>(sim::Bus&)>;
  CoreWindow(Host& host, const CoreMaker& make, Settings& settings, int index,
             const CoreLayout& layout);

  const CoreLayout& layout() const { return layout_; }
  const sim::MappedCore& core() const { return *core_; }

  bool IsIommuRegister(uint32_t offset) const { return BankAt(offset).has_value(); }
  std::optional<uint32_t> ReadRegister(uint32_t offset) const;
  bool WriteRegister(uint32_t offset, uint32_t value);

  bool running() const { return core_->running(); }
  bool interrupt() const;
  // Returns the address of the page tables in use, which identifies the client.
  uint32_t address_space() const { return banks_[0].directory(); }

  // Applies the fault to the chain that has just been started.
  void Inject(InjectedFault fault) { fault_ = fault; }
  // Returns the nanoseconds until Step() has something to do, or nothing if it never will.
  std::optional<int64_t> NextStepIn() const;
  // Does nothing while the IOMMU holds the core's accesses. If `weak`, some writes come out wrong.
  void Step(bool weak);

  // With half-reset=on, only a loss of power resets the first bank.
  void Reset(bool loses_power);

 private:
  std::optional<size_t> BankAt(uint32_t offset) const;

  bool Read(uint32_t address, ByteSpan bytes) override;
  bool Write(uint32_t address, ByteView bytes) override;
  template <typename Span>
  bool Transfer(uint32_t address, Span bytes, bool (Host::*access)(uint64_t, Span));

  Host& host_;
  Settings& settings_;
  int index_;
  const CoreLayout& layout_;
  std::unique_ptr<sim::MappedCore> core_;
  std::vector<IommuBank> banks_;
  InjectedFault fault_;
  bool weak_ = false;
  int weak_writes_ = 0;
};

}  // namespace rocket::soc::rk3576
