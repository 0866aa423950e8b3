// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/indexing.h"

#include "userspace/ir/ops/reduction.h"

namespace rocket {
namespace {

// Requires indices that have a position in the input along every axis but `axis`.
void RequireIndexPerElement(const OpTensors& op, int axis) {
  op.RequireAxis(axis);
  op.RequireSameRank(op.in(1));
  RequireIndices(op.in(1));
  for (int other = 0; other < op.in().rank(); ++other) {
    Require(other == axis || op.in(1).shape[other] <= op.in().shape[other],
            "its indices have shape {}, for an input of {}", Describe(op.in(1).shape),
            Describe(op.in().shape));
  }
}

// Lists the input's element that each of such indices selects.
std::vector<size_t> PlacesOfElements(const OpData& op, int axis) {
  std::vector<size_t> places(op.in(1).elements());
  Coordinates at(op.in().rank());
  for (size_t i = 0; i < places.size(); ++i) {
    const int own = std::exchange(at[axis], op.Index(i, 1, op.in().shape[axis]));
    places[i] = FlatIndex(at, op.in().shape);
    at[axis] = own;
    NextCoordinates(at, op.in(1).shape);
  }
  return places;
}

// Lists the input's block that each run of indices selects.
std::vector<size_t> PlacesOfBlocks(const OpData& op) {
  const int depth = op.in(1).channels();
  std::vector<size_t> places(op.in(1).elements() / depth);
  for (size_t run = 0; run < places.size(); ++run) {
    for (int axis = 0; axis < depth; ++axis) {
      const int size = op.in().shape[axis];
      places[run] = places[run] * size + op.Index(run * depth + axis, 1, size);
    }
  }
  return places;
}

Reduce::Function ReductionOf(Scatter::Function function) {
  if (function == Scatter::Function::kMultiply) return Reduce::Function::kProduct;
  if (function == Scatter::Function::kMaximum) return Reduce::Function::kMaximum;
  if (function == Scatter::Function::kMinimum) return Reduce::Function::kMinimum;
  return Reduce::Function::kSum;
}

// `read(index, input)` gives an element of an input as a number.
Bytes Scattered(const OpData& op, Scatter::Function function, const std::vector<size_t>& places,
                auto read) {
  const size_t block = op.in(2).elements() / places.size();
  std::vector<decltype(read(0, 0))> values(op.in().elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = read(i, 0);
  std::vector<int> counts(function == Scatter::Function::kMean ? values.size() : 0, 1);
  for (size_t i = 0; i < places.size() * block; ++i) {
    const size_t to = places[i / block] * block + i % block;
    values[to] = function == Scatter::Function::kReplace
                     ? read(i, 2)
                     : Reduce::Step(ReductionOf(function), values[to], read(i, 2));
    if (!counts.empty()) ++counts[to];
  }
  return op.Each([&](size_t i) {
    const int count = counts.empty() ? 1 : counts[i];
    const auto mean = values[i] / count;
    return op.OfIntegers() && mean * count > values[i] ? mean - 1 : mean;
  });
}

}  // namespace

void BorderPad::Check(const OpTensors& op) const {
  op.RequireSameRank(op.out());
  op.RequireOneForEachAxis(before);
}

int BorderPad::SourceIndex(int axis, int64_t index, int size) const {
  index -= before[axis];
  if (mode == Mode::kEdge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
  const int64_t period =
      mode == Mode::kWrap ? size : 2 * (int64_t{size} - (mode == Mode::kReflect));
  const int64_t phase = (index % period + period) % period;
  return phase < size ? phase : period - phase - (mode == Mode::kSymmetric);
}

Bytes BorderPad::Evaluate(const OpData& op) const {
  const Shape& shape = op.in().shape;
  return op.Copied(op.out().shape, [&](Coordinates at) {
    for (size_t axis = 0; axis < at.size(); ++axis)
      at[axis] = SourceIndex(axis, at[axis], shape[axis]);
    return OpData::Source{FlatIndex(at, shape)};
  });
}

std::vector<Shape> GatherElements::OutputShapes(const OpTensors& op) const {
  RequireIndexPerElement(op, axis);
  return {op.in(1).shape};
}

Bytes GatherElements::Evaluate(const OpData& op) const {
  const std::vector<size_t> places = PlacesOfElements(op, axis);
  return op.Copied({static_cast<int>(places.size())},
                   [&](const Coordinates& at) { return OpData::Source{places[at[0]]}; });
}

std::vector<Shape> Scatter::OutputShapes(const OpTensors& op) const {
  const Tensor& indices = op.in(1);
  Shape updates = indices.shape;
  if (axis) {
    RequireIndexPerElement(op, *axis);
  } else {
    RequireIndices(indices);
    Require(indices.rank() > 0 && indices.channels() > 0 && indices.channels() <= op.in().rank(),
            "its indices have shape {}, for an input of {}", Describe(indices.shape),
            Describe(op.in().shape));
    updates.pop_back();
    updates.insert(updates.end(), op.in().shape.begin() + indices.channels(), op.in().shape.end());
  }
  RequireShape(op.in(2), updates);
  return {op.in().shape};
}

Bytes Scatter::Evaluate(const OpData& op) const {
  const std::vector<size_t> places = axis ? PlacesOfElements(op, *axis) : PlacesOfBlocks(op);
  if (function == Function::kReplace && SameEncoding(op.in(), op.out()) &&
      SameEncoding(op.in(2), op.out())) {
    Bytes result = ToBytes(op.data[0]);
    const size_t block = op.in(2).bytes() / places.size();
    for (size_t i = 0; i < places.size(); ++i)
      CopyBytes(op.data[2].subspan(i * block, block), &result[places[i] * block]);
    return result;
  }
  if (op.OfIntegers())
    return Scattered(op, function, places, [&](size_t i, size_t in) { return op.Wide(i, in); });
  return Scattered(op, function, places, [&](size_t i, size_t in) { return op.Real(i, in); });
}

}  // namespace rocket
