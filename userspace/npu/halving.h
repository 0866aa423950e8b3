// SPDX-License-Identifier: MIT
// Cuts a convolution's tiles in two, so that two cores can work on the layer at once.
#pragma once

#include <array>
#include <optional>

#include "userspace/npu/tiling.h"

namespace rocket::npu {

// The cores fetch the same weights if they split the rows, and the same rows if the channels.
enum class Cut { kNone, kRows, kChannels };

// What an operator costs when it is cut in some way.
struct Effort {
  std::array<double, 2> times{};  // These are each core's modelled microseconds.
  cost::Traffic traffic;
  // If the first core touches only the pixels before some pixel of each plane, and the second only
  // the others, these give that pixel for the first input, and for the output and any other input.
  std::optional<int64_t> input_seam;
  std::optional<int64_t> output_seam;
};

// Returns the tiles that take the place of `tile`, in which each window says which core it is for.
// It returns none if the tile cannot be cut so.
std::vector<Tile> CutTile(const ConvLayer& layer, const Tile& tile, Cut cut);

// Returns nothing if some tile cannot be cut so.
std::optional<Effort> EffortOfTiles(const ConvLayer& layer, std::span<const Tile> tiles, Cut cut);

}  // namespace rocket::npu
