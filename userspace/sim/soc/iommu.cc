// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/iommu.h"

namespace rocket::soc {
namespace {

enum Offset : uint32_t {
  kDirectory = 0x00,
  kStatus = 0x04,
  kCommand = 0x08,
  kFaultAddress = 0x0c,
  kZapLine = 0x10,
  kRawEvents = 0x14,
  kClearEvents = 0x18,
  kEnabledEvents = 0x1c,
  kPendingEvents = 0x20,
  kAutoGating = 0x24,
};

enum CommandCode : uint32_t {
  kEnablePaging,
  kDisablePaging,
  kEnableStall,
  kDisableStall,
  kZapAll,
  kFaultDone,
  kForceReset,
};

constexpr uint32_t kPageFaultEvent = 1;
constexpr uint32_t kBusErrorEvent = 2;

constexpr uint32_t kValid = 1;
constexpr uint32_t kReadable = 2;
constexpr uint32_t kWritable = 4;

// Bits 11:8 of an entry are address bits 35:32, and bits 7:4 are 39:36.
uint64_t AddressIn(uint64_t entry) {
  return (entry & 0xfffff000) | (entry >> 8 & 0xf) << 32 | (entry >> 4 & 0xf) << 36;
}

}  // namespace

std::optional<uint32_t> IommuBank::ReadRegister(uint32_t offset) const {
  switch (offset) {
    case kDirectory:
      return directory_;
    case kStatus:
      // Bit 3 is "idle" and bit 4 "replay buffer empty", which a fault clears.
      return (paging_ ? 0x01 : 0) | (faulted_ ? 0x02 : 0x10) | (stalled_ ? 0x04 : 0) | 0x08 |
             (faulted_ && fault_was_write_ ? 0x20 : 0);
    case kFaultAddress:
      return fault_address_;
    case kRawEvents:
      return events_;
    case kEnabledEvents:
      return enabled_events_;
    case kPendingEvents:
      return events_ & enabled_events_;
    case kAutoGating:
      return auto_gating_;
    default:
      return std::nullopt;
  }
}

bool IommuBank::WriteRegister(uint32_t offset, uint32_t value) {
  switch (offset) {
    case kDirectory:
      if (!paging_ || stalled_) directory_ = value & ~0xfu;
      return true;
    case kCommand:
      return Command(value);
    case kZapLine:
      tlb_.erase(value / kPageBytes);
      return true;
    case kClearEvents:
      events_ &= ~value;
      return true;
    case kEnabledEvents:
      enabled_events_ = value;
      return true;
    case kAutoGating:
      auto_gating_ = value;
      return true;
    default:
      return false;
  }
}

bool IommuBank::Command(uint32_t command) {
  if (command == kEnablePaging || command == kDisablePaging) paging_ = command == kEnablePaging;
  if (command == kEnableStall) stalled_ |= paging_ && !faulted_;
  if (command == kDisableStall) stalled_ = false;
  if (command == kZapAll) tlb_.clear();
  if (command == kFaultDone) faulted_ = false;
  if (command == kForceReset) *this = {};
  return command <= kForceReset;
}

uint32_t IommuBank::Walk(uint32_t address, const EntryReader& read_entry) {
  uint32_t entry = directory_ | kValid;
  for (const uint32_t index : {address >> 22, address >> 12 & 0x3ff}) {
    if (!(entry & kValid)) return 0;
    const std::optional<uint32_t> next = read_entry(AddressIn(entry) + index * 4);
    if (!next) events_ |= kBusErrorEvent;
    entry = next.value_or(0);
  }
  return entry;
}

std::optional<uint64_t> IommuBank::Translate(uint32_t address, bool is_write,
                                             const EntryReader& read_entry) {
  const auto [line, missed] = tlb_.try_emplace(address / kPageBytes);
  if (missed) line->second = Walk(address, read_entry);

  const uint32_t needed = kValid | (is_write ? kWritable : kReadable);
  if ((line->second & needed) == needed) return AddressIn(line->second) + address % kPageBytes;
  faulted_ = true;
  fault_was_write_ = is_write;
  fault_address_ = address;
  events_ |= kPageFaultEvent;
  return std::nullopt;
}

}  // namespace rocket::soc
