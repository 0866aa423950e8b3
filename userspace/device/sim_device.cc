// SPDX-License-Identifier: MIT
#include "userspace/device/sim_device.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/sim/kick.h"
#include "userspace/sim/memory.h"

namespace rocket {
namespace {

// The host works on a copy that stands for its cache. Only synced lines move between the two.
class SimBuffer : public Buffer {
 public:
  // The caller holds `mutex`.
  SimBuffer(std::mutex& mutex, sim::Memory& memory, size_t size, uint32_t address)
      : Buffer(size, address),
        mutex_(mutex),
        memory_(memory),
        cache_(RoundUp(size, kPageBytes)),
        backing_(memory.Map(address, cache_)) {}
  ~SimBuffer() override {
    const std::lock_guard lock(mutex_);
    memory_.Unmap(address());
  }

 private:
  static constexpr size_t kPageBytes = 4096;
  static constexpr size_t kLineBytes = 64;

  static void CopyLines(ByteView from, ByteSpan to, size_t offset, size_t size) {
    const size_t first = offset / kLineBytes * kLineBytes;
    std::copy_n(from.begin() + first, RoundUp(offset + size, kLineBytes) - first,
                to.begin() + first);
  }

  ByteSpan SyncForHost(size_t offset, size_t size) override {
    CopyLines(backing_, cache_, offset, size);
    return ByteSpan(cache_).subspan(offset, size);
  }

  void SyncForDevice(size_t offset, size_t size) override {
    CopyLines(cache_, backing_, offset, size);
  }

  std::mutex& mutex_;
  sim::Memory& memory_;
  Bytes cache_;
  ByteSpan backing_;
};

class SimDevice : public Device {
 public:
  explicit SimDevice(const std::string& settings) : chip_{sim::Assumptions(settings)} {
    if (!settings.empty()) info_.name += ":" + settings;
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    Require(size > 0, "a buffer cannot be empty");
    const std::lock_guard lock(mutex_);
    const std::optional<uint32_t> address = memory_.FindRoom(size);
    if (!address) Fail(ErrorKind::kDevice, "no room for {} bytes in the NPU's address space", size);
    return std::make_unique<SimBuffer>(mutex_, memory_, size, *address);
  }

  JobResult Run(const Job& job) override {
    Require(!job.tasks.empty(), "a job needs a task");
    const int index = job.core.value_or(0);
    RequireCore(index);
    const std::lock_guard lock(mutex_);
    sim::Core& core = cores_[index];
    const size_t per_kick = job.chained ? job.tasks.size() : 1;
    std::vector<std::string> remarks;
    for (size_t first = 0; first < job.tasks.size(); first += per_kick) {
      sim::Kick(core, job.tasks[first], per_kick);
      const bool completed = sim::RunToEnd(core);
      remarks.insert(remarks.end(), core.remarks().begin(), core.remarks().end());
      if (!completed) {
        const hw::Field& finished = hw::pc::kTasksFinished;
        const size_t done = first + finished.Decode(*core.ReadRegister(finished.offset));
        // As the driver does.
        core.Reset();
        chip_.PowerOff();
        return {JobStatus::kTimedOut, index, done, Join(remarks, "; ")};
      }
      interrupts_[index] += core.interrupt();
    }
    return {JobStatus::kDone, index, job.tasks.size(), Join(remarks, "; ")};
  }

  uint64_t InterruptCount(int core) const override {
    RequireCore(core);
    const std::lock_guard lock(mutex_);
    return interrupts_[core];
  }

 private:
  DeviceInfo info_{"sim", "RK3576", true, {0, 1}, {"queue-job"}};
  mutable std::mutex mutex_;
  sim::Memory memory_;
  sim::Chip chip_;
  std::array<sim::Core, 2> cores_{sim::Core(memory_, chip_), sim::Core(memory_, chip_)};
  std::array<uint64_t, 2> interrupts_{};
};

}  // namespace

std::unique_ptr<Device> OpenSimDevice(const std::string& settings) {
  return std::make_unique<SimDevice>(settings);
}

}  // namespace rocket
