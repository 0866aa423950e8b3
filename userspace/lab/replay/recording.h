// SPDX-License-Identifier: MIT
// Records a job as one device ran it, so that it can be run again on another.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "userspace/device/forwarding_device.h"
#include "userspace/runtime/job_image.h"

namespace rocket {

// Passes each job on to another device, and records it.
class RecordingDevice : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  JobResult Run(const Job& job) override;

  std::vector<Recording> recordings;  // Read this only while no job runs.

 private:
  std::mutex mutex_;
};

// Runs the job again, and says how the outcome differs from the record: in the way that it ended,
// and in the first byte that is not the same. The lanes past a task's last channel are not
// compared.
std::vector<std::string> RunAgain(Device& device, const Recording& recording,
                                  std::optional<int> core);

}  // namespace rocket
