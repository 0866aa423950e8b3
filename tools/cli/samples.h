// SPDX-License-Identifier: MIT
// Reads the folder of --calibrate. For a model with one input, each file in or below it that fits
// the input is a sample. With several inputs, each subfolder is a sample, and its files are matched
// to the inputs in the order of their names.
#pragma once

#include <filesystem>

#include "tools/cli/image.h"

namespace rocket::cli {

class SampleFolder {
 public:
  struct File {
    std::filesystem::path path;
    size_t bytes;
    bool is_image;
    std::optional<Shape> array;  // It is set if the file is a .npy.
  };

  explicit SampleFolder(const std::string& folder);

  // Returns the shape of the first .npy file for `input`, of a model's `count` inputs.
  std::optional<Shape> ArrayShape(size_t input, size_t count) const;

  // If the files hold batches of another size than the tensors do, their items are regrouped.
  Samples For(const std::vector<Tensor>& tensors, Preprocessing how) const;

 private:
  std::string folder_;
  std::vector<File> files_;
};

}  // namespace rocket::cli
