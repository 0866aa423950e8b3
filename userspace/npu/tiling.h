// SPDX-License-Identifier: MIT
// Cuts a convolution into tasks that fit the convolution buffer. A tile is a range of output
// channels, and each of its row windows becomes one task.
#pragma once

#include <vector>

#include "userspace/npu/conv_layer.h"
#include "userspace/npu/fixed_tiling.h"
#include "userspace/program/cost.h"

namespace rocket::npu {

// The output rows that one task computes, and the input rows that it needs for them.
struct RowWindow {
  int first_output;
  int outputs;
  int first_input;
  int inputs;
  int pad_top;
  int feature_granules;  // This much of the buffer is given to the input rows.
  // A window that continues finds the weights of the one before still in the buffer, and also its
  // last `kept` rows, which start at `first_granule`.
  bool continues = false;
  int kept = 0;
  int first_granule = 0;
  int core = 0;  // This is 1 in the second half of a layer that two cores share.
};

struct Tile {
  ChannelRange channels;
  std::vector<RowWindow> rows;
};

// Returns the groups that the buffer holds for one pixel. Three left over take the room of four.
int64_t HeldGroups(const ConvLayer& layer, int channels);

// Returns the granules that one input row takes, in a task of `channels` output channels.
int64_t RowGranules(const ConvLayer& layer, int channels);

// Returns the most bytes that one kernel's weights can have.
int MaxKernelBytes(const hw::Chip& chip);

// Returns the largest feature area among the tile's windows.
int FeatureAreaOf(const Tile& tile);
// Returns the same windows, each of which now fetches all its rows and its weights.
Tile WithoutKeptRows(const ConvLayer& layer, Tile tile);

// Returns the quickest tiling, or if the options are not tuned the one with the fewest tasks. No
// tile has more than `max_channels`, which is a multiple of the layer's pass. It declines if
// nothing fits. The tiles' channels do not depend on the cores in use, so the results do not
// either.
std::vector<Tile> TileConvolution(const ConvLayer& layer, int max_channels);

// Cuts the tile into an even number of windows that keep no rows. It returns none if it cannot.
std::vector<RowWindow> HalveRows(const ConvLayer& layer, const Tile& tile);

cost::Traffic TrafficOf(const ConvLayer& layer, ChannelRange channels, const RowWindow& rows);
// Returns the modelled time for one image.
double TimeOf(const ConvLayer& layer, const Tile& tile);

// Fails if the plan does not cover the layer in order.
std::vector<Tile> TilesOfPlan(const ConvLayer& layer, const LayerPlan& plan);

}  // namespace rocket::npu
