// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>

#include "userspace/device/device.h"
#include "userspace/runtime/job_image.h"

namespace rocket {

struct ImageRun {
  std::vector<JobResult> jobs;  // There is one for each submit, up to the first that failed.
  std::vector<Bytes> regions;
};

// A device chooses its own addresses, so the address fields of the command words are moved to
// match. The regions come back with them as they were.
ImageRun RunImage(Device& device, const JobImage& image, std::optional<int> core);

struct ReplayResult {
  int64_t compared = 0;
  int64_t wrong = 0;  // This many values differ by more than the tolerance.
  double largest_difference = 0;
  std::string first_wrong;
  std::vector<std::string> warnings;  // These are the verifier's findings.
};

// Verifies the image, runs it and compares its outputs. A job that fails is an Error.
ReplayResult Replay(Device& device, const JobImage& image, std::optional<int> core);

}  // namespace rocket
