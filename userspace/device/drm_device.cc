// SPDX-License-Identifier: MIT
#include "userspace/device/drm_device.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <xf86drm.h>

#include <cerrno>

#include "uapi/drm/rocket_accel.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/device/interrupts.h"

namespace rocket {
namespace {

// The driver ends every job by itself, so a wait needs no deadline.
constexpr int64_t kForever = INT64_MAX;

void Ioctl(int fd, unsigned long request, void* args, const char* action) {
  if (drmIoctl(fd, request, args) != 0) {
    Fail(ErrorKind::kDevice, "cannot {}: {}", action, std::strerror(errno));
  }
}

class DrmBuffer : public Buffer {
 public:
  DrmBuffer(int fd, const drm_rocket_create_bo& bo)
      : Buffer(bo.size, bo.dma_address),
        fd_(fd),
        handle_(bo.handle),
        map_(mmap(nullptr, bo.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, bo.offset)) {
    if (map_ == MAP_FAILED) {
      const int error = errno;
      drmCloseBufferHandle(fd_, handle_);
      Fail(ErrorKind::kDevice, "cannot map an NPU buffer: {}", std::strerror(error));
    }
  }

  ~DrmBuffer() override {
    munmap(map_, size());
    drmCloseBufferHandle(fd_, handle_);
  }

  uint32_t handle() const { return handle_; }

 private:
  ByteSpan SyncForHost(size_t offset, size_t size) override {
    drm_rocket_prep_bo args{.handle = handle_, .timeout_ns = kForever};
    Ioctl(fd_, DRM_IOCTL_ROCKET_PREP_BO, &args, "hand a buffer to the CPU");
    return {static_cast<uint8_t*>(map_) + offset, size};
  }

  void SyncForDevice(size_t /*offset*/, size_t /*size*/) override {
    drm_rocket_fini_bo args{.handle = handle_};
    Ioctl(fd_, DRM_IOCTL_ROCKET_FINI_BO, &args, "hand a buffer to the NPU");
  }

  int fd_;
  uint32_t handle_;
  void* map_;
};

class DrmDevice : public Device {
 public:
  DrmDevice(const std::string& path, std::unique_ptr<FileDescriptor> file)
      : file_(std::move(file)), info_{path, "RK3576", false, {}, {"queue-job"}} {
    if (!(Param(DRM_ROCKET_PARAM_FEATURES) & DRM_ROCKET_FEATURE_QUEUE_JOB)) {
      Fail(ErrorKind::kDevice,
           "{} is driven by another rocket module, which lacks the QUEUE_JOB ioctl; unload it and "
           "load this project's rocket.ko",
           path);
    }
    if (Param(DRM_ROCKET_PARAM_HW_VERSION) != DRM_ROCKET_HW_RK3576) {
      Fail(ErrorKind::kDevice, "{} is not an RK3576 NPU", path);
    }
    const uint64_t mask = Param(DRM_ROCKET_PARAM_CORE_MASK);
    for (int core = 0; core < 64; ++core) {
      if (mask >> core & 1) info_.cores.push_back(core);
    }
  }

  int fd() const { return file_->get(); }
  const DeviceInfo& info() const override { return info_; }

  std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
    Require(size > 0, "a buffer cannot be empty");
    Require(size <= UINT32_MAX, "no room for {} bytes in the NPU's address space", size);
    drm_rocket_create_bo args{.size = static_cast<uint32_t>(size)};
    Ioctl(fd(), DRM_IOCTL_ROCKET_CREATE_BO, &args, "allocate an NPU buffer");
    return std::make_unique<DrmBuffer>(fd(), args);
  }

  JobResult Run(const Job& job) override {
    Require(!job.tasks.empty(), "a job needs a task");
    if (job.core) RequireCore(*job.core);
    std::vector<drm_rocket_task> tasks;
    tasks.reserve(job.tasks.size());
    for (const hw::TaskLocation& task : job.tasks) tasks.push_back({task.address, task.words});
    const std::vector<uint32_t> reads = DrmHandles(job.reads);
    const std::vector<uint32_t> writes = DrmHandles(job.writes);

    drm_rocket_queue_job queue{.tasks = reinterpret_cast<uintptr_t>(tasks.data()),
                               .in_bo_handles = reinterpret_cast<uintptr_t>(reads.data()),
                               .out_bo_handles = reinterpret_cast<uintptr_t>(writes.data()),
                               .task_count = static_cast<uint32_t>(tasks.size()),
                               .task_struct_size = sizeof(drm_rocket_task),
                               .in_bo_handle_count = static_cast<uint32_t>(reads.size()),
                               .out_bo_handle_count = static_cast<uint32_t>(writes.size()),
                               .flags = (job.core ? DRM_ROCKET_QUEUE_PIN_CORE : 0u) |
                                        (job.chained ? DRM_ROCKET_QUEUE_CHAIN : 0u),
                               .core = static_cast<uint32_t>(job.core.value_or(0))};
    Ioctl(fd(), DRM_IOCTL_ROCKET_QUEUE_JOB, &queue, "queue a job");

    drm_rocket_wait_job wait{.seqno = queue.seqno, .timeout_ns = kForever};
    Ioctl(fd(), DRM_IOCTL_ROCKET_WAIT_JOB, &wait, "wait for a job");
    JobStatus status = JobStatus::kNotRun;
    if (wait.status == DRM_ROCKET_JOB_STATUS_DONE) status = JobStatus::kDone;
    if (wait.status == DRM_ROCKET_JOB_STATUS_TIMED_OUT) status = JobStatus::kTimedOut;
    return {status, static_cast<int>(wait.core), wait.tasks_done, ""};
  }

  uint64_t InterruptCount(int core) const override {
    const Bytes table = ReadFile("/proc/interrupts");
    return CountInterrupts(std::string(table.begin(), table.end()),
                           fmt::format("rocket-core{}", core));
  }

 private:
  // 0 if the driver does not know the parameter.
  uint64_t Param(uint32_t param) const {
    drm_rocket_get_param args{.param = param};
    return drmIoctl(fd(), DRM_IOCTL_ROCKET_GET_PARAM, &args) == 0 ? args.value : 0;
  }

  std::unique_ptr<FileDescriptor> file_;
  DeviceInfo info_;
};

}  // namespace

std::vector<uint32_t> DrmHandles(const std::vector<Buffer*>& buffers) {
  std::vector<uint32_t> handles;
  for (const Buffer* buffer : buffers) {
    const auto* ours = dynamic_cast<const DrmBuffer*>(buffer);
    Require(ours != nullptr, "a job lists a buffer of another device");
    handles.push_back(ours->handle());
  }
  return handles;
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
  return std::make_unique<DrmDevice>(path, std::move(file));
}

}  // namespace rocket
