// SPDX-License-Identifier: MIT
#include "userspace/frontends/options.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

using Dimensions = std::vector<Dimension>;

// Returns text such as "[batch, 3, ?, ?]".
std::string DescribeDeclared(const Dimensions& shape) {
  std::vector<std::string> sizes;
  for (const auto& [size, open, symbol] : shape)
    sizes.push_back(!open ? std::to_string(size.value_or(0)) : symbol.empty() ? "?" : symbol);
  return "[" + Join(sizes, ", ") + "]";
}

// Gives an array's shape the declared rank, by adding or removing leading sizes of 1.
Shape FittedArray(Shape shape, const Dimensions& declared) {
  while (shape.size() > declared.size() && shape[0] == 1) shape.erase(shape.begin());
  if (shape.size() < declared.size())
    shape.insert(shape.begin(), declared.size() - shape.size(), 1);
  // Samples may come in batches of another size.
  if (!declared[0].open) shape[0] = declared[0].size.value_or(0);
  return shape;
}

// Returns the shape that the user has given for one input, or that its array has.
std::optional<Shape> GivenShape(const ImportOptions& options, const DeclaredInput& input,
                                size_t index, size_t count) {
  const auto given = options.shapes.find(options.shapes.contains(input.name) ? input.name : "");
  std::optional<Shape> shape;
  if (given != options.shapes.end()) shape = given->second;
  if (!options.input_shapes.empty()) shape = options.input_shapes.at(index);
  const bool stated = shape.has_value();
  if (!stated && options.array_shape &&
      (!input.shape || std::ranges::any_of(*input.shape, &Dimension::open)))
    shape = options.array_shape(input, index, count);
  if (!shape || !input.shape) return shape;
  Shape fitted = stated ? *shape : FittedArray(*shape, *input.shape);
  const auto allows = [](const Dimension& one, int size) { return one.open || one.size == size; };
  Require(std::ranges::equal(*input.shape, fitted, allows), "the input '{}' has shape {}, {} {}",
          input.name, DescribeDeclared(*input.shape),
          stated ? "which cannot be" : "but its array has", Describe(*shape));
  return fitted;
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
    int size = -1;
    const char* const last = sizes.data() + end;
    Require(std::from_chars(sizes.data() + start, last, size).ptr == last && size >= 0,
            "'{}' is no shape such as 1x3x640x640 or images=1x3x640x640", Printable(text));
    shape.push_back(size);
    start = end + 1;
  }
  Require(shapes.emplace(name, shape).second, "two shapes are given for one input");
}

std::vector<Shape> ImportOptions::Resolve(std::span<const DeclaredInput> inputs) const {
  const std::vector<std::string> names = Transformed(inputs, &DeclaredInput::name);
  for (const auto& [name, shape] : shapes) {
    Require(!name.empty() || (inputs.size() == 1 && shapes.size() == 1),
            "the shape {} needs its input's name in front; the model has: {}", Describe(shape),
            Join(names, ", "));
    Require(name.empty() || std::ranges::count(names, name) > 0,
            "a shape is given for '{}', but the model's inputs are: {}", Printable(name),
            Join(names, ", "));
  }
  // Exporters often give one name to sizes that are independent, so a symbol may get several.
  std::map<std::string, std::set<int>> symbols;
  std::vector<Shape> resolved(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Shape> given = GivenShape(*this, inputs[i], i, inputs.size());
    if (!given && !inputs[i].shape)
      throw OpenSizeError(
          fmt::format("the input '{}' has no shape; give one with --shape", names[i]));
    resolved[i] = given.value_or(Shape());
    for (size_t axis = 0; inputs[i].shape && axis < resolved[i].size(); ++axis) {
      const std::string& symbol = (*inputs[i].shape)[axis].symbol;
      if (!symbol.empty()) symbols[symbol].insert(resolved[i][axis]);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].shape || !resolved[i].empty()) continue;
    for (const auto& [size, open, symbol] : *inputs[i].shape) {
      const std::set<int>& given = symbols[symbol];
      if (given.size() != 1 && !size) {
        throw OpenSizeError(fmt::format("the input '{}' has shape {}; give its sizes with --shape",
                                        names[i], DescribeDeclared(*inputs[i].shape)));
      }
      resolved[i].push_back(given.size() == 1 ? *given.begin() : size.value_or(0));
    }
  }
  return resolved;
}

}  // namespace rocket
