// SPDX-License-Identifier: MIT
// The folder of --calibrate. For one input, every file in it and below that could be that input is
// a sample. For several, each subfolder is, with a file for each input in the order of their names.
#pragma once

#include <filesystem>

#include "tools/cli/image.h"
#include "userspace/passes/calibration/quantise.h"

namespace rocket::cli {

class SampleFolder {
 public:
  struct File {
    std::filesystem::path path;
    size_t bytes;
    bool is_image;
    std::optional<Shape> array;  // If it is a .npy.
  };

  explicit SampleFolder(const std::string& folder);

  // Of the first .npy file for one of a model's `count` inputs.
  std::optional<Shape> ArrayShape(size_t input, size_t count) const;

  // If the files hold batches of another size than the tensors do, their items are regrouped.
  Samples For(const std::vector<Tensor>& tensors, Preprocessing how) const;

  // For each tensor, ImageRange() if any of its samples is an image.
  std::vector<std::optional<RealRange>> ImageRanges(const std::vector<Tensor>& tensors,
                                                    Normalization normalization) const;

 private:
  std::string folder_;
  std::vector<File> files_;
};

}  // namespace rocket::cli
