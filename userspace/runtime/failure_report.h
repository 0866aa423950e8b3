// SPDX-License-Identifier: MIT
#pragma once

#include <span>
#include <string>

#include "userspace/runtime/cache.h"
#include "userspace/runtime/trial.h"

namespace rocket {

// Lists the failures for the user, each with its suspects and what went wrong.
std::string DescribeFailures(std::span<const Failure> failures);

// Saves the failures as a report, and returns a sentence that asks the user to send it.
std::string ReportFailures(const Cache& cache, const DeviceInfo& device,
                           std::span<const Failure> failures);

}  // namespace rocket
