// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/op_def.h"

#include "userspace/ir/validate.h"

namespace rocket {
namespace {

void RequireAtMostOneScale(const Tensor& tensor) {
  if (tensor.quantised()) RequireQuantised(tensor);
}

}  // namespace

bool OpTensors::OfIntegers() const {
  const auto integral = [&](TensorId id) { return tensors[id].integral(); };
  return std::ranges::all_of(outputs, integral) && std::ranges::all_of(inputs, integral);
}

bool OpTensors::WritesNothing() const {
  return std::ranges::all_of(outputs, [&](TensorId id) { return tensors[id].empty(); });
}

const Tensor& OpTensors::Find(TensorId id) const {
  Require(id >= 0 && id < std::ssize(tensors), "there is no tensor {}", id);
  return tensors[id];
}

const Tensor& OpTensors::FindConstant(TensorId id) const {
  const Tensor& tensor = Find(id);
  if (!tensor.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", tensor.name);
  return tensor;
}

void OpTensors::RequireInputs(const OpTraits& traits) const {
  const size_t nearest = std::clamp(inputs.size(), traits.min_inputs, traits.max_inputs);
  Require(inputs.size() == nearest, "it takes {} input(s), not {}", nearest, inputs.size());
  for (const TensorId id : inputs) RequireAtMostOneScale(Find(id));
}

void OpTensors::RequireOutputs(const OpTraits& traits) const {
  Require(outputs.size() == traits.outputs, "it has {} output(s), not {}", traits.outputs,
          outputs.size());
  for (const TensorId id : outputs) RequireAtMostOneScale(Find(id));
}

void OpTensors::RequireOutputShapes(const OpTraits& traits,
                                    const std::vector<Shape>& shapes) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (out(i).shape == shapes[i]) continue;
    if (!traits.fuses_reshape) RequireShape(out(i), shapes[i]);
    // A shape that passes this has a count of elements that does not overflow.
    Validate(Tensor{out(i).name, out(i).type, shapes[i]});
    Require(out(i).elements() == ElementCount(shapes[i]), "'{}' has shape {}, not that of {}",
            out(i).name, Describe(out(i).shape), Describe(shapes[i]));
  }
}

void OpTensors::RequireAxis(int axis) const {
  Require(axis >= 0 && axis < in().rank(), "'{}' has no axis {}", in().name, axis);
}

void OpTensors::RequireSameRank(const Tensor& tensor) const {
  Require(tensor.rank() == in().rank(), "'{}' has shape {}, not {} dimensions", tensor.name,
          Describe(tensor.shape), in().rank());
}

void OpTensors::RequireOneForEachAxis(const std::vector<int>& list) const {
  Require(std::ssize(list) == in().rank(), "it gives {} values for {} axes", list.size(),
          in().rank());
}

void RequireQuantised(const Tensor& tensor, size_t channels) {
  if (!IsEightBit(tensor.type)) {
    Fail(ErrorKind::kUnsupported, "'{}' is {}; it must be quantised to int8 or uint8", tensor.name,
         Name(tensor.type));
  }
  const size_t scales = tensor.quantization.scales.size();
  Require(scales == 1 || scales == channels, "'{}' has {} scales, not {}", tensor.name, scales,
          channels);
}

void RequireReal(const Tensor& tensor) {
  if (!IsFloat(tensor.type)) RequireQuantised(tensor);
}

void RequireIndices(const Tensor& tensor) {
  Require(tensor.type == DataType::kInt32 || tensor.type == DataType::kInt64,
          "'{}' must be int32 or int64", tensor.name);
}

void RequireShape(const Tensor& tensor, const Shape& shape) {
  Require(tensor.shape == shape, "'{}' has shape {}, not {}", tensor.name, Describe(tensor.shape),
          Describe(shape));
}

void RequireWorkInLimit(double work) {
  Require(work <= kMaxOperatorWork, "it takes more than the limit of {:.0f} operations",
          kMaxOperatorWork);
}

size_t FlatIndex(const Coordinates& at, const Shape& shape) {
  size_t index = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) index = index * shape[axis] + at[axis];
  return index;
}

void NextCoordinates(Coordinates& at, const Shape& shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++at[axis] < shape[axis]) return;
    at[axis] = 0;
  }
}

int OpData::Index(size_t index, size_t input, int size) const {
  const int64_t pick = Integer(index, input);
  Require(pick >= -size && pick < size, "'{}' holds the index {}, for an axis of {}",
          in(input).name, pick, size);
  return pick < 0 ? pick + size : pick;
}

OpData::Source OpData::Broadcast(size_t input, const Coordinates& at) const {
  const Shape& shape = in(input).shape;
  size_t index = 0, axis = at.size() - shape.size();
  for (const int size : shape) index = index * size + at[axis++] % size;
  return {index, input};
}

}  // namespace rocket
