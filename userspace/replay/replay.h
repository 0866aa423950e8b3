// SPDX-License-Identifier: MIT
#pragma once

#include <optional>
#include <string>

#include "userspace/device/device.h"
#include "userspace/replay/job_image.h"

namespace rocket {

struct ReplayResult {
  int64_t compared = 0;
  int64_t wrong = 0;  // Beyond the tolerance.
  int largest_difference = 0;
  std::string first_wrong;
};

// Runs the image and compares its outputs. A device chooses its own addresses, so the address
// fields of the command words are moved to match. A job that does not complete is an Error.
ReplayResult Replay(Device& device, JobImage image, std::optional<int> core);

}  // namespace rocket
