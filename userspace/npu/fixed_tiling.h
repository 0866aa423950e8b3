// SPDX-License-Identifier: MIT
// Compiles one layer with the tiling that another generator chose, so that the words can be
// compared.
#pragma once

#include <optional>
#include <vector>

#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket {

// The part of the output stage that a tile's channels share. Each channel's gain follows from its
// scale.
struct Scaling {
  int positive_shift;
  int negative_shift;  // Ours follows from the output form.
  int multiplier;
  int shift;
  // For a layer with one scale, the vendor gives no gains, and one weight zero point for all.
  bool biases_only;
};

struct LayerPlan {
  struct Rows {
    int first_output;
    int feature_granules;  // This is used if it is a size that works and holds the rows.
  };

  struct Tile {
    int first_channel;
    std::vector<Rows> rows;          // Each reaches to the next, as tiles do.
    std::optional<Scaling> scaling;  // Without one, the compiler chooses.
  };

  int64_t input_stride;  // The groups of the input are this many atoms apart.
  int64_t output_stride;
  bool packed_image = false;  // The input stays interleaved.
  bool reuse_rows = false;    // Rows that two windows share stay in the convolution buffer.
  std::vector<Tile> tiles;    // A pool has none.
};

// `graph` has one operator. The result is not verified: a plan can lead into a hazard.
Program CompileWithPlan(const Graph& graph, CompileOptions options, const LayerPlan& plan);

}  // namespace rocket
