// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/rk3576/core_window.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

namespace rocket::soc::rk3576 {
namespace {

constexpr uint32_t kBankBytes = 0x100;
// Linux writes this to a bank's directory register, and reads it back, before it enables the bank.
constexpr uint32_t kDirectoryTest = 0xcafeb000;
constexpr int kWritesPerWrongOne = 5;

}  // namespace

CoreWindow::CoreWindow(Host& host, const CoreMaker& make, Settings& settings, int index,
                       const CoreLayout& layout)
    : host_(host),
      settings_(settings),
      index_(index),
      layout_(layout),
      core_(make(*this)),
      banks_(layout_.banks.size()) {}

std::optional<size_t> CoreWindow::BankAt(uint32_t offset) const {
  for (size_t i = 0; i < banks_.size(); ++i) {
    if (offset - layout_.banks[i] < kBankBytes) return i;
  }
  return std::nullopt;
}

std::optional<uint32_t> CoreWindow::ReadRegister(uint32_t offset) const {
  if (const auto bank = BankAt(offset)) return banks_[*bank].ReadRegister(offset % kBankBytes);
  return core_->ReadRegister(offset);
}

bool CoreWindow::WriteRegister(uint32_t offset, uint32_t value) {
  const std::optional<size_t> bank = BankAt(offset);
  if (!bank) return core_->WriteRegister(offset, value);
  const bool starts_enable = offset == layout_.banks[0] && value == kDirectoryTest;
  if (starts_enable && settings_.failed_enable > 0 && --settings_.failed_enable == 0) return true;
  return banks_[*bank].WriteRegister(offset % kBankBytes, value);
}

bool CoreWindow::interrupt() const {
  return (core_->interrupt() && !fault_.silent) ||
         std::any_of(banks_.begin(), banks_.end(), std::mem_fn(&IommuBank::interrupt));
}

std::optional<int64_t> CoreWindow::NextStepIn() const {
  if (!core_->running() || fault_.hangs) return std::nullopt;
  // A step lasts long enough for the driver to see each state of a job. It is no estimate of real
  // time.
  const int64_t step = int64_t{settings_.step_us} * 1000;
  return std::max(step, fault_.held_until - host_.Nanoseconds());
}

void CoreWindow::Step(bool weak) {
  if (!core_->running() || fault_.hangs || host_.Nanoseconds() < fault_.held_until) return;
  if (std::any_of(banks_.begin(), banks_.end(), std::mem_fn(&IommuBank::stalled))) return;
  weak_ = weak;
  if (fault_.dma_error) {
    core_->FailTransfer();
  } else {
    core_->Step();
  }
  if (core_->running()) return;
  for (const std::string& remark : core_->remarks()) {
    host_.Note(fmt::format("core {}, {}", index_, remark));
  }
}

void CoreWindow::Reset(bool loses_power) {
  core_->Reset();
  fault_ = {};
  std::fill(banks_.begin() + (settings_.half_reset && !loses_power), banks_.end(), IommuBank());
}

template <typename Span>
bool CoreWindow::Transfer(uint32_t address, Span bytes, bool (Host::*access)(uint64_t, Span)) {
  // Nobody knows which traffic takes which bank. This split needs both to be set up.
  constexpr bool kIsWrite = std::is_same_v<Span, ByteView>;
  IommuBank& bank = kIsWrite ? banks_.back() : banks_.front();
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
  if (fault_.faults) address = 0;
  if (!weak_ || bytes.empty() || ++weak_writes_ % kWritesPerWrongOne != 0) {
    return Transfer(address, bytes, &Host::Write);
  }
  Bytes wrong(bytes.begin(), bytes.end());
  wrong[0] ^= 0x40;
  return Transfer(address, ByteView(wrong), &Host::Write);
}

}  // namespace rocket::soc::rk3576
