// SPDX-License-Identifier: MIT
// Compares a quantised network's outputs with those of the float network that it was made from.
#pragma once

#include "userspace/passes/calibration/observe.h"

namespace rocket::calibration {

// A tensor that is compared on an output's behalf.
struct Probe {
  TensorId id;
  std::string description;
  bool lone_score;  // It is the logit of a score that a user reads by itself.
  bool relative;    // It is the one row of a softmax, to which a common offset means nothing.
};

// The RMS difference at one probe, as a share of the float values' standard deviation.
struct Difference {
  double typical = 0;  // This is over all samples together.
  double worst = 0;    // This is for the worst sample.
  size_t worst_sample = 0;

  // This returns 1 at the limit of what counts as agreement.
  double severity() const;
};

class Comparison {
 public:
  // The samples must outlive it.
  Comparison(const Graph& original, const SampleSets& samples, const std::vector<Observed>& seen);

  const std::vector<Probe>& probes() const { return probes_; }

  // Returns a difference for each probe, over the samples that are listed, or else over all.
  std::vector<Difference> Of(Graph quantised, std::vector<size_t> samples = {}) const;

  // Adds a line for each probe to `lines`.
  std::vector<std::string> Describe(const std::vector<Difference>& differences,
                                    std::vector<std::string> lines) const;

 private:
  using Values = std::vector<std::vector<float>>;  // It has a list for each probe.

  Values Run(const Graph& graph, const Sample& sample) const;
  void FindDeviations(const std::vector<Observed>& seen);

  std::vector<const Sample*> samples_;
  std::vector<Probe> probes_;
  std::vector<Values> expected_;                 // It has an entry for each sample.
  std::vector<std::vector<double>> deviations_;  // They are indexed by probe, and then by sample.
};

// Returns the severity of the most severe difference.
double Severity(const std::vector<Difference>& differences);

}  // namespace rocket::calibration
