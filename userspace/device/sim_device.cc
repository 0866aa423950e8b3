// SPDX-License-Identifier: MIT
#include "userspace/device/sim_device.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include <sstream>

#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/sim/common/memory.h"
#include "userspace/sim/common/npu.h"

namespace rocket {
namespace {

// The host works on a copy that stands for its cache. Only synced lines move between the two.
class SimBuffer : public Buffer {
 public:
  // The caller holds `mutex`.
  SimBuffer(std::mutex& mutex, sim::Memory& memory, const sim::Assumptions& settings,
            Syncing& syncing, size_t size, uint32_t address)
      : Buffer(size, address, &syncing),
        mutex_(mutex),
        memory_(memory),
        short_{settings.Holds("short-invalidate", "on"), settings.Holds("short-clean", "on")},
        backing_(memory.Map(address, Bytes(RoundUp(size, kPageBytes)))),
        cache_(settings.Holds("coherent", "on") ? 0 : backing_.size()) {}
  ~SimBuffer() override {
    const std::lock_guard lock(mutex_);
    memory_.Unmap(address());
  }

  size_t SyncLines(Syncing::Direction way, std::span<const ByteRange> lines) override {
    const ByteRange all{0, backing_.size()};
    const ByteView from = way == Syncing::kToHost ? backing_ : Mapped();
    const ByteSpan to = way == Syncing::kToHost ? Mapped() : backing_;
    size_t bytes = 0;
    for (const ByteRange& range : lines.empty() ? std::span(&all, 1) : lines) {
      // The injected fault spares what is set up once, so that jobs still run.
      const bool drops = short_[way] && &range != &all && synced_[way];
      const size_t size = range.size - (drops ? Syncing::kLineBytes : 0);
      if (!cache_.empty()) std::copy_n(&from[range.offset], size, &to[range.offset]);
      bytes += range.size;
    }
    if (short_[way]) synced_[way] = true;
    return bytes;
  }

 private:
  static constexpr size_t kPageBytes = 4096;

  ByteSpan Mapped() override { return cache_.empty() ? backing_ : ByteSpan(cache_); }

  std::mutex& mutex_;
  sim::Memory& memory_;
  bool short_[2];
  bool synced_[2] = {};
  ByteSpan backing_;
  Bytes cache_;  // It is empty if the sim is coherent.
};

// The sim's memory cannot be another's, so this holds a copy that each hand-over renews.
class SimImport : public ImportedBuffer {
 public:
  SimImport(std::unique_ptr<Buffer> copy, const DmaBuf& memory)
      : ImportedBuffer(copy->size(), copy->address()), copy_(std::move(copy)), memory_(memory) {}

  void HandToDevice() override {
    memory_.Read([&](ByteView bytes) { copy_->CopyIn(bytes.last(size())); });
  }

 private:
  std::unique_ptr<Buffer> copy_;
  const DmaBuf& memory_;
};

// The bus through which the cores reach memory. Like an IOMMU, it remembers that it has refused an
// access.
class Port : public sim::Bus {
 public:
  explicit Port(sim::Memory& memory) : memory_(memory) {}

  bool Read(uint32_t address, ByteSpan bytes) override {
    return Note(memory_.Read(address, bytes));
  }
  bool Write(uint32_t address, ByteView bytes) override {
    return Note(memory_.Write(address, bytes));
  }

  bool TakeFault() { return std::exchange(faulted_, false); }

 private:
  bool Note(bool allowed) {
    faulted_ |= !allowed;
    return allowed;
  }

  sim::Memory& memory_;
  bool faulted_ = false;
};

class SimDevice : public Device {
 public:
  SimDevice(const hw::Chip& chip, const std::string& name, const std::string& settings,
            bool mainline)
      : info_{.name = name,
              .soc = chip.name,
              .is_sim = true,
              .features = {"queue-job"},
              .chip = &chip},
        assumptions_(sim::QuestionsFor(chip), settings),
        npu_(sim::MakeNpu(chip, port_, assumptions_)),
        interrupts_(chip.cores) {
    for (int core = 0; core < chip.cores; ++core) info_.cores.push_back(core);
    if (mainline) {
      info_.cores = {0};
      info_.features.clear();
      info_.completes_pooling = info_.chains = false;
      info_.clock_hz = chip.rates.mainline_mhz * 1e6;
      info_.parallel_files = chip.cores;
    }
    if (assumptions_.breakages().empty()) return;
    info_.identity = info_.name;
    // A board in this process starts and stops with it.
    info_.boot = fmt::format("process {}", getpid());
  }

  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    Require(size > 0, "a buffer cannot be empty");
    const std::lock_guard lock(mutex_);
    const std::optional<uint32_t> address = memory_.FindRoom(size);
    if (!address) Fail(ErrorKind::kDevice, "no room for {} bytes in the NPU's address space", size);
    return std::make_unique<SimBuffer>(mutex_, memory_, assumptions_, syncing(), size, *address);
  }

  std::unique_ptr<ImportedBuffer> Import(const DmaBuf& memory, size_t offset) override {
    return std::make_unique<SimImport>(CreateBuffer(memory.size() - offset), memory);
  }

  JobResult Run(const Job& job) override {
    const std::lock_guard lock(mutex_);
    Progress progress = Start(job);
    while (!progress.result) Advance(progress);
    return Finish(progress);
  }

  // Jobs that may run at once take turns task by task, so that they can corrupt each other.
  void RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results) override {
    const std::lock_guard lock(mutex_);
    for (size_t i = 0; i < jobs.size();) {
      std::vector<Progress> running{Start(*jobs[i++])};
      while (i < jobs.size() && jobs[i]->beside &&
             std::ranges::count(running, CoreOf(*jobs[i]), &Progress::core) == 0) {
        running.push_back(Start(*jobs[i++]));
      }
      while (std::ranges::any_of(running, [](const Progress& one) { return !one.result; })) {
        for (Progress& progress : running) {
          if (!progress.result) Advance(progress);
        }
      }
      for (const Progress& progress : running) {
        if (results.emplace_back(Finish(progress)).status != JobStatus::kDone) return;
      }
    }
  }

  uint64_t InterruptCount(int core) const override {
    RequireCore(core);
    const std::lock_guard lock(mutex_);
    return interrupts_[core];
  }

  void Rest() override {
    const std::lock_guard lock(mutex_);
    npu_->PowerCycle();
  }

  JobResult RunIn(std::vector<MemoryRegion>& memory, const Job& job) {
    for (MemoryRegion& region : memory) memory_.Map(region.address, std::move(region.contents));
    JobResult result = Run(job);
    for (MemoryRegion& region : memory) region.contents = memory_.Unmap(region.address);
    return result;
  }

 private:
  struct Progress {
    const Job* job;
    int core;
    size_t first = 0;  // The first task of the chain that is running, or is to start next.
    bool started = false;
    std::vector<std::string> remarks;
    std::optional<JobResult> result;
  };

  int CoreOf(const Job& job) const { return job.core.value_or(job.queue % info_.chip->cores); }

  Progress Start(const Job& job) const {
    Require(!job.tasks.empty(), "a job needs a task");
    RequireCore(CoreOf(job));
    return {&job, CoreOf(job)};
  }

  void Advance(Progress& progress) {
    const Job& job = *progress.job;
    const size_t count = job.chained ? job.tasks.size() : 1;
    if (!progress.started) npu_->Start(progress.core, job.tasks[progress.first], count);
    const std::optional<sim::ChainEnd> end = npu_->Step(progress.core);
    progress.started = !end;
    if (!end) return;
    progress.remarks.insert(progress.remarks.end(), end->remarks.begin(), end->remarks.end());
    if (end->stalled) {
      const JobStatus status = port_.TakeFault() ? JobStatus::kFaulted : JobStatus::kTimedOut;
      progress.result = {status, progress.core, progress.first + end->tasks_finished,
                         Join(progress.remarks, "; ")};
      return;
    }
    interrupts_[progress.core] += end->interrupted;
    progress.first += count;
    if (progress.first < job.tasks.size()) return;
    npu_->EndJob(progress.core);
    progress.result = {JobStatus::kDone, progress.core, job.tasks.size(),
                       Join(progress.remarks, "; ")};
  }

  // As with the driver, the readbacks wait for the jobs that run beside this one.
  JobResult Finish(const Progress& progress) {
    JobResult result = *progress.result;
    if (result.status == JobStatus::kDone) result.read_back = ReadBack(*progress.job);
    return result;
  }

  size_t ReadBack(const Job& job) {
    if (syncing().whole) return 0;
    for (const auto& [buffer, lines] : job.readbacks) {
      syncing().Count(Syncing::kToHost,
                      {1, dynamic_cast<SimBuffer&>(*buffer).SyncLines(Syncing::kToHost, lines)});
    }
    return job.readbacks.size();
  }

  DeviceInfo info_;
  mutable std::mutex mutex_;
  sim::Memory memory_;
  Port port_{memory_};
  sim::Assumptions assumptions_;
  std::unique_ptr<sim::Npu> npu_;
  std::vector<uint64_t> interrupts_;
};

}  // namespace

std::unique_ptr<Device> OpenSimDevice(const std::string& settings) {
  const hw::Chip* chip = &hw::DefaultChip();
  bool mainline = false;
  std::vector<std::string> others;
  std::istringstream list(settings);
  for (std::string item; std::getline(list, item, ',');) {
    if (const hw::Chip* const named = hw::FindChip(item)) {
      chip = named;
    } else if (item == "driver=mainline") {
      mainline = true;
    } else {
      others.push_back(item);
    }
  }
  return std::make_unique<SimDevice>(*chip, settings.empty() ? "sim" : "sim:" + settings,
                                     Join(others, ","), mainline);
}

JobResult Emulate(const hw::Chip& chip, const Job& job, std::vector<MemoryRegion>& memory) {
  return SimDevice(chip, "sim", "", false).RunIn(memory, {job.tasks, job.chained});
}

}  // namespace rocket
