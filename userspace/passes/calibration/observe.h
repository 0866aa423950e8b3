// SPDX-License-Identifier: MIT
// Finds out what values a network's float tensors take.
#pragma once

#include "userspace/base/progress.h"
#include "userspace/passes/calibration/histogram.h"
#include "userspace/passes/calibration/samples.h"

namespace rocket::calibration {

// Fewer values than this say little of a channel's range.
inline constexpr size_t kEnoughForChannels = 64;
inline constexpr size_t kMostSampleMeans = 12;

// Each interval holds zero, which padding needs.
struct Observed {
  Interval all;
  Interval range;  // Eight bits cover this, which may be less or more than all.
  Histogram histogram;
  std::vector<Interval> channels;
  std::vector<double> sums;                       // There is one for each channel.
  std::vector<std::vector<double>> sample_means;  // The first samples have one for each channel.
  double squares = 0;                             // This is summed over all channels.
  size_t count = 0;                               // Each channel has had this many values.
  bool finite = true;
  std::optional<Norm::Spread> spread;  // A Norm's output has that of its input's rows.
};

// Runs a graph on the CPU, and shows `visit` each input and each result.
void Evaluate(const Graph& graph, const Sample& sample,
              const std::function<void(TensorId, ByteView)>& visit);

bool IsFloatConvolution(const Graph& graph, const Operator& op);

// Tells for each tensor whether it depends on a convolution.
std::vector<bool> BehindLayers(const Graph& graph);

// Tells for each tensor whether a float convolution depends on it.
std::vector<bool> AheadOfLayers(const Graph& graph);

// Returns an entry for each tensor.
std::vector<Observed> Observe(const Graph& graph, const SampleSets& samples,
                              const Progress& progress);

}  // namespace rocket::calibration
