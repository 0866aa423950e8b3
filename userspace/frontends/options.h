// SPDX-License-Identifier: MIT
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/ir/tensor.h"

namespace rocket {

struct ImportOptions {
  // The key is the input's name, which may be empty if there is only one input.
  std::map<std::string, Shape> shapes;

  // A .rknn file has a plan for each core. This says which to take.
  int core = 0;

  // The shape of the array that one of the model's `count` inputs will get, if that is known.
  std::function<std::optional<Shape>(size_t input, size_t count)> array_shape;

  // Takes "1x3x640x640" or "images=1x3x640x640". Commas may stand for the x.
  void AddShape(std::string_view text);

  bool Gives(const std::string& input) const {
    return shapes.contains(input) || shapes.contains("");
  }

  // Fails if a shape is for none of the inputs.
  void RequireKnown(const std::vector<std::string>& inputs) const;

  // Checks the given shapes against a file that fixes every shape.
  void RequireSame(const std::vector<Tensor>& inputs) const;

  // `declared` has 0 for a size that the model leaves open, and is null if it gives no shape at
  // all. An open batch is 1 unless given.
  Shape ShapeOf(const std::string& input, const Shape* declared) const;

  // Fills the open sizes of `declared` from `array_shape`. Returns nothing if no size is open, or
  // if a shape was given.
  std::optional<Shape> ShapeOfArray(const std::string& input, const Shape* declared, size_t index,
                                    size_t count) const;
};

}  // namespace rocket
