// SPDX-License-Identifier: MIT
// Cuts a convolution into tasks that fit the convolution buffer.
//
// The buffer holds 7168 granules of 64 bytes. A task gives 4096 or 5120 of them to its input rows,
// or 6144 if nothing else will do, and its weights stream through the rest.
#pragma once

#include <vector>

#include "userspace/npu/conv_layer.h"
#include "userspace/npu/fixed_tiling.h"
#include "userspace/program/cost.h"

namespace rocket::npu {

struct RowWindow {
  int first_output;
  int outputs;
  int first_input;
  int inputs;
  int pad_top;
  int feature_granules;
  // With row reuse: it follows another window, whose weights are still in the buffer, and whose
  // last `kept` rows it finds at `first_granule`.
  bool continues = false;
  int kept = 0;
  int first_granule = 0;
};

struct Tile {
  ChannelRange channels;
  std::vector<RowWindow> rows;
};

// The granules that one input row takes, in a task of `channels` output channels.
int64_t RowGranules(const ConvLayer& layer, int channels);

// Such a task's weights are this many kernels, of this size each.
int64_t Kernels(const ConvLayer& layer, int channels);
int64_t KernelBytes(const ConvLayer& layer, int channels);

// The largest feature area among its windows.
int AreaOf(const Tile& tile);
// The same windows, each of which fetches all its rows and its weights.
Tile WithoutReuse(const ConvLayer& layer, Tile tile);

// The quickest tiling, or untuned the one with the fewest tasks. None has more than `max_channels`
// output channels, which is a multiple of the layer's pass. Declines if there is none. The tiles'
// channels do not depend on the cores, so the results do not.
std::vector<Tile> TileConvolution(const ConvLayer& layer, int max_channels);

// The same channels, in an even number of windows that keep no rows. Empty if that cannot be done.
std::vector<RowWindow> HalveRows(const ConvLayer& layer, const Tile& tile);

cost::Traffic TrafficOf(const ConvLayer& layer, ChannelRange channels, const RowWindow& rows);
// Modelled, for one image.
double TimeOf(const ConvLayer& layer, const Tile& tile);

// Fails if the plan does not cover the layer in order.
std::vector<Tile> TilesOfPlan(const ConvLayer& layer, const LayerPlan& plan);

}  // namespace rocket::npu
