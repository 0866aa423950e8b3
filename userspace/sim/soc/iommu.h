// SPDX-License-Identifier: MIT
// One bank of a Rockchip IOMMU, version 2.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>

namespace rocket::soc {

class IommuBank {
 public:
  static constexpr uint32_t kPageBytes = 4096;

  // Reads a table entry from physical memory. It returns nothing if there is no memory there.
  using EntryReader = std::function<std::optional<uint32_t>(uint64_t address)>;

  // An offset that is no register, or a command that is unknown, fails.
  std::optional<uint32_t> ReadRegister(uint32_t offset) const;
  bool WriteRegister(uint32_t offset, uint32_t value);

  // Returns the physical address, or latches a fault and returns nothing. Paging must be on.
  std::optional<uint64_t> Translate(uint32_t address, bool is_write, const EntryReader& read_entry);

  uint32_t directory() const { return directory_; }
  bool paging() const { return paging_; }
  bool stalled() const { return stalled_; }
  bool interrupt() const { return (events_ & enabled_events_) != 0; }

 private:
  bool Command(uint32_t command);
  uint32_t Walk(uint32_t address, const EntryReader& read_entry);

  uint32_t directory_ = 0;
  uint32_t fault_address_ = 0;
  uint32_t events_ = 0;
  uint32_t enabled_events_ = 0;
  uint32_t auto_gating_ = 0;
  bool paging_ = false;
  bool stalled_ = false;
  bool faulted_ = false;
  bool fault_was_write_ = false;
  // It caches page entries by page number, even invalid ones, until the driver invalidates them.
  std::unordered_map<uint32_t, uint32_t> tlb_;
};

}  // namespace rocket::soc
