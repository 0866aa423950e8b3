// SPDX-License-Identifier: MIT
// Divides a user's samples into those that set the ranges and those that check the result.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "userspace/ir/graph.h"

namespace rocket {

struct Interval {
  float least = 0;
  float most = 0;

  double width() const { return double{most} - least; }
  Interval With(const Interval& other) const {
    return {std::min(least, other.least), std::max(most, other.most)};
  }
  bool Holds(const Interval& other) const { return least <= other.least && most >= other.most; }
};

struct Samples {
  size_t count = 0;
  // This returns the data of each input. A sample may be asked for again, since only a few are held
  // at a time.
  std::function<std::vector<Bytes>(size_t index)> get;
  // Each input that is known to be an image has here the values that any image could give it.
  std::vector<std::optional<Interval>> image_ranges;
};

namespace calibration {

using Sample = std::vector<Bytes>;

struct SampleSets {
  Samples fitting;
  std::vector<Sample> checking;
  std::vector<Sample> mirrored;      // These add to the check where a few would say too little.
  std::vector<Sample> extremes;      // In these every image is all black, or all white.
  std::vector<std::string> summary;  // These lines are for the user.
};

// `samples` must outlive the result.
SampleSets DivideSamples(const Graph& graph, const Samples& samples);

}  // namespace calibration
}  // namespace rocket
