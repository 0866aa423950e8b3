// SPDX-License-Identifier: MIT
#include "userspace/sim/soc/core_window.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "userspace/hw/rk3576/registers.h"

namespace rocket::soc {
namespace {

namespace pc = hw::rk3576::pc;

constexpr uint32_t kBankBytes = 0x100;
// Linux writes this to a bank's directory register, and reads it back, before it enables the bank.
constexpr uint32_t kDirectoryTest = 0xcafeb000;
constexpr uint32_t kRk3588TaskStatus = 0x3c;
constexpr int kRk3588CountBits = 12;
constexpr int kWritesPerWrongOne = 5;

}  // namespace

CoreWindow::CoreWindow(Host& host, sim::Chip& chip, Settings& settings, int index)
    : host_(host),
      settings_(settings),
      index_(index),
      layout_(CoresOf(settings)[index]),
      core_(*this, chip),
      banks_(layout_.banks.size()) {}

std::optional<size_t> CoreWindow::BankAt(uint32_t offset) const {
  for (size_t i = 0; i < banks_.size(); ++i) {
    if (offset - layout_.banks[i] < kBankBytes) return i;
  }
  return std::nullopt;
}

// Behind the RK3588's fetcher are still the RK3576's blocks, since no model of its own exists.
std::optional<uint32_t> CoreWindow::ReadRk3588(uint32_t offset) const {
  const uint32_t status = core_.ReadRegister(pc::kTasksFinished.offset).value_or(0);
  if (offset == kRk3588TaskStatus) return pc::kTasksFinished.Decode(status);
  if (offset == pc::kTasksFinished.offset) return std::nullopt;
  const std::optional<uint32_t> value = core_.ReadRegister(offset);
  if (!value || (offset != pc::kDpuDone.offset && offset != pc::kPendingEvents.offset))
    return value;
  // A chain shows no event before its end.
  return *value & (status == 0 ? ~pc::kTaskIssued.mask() : pc::kDmaError.mask());
}

std::optional<uint32_t> CoreWindow::ReadRegister(uint32_t offset) const {
  if (const auto bank = BankAt(offset)) return banks_[*bank].ReadRegister(offset % kBankBytes);
  return is_rk3588() ? ReadRk3588(offset) : core_.ReadRegister(offset);
}

bool CoreWindow::WriteBank(IommuBank& bank, uint32_t offset, uint32_t value) {
  const bool starts_enable = &bank == banks_.data() && offset == 0 && value == kDirectoryTest;
  if (starts_enable && settings_.failed_enable > 0 && --settings_.failed_enable == 0) return true;
  return bank.WriteRegister(offset, value);
}

bool CoreWindow::WriteRegister(uint32_t offset, uint32_t value) {
  if (const auto bank = BankAt(offset)) return WriteBank(banks_[*bank], offset % kBankBytes, value);
  // On a board, another core's number here makes every task time out.
  const bool is_pointer =
      offset == hw::rk3576::cna::kPointer.offset || offset == hw::rk3576::core::kPointer.offset;
  if (is_pointer && static_cast<int>(value >> 28) != index_) return false;
  if (is_rk3588() && offset == pc::kTaskCount.offset) {
    value = value >> kRk3588CountBits << pc::kTaskControl.low | value % (1 << kRk3588CountBits);
  }
  return core_.WriteRegister(offset, value);
}

bool CoreWindow::interrupt() const {
  const bool from_core =
      is_rk3588() ? ReadRk3588(pc::kPendingEvents.offset) != 0u : core_.interrupt();
  return (from_core && !mishap_.silent) ||
         std::any_of(banks_.begin(), banks_.end(), std::mem_fn(&IommuBank::interrupt));
}

std::optional<int64_t> CoreWindow::NextStepIn() const {
  if (!core_.running() || mishap_.hangs) return std::nullopt;
  // Long enough for the driver to see each state of a job. It estimates nothing.
  const int64_t step = int64_t{settings_.step_us} * 1000;
  return std::max(step, mishap_.held_until - host_.Nanoseconds());
}

void CoreWindow::Step(bool weak) {
  if (!core_.running() || mishap_.hangs || host_.Nanoseconds() < mishap_.held_until) return;
  if (std::any_of(banks_.begin(), banks_.end(), std::mem_fn(&IommuBank::stalled))) return;
  weak_ = weak;
  if (mishap_.dma_error) {
    core_.FailTransfer();
  } else {
    core_.Step();
  }
  if (core_.running()) return;
  for (const std::string& remark : core_.remarks()) {
    host_.Note(fmt::format("core {}, {}", index_, remark));
  }
}

void CoreWindow::Reset() {
  core_.Reset();
  mishap_ = {};
  std::fill(banks_.begin() + (settings_.half_reset ? 1 : 0), banks_.end(), IommuBank());
}

void CoreWindow::PowerOff() {
  Reset();
  banks_[0] = {};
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
  if (mishap_.faults) address = 0;
  if (!weak_ || bytes.empty() || ++weak_writes_ % kWritesPerWrongOne != 0) {
    return Transfer(address, bytes, &Host::Write);
  }
  Bytes wrong(bytes.begin(), bytes.end());
  wrong[0] ^= 0x40;
  return Transfer(address, ByteView(wrong), &Host::Write);
}

}  // namespace rocket::soc
