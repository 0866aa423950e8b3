// SPDX-License-Identifier: MIT
// One submit, ready to run again and again.
#pragma once

#include <memory>
#include <optional>

#include "userspace/device/device.h"
#include "userspace/program/program.h"

namespace rocket {

class Submit {
 public:
  // Writes the step's command buffer, with the addresses of `buffers` filled in. `job` gives the
  // core and lists the buffers.
  //
  // With $ROCKET_CANARY set, each run first marks the place that the job writes first.
  Submit(Device& device, const NpuStep& step, std::span<Buffer* const> buffers, Job job);

  // A job that fails is a result. One that ends as if done, and has left the mark, is an Error.
  JobResult Run();

  // For running it among others, which leaves out the mark.
  const Job& job() const { return job_; }
  bool watches() const { return watched_ != nullptr; }

 private:
  void Link(const NpuStep& step, std::span<Buffer* const> buffers);
  void PlaceCanary(const NpuStep& step, std::span<Buffer* const> buffers);

  Device& device_;
  std::unique_ptr<Buffer> commands_;
  Job job_;
  Buffer* watched_ = nullptr;
  size_t watched_offset_ = 0;
};

}  // namespace rocket
