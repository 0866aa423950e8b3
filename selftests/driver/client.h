// SPDX-License-Identifier: MIT
// Thin wrappers of the driver's ioctls, for the cases that make their own calls.
#pragma once

#include "selftests/harness.h"
#include "uapi/drm/rocket_accel.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/device/activity.h"
#include "userspace/device/drm_device.h"
#include "userspace/hw/soc.h"

namespace rocket::selftest {

inline constexpr int64_t kForever = INT64_MAX;
inline constexpr uint32_t kNoSuchHandle = 0x7fffffff;
inline constexpr uint64_t kUnreadable = 16;        // The process has no memory at this address.
inline constexpr uint32_t kUnmapped = 0x80000000;  // The NPU has no buffer at this address.
inline constexpr uint32_t kDone = DRM_ROCKET_JOB_STATUS_DONE;
inline constexpr uint32_t kTimedOut = DRM_ROCKET_JOB_STATUS_TIMED_OUT;
inline constexpr uint32_t kFaulted = DRM_ROCKET_JOB_STATUS_FAULTED;

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// A struct as a later version of the ABI might have it, with a field that this driver lacks.
template <typename Known>
struct WithTail {
  Known known;
  uint64_t tail = UINT64_MAX;
};

struct Request {
  unsigned long number;
  const char* name;

  // Returns the number that announces a struct of another size.
  unsigned long Resized(size_t size) const {
    return _IOC(_IOC_DIR(number), _IOC_TYPE(number), _IOC_NR(number), size);
  }
};

// Each ioctl of ours has a struct of its own, so RequestFor() can tell the request from its
// arguments. DRM's own ioctls share structs, and are named with DRM_REQUEST().
#define DRM_REQUEST(name) (Request{DRM_IOCTL_##name, #name})
// Released programs hold these numbers, which include each struct's size, so they never change.
#define ROCKET_REQUEST(Args, name, number)            \
  static_assert(DRM_IOCTL_ROCKET_##name == (number)); \
  constexpr Request RequestFor(const Args&) { return {DRM_IOCTL_ROCKET_##name, #name}; }
ROCKET_REQUEST(drm_rocket_create_bo, CREATE_BO, 0xc0186440)
ROCKET_REQUEST(drm_rocket_submit, SUBMIT, 0x40186441)
ROCKET_REQUEST(drm_rocket_prep_bo, PREP_BO, 0x40106442)
ROCKET_REQUEST(drm_rocket_fini_bo, FINI_BO, 0x40086443)
ROCKET_REQUEST(drm_rocket_get_param, GET_PARAM, 0xc0106444)
ROCKET_REQUEST(drm_rocket_query_bo, QUERY_BO, 0xc0206498)
ROCKET_REQUEST(drm_rocket_sync_bo, SYNC_BO, 0x40206499)
ROCKET_REQUEST(drm_rocket_report_job, REPORT_JOB, 0xc048649a)
ROCKET_REQUEST(drm_rocket_run_cmdbuf, RUN_CMDBUF, 0xc050649b)
ROCKET_REQUEST(drm_rocket_destroy_cmdbuf, DESTROY_CMDBUF, 0x4008649c)
ROCKET_REQUEST(drm_rocket_create_cmdbuf, CREATE_CMDBUF, 0xc020649d)
ROCKET_REQUEST(drm_rocket_wait_job, WAIT_JOB, 0xc020649e)
ROCKET_REQUEST(drm_rocket_queue_job, QUEUE_JOB, 0xc038649f)

// A client of the driver, with its own open file on the context's node.
class Client {
 public:
  // It is implicit so that a case can take a Client in place of its Context, and gets a new one.
  Client(Context& context);  // NOLINT(google-explicit-constructor)

  Context& context() const { return context_; }
  Device& device() const { return *device_; }
  const hw::Soc& soc() const { return hw::SocNamed(device_->info().soc); }
  int fd() const { return DrmFile(*device_); }

  template <typename... Args>
  void Check(bool ok, fmt::format_string<Args...> complaint, Args&&... args) const {
    context_.Check(ok, complaint, std::forward<Args>(args)...);
  }

  // Returns 0 or the error.
  int Call(unsigned long request, void* args) const;
  int Call(auto& args) const { return Call(RequestFor(args).number, &args); }

  // Checks that the call fails with `error`, or for 0 that it returns exactly 0.
  template <typename Args>
  Args Expect(int error, Args args, const char* what,
              unsigned long request = RequestFor(Args{}).number) const {
    const int actual = Call(request, &args);
    Check(actual == error, "{}: got '{}', not '{}'", what, std::strerror(actual),
          std::strerror(error));
    return args;
  }

  // This and all that follow throw if the call fails.
  template <typename Args>
  Args Must(Args args, Request request = RequestFor(Args{})) const {
    const int error = Call(request.number, &args);
    if (error != 0) Fail(ErrorKind::kDevice, "{}: {}", request.name, std::strerror(error));
    return args;
  }

  template <typename JobArgs>
  void Submit(const std::vector<JobArgs>& jobs) const {
    Must(drm_rocket_submit{AddressOf(jobs.data()), static_cast<uint32_t>(jobs.size()),
                           sizeof(JobArgs)});
  }
  // Queues a job by QUEUE_JOB or RUN_CMDBUF, and returns its sequence number.
  uint64_t Run(const auto& job) const { return Must(job).seqno; }
  auto Wait(uint64_t seqno) const { return Must(drm_rocket_report_job{seqno, kForever}); }
  uint64_t Param(uint32_t param) const { return Must(drm_rocket_get_param{param}).value; }
  void Close(uint32_t handle) const { Must(drm_gem_close{handle}, DRM_REQUEST(GEM_CLOSE)); }
  drm_rocket_syncobj CreateSyncobj(uint64_t point = 0, uint32_t flags = 0) const;
  // Exports the sync object's fence as a sync file.
  FileDescriptor ExportSyncobj(const drm_rocket_syncobj& sync) const;
  FileDescriptor ExportBuffer(uint32_t handle) const;
  drm_rocket_query_bo Import(const FileDescriptor& dma_buf) const;

  // Waits, and checks the job's status.
  drm_rocket_report_job ExpectEnd(uint64_t seqno, uint32_t status, const char* what) const;
  bool IsOver(uint64_t seqno) const;
  // Queues a task that starts nothing, and so holds the NPU until it times out.
  uint64_t Hang(uint32_t queue = 0) const;

  Counters Fdinfo() const;

 private:
  Context& context_;
  std::unique_ptr<Device> device_;
};

// Returns SUBMIT's description of a job, which points into the three lists.
drm_rocket_job JobOf(std::span<const drm_rocket_task> tasks, std::span<const uint32_t> reads,
                     std::span<const uint32_t> writes);

// These return the job with one thing added. A sync object must outlive the job's arguments.
drm_rocket_run_cmdbuf Pinned(drm_rocket_run_cmdbuf job, int core);
drm_rocket_run_cmdbuf Awaiting(drm_rocket_run_cmdbuf job, const drm_rocket_syncobj& sync);
drm_rocket_run_cmdbuf Signalling(drm_rocket_run_cmdbuf job, const drm_rocket_syncobj& sync);

// Reads a counter from sysfs, either for `core` or summed over all cores.
uint64_t CoreCounter(const std::string& name, std::optional<int> core = std::nullopt);

// Returns 0 until the sync file has signalled, and then 1 or its negative error.
int FenceStatus(const FileDescriptor& sync_file);

// Returns a dma-buf from the kernel's system heap. The case is skipped if there is no such heap.
FileDescriptor HeapBuffer(size_t size);

// A shared mapping of part of a file, for reading and writing.
using Mapping = std::shared_ptr<uint8_t[]>;
Mapping Map(int fd, uint64_t offset, size_t size);

// While this object lives, a signal interrupts system calls every few milliseconds.
class Interruptions {
 public:
  Interruptions();
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions();
};

}  // namespace rocket::selftest
