// SPDX-License-Identifier: MIT
#include "selftests/driver/client.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include <cerrno>
#include <csignal>

#include "userspace/base/error.h"
#include "userspace/device/drm_device.h"

namespace rocket::selftest {
namespace {

void SetTimer(int microseconds) {
  const itimerval timer{{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

std::string NameOf(uint32_t status) {
  constexpr const char* kNames[] = {"DONE", "TIMED_OUT", "NOT_RUN", "FAULTED", "DMA_ERROR"};
  const uint32_t index = status - DRM_ROCKET_JOB_STATUS_DONE;
  return index < std::size(kNames) ? kNames[index] : std::to_string(status);
}

}  // namespace

Client::Client(Context& context)
    : context_(context), device_(OpenDrmDevice(context.device().info().name, true)) {
  if (!device_) Fail(ErrorKind::kDevice, "the node is no longer the rocket driver's");
}

int Client::fd() const { return DrmFile(*device_); }

int Client::Call(unsigned long request, void* args) const {
  const int result = ioctl(fd(), request, args);
  const int error = errno;
  context_.Check(result <= 0, "the ioctl returned {}", result);
  return result < 0 ? error : 0;
}

void Client::CheckError(int actual, int expected, const std::string& what) const {
  context_.Check(actual == expected, "{}: got '{}', not '{}'", what, std::strerror(actual),
                 std::strerror(expected));
}

void Client::ThrowOnError(int error, const char* what) {
  if (error != 0) Fail(ErrorKind::kDevice, "{}: {}", what, std::strerror(error));
}

uint64_t Client::Queue(const drm_rocket_queue_job& job) const {
  return Must(DRM_IOCTL_ROCKET_QUEUE_JOB, job, "QUEUE_JOB").seqno;
}

uint64_t Client::Run(const drm_rocket_run_cmdbuf& job) const {
  return Must(DRM_IOCTL_ROCKET_RUN_CMDBUF, job, "RUN_CMDBUF").seqno;
}

drm_rocket_report_job Client::Wait(uint64_t seqno) const {
  return Must(DRM_IOCTL_ROCKET_REPORT_JOB, drm_rocket_report_job{seqno, kForever}, "REPORT_JOB");
}

uint64_t Client::Param(uint32_t param) const {
  return Must(DRM_IOCTL_ROCKET_GET_PARAM, drm_rocket_get_param{param}, "GET_PARAM").value;
}

uint32_t Client::CreateSyncobj() const {
  return Must(DRM_IOCTL_SYNCOBJ_CREATE, drm_syncobj_create{}, "SYNCOBJ_CREATE").handle;
}

FileDescriptor Client::ExportSyncobj(uint32_t handle) const {
  const drm_syncobj_handle args{handle, DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE};
  return FileDescriptor(Must(DRM_IOCTL_SYNCOBJ_HANDLE_TO_FD, args, "SYNCOBJ_HANDLE_TO_FD").fd);
}

FileDescriptor Client::ExportBuffer(uint32_t handle) const {
  const drm_prime_handle args{handle, DRM_CLOEXEC | DRM_RDWR};
  return FileDescriptor(Must(DRM_IOCTL_PRIME_HANDLE_TO_FD, args, "PRIME_HANDLE_TO_FD").fd);
}

drm_rocket_query_bo Client::Import(const FileDescriptor& dma_buf) const {
  const drm_prime_handle args{.fd = dma_buf.get()};
  const uint32_t handle = Must(DRM_IOCTL_PRIME_FD_TO_HANDLE, args, "PRIME_FD_TO_HANDLE").handle;
  return Must(DRM_IOCTL_ROCKET_QUERY_BO, drm_rocket_query_bo{handle}, "QUERY_BO");
}

drm_rocket_report_job Client::ExpectEnd(uint64_t seqno, uint32_t status, const char* what) const {
  const drm_rocket_report_job report = Wait(seqno);
  context_.Check(report.status == status, "{} has status {}, not {}", what, NameOf(report.status),
                 NameOf(status));
  return report;
}

bool Client::IsOver(uint64_t seqno) const {
  drm_rocket_wait_job poll{seqno};
  return Call(DRM_IOCTL_ROCKET_WAIT_JOB, &poll) == 0;
}

uint64_t Client::Hang(uint32_t queue) const {
  const std::unique_ptr<Buffer> null_words = device_->CreateBuffer(32);
  Job job{.tasks = {{null_words->address(), 4}}};
  device_->Register(job);
  return Run({.id = *job.registered, .queue = queue});
}

Counters Client::Fdinfo() const {
  return ParseFdinfo(std::string(AsText(ReadFile(fmt::format("/proc/self/fdinfo/{}", fd())))));
}

uint64_t CoreCounter(const std::string& name, std::optional<int> core) {
  uint64_t total = 0;
  for (const BoundCore& bound : BoundCores()) {
    if (!core || bound.index == core) total += bound.counters.at(name);
  }
  return total;
}

int FenceStatus(const FileDescriptor& sync_file) {
  sync_file_info info{};
  if (ioctl(sync_file.get(), SYNC_IOC_FILE_INFO, &info) != 0) {
    Fail(ErrorKind::kDevice, "SYNC_IOC_FILE_INFO: {}", std::strerror(errno));
  }
  return info.status;
}

Interruptions::Interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGALRM, &action, nullptr);
  SetTimer(20'000);
}

Interruptions::~Interruptions() { SetTimer(0); }

}  // namespace rocket::selftest
