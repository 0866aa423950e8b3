// SPDX-License-Identifier: MIT
#pragma once

#include <deque>

#include "userspace/runtime/loaded_program.h"
#include "userspace/runtime/submit.h"

namespace rocket {

// A Session's jobs: their cores and queues, what orders them, and what they read back.
class JobPlan {
 public:
  // `buffers` has one for each of the Program's.
  JobPlan(const LoadedProgram& loaded, std::span<Buffer* const> buffers, std::optional<int> core);

  // Runs the Program's next NpuStep after those that have `results`, and those that are queued with
  // it. Returns how many steps that was. A job that fails is an Error.
  size_t RunNext(std::vector<JobResult>& results);

 private:
  void Order(Job& job, bool beside, size_t turn);

  Device& device_;
  std::deque<Submit> submits_;
  std::vector<const Job*> jobs_;
  std::vector<size_t> together_;  // For each job: how many are queued from it on.
  // Where jobs of two queues share the activations, these carry the order: by turn, then by queue.
  std::unique_ptr<Buffer> tokens_[2][2];
};

}  // namespace rocket
