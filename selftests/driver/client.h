// SPDX-License-Identifier: MIT
#pragma once

#include "selftests/harness.h"
#include "uapi/drm/rocket_accel.h"
#include "userspace/base/file.h"
#include "userspace/device/activity.h"
#include "userspace/hw/soc.h"

namespace rocket::selftest {

inline constexpr int64_t kForever = INT64_MAX;
inline constexpr uint32_t kNoSuchHandle = 0x7fffffff;
inline constexpr uint64_t kUnreadable = 16;

inline uint64_t AddressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <typename Known>
struct WithTail {
  Known known;
  uint64_t tail = UINT64_MAX;
};

// A client of the driver, with its own open file on the context's node.
class Client {
 public:
  explicit Client(Context& context);

  Device& device() const { return *device_; }
  const hw::Soc& soc() const { return hw::SocNamed(device_->info().soc); }
  int fd() const;

  // Returns 0 or the error.
  int Call(unsigned long request, void* args) const;

  // Checks that the call fails with `error`, or for 0 that it returns exactly 0.
  template <typename Args>
  Args Expect(int error, unsigned long request, Args args, const std::string& what) const {
    CheckError(Call(request, &args), error, what);
    return args;
  }

  // These throw if the call fails. Queue() and Run() return the job's sequence number.
  template <typename JobArgs>
  void Submit(const std::vector<JobArgs>& jobs) const {
    Must(DRM_IOCTL_ROCKET_SUBMIT,
         drm_rocket_submit{AddressOf(jobs.data()), static_cast<uint32_t>(jobs.size()),
                           sizeof(JobArgs)},
         "SUBMIT");
  }
  uint64_t Queue(const drm_rocket_queue_job& job) const;
  uint64_t Run(const drm_rocket_run_cmdbuf& job) const;
  drm_rocket_report_job Wait(uint64_t seqno) const;
  uint64_t Param(uint32_t param) const;
  uint32_t CreateSyncobj() const;
  // Exports the sync object's fence as a sync file.
  FileDescriptor ExportSyncobj(uint32_t handle) const;
  FileDescriptor ExportBuffer(uint32_t handle) const;
  drm_rocket_query_bo Import(const FileDescriptor& dma_buf) const;

  // Waits, and checks the job's status.
  drm_rocket_report_job ExpectEnd(uint64_t seqno, uint32_t status, const char* what) const;
  bool IsOver(uint64_t seqno) const;
  // Queues a task that starts nothing, and so holds the NPU until it times out.
  uint64_t Hang(uint32_t queue = 0) const;

  Counters Fdinfo() const;

  // Throws if the call fails.
  template <typename Args>
  Args Must(unsigned long request, Args args, const char* what) const {
    ThrowOnError(Call(request, &args), what);
    return args;
  }

 private:
  void CheckError(int actual, int expected, const std::string& what) const;
  static void ThrowOnError(int error, const char* what);

  Context& context_;
  std::unique_ptr<Device> device_;
};

// Reads a counter from sysfs, either for `core` or summed over all cores.
uint64_t CoreCounter(const std::string& name, std::optional<int> core = std::nullopt);

// Returns 0 until the sync file has signalled, and then 1 or its negative error.
int FenceStatus(const FileDescriptor& sync_file);

// While this object lives, a signal interrupts system calls every few milliseconds.
class Interruptions {
 public:
  Interruptions();
  Interruptions(const Interruptions&) = delete;
  Interruptions& operator=(const Interruptions&) = delete;
  ~Interruptions();
};

}  // namespace rocket::selftest
