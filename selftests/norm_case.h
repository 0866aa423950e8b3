// SPDX-License-Identifier: MIT
// Makes a quantised LayerNorm or RMSNorm with an input for it, and measures how far its results are
// off.
#pragma once

#include "userspace/runtime/session.h"

namespace rocket::selftest {

struct NormSpec {
  bool centred = true;
  int tokens = 49;
  int channels = 64;
  // How widely the rows' standard deviations vary. The values of a row are Gaussian.
  double spread = 2;
  bool affine = false;  // Without it, gamma is 1 and beta is 0.
  bool in_mlp = false;  // Two layers with a GELU between them follow, and the input is added.
  uint64_t seed = 1;
};

// The error against real arithmetic, in steps of the output. Rounding alone gives 0.29 and 0.5.
struct NormError {
  double rms;
  double most;
};

struct NormCase {
  explicit NormCase(const NormSpec& spec);

  // Call this after the Session has run `input`.
  NormError ErrorIn(Session& session) const;

  Graph graph;  // It is calibrated on `input`, and the norm is its first operator.
  Bytes input;
};

}  // namespace rocket::selftest
