// SPDX-License-Identifier: MIT
#pragma once

#include <condition_variable>
#include <deque>
#include <thread>

#include "tools/cli/commands.h"
#include "tools/cli/serve/request.h"
#include "userspace/runtime/model_copies.h"
#include "userspace/runtime/model_session.h"

namespace rocket::cli {

// Counts the jobs of each core, by its number.
using JobCounts = std::map<int, std::atomic<uint64_t>>;

// One model, with threads of its own, so that a slow one holds up no other model's cameras.
class Detector {
 public:
  // It is called on one of the Detector's threads, with the reply and, after a failure, its cause.
  using Done = std::function<void(std::string reply, const std::string& error)>;

  // Starts to load the model. All but the file must outlive the Detector.
  Detector(Device& device, const Options& options, JobCounts& jobs, SharedBytes file);
  // It must be idle.
  ~Detector();

  // Both answer once the model has been loaded, or has failed to.
  void Confirm(Done done);
  void Detect(Frame frame, Done done);

  bool idle() const;
  bool failed() const;

 private:
  struct Work {
    std::optional<Frame> frame;
    Done done;
  };

  // The memory for one frame at a time, on one core.
  struct Lane {
    std::optional<int> core;
    size_t copy;  // It uses this one of the ModelCopies.
    std::optional<ModelSession> session;
    bool busy = false;
  };

  Lane& FreeLane();
  void Queue(Work work);
  void Load(Device& device, SharedBytes file);
  void Serve();
  std::string Infer(Lane& lane, const Frame& frame) const;

  const Options& options_;
  JobCounts& jobs_;
  std::optional<Model> model_;
  std::optional<ModelCopies> copies_;
  std::deque<Lane> lanes_;  // There is one for each thread.
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<std::string>
      load_error_;  // It is set when loading has ended, and empty if it worked.
  std::deque<Work> queue_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace rocket::cli
