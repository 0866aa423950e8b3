// SPDX-License-Identifier: MIT
// Times the runs of `rocket bench`, and saves them as a trace.
#pragma once

#include "tools/cli/commands.h"
#include "tools/cli/report.h"
#include "userspace/program/estimate.h"
#include "userspace/runtime/model.h"

namespace rocket::cli {

// These are in the order of cost::Span::Kind.
inline constexpr const char* kSpanNames[] = {"tasks", "submits", "syncs", "layout", "cpu"};

// Holds the times of one run, in microseconds.
struct TimedFrame {
  double start, time;
  double hardware;  // It is 0 if the device does not tell.
};

// Times the runs of a loaded model. It adds their statistics to `report`, with what one run asks of
// the driver.
std::vector<TimedFrame> TimeRuns(const Model& model, const std::vector<Bytes>& inputs,
                                 const Options& options, Json& report);

// Writes one modelled run and the timed runs to the file of --trace, in Chrome's JSON trace format.
void WriteTrace(const Options& options, const cost::Estimate& estimate,
                std::span<const Placement> placements, std::span<const TimedFrame> frames,
                const std::string& device);

}  // namespace rocket::cli
