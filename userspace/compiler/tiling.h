// SPDX-License-Identifier: MIT
// Cuts a convolution into tasks that fit the convolution buffer.
//
// The buffer holds 7168 granules of 64 bytes. A task gives 4096, 5120 or 6144 of them to its input
// rows, and its weights stream through the rest.
#pragma once

#include <vector>

#include "userspace/compiler/conv_layer.h"

namespace rocket::compiler {

struct RowWindow {
  int first_output;
  int outputs;
  int first_input;
  int inputs;
  int pad_top;
  int feature_granules;
};

struct Tile {
  ChannelRange channels;
  std::vector<RowWindow> rows;
};

size_t CountTasks(const std::vector<Tile>& tiles);

// The granules that one input row takes.
int64_t RowGranules(int width, int channels);

// The tiling with the fewest tasks, none of more than `max_channels` output channels, which is a
// multiple of the layer's pass. Declines if there is none.
std::vector<Tile> TileConvolution(const ConvLayer& layer, int max_channels);

}  // namespace rocket::compiler
