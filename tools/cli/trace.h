// SPDX-License-Identifier: MIT
#pragma once

#include "tools/cli/timing.h"
#include "userspace/program/estimate.h"

namespace rocket::cli {

inline constexpr const char* kSpanNames[] = {"tasks", "submits", "syncs", "layout", "cpu"};

// Writes one modelled run and the timed runs, in Chrome's JSON trace format.
void WriteTrace(const std::string& path, const cost::Estimate& estimate,
                std::span<const Placement> placements, std::span<const Timing::Frame> frames,
                size_t depth, const std::string& device);

}  // namespace rocket::cli
