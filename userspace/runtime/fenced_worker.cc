// SPDX-License-Identifier: MIT
#include "userspace/runtime/fenced_worker.h"

#include <fcntl.h>
#include <linux/sync_file.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <utility>

#include "userspace/base/error.h"

namespace rocket {
namespace {

int Opened(int fd, const char* what) {
  Require(fd >= 0, "{} cannot be had: {}", what, std::strerror(errno));
  return fd;
}

int NewEvent() { return Opened(eventfd(0, EFD_CLOEXEC), "a new descriptor"); }

}  // namespace

FencedWorker::~FencedWorker() {
  if (!thread_.joinable()) return;
  eventfd_write(closing_->get(), 1);
  {
    const std::lock_guard lock(mutex_);
    closes_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

int FencedWorker::Start(int fence, std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) {
    closing_.emplace(NewEvent());
    thread_ = std::thread(&FencedWorker::Loop, this);
  }
  fence_.emplace(fence == -1 ? -1 : Opened(fcntl(fence, F_DUPFD_CLOEXEC, 0), "the fence"));
  const int ended = Opened(fcntl(ended_.emplace(NewEvent()).get(), F_DUPFD_CLOEXEC, 0), "a fence");
  work_ = std::move(work);
  busy_ = started_ = true;
  changed_.notify_all();
  return ended;
}

void FencedWorker::Wait() {
  Require(std::exchange(started_, false), "no run has been started");
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !busy_; });
  work_ = nullptr;
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void FencedWorker::Loop() {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, [&] { return busy_ || closes_; }), busy_) {
    try {
      AwaitFence();
      work_();
    } catch (...) {
      error_ = std::current_exception();
    }
    busy_ = false;
    eventfd_write(ended_.value().get(), 1);
    changed_.notify_all();
  }
}

void FencedWorker::AwaitFence() const {
  const int fence = fence_.value().get();
  if (fence < 0) return;
  pollfd waits[] = {{fence, POLLIN}, {closing_.value().get(), POLLIN}};
  while (poll(waits, std::size(waits), -1) < 0) {
    if (errno != EINTR) Fail(ErrorKind::kDevice, "cannot poll a fence: {}", std::strerror(errno));
  }
  if (!(waits[0].revents & POLLIN)) Fail(ErrorKind::kDevice, "the input's fence never signalled");
  // A sync_file also signals when its work has failed.
  sync_file_info info{};
  if (ioctl(fence, SYNC_IOC_FILE_INFO, &info) == 0 && info.status < 0)
    Fail(ErrorKind::kDevice, "the input's fence has an error: {}", std::strerror(-info.status));
}

}  // namespace rocket
