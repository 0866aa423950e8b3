// SPDX-License-Identifier: MIT
#include "userspace/device/device.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {

Syncing::Syncing() : whole(EnvironmentFlag("ROCKET_WHOLE_SYNC")) {}

void Syncing::Count(Direction way, const SyncCounters& more) {
  totals_[way].calls += more.calls;
  totals_[way].bytes += more.bytes;
  totals_[way].nanoseconds += more.nanoseconds;
}

std::span<const ByteRange> Buffer::Checked(size_t start, std::span<const ByteRange> ranges) const {
  Require(start <= size_, "offset {} lies outside a buffer of {} bytes", start, size_);
  size_t end = 0;
  for (const ByteRange& range : ranges) {
    Require(range.offset <= size_ - start && range.size <= size_ - start - range.offset,
            "{} bytes at offset {} lie outside a buffer of {} bytes", range.size,
            start + range.offset, size_);
    Require(range.offset >= std::exchange(end, range.end()), "a view's ranges do not ascend");
  }
  return ranges;
}

void Buffer::FindLines(size_t start, std::span<const ByteRange> ranges, Ranges& lines) {
  lines.clear();
  for (const ByteRange& range : ranges) {
    if (range.size == 0) continue;
    const size_t first = (start + range.offset) / Syncing::kLineBytes * Syncing::kLineBytes;
    Extend(lines, {first, RoundUp(start + range.end(), Syncing::kLineBytes) - first});
  }
}

void Buffer::Sync(Syncing::Direction way, size_t start, std::span<const ByteRange> ranges) {
  if (way == Syncing::kToHost && input_only_) return;
  thread_local Ranges lines;
  FindLines(start, ranges, lines);
  const bool whole = syncing_ != nullptr && syncing_->whole;
  for (std::span<const ByteRange> left = lines; !left.empty();) {
    const size_t count = whole ? left.size() : std::min(left.size(), Syncing::kMaxRanges);
    const auto began = std::chrono::steady_clock::now();
    const size_t bytes = SyncLines(way, left.first(whole ? 0 : count));
    const uint64_t took =
        std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
    if (syncing_ != nullptr) syncing_->Count(way, {1, bytes, took});
    left = left.subspan(bytes >= size_ ? left.size() : count);
  }
}

template <typename Body>
void Buffer::Writing(size_t start, std::span<const ByteRange> ranges, bool refresh, Body body) {
  Checked(start, ranges);
  // A line is written back whole, so what the host leaves of it must be fresh.
  if (refresh) Sync(Syncing::kToHost, start, ranges);
  try {
    body();
  } catch (...) {
    // A dirty cache line left behind could later overwrite the NPU's output.
    Sync(Syncing::kToDevice, start, ranges);
    throw;
  }
  Sync(Syncing::kToDevice, start, ranges);
}

void Buffer::Read(size_t offset, size_t size, FunctionRef<ByteView> reader) {
  const ByteRange range{offset, size};
  Sync(Syncing::kToHost, 0, Checked(0, {&range, 1}));
  reader(Mapped().subspan(offset, size));
}

void Buffer::Write(size_t offset, size_t size, FunctionRef<ByteSpan> writer) {
  const ByteRange range{offset, size};
  Writing(0, {&range, 1}, true, [&] { writer(Mapped().subspan(offset, size)); });
}

void Buffer::Read(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader) {
  Sync(Syncing::kToHost, start, Checked(start, ranges));
  reader({Mapped().subspan(start), ranges});
}

void Buffer::Write(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer) {
  Writing(start, ranges, true, [&] { writer({Mapped().subspan(start), ranges}); });
}

void Buffer::Overwrite(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer) {
  const bool partial = std::ranges::any_of(ranges, [&](ByteRange range) {
    return ((start + range.offset) | range.size) % Syncing::kLineBytes != 0;
  });
  Writing(start, ranges, partial || syncing_ == nullptr || syncing_->whole, [&] {
    writer({Mapped().subspan(start), ranges});
  });
}

void Buffer::ReadBack(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader) {
  reader({Mapped().subspan(start), Checked(start, ranges)});
}

Bytes Buffer::CopyOut() {
  Bytes copy;
  Read(0, size_, [&](ByteView bytes) { copy.assign(bytes.begin(), bytes.end()); });
  return copy;
}

void Buffer::CopyIn(ByteView bytes, size_t offset) {
  Write(offset, bytes.size(),
        [&](ByteSpan view) { std::copy(bytes.begin(), bytes.end(), view.begin()); });
}

ByteSpan ImportedBuffer::Mapped() {
  Fail(ErrorKind::kInternal, "the host has no view of an imported buffer");
}

bool CanBeSame(JobStatus a, JobStatus b) {
  if (b == JobStatus::kStopped) std::swap(a, b);
  return a == JobStatus::kStopped ? b != JobStatus::kDone && b != JobStatus::kNotRun : a == b;
}

std::string Describe(const JobResult& result) {
  if (result.status == JobStatus::kDone) return fmt::format("done on core {}", result.core);
  if (result.status == JobStatus::kNotRun) return "the driver could not start the job; see dmesg";
  const char* const end = result.status == JobStatus::kTimedOut   ? "timed out"
                          : result.status == JobStatus::kFaulted  ? "faulted"
                          : result.status == JobStatus::kDmaError ? "met a DMA error"
                                                                  : "timed out or faulted";
  return fmt::format("the job {} on core {} after {} completed task(s){}{}", end, result.core,
                     result.tasks_done, result.cause.empty() ? "" : ": ", result.cause);
}

std::unique_ptr<ImportedBuffer> Device::Import(const DmaBuf& /*memory*/, size_t /*offset*/) {
  Fail(ErrorKind::kUnsupported, "{} cannot import a dma-buf", info().name);
}

void Device::RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results) {
  for (const Job* job : jobs) {
    if (results.emplace_back(Run(*job)).status != JobStatus::kDone) return;
  }
}

void Device::Rest() {
  // This is four times the driver's autosuspend delay.
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

void Device::RequireChip(const hw::Chip& chip) const {
  if (&chip == info().chip) return;
  Fail(ErrorKind::kUnsupported, "the tasks are for the {}, but {} is an {}", chip.name, info().name,
       info().chip->name);
}

int Device::CoreNamed(std::string_view text) const {
  int core = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), core);
  Require(error == std::errc() && end == text.end(), "the core '{}' is no number", Printable(text));
  RequireCore(core);
  return core;
}

void Device::RequireCore(int core) const {
  Require(std::ranges::count(info().cores, core) > 0, "{} has no core {}; its cores are {}",
          info().name, core, fmt::join(info().cores, ", "));
}

}  // namespace rocket
