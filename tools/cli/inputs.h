// SPDX-License-Identifier: MIT
// Reads the files of --input. A file's contents decide whether it is a .npy, an image or raw data.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/cli/image.h"
#include "userspace/ir/graph.h"

namespace rocket::cli {

struct Inputs {
  std::vector<Bytes> data;
  std::optional<Image> image;  // It is set if the first file is an image.
};

// Each file is read once, when it is first needed, since it may be a pipe.
class InputFiles {
 public:
  explicit InputFiles(std::vector<std::string> paths) : paths_(std::move(paths)) {}

  bool empty() const { return paths_.empty(); }

  // Returns the array's shape if the file for `input`, of a model's `count` inputs, is a .npy.
  std::optional<Shape> ArrayShape(size_t input, size_t count);

  // If that file is an image, and the input leaves its height or width open with no default, this
  // returns a shape that suits both.
  std::optional<Shape> ShapeForImage(const DeclaredInput& declared, size_t input, size_t count);

  // Call this only once. With no files, the data is seeded noise.
  Inputs Decode(const std::vector<Tensor>& tensors, Preprocessing how);

 private:
  const Bytes& Contents(size_t input, size_t count);

  std::vector<std::string> paths_;
  std::map<size_t, Bytes> contents_;
};

}  // namespace rocket::cli
