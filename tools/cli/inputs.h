// SPDX-License-Identifier: MIT
#pragma once

#include <string>
#include <vector>

#include "tools/cli/image.h"
#include "userspace/calibration/quantise.h"

namespace rocket::cli {

// One file for each of the tensors, or none for seeded noise. A file's contents decide whether it
// is a .npy, an image or raw data.
std::vector<Bytes> ReadInputs(const std::vector<Tensor>& tensors,
                              const std::vector<std::string>& paths, Normalization normalization);

// For one tensor, every file in `folder` and below that could be its input. For several, each
// subfolder is a sample, with a file for each tensor in the order of their names.
Samples FindSamples(const std::string& folder, const std::vector<Tensor>& tensors,
                    Normalization normalization);

}  // namespace rocket::cli
