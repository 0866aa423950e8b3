// SPDX-License-Identifier: MIT
// A quantised LayerNorm or RMSNorm, with rows for it, and how far its results are off.
#pragma once

#include "userspace/runtime/session.h"

namespace rocket::selftest {

struct NormSpec {
  bool centred = true;
  int tokens = 49;
  int channels = 64;
  double spread = 2;    // Of the rows' deviations. The values of a row are Gaussian.
  bool affine = false;  // Else gamma is 1 and beta 0.
  bool in_mlp = false;  // Two layers with a GELU between them follow, and the input is added.
  uint64_t seed = 1;
};

// In steps of the output, against real arithmetic. Rounding alone gives 0.29 and 0.5.
struct NormError {
  double rms;
  double most;
};

struct NormCase {
  explicit NormCase(const NormSpec& spec);

  // After a run of `input`.
  NormError ErrorIn(Session& session) const;

  Graph graph;  // Calibrated on `input`. The norm is its first operator.
  Bytes input;
};

}  // namespace rocket::selftest
