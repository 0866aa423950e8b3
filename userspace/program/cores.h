// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

// How a Program uses the chip's cores. Each way gives the same bytes.
enum class Cores {
  kOne,
  kFrames,  // Its Sessions are dealt out to the cores in turn, and run at once.
  kLayers,  // One Session splits each layer between the cores.
};

}  // namespace rocket
