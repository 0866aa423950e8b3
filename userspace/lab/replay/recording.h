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
  JobImage image;  // It has one submit and no expectation.
  JobResult result;
  // What each region held after the job, or nothing if it had not changed.
  std::vector<Bytes> returned;
};

// A view of a device that records each job.
class RecordingDevice : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;

  JobResult Run(const Job& job) override;

  std::vector<Recording> recordings;  // Read this only while no job runs.

 private:
  std::mutex mutex_;
};

struct Rerun {
  JobResult result;
  // Says whether the job ended differently than recorded, and names the first byte that differs. It
  // is empty if all is the same.
  std::vector<std::string> differences;
};

// The lanes past a task's last channel are not compared.
Rerun RunAgain(Device& device, const Recording& recording, std::optional<int> core);

}  // namespace rocket
