// SPDX-License-Identifier: MIT
#include "selftests/driver/client.h"

#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/sync_file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>

#include <cerrno>
#include <csignal>

namespace rocket::selftest {
namespace {

void SetTimer(int microseconds) {
  const itimerval timer{{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

std::string NameOf(uint32_t status) {
  constexpr const char* kNames[] = {"DONE", "TIMED_OUT", "NOT_RUN", "FAULTED", "DMA_ERROR"};
  const uint32_t index = status - kDone;
  return index < std::size(kNames) ? kNames[index] : std::to_string(status);
}

}  // namespace

Client::Client(Context& context)
    : context_(context), device_(OpenDrmDevice(context.device().info().name)) {
  if (!device_) Fail(ErrorKind::kDevice, "the node is no longer the rocket driver's");
}

int Client::Call(unsigned long request, void* args) const {
  const int result = ioctl(fd(), request, args);
  const int error = errno;
  Check(result <= 0, "the ioctl returned {}", result);
  return result < 0 ? error : 0;
}

drm_rocket_syncobj Client::CreateSyncobj(uint64_t point, uint32_t flags) const {
  return {Must(drm_syncobj_create{.flags = flags}, DRM_REQUEST(SYNCOBJ_CREATE)).handle, 0, point};
}

FileDescriptor Client::ExportSyncobj(const drm_rocket_syncobj& sync) const {
  const drm_syncobj_handle args{sync.handle, DRM_SYNCOBJ_HANDLE_TO_FD_FLAGS_EXPORT_SYNC_FILE};
  return FileDescriptor(Must(args, DRM_REQUEST(SYNCOBJ_HANDLE_TO_FD)).fd);
}

FileDescriptor Client::ExportBuffer(uint32_t handle) const {
  const drm_prime_handle args{handle, DRM_CLOEXEC | DRM_RDWR};
  return FileDescriptor(Must(args, DRM_REQUEST(PRIME_HANDLE_TO_FD)).fd);
}

drm_rocket_query_bo Client::Import(const FileDescriptor& dma_buf) const {
  const drm_prime_handle args{.fd = dma_buf.get()};
  return Must(drm_rocket_query_bo{Must(args, DRM_REQUEST(PRIME_FD_TO_HANDLE)).handle});
}

drm_rocket_report_job Client::ExpectEnd(uint64_t seqno, uint32_t status, const char* what) const {
  const drm_rocket_report_job report = Wait(seqno);
  Check(report.status == status, "{} has status {}, not {}", what, NameOf(report.status),
        NameOf(status));
  return report;
}

bool Client::IsOver(uint64_t seqno) const {
  drm_rocket_wait_job poll{seqno};
  return Call(poll) == 0;
}

uint64_t Client::Hang(uint32_t queue) const {
  const std::unique_ptr<Buffer> null_words = device_->CreateBuffer(32);
  Job job{.tasks = {{null_words->address(), 4}}};
  device_->Register(job);
  return Run(drm_rocket_run_cmdbuf{.id = *job.registered, .queue = queue});
}

Counters Client::Fdinfo() const {
  return ParseFdinfo(TextOf(fmt::format("/proc/self/fdinfo/{}", fd())));
}

drm_rocket_job JobOf(std::span<const drm_rocket_task> tasks, std::span<const uint32_t> reads,
                     std::span<const uint32_t> writes) {
  return {.tasks = AddressOf(tasks.data()),
          .in_bo_handles = AddressOf(reads.data()),
          .out_bo_handles = AddressOf(writes.data()),
          .task_count = static_cast<uint32_t>(tasks.size()),
          .task_struct_size = sizeof(drm_rocket_task),
          .in_bo_handle_count = static_cast<uint32_t>(reads.size()),
          .out_bo_handle_count = static_cast<uint32_t>(writes.size())};
}

drm_rocket_run_cmdbuf Pinned(drm_rocket_run_cmdbuf job, int core) {
  job.flags |= DRM_ROCKET_RUN_PIN_CORE;
  job.core = core;
  return job;
}

drm_rocket_run_cmdbuf Awaiting(drm_rocket_run_cmdbuf job, const drm_rocket_syncobj& sync) {
  job.in_syncobjs = AddressOf(&sync);
  job.in_syncobj_count = 1;
  return job;
}

drm_rocket_run_cmdbuf Signalling(drm_rocket_run_cmdbuf job, const drm_rocket_syncobj& sync) {
  job.out_syncobjs = AddressOf(&sync);
  job.out_syncobj_count = 1;
  return job;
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

FileDescriptor HeapBuffer(size_t size) {
  const FileDescriptor heap(open("/dev/dma_heap/system", O_RDONLY | O_CLOEXEC));
  if (heap.get() < 0) throw Skip{fmt::format("/dev/dma_heap/system: {}", std::strerror(errno))};
  dma_heap_allocation_data allocation{.len = size, .fd_flags = O_RDWR | O_CLOEXEC};
  if (ioctl(heap.get(), DMA_HEAP_IOCTL_ALLOC, &allocation) != 0) {
    Fail(ErrorKind::kDevice, "the heap gives no buffer: {}", std::strerror(errno));
  }
  return FileDescriptor(allocation.fd);
}

Mapping Map(int fd, uint64_t offset, size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
  if (start == MAP_FAILED) Fail(ErrorKind::kDevice, "mmap: {}", std::strerror(errno));
  return {static_cast<uint8_t*>(start), [size](uint8_t* bytes) { munmap(bytes, size); }};
}

Interruptions::Interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  sigaction(SIGALRM, &action, nullptr);
  SetTimer(20'000);
}

Interruptions::~Interruptions() { SetTimer(0); }

}  // namespace rocket::selftest
