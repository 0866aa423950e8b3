// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/core_window.h"

#include <fmt/core.h>

#include <algorithm>

#include "userspace/hw/registers.h"

namespace rocket::soc {
namespace {

constexpr uint32_t kIommuOffset = 0x2000;
constexpr uint32_t kBankBytes = 0x100;

}  // namespace

bool CoreWindow::IsIommuRegister(uint32_t offset) { return offset - kIommuOffset < 2 * kBankBytes; }

std::optional<uint32_t> CoreWindow::ReadRegister(uint32_t offset) const {
  if (!IsIommuRegister(offset)) return core_.ReadRegister(offset);
  return banks_[(offset - kIommuOffset) / kBankBytes].ReadRegister(offset % kBankBytes);
}

bool CoreWindow::WriteRegister(uint32_t offset, uint32_t value) {
  if (IsIommuRegister(offset)) {
    return banks_[(offset - kIommuOffset) / kBankBytes].WriteRegister(offset % kBankBytes, value);
  }
  // On a board, another core's number here makes every task time out.
  const bool is_pointer = offset == hw::cna::kPointer.offset || offset == hw::core::kPointer.offset;
  if (is_pointer && static_cast<int>(value >> 28) != index_) return false;
  return core_.WriteRegister(offset, value);
}

bool CoreWindow::interrupt() const {
  return core_.interrupt() || banks_[0].interrupt() || banks_[1].interrupt();
}

void CoreWindow::Step() {
  if (!core_.running() || banks_[0].stalled() || banks_[1].stalled()) return;
  core_.Step();
  if (core_.running()) return;
  for (const std::string& remark : core_.remarks()) {
    host_.Note(fmt::format("core {}, {}", index_, remark));
  }
}

void CoreWindow::Reset() {
  core_.Reset();
  banks_ = {};
}

template <typename Span>
bool CoreWindow::Transfer(uint32_t address, Span bytes, bool (Host::*access)(uint64_t, Span)) {
  // Nobody knows which traffic takes which bank. This split needs both to be set up.
  constexpr bool kIsWrite = std::is_same_v<Span, ByteView>;
  IommuBank& bank = banks_[kIsWrite];
  if (!bank.paging()) {
    host_.Violation(
        fmt::format("core {} reached for {:#x} with its IOMMU's paging off", index_, address));
    return false;
  }
  const IommuBank::EntryReader read_entry = [this](uint64_t at) -> std::optional<uint32_t> {
    std::array<uint8_t, 4> entry{};
    if (!host_.Read(at, entry)) return std::nullopt;
    return Load<uint32_t>(entry, 0);
  };
  while (!bytes.empty()) {
    const size_t size =
        std::min<size_t>(bytes.size(), IommuBank::kPageBytes - address % IommuBank::kPageBytes);
    const std::optional<uint64_t> physical = bank.Translate(address, kIsWrite, read_entry);
    if (!physical || !(host_.*access)(*physical, bytes.first(size))) return false;
    address += size;
    bytes = bytes.subspan(size);
  }
  return true;
}

bool CoreWindow::Read(uint32_t address, ByteSpan bytes) {
  return Transfer(address, bytes, &Host::Read);
}

bool CoreWindow::Write(uint32_t address, ByteView bytes) {
  return Transfer(address, bytes, &Host::Write);
}

}  // namespace rocket::soc
