// SPDX-License-Identifier: MIT
#include "userspace/device/drm_device.h"

#include <fcntl.h>

#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/device/activity.h"
#include "userspace/device/drm_buffer.h"
#include "userspace/device/drm_import.h"
#include "userspace/device/drm_ioctl.h"
#include "userspace/device/mainline_jobs.h"
#include "userspace/hw/soc.h"

namespace rocket {
namespace {

constexpr uint64_t kJobFeatures = DRM_ROCKET_FEATURE_CMDBUF | DRM_ROCKET_FEATURE_REPORT_JOB;

constexpr std::pair<uint64_t, const char*> kFeatureNames[] = {
    {DRM_ROCKET_FEATURE_QUEUE_JOB, "queue-job"},    {DRM_ROCKET_FEATURE_CMDBUF, "cmdbuf"},
    {DRM_ROCKET_FEATURE_REPORT_JOB, "report-job"},  {DRM_ROCKET_FEATURE_SYNC_BO, "sync-bo"},
    {DRM_ROCKET_FEATURE_SYNCOBJ, "syncobj"},        {DRM_ROCKET_FEATURE_IMPORT, "import"},
    {DRM_ROCKET_FEATURE_REPORT_SYNC, "report-sync"}};

JobResult ResultOf(const drm_rocket_report_job& report) {
  JobResult result{JobStatus::kTimedOut, static_cast<int>(report.core), report.tasks_done};
  result.hardware_ns = report.hardware_ns;
  result.read_back = report.sync_count;
  if (report.status == DRM_ROCKET_JOB_STATUS_DONE) {
    result.status = JobStatus::kDone;
  } else if (report.status == DRM_ROCKET_JOB_STATUS_FAULTED) {
    result.status = JobStatus::kFaulted;
    result.cause = fmt::format("it may not {} {:#x}",
                               report.facts & DRM_ROCKET_REPORT_FAULT_WRITE ? "write" : "read",
                               uint64_t{report.fault_address});
  } else if (report.status == DRM_ROCKET_JOB_STATUS_DMA_ERROR) {
    result.status = JobStatus::kDmaError;
  } else if (report.status != DRM_ROCKET_JOB_STATUS_TIMED_OUT) {
    result.status = JobStatus::kNotRun;
  } else if (report.facts & DRM_ROCKET_REPORT_OVERDUE) {
    result.cause = "it ran for longer than /sys/module/rocket/parameters/job_timeout_ms allows";
  }
  return result;
}

uint32_t HandleOf(const Buffer* buffer) {
  if (const std::optional<uint32_t> handle = DrmImports::HandleOf(*buffer)) return *handle;
  const auto* ours = dynamic_cast<const DrmBuffer*>(buffer);
  Require(ours != nullptr, "a job lists a buffer of another device");
  return ours->handle();
}

void ListHandles(const std::vector<Buffer*>& buffers, std::vector<uint32_t>& handles) {
  handles.clear();
  for (const Buffer* buffer : buffers) handles.push_back(HandleOf(buffer));
}

class DrmDevice : public Device {
 public:
  DrmDevice(const std::string& path, std::unique_ptr<FileDescriptor> file,
            const drmVersion& version)
      : file_(std::move(file)),
        features_(Param(DRM_ROCKET_PARAM_FEATURES)),
        info_{.name = path,
              .soc = Soc(),
              .completes_pooling = features_ != 0,
              .clock_hz = Param(DRM_ROCKET_PARAM_CLOCK_HZ),
              .concurrency = std::max<int>(Param(DRM_ROCKET_PARAM_CONCURRENCY), 1)} {
    const hw::Chip* const chip = hw::FindChip(info_.soc);
    info_.chip = chip != nullptr ? chip : &hw::DefaultChip();
    for (const auto& [bit, name] : kFeatureNames) {
      if (features_ & bit) info_.features.emplace_back(name);
    }
    // The serial number tells two boards apart that have run from one image. A container hides it.
    info_.identity = fmt::format(
        "rocket {}.{}.{} with features {:#x}, on Linux {}, serial number {}", version.version_major,
        version.version_minor, version.version_patchlevel, features_,
        TextOf("/proc/sys/kernel/osrelease"), TextOf("/proc/device-tree/serial-number"));
    info_.identity = Printable(info_.identity);
    info_.boot = TextOf("/proc/sys/kernel/random/boot_id");
    if ((features_ & kJobFeatures) != kJobFeatures) {
      // Such a driver chooses the core and does not tell, so all count as one.
      info_.cores = {0};
      info_.chains = false;
      info_.parallel_files = std::max<int>(BoundCores().size(), 1);
      mainline_.emplace(fd(), *info_.chip);
      return;
    }
    const uint64_t mask = Param(DRM_ROCKET_PARAM_CORE_MASK);
    for (int core = 0; core < 64; ++core) {
      if (mask >> core & 1) info_.cores.push_back(core);
    }
  }

  int fd() const { return file_->get(); }
  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    return std::make_unique<DrmBuffer>(fd(), size, features_ & DRM_ROCKET_FEATURE_SYNC_BO,
                                       &syncing());
  }

  std::unique_ptr<ImportedBuffer> Import(const DmaBuf& memory, size_t offset) override {
    return features_ & DRM_ROCKET_FEATURE_IMPORT ? imports_.Import(memory, offset)
                                                 : Device::Import(memory, offset);
  }

  void Register(Job& job) override {
    if (!mainline_) job.registered = CreateCmdbuf(job);
  }

  JobResult Run(const Job& job) override {
    RequireRunnable(job);
    if (mainline_)
      return mainline_->Run(DrmTasks(job), job.cuts, DrmHandles(job.reads), DrmHandles(job.writes));
    return Wait(job, Queue(job));
  }

  void RunAll(std::span<const Job* const> jobs, std::vector<JobResult>& results) override {
    if (mainline_) return Device::RunAll(jobs, results);
    // The driver remembers only so many results, and other threads' jobs count against that too.
    constexpr size_t kAhead = 16;
    uint64_t seqnos[kAhead];
    size_t queued = 0, ended = 0;
    bool failed = false;
    try {
      while (ended < queued || (!failed && queued < jobs.size())) {
        for (; !failed && queued < std::min(jobs.size(), ended + kAhead); ++queued) {
          RequireRunnable(*jobs[queued]);
          seqnos[queued % kAhead] = Queue(*jobs[queued]);
        }
        JobResult result = Wait(*jobs[ended], seqnos[ended % kAhead]);
        ++ended;
        if (!failed) failed = results.emplace_back(std::move(result)).status != JobStatus::kDone;
      }
    } catch (const Error&) {
      // Wait for the queued jobs, since the caller may use their buffers again.
      for (; ended < queued; ++ended) {
        drm_rocket_report_job report{.seqno = seqnos[ended % kAhead], .timeout_ns = kNoDeadline};
        drmIoctl(fd(), DRM_IOCTL_ROCKET_REPORT_JOB, &report);
      }
      throw;
    }
  }

  uint64_t InterruptCount(int core) const override {
    const std::string table(AsText(ReadFile("/proc/interrupts")));
    if (!mainline_) return CountInterrupts(table, fmt::format("rocket-core{}", core));
    uint64_t total = 0;
    for (const BoundCore& bound : BoundCores()) {
      total += CountInterrupts(
          table, bound.index ? fmt::format("rocket-core{}", *bound.index) : bound.name);
    }
    return total;
  }

 private:
  void RequireRunnable(const Job& job) const {
    Require(!job.tasks.empty(), "a job needs a task");
    if (job.core) RequireCore(*job.core);
  }

  uint64_t Queue(const Job& job) const {
    thread_local std::vector<uint32_t> reads, writes;
    ListHandles(job.reads, reads);
    ListHandles(job.writes, writes);
    const std::shared_ptr<const uint32_t> id = job.registered ? job.registered : CreateCmdbuf(job);
    drm_rocket_run_cmdbuf run{.in_bo_handles = UserPointer(reads),
                              .out_bo_handles = UserPointer(writes),
                              .in_bo_handle_count = static_cast<uint32_t>(reads.size()),
                              .out_bo_handle_count = static_cast<uint32_t>(writes.size()),
                              .id = *id,
                              .queue = static_cast<uint32_t>(job.queue),
                              .flags = job.core ? DRM_ROCKET_RUN_PIN_CORE : 0u,
                              .core = static_cast<uint32_t>(job.core.value_or(0))};
    Ioctl(fd(), DRM_IOCTL_ROCKET_RUN_CMDBUF, &run, "queue a job");
    return run.seqno;
  }

  JobResult Wait(const Job& job, uint64_t seqno) {
    static_assert(Readback::kMost == DRM_ROCKET_MAX_REPORT_SYNCS);
    thread_local std::vector<drm_rocket_sync_bo> syncs;
    syncs.clear();
    SyncCounters used;
    for (const auto& [buffer, lines] : job.readbacks) {
      if (!(features_ & DRM_ROCKET_FEATURE_REPORT_SYNC) || syncing().whole) break;
      syncs.push_back({UserPointer(lines), static_cast<uint32_t>(lines.size()), sizeof(ByteRange),
                       HandleOf(buffer), DRM_ROCKET_SYNC_TO_CPU, kNoDeadline});
      ++used.calls;
      for (const ByteRange& range : lines) used.bytes += range.size;
    }
    drm_rocket_report_job report{.seqno = seqno,
                                 .timeout_ns = kNoDeadline,
                                 .syncs = UserPointer(syncs),
                                 .sync_count = static_cast<uint32_t>(syncs.size()),
                                 .sync_struct_size = sizeof(drm_rocket_sync_bo)};
    Ioctl(fd(), DRM_IOCTL_ROCKET_REPORT_JOB, &report, "wait for a job");
    syncing().Count(Syncing::kToHost, used);
    return ResultOf(report);
  }

  // Returns 0 if the driver does not know the parameter.
  uint64_t Param(uint32_t param) const {
    drm_rocket_get_param args{.param = param};
    return drmIoctl(fd(), DRM_IOCTL_ROCKET_GET_PARAM, &args) == 0 ? args.value : 0;
  }

  std::string Soc() const {
    const uint64_t version = Param(DRM_ROCKET_PARAM_HW_VERSION);
    const auto soc = std::ranges::find(hw::Socs(), version, &hw::Soc::hw_version);
    if (version != 0) return soc != hw::Socs().end() ? soc->name : "unknown";
    // Mainline's driver does not say, but a core's compatible is "rockchip,<chip>-rknn-core".
    const std::vector<BoundCore> cores = BoundCores();
    const std::string node = cores.empty() ? "" : cores[0].compatible;
    const size_t start = node.find(',') + 1;
    const hw::Chip* const chip = hw::FindChip(node.substr(start, node.find('-') - start));
    return chip != nullptr ? chip->name : "unknown";
  }

  static std::vector<drm_rocket_task> DrmTasks(const Job& job) {
    return Transformed(job.tasks, [](hw::TaskLocation task) {
      return drm_rocket_task{task.address, task.words};
    });
  }

  std::shared_ptr<const uint32_t> CreateCmdbuf(const Job& job) const {
    const std::vector<drm_rocket_task> tasks = DrmTasks(job);
    drm_rocket_create_cmdbuf args{.tasks = UserPointer(tasks),
                                  .task_count = static_cast<uint32_t>(tasks.size()),
                                  .task_struct_size = sizeof(drm_rocket_task),
                                  .flags = job.chained ? DRM_ROCKET_CMDBUF_CHAIN : 0u,
                                  .bad_word = DRM_ROCKET_NO_WORD};
    if (drmIoctl(fd(), DRM_IOCTL_ROCKET_CREATE_CMDBUF, &args) != 0) {
      if (args.bad_word != DRM_ROCKET_NO_WORD) {
        Fail(ErrorKind::kDevice,
             "the driver refuses word {} of task {}: it writes no known register, or ends a "
             "chained task that has no trailer",
             args.bad_word, args.bad_task);
      }
      Fail(ErrorKind::kDevice, "cannot register a job's tasks: {}", std::strerror(errno));
    }
    return {new uint32_t(args.id), [fd = fd()](const uint32_t* id) {
              drm_rocket_destroy_cmdbuf destroy{.id = *id};
              drmIoctl(fd, DRM_IOCTL_ROCKET_DESTROY_CMDBUF, &destroy);
              delete id;
            }};
  }

  std::unique_ptr<FileDescriptor> file_;
  uint64_t features_;
  DeviceInfo info_;
  std::optional<MainlineJobs> mainline_;
  DrmImports imports_{info_.name, fd()};
};

}  // namespace

std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers) {
  return Transformed(buffers, HandleOf);
}

int DrmFile(const Device& device) {
  const auto* ours = dynamic_cast<const DrmDevice*>(&device);
  Require(ours != nullptr, "{} is not a node of the rocket driver", device.info().name);
  return ours->fd();
}

std::unique_ptr<Device> OpenDrmDevice(const std::string& path) {
  const int fd = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (fd < 0) {
    const int error = errno;
    Fail(ErrorKind::kDevice, "cannot open {}: {}{}", path, std::strerror(error),
         error == EACCES ? "; join the group that owns it (usually render) and log in again" : "");
  }
  auto file = std::make_unique<FileDescriptor>(fd);
  const std::unique_ptr<drmVersion, void (*)(drmVersionPtr)> version(drmGetVersion(fd),
                                                                     drmFreeVersion);
  if (!version || std::string_view(version->name, version->name_len) != "rocket") return nullptr;
  auto device = std::make_unique<DrmDevice>(path, std::move(file), *version);
  if (device->info().soc != device->info().chip->name) {
    Fail(ErrorKind::kDevice, "{} is not an {} NPU", path, hw::ChipNames());
  }
  return device;
}

}  // namespace rocket
