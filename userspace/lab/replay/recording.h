// SPDX-License-Identifier: MIT
// A job as one device ran it, to be run again on another.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "userspace/device/forwarding_device.h"
#include "userspace/lab/replay/job_image.h"

namespace rocket {

struct Recording {
  JobImage image;  // One submit, and no expectation.
  JobResult result;
  std::vector<Bytes> returned;  // For each region: what it held afterwards, if that had changed.
};

// A view of a device that records each job.
class RecordingDevice : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  JobResult Run(const Job& job) override;

  std::vector<Recording> recordings;  // To be read while no job runs.

 private:
  std::mutex mutex_;
};

struct Rerun {
  JobResult result;
  // How the job's end and its first byte differ from the recording's. Empty if neither does.
  std::vector<std::string> differences;
};

// The lanes past a task's last channel are not compared.
Rerun RunAgain(Device& device, const Recording& recording, std::optional<int> core);

}  // namespace rocket
