// SPDX-License-Identifier: MIT
// One job with its command buffer, which is linked once and can then run many times.
#pragma once

#include <memory>
#include <optional>

#include "userspace/runtime/job_memory.h"

namespace rocket {

class Submit {
 public:
  // Writes the step's command buffer, with the addresses of `buffers` filled in. `job` gives the
  // core and lists the buffers.
  //
  // With $ROCKET_CANARY set, each run puts known bytes where the job writes first, to notice a job
  // that reports success but has written nothing.
  Submit(Device& device, const NpuStep& step, std::span<Buffer* const> buffers, Job job);

  // A job that fails is returned as a result. One that succeeds but leaves the canary is an Error.
  JobResult Run();

  // A caller may queue the job together with others, but the canary is then not used.
  const Job& job() const { return job_; }
  bool watches() const { return watched_ != nullptr; }

 private:
  void Link(const NpuStep& step, std::span<Buffer* const> buffers);
  void PlaceCanary(const NpuStep& step, std::span<Buffer* const> buffers);

  Device& device_;
  const TaskDecoder& decoder_;
  std::unique_ptr<Buffer> commands_;
  Job job_;
  std::optional<JobMemory> emulated_;  // It is set if the sim runs the job instead of the NPU.
  Buffer* watched_ = nullptr;
  size_t watched_offset_ = 0;
};

}  // namespace rocket
