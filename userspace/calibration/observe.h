// SPDX-License-Identifier: MIT
// What values a network's float tensors take.
#pragma once

#include "userspace/calibration/quantise.h"

namespace rocket::calibration {

// It always holds zero, which padding needs.
struct Interval {
  float least = 0;
  float most = 0;

  double width() const { return double{most} - least; }
  bool Holds(const Interval& other) const { return least <= other.least && most >= other.most; }
};

struct Observed {
  Interval all;
  std::vector<Interval> channels;
  std::vector<double> sums;  // Of each channel.
  size_t count = 0;          // Of each channel's values.
  bool finite = true;
  std::optional<Norm::Spread> spread;  // For a Norm's output: of its input's rows.
};

// By tensor.
std::vector<Observed> Observe(const Graph& graph, const Samples& samples, const Progress& progress);

}  // namespace rocket::calibration
