// SPDX-License-Identifier: MIT
#pragma once

#include "tools/cli/commands.h"
#include "userspace/runtime/model.h"

namespace rocket::cli {

// The measured times of a network's runs, in microseconds, and what one run asks of the driver.
struct Timing {
  struct Frame {
    double start, time;
    double hardware;  // 0 if unknown.
  };

  Timing(const Model& model, const std::vector<Bytes>& inputs, int runs, const Options& options);

  double Percentile(double share) const;
  double FramesPerSecond() const;

  std::vector<Frame> frames;
  size_t submits = 0, ioctls = 0;
  SyncCounters to_cpu, to_npu;
};

}  // namespace rocket::cli
