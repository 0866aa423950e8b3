// SPDX-License-Identifier: MIT
// An NPU, real or modelled: buffers in its address space, and jobs that run on its cores.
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
#include "userspace/hw/chip.h"
#include "userspace/hw/command.h"

namespace rocket {

// The cache maintenance that a device's buffers have done, one way.
struct SyncCounters {
  uint64_t calls = 0;
  uint64_t bytes = 0;
  uint64_t nanoseconds = 0;

  SyncCounters operator-(const SyncCounters& earlier) const {
    return {calls - earlier.calls, bytes - earlier.bytes, nanoseconds - earlier.nanoseconds};
  }
};

// What a device's buffers share. Any thread may use it.
class Syncing {
 public:
  enum Direction { kToHost, kToDevice };

  static constexpr size_t kLineBytes = 64;
  static constexpr size_t kMaxRanges = 4096;  // Of one call.

  Syncing();

  SyncCounters counters(Direction way) const {
    return {totals_[way].calls, totals_[way].bytes, totals_[way].nanoseconds};
  }
  void Count(Direction way, const SyncCounters& more);

  // Every sync takes the whole buffer. It starts as $ROCKET_WHOLE_SYNC says.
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

  void Read(size_t offset, size_t size, FunctionRef<ByteView> reader);
  void Write(size_t offset, size_t size, FunctionRef<ByteSpan> writer);
  // The ranges, and the view's offsets, count from `start`. With no range, nothing is synced.
  void Read(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader);
  void Write(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer);
  // For a writer that leaves no byte of the ranges as it was.
  void Overwrite(size_t start, const Ranges& ranges, FunctionRef<WriteView> writer);
  // Of lines that a job has just read back.
  void ReadBack(size_t start, const Ranges& ranges, FunctionRef<ReadView> reader);

  // The cache lines that hold the ranges.
  static void FindLines(size_t start, std::span<const ByteRange> ranges, Ranges& lines);

  // All of it, as a dump or a checksum needs.
  Bytes CopyOut();
  void CopyIn(ByteView bytes, size_t offset = 0);

  // No job will write it, or be running while the host does. The host's lines then stay valid.
  void KeepForInput() { input_only_ = true; }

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
  // Of whole cache lines, or with none of the whole buffer. Returns the bytes that it took.
  virtual size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> lines) = 0;

  size_t size_;
  uint32_t address_;
  Syncing* syncing_;
  bool input_only_ = false;
};

// Cache lines that the host will read when a job has ended.
struct Readback {
  static constexpr size_t kMost = 64;  // Of one job.

  Buffer* buffer;
  Ranges lines;  // At most Syncing::kMaxRanges.
};

struct Job {
  std::vector<hw::TaskLocation> tasks;
  bool chained = false;     // Each task links to the next, so one kick runs them all.
  std::optional<int> core;  // Any core if empty.
  std::vector<Buffer*> reads;
  std::vector<Buffer*> writes;
  // From Device::Register(), which it must not outlive. With it, the words in memory no longer
  // count.
  std::shared_ptr<const uint32_t> registered;
  // Jobs of different queues are ordered only by their buffers.
  int queue = 0;
  bool beside = false;              // In a sequence: it need not wait for the job before it.
  std::vector<Readback> readbacks;  // A device may sync these while it waits, to save calls.
};

enum class JobStatus {
  kDone,
  kTimedOut,
  kNotRun,
  kFaulted,  // It reached for an address that it may not.
  kDmaError,
  kStopped,  // A timeout, a fault or a DMA error: mainline's driver and old reports do not say.
};

// Whether two statuses can stand for the same end.
bool CanBeSame(JobStatus a, JobStatus b);

struct JobResult {
  JobStatus status;
  int core;
  size_t tasks_done;
  std::string cause;         // Why it failed. The sim also names the hazards that it met.
  size_t read_back = 0;      // How many of the job's readbacks are done: all, or none.
  uint64_t hardware_ns = 0;  // 0 if unknown.
};

// A sentence on how the job ended.
std::string Describe(const JobResult& result);

struct DeviceInfo {
  std::string name;  // "sim", or the path of the node.
  std::string soc;
  bool is_sim;
  std::vector<int> cores;
  std::vector<std::string> features;
  bool completes_pooling = true;             // Mainline's driver times a pooling task out.
  uint64_t clock_hz = 0;                     // 0 if unknown.
  int concurrency = 1;                       // How many jobs can run at once.
  bool chains = true;                        // Mainline's driver starts each task by itself.
  const hw::Chip* chip = hw::FindChip(soc);  // It is null if nothing is known of the SoC's NPU.
};

// Threads may share a Device, and the buffers that none of them writes.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual std::unique_ptr<Buffer> CreateBuffer(size_t size) = 0;

  virtual Syncing& syncing() { return syncing_; }

  // Has the driver check the job's command words now, and not on every Run().
  virtual void Register(Job& /*job*/) {}

  // Returns when the job has ended. A job that fails on the NPU is a result, not an Error.
  virtual JobResult Run(const Job& job) = 0;

  // Queues them all before it waits, if it can. Their buffers must order them. It appends a result
  // for each, up to the first that failed.
  virtual void RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results);

  // How many interrupts `core` has raised so far.
  virtual uint64_t InterruptCount(int core) const = 0;

  // Waits long enough for an otherwise idle NPU to power down, which clears what a reset does not.
  void Rest() const;

  // Fails unless the device has `core`.
  void RequireCore(int core) const;

 private:
  Syncing syncing_;
};

}  // namespace rocket
