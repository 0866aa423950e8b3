// SPDX-License-Identifier: MIT
// A real or simulated NPU. It has buffers in its own address space, and runs jobs on its cores.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/function_ref.h"
#include "userspace/base/ranges.h"
#include "userspace/device/dma_buf.h"
#include "userspace/hw/chip.h"
#include "userspace/hw/command.h"

namespace rocket {

// Counts the cache maintenance that a device's buffers have done in one direction.
struct SyncCounters {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t nanoseconds = 0;

  SyncCounters operator-(const SyncCounters& earlier) const {
    return {calls - earlier.calls, bytes - earlier.bytes, nanoseconds - earlier.nanoseconds};
  }
};

// The setting and the counters of cache maintenance that a device's buffers share. Any thread may
// use it.
class Syncing {
 public:
  enum Direction { kToHost, kToDevice };

  static constexpr size_t kLineBytes = 64;
  static constexpr size_t kMaxRanges = 4096;  // The most ranges that one call can sync.

  Syncing();

  SyncCounters counters(Direction way) const {
    return {totals_[way].calls, totals_[way].bytes, totals_[way].nanoseconds};
  }
  void Count(Direction way, const SyncCounters& more);

  // If this is set, every sync covers the whole buffer. $ROCKET_WHOLE_SYNC gives its first value.
  std::atomic<bool> whole;

 private:
  struct {
    std::atomic<uint64_t> calls, bytes, nanoseconds;
  } totals_[2]{};
};

// Memory shared with the NPU, which is not cache coherent. The host reaches it only inside Read()
// and Write(), which maintain the cache for the lines that they show and no others. A buffer must
// not outlive its Device.
class Buffer {
 public:
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  size_t size() const { return size_; }
  uint32_t address() const { return address_; }
  virtual bool imported() const { return false; }

  void Read(size_t offset, size_t size, FunctionRef<ByteView> reader);
  void Write(size_t offset, size_t size, FunctionRef<ByteSpan> writer);
  // The ranges, and the view's offsets, count from `start`. With no range, nothing is synced.
  void Read(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader);
  void Write(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer);
  // Works like Write(), but the writer must replace every byte of the ranges. That can save a sync.
  void Overwrite(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer);
  // Works like Read() without the sync, for lines that a job has just read back.
  void ReadBack(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader);

  // Sets `lines` to the cache lines that hold the ranges.
  static void FindLines(size_t start, std::span<const ByteRange> ranges, Ranges& lines);

  // Returns a copy of the whole buffer.
  Bytes CopyOut();
  void CopyIn(ByteView bytes, size_t offset = 0);

  // Promises that no job will write the buffer, or run while the host writes it. The host's cache
  // lines then stay valid.
  void KeepForInput() { input_only_ = true; }
  bool input_only() const { return input_only_; }

 protected:
  // A buffer without `syncing` is not counted.
  Buffer(size_t size, uint32_t address, Syncing* syncing = nullptr)
      : size_(size), address_(address), syncing_(syncing) {}

 private:
  std::span<const ByteRange> Checked(size_t start, std::span<const ByteRange> ranges) const;
  void Sync(Syncing::Direction way, size_t start, std::span<const ByteRange> ranges);
  template <typename Body>
  void Writing(size_t start, std::span<const ByteRange> ranges, bool refresh, Body body);

  virtual ByteSpan Mapped() = 0;
  // Syncs whole cache lines, or the whole buffer if `lines` is empty. Returns how many bytes that
  // was.
  virtual size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> lines) = 0;

  size_t size_;
  uint32_t address_;
  Syncing* syncing_;
  bool input_only_ = false;
};

// A dma-buf in the NPU's address space. Jobs may only read it, and the host has no view of it.
class ImportedBuffer : public Buffer {
 public:
  bool imported() const final { return true; }
  // Makes what others have written to it visible to the NPU.
  virtual void HandToDevice() = 0;

 protected:
  using Buffer::Buffer;

 private:
  ByteSpan Mapped() final;
  size_t SyncLines(Syncing::Direction /*way*/, std::span<const ByteRange> /*lines*/) final {
    return size();
  }
};

// Cache lines that the host will read when a job has ended.
struct Readback {
  static constexpr size_t kMost = 64;  // The most readbacks that one job can have.

  Buffer* buffer;
  Ranges lines;  // There are at most Syncing::kMaxRanges of them.
};

struct Job {
  std::vector<hw::TaskLocation> tasks;
  bool chained = false;     // Each task links to the next, so the core is started only once.
  std::optional<int> core;  // If it is empty, any core may run the job.
  std::vector<Buffer*> reads;
  std::vector<Buffer*> writes;
  // Device::Register() sets this to the driver's own copy of the command words, after which those
  // in memory no longer matter. It must not outlive the device.
  std::shared_ptr<const uint32_t> registered;
  // Jobs of different queues are ordered only by their buffers.
  int queue = 0;
  bool beside = false;  // In RunAll(), it need not wait for the job before it.
  // Mainline's driver gives a whole job half a second, so there it gets a new one at these tasks.
  std::vector<size_t> cuts;
  std::vector<Readback> readbacks;  // A device may sync these while it waits, to save calls.
};

enum class JobStatus {
  kDone,
  kTimedOut,
  kNotRun,
  kFaulted,  // It accessed an address that is not mapped for it.
  kDmaError,
  // It timed out, faulted or met a DMA error. Mainline's driver and old reports do not say which.
  kStopped,
};

// Whether two statuses can describe the same outcome.
bool CanBeSame(JobStatus a, JobStatus b);

struct JobResult {
  static constexpr int kEmulated = -1;  // This is the core of a job that the CPU has run.

  JobStatus status;
  int core;
  size_t tasks_done;
  std::string cause;         // Why it failed. The sim also names the hazards that it met.
  size_t read_back = 0;      // How many of the job's readbacks are done. It is either all or none.
  uint64_t hardware_ns = 0;  // It is 0 if the driver does not say.
};

// Returns a sentence that says how the job ended.
std::string Describe(const JobResult& result);

struct DeviceInfo {
  std::string name;  // It is "sim" with any settings, "cpu", or the path of the node.
  std::string soc;
  bool is_sim;
  std::vector<int> cores;
  std::vector<std::string> features;
  bool completes_pooling = true;  // Mainline's driver times a pooling task out.
  uint64_t clock_hz = 0;          // It is 0 if the driver does not say.
  int concurrency = 1;            // How many jobs can run at once.
  bool chains = true;             // Mainline's driver starts each task by itself.
  int parallel_files = 1;  // Under that driver, it takes so many open files to use every core.
  const hw::Chip* chip = nullptr;  // The chip whose tasks it runs. An open device has one.
  // This tells the board and its driver from others. It is empty for a sim that stands for no
  // board, whose results need no check.
  std::string identity;
  std::string boot;  // This changes whenever the machine starts.

  // The device "cpu" has none.
  bool has_npu() const { return !cores.empty(); }
};

// Threads may share a Device, and the buffers that none of them writes.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Buffer> CreateBuffer(size_t size) = 0;

  // The buffer starts `offset` bytes into `memory`, which must outlive it.
  virtual std::unique_ptr<ImportedBuffer> Import(const DmaBuf& memory, size_t offset);

  virtual Syncing& syncing() { return syncing_; }

  // Has the driver check the job's command words now, and not on every Run().
  virtual void Register(Job& /*job*/) {}

  // Returns when the job has ended. A job that fails on the NPU is a result, not an Error.
  virtual JobResult Run(const Job& job) = 0;

  // Runs several jobs, and queues them all before it waits if the driver allows that. Only their
  // buffers order them. It appends a result for each job, up to the first that failed.
  virtual void RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results);

  // How many interrupts `core` has raised so far.
  virtual uint64_t InterruptCount(int core) const = 0;

  // Waits long enough for an otherwise idle NPU to power down, which clears what a reset does not.
  virtual void Rest();

  // Fails unless the device has `core`.
  void RequireCore(int core) const;
  // Returns the core whose number `text` is, and fails if the device has none such.
  int CoreNamed(std::string_view text) const;
  // Fails unless the device runs tasks that are encoded for `chip`.
  void RequireChip(const hw::Chip& chip) const;

 private:
  Syncing syncing_;
};

}  // namespace rocket
