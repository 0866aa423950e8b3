// SPDX-License-Identifier: MIT
#include "userspace/device/device.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {

ByteSpan Buffer::Acquire(size_t offset, size_t size) {
  Require(offset <= size_ && size <= size_ - offset,
          "{} bytes at offset {} lie outside a buffer of {} bytes", size, offset, size_);
  return SyncForHost(offset, size);
}

void Buffer::Read(size_t offset, size_t size, const std::function<void(ByteView)>& reader) {
  reader(Acquire(offset, size));
}

void Buffer::Write(size_t offset, size_t size, const std::function<void(ByteSpan)>& writer) {
  const ByteSpan bytes = Acquire(offset, size);
  try {
    writer(bytes);
  } catch (...) {
    // A dirty cache line left behind could later overwrite the NPU's output.
    SyncForDevice(offset, size);
    throw;
  }
  SyncForDevice(offset, size);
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

std::string Describe(const JobResult& result) {
  if (result.status == JobStatus::kDone) return fmt::format("done on core {}", result.core);
  if (result.status == JobStatus::kNotRun) return "the driver could not start the job; see dmesg";
  return fmt::format("the job {} on core {} after {} completed task(s){}{}",
                     result.faulted ? "faulted" : "timed out", result.core, result.tasks_done,
                     result.cause.empty() ? "" : ": ", result.cause);
}

void Device::Rest() const {
  // Four times the driver's autosuspend delay.
  if (!info().is_sim) std::this_thread::sleep_for(std::chrono::milliseconds(200));
}

void Device::RequireCore(int core) const {
  std::vector<std::string> present;
  for (const int index : info().cores) {
    if (index == core) return;
    present.push_back(std::to_string(index));
  }
  Fail(ErrorKind::kInput, "{} has no core {}; its cores are {}", info().name, core,
       Join(present, ", "));
}

}  // namespace rocket
