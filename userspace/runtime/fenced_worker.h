// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "userspace/base/file.h"

namespace rocket {

// Does one piece of work at a time on a thread of its own, after a fence has signalled.
class FencedWorker {
 public:
  // It waits for work that has begun, and drops work that still waits for its fence.
  ~FencedWorker();

  // `fence` is a descriptor to poll, or -1. Earlier work must have been waited for. Returns a new
  // descriptor, which becomes readable when the work has ended.
  int Start(int fence, std::function<void()> work);
  // Waits for the work, and throws its error.
  void Wait();
  bool started() const { return started_; }

 private:
  void Loop();
  void AwaitFence() const;

  std::optional<FileDescriptor> fence_, ended_, closing_;
  std::function<void()> work_;
  std::exception_ptr error_;
  bool started_ = false;  // Only the caller's thread uses this.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool busy_ = false, closes_ = false;
  std::thread thread_;
};

}  // namespace rocket
