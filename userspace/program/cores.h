// SPDX-License-Identifier: MIT
#pragma once

namespace rocket {

// How a Program uses the second core. The results are the same bytes.
enum class Cores {
  kOne,
  kFrames,  // Its Sessions take turns between the cores, and run at once.
  kLayers,  // One Session gives each core half of a layer.
};

}  // namespace rocket
