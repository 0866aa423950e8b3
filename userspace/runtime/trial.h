// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>

#include "userspace/npu/segments.h"
#include "userspace/runtime/difference.h"
#include "userspace/runtime/job_image.h"
#include "userspace/runtime/loaded_program.h"
#include "userspace/runtime/submit.h"

namespace rocket {

// Some tasks that have gone wrong on an NPU.
struct Failure {
  FormSet suspects;
  std::string what;
  std::optional<Recording> job;
};

// Some of a Program's tasks as a job of their own, with the memory that they start from and the
// memory that they should leave. It can run any number of times.
class Trial {
 public:
  // The segment's `first` counts through the whole Program here. It starts from what `buffers` now
  // hold, or from noise if a `seed` is given.
  Trial(const LoadedProgram& loaded, std::span<Buffer* const> buffers, const Segment& segment,
        std::optional<uint64_t> seed, int queue = 0);

  FormSet forms() const { return forms_; }

  // Expects what the sim computes. If the sim cannot run the tasks, this returns why.
  std::optional<std::string> ExpectAsOnSim();
  // Expects exactly what the buffers now hold. With no expectation, the first run sets one.
  void ExpectPresentMemory();

  // Puts the starting memory back, and returns the job that is then to run.
  Job Prepare(int core) const;
  std::optional<Failure> Judge(const JobResult& result);
  std::optional<Failure> Run(int core) { return Judge(device_.Run(Prepare(core))); }

 private:
  Failure FailureOf(size_t task, const std::string& what, const JobResult& result) const;

  Device& device_;
  size_t first_;
  FormSet forms_;
  Submit submit_;
  JobMemory memory_;
  Snapshot before_, expected_;
  Tolerance tolerance_ = Tolerance::kNone;
};

}  // namespace rocket
