// SPDX-License-Identifier: MIT
#include "userspace/frontends/options.h"

#include <algorithm>
#include <charconv>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

std::string DescribeOpen(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int size : shape) sizes.push_back(size > 0 ? std::to_string(size) : "?");
  return Join(sizes, "x");
}

}  // namespace

void ImportOptions::AddShape(std::string_view text) {
  const size_t equals = text.rfind('=');
  const std::string name(equals == text.npos ? "" : text.substr(0, equals));
  std::string sizes(text.substr(equals + 1));
  std::erase_if(sizes,
                [](char c) { return std::string_view(" []()").find(c) != std::string::npos; });
  Shape shape;
  for (size_t start = 0; start <= sizes.size();) {
    const size_t end = std::min(sizes.find_first_of("xX,", start), sizes.size());
    int size = 0;
    const char* const last = sizes.data() + end;
    Require(std::from_chars(sizes.data() + start, last, size).ptr == last && size > 0,
            "'{}' is no shape such as 1x3x640x640 or images=1x3x640x640", Printable(text));
    shape.push_back(size);
    start = end + 1;
  }
  Require(shapes.emplace(name, shape).second, "two shapes are given for one input");
}

void ImportOptions::RequireKnown(const std::vector<std::string>& inputs) const {
  for (const auto& [name, shape] : shapes) {
    if (name.empty()) {
      Require(inputs.size() == 1 && shapes.size() == 1,
              "the shape {} needs its input's name in front; the model has: {}", Describe(shape),
              Join(inputs, ", "));
    } else {
      Require(std::count(inputs.begin(), inputs.end(), name) > 0,
              "a shape is given for '{}', but the model's inputs are: {}", Printable(name),
              Join(inputs, ", "));
    }
  }
}

void ImportOptions::RequireSame(const std::vector<Tensor>& inputs) const {
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const Tensor& input : inputs) names.push_back(input.name);
  RequireKnown(names);
  for (const Tensor& input : inputs) ShapeOf(input.name, &input.shape);
}

Shape ImportOptions::ShapeOf(const std::string& input, const Shape* declared) const {
  const auto given = shapes.contains(input) ? shapes.find(input) : shapes.find("");
  if (given != shapes.end()) {
    if (declared == nullptr) return given->second;
    Require(
        std::ranges::equal(*declared, given->second, [](int a, int b) { return a <= 0 || a == b; }),
        "the input '{}' has shape {}, which cannot be {}", input, DescribeOpen(*declared),
        Describe(given->second));
    return given->second;
  }
  Require(declared != nullptr, "the input '{}' has no shape; give one with --shape", input);
  Shape shape = *declared;
  if (!shape.empty()) shape[0] = std::max(shape[0], 1);
  Require(std::ranges::all_of(shape, [](int size) { return size > 0; }),
          "the input '{}' has shape {}; give its sizes with --shape", input,
          DescribeOpen(*declared));
  return shape;
}

std::optional<Shape> ImportOptions::ShapeOfArray(const std::string& input, const Shape* declared,
                                                 size_t index, size_t count) const {
  const auto is_open = [](int size) { return size <= 0; };
  if (!array_shape || Gives(input) ||
      (declared != nullptr && std::ranges::none_of(*declared, is_open))) {
    return std::nullopt;
  }
  std::optional<Shape> array = array_shape(index, count);
  if (!array) return std::nullopt;
  Require(std::ranges::none_of(*array, is_open), "the array for the input '{}' is empty", input);
  if (declared == nullptr) return array;
  Shape shape = *array;
  while (shape.size() > declared->size() && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() < declared->size())
    shape.insert(shape.begin(), declared->size() - shape.size(), 1);
  // Samples may come in batches of another size.
  if (!is_open(declared->front())) shape[0] = declared->front();
  Require(std::ranges::equal(*declared, shape, [&](int a, int b) { return is_open(a) || a == b; }),
          "the input '{}' has shape {}, but its array has {}", input, DescribeOpen(*declared),
          Describe(*array));
  return shape;
}

}  // namespace rocket
