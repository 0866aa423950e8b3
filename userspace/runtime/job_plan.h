// SPDX-License-Identifier: MIT
#pragma once

#include <deque>
#include <map>

#include "userspace/runtime/loaded_program.h"
#include "userspace/runtime/submit.h"

namespace rocket {

// Returns `job` with the buffers that the tasks of `step` name. It writes all but the constants,
// the imported ones and those that are kept for input.
Job WithBuffers(Job job, const LoadedProgram& loaded, const NpuStep& step,
                std::span<Buffer* const> buffers);

// Schedules a Session's jobs. It chooses their cores and queues, orders the jobs of different
// queues, and lists what each reads back.
class JobPlan {
 public:
  // `buffers` has a device buffer for each of the Program's buffers.
  JobPlan(const LoadedProgram& loaded, std::span<Buffer* const> buffers, std::optional<int> core);

  // Runs the Program's next NpuStep that has no entry in `results`, along with the steps that are
  // queued with it. Returns how many steps that was. A job that fails is an Error.
  size_t RunNext(std::vector<JobResult>& results);

 private:
  void Order(Job& job, bool beside, size_t turn, int queues);

  Device& device_;
  std::deque<Submit> submits_;
  std::vector<const Job*> jobs_;
  std::vector<size_t> together_;  // How many jobs are queued at once, starting from each job.
  // When the cores split layers, their jobs share the activations, so the driver cannot order them
  // by those. These one-byte buffers order them instead. Each queue has one for even turns and one
  // for odd turns.
  std::map<int, std::unique_ptr<Buffer>> tokens_[2];
};

}  // namespace rocket
