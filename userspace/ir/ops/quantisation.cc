// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/quantisation.h"

namespace rocket {
namespace {

void RequireStoredIntegers(const Tensor& tensor) {
  Require(!IsFloat(tensor.type) && SizeOf(tensor.type) <= 4, "'{}' is no integer of up to 32 bits",
          tensor.name);
}

}  // namespace

std::vector<Shape> QuantisationBlocks::OutputShapes(const OpTensors& op) const {
  const Tensor& scales = op.in(1);
  op.RequireSameRank(scales);
  RequireReal(scales);
  RequireShape(op.in(2), scales.shape);
  RequireStoredIntegers(op.in(2));
  Require(size > 0, "its blocks have {} values", size);
  for (int a = 0; a < scales.rank(); ++a) {
    Require(
        scales.shape[a] == 1 || scales.shape[a] == DivideUp(op.in().shape[a], a == axis ? size : 1),
        "its {} scales do not fit {}", Describe(scales.shape), Describe(op.in().shape));
  }
  return {op.in().shape};
}

size_t QuantisationBlocks::IndexAt(const OpTensors& op, const Coordinates& at) const {
  const Shape& shape = op.in(1).shape;
  size_t index = 0;
  for (int a = 0; a < std::ssize(shape); ++a) {
    if (shape[a] > 1) index = index * shape[a] + (a == axis ? at[a] / size : at[a]);
  }
  return index;
}

void QuantizeLinear::Check(const OpTensors& op) const {
  RequireStoredIntegers(op.out());
  Require(min <= max, "its range is empty");
}

Bytes QuantizeLinear::Evaluate(const OpData& op) const {
  size_t i = 0;
  return op.EachAt(op.in().shape, [&](const Coordinates& at) -> int64_t {
    const size_t block = blocks.IndexAt(op, at);
    const float steps = static_cast<float>(op.Real(i++)) / static_cast<float>(op.Real(block, 1));
    const double whole = std::isnan(steps) ? 0 : std::nearbyint(steps);
    return std::clamp<double>(whole + op.Integer(block, 2), min, max);
  });
}

void DequantizeLinear::Check(const OpTensors& op) {
  RequireStoredIntegers(op.in());
  RequireReal(op.out());
}

Bytes DequantizeLinear::Evaluate(const OpData& op) const {
  size_t i = 0;
  return op.EachAt(op.in().shape, [&](const Coordinates& at) {
    const size_t block = blocks.IndexAt(op, at);
    return static_cast<float>(op.Integer(i++) - op.Integer(block, 2)) * op.Real(block, 1);
  });
}

DynamicSteps DynamicSteps::Spanning(float least, float most) {
  const float scale = most == least ? 1 : (most - least) / 255;
  return {scale, RoundedSteps(-least / scale, 0, 255, true)};
}

void DynamicQuantizeLinear::Check(const OpTensors& op) {
  RequireReal(op.in());
  Require(op.out(0).type == DataType::kUint8 && op.out(1).type == DataType::kFloat32 &&
              op.out(2).type == DataType::kUint8,
          "its outputs must be uint8, float32 and uint8");
}

std::vector<Bytes> DynamicQuantizeLinear::Evaluate(const OpData& op) {
  double least = 0, most = 0;
  for (size_t i = 0, count = op.in().elements(); i < count; ++i) {
    least = std::min(least, op.Real(i));
    most = std::max(most, op.Real(i));
  }
  const DynamicSteps steps = DynamicSteps::Spanning(least, most);
  return {op.Each([&](size_t i) { return steps.Stored(op.Real(i)); }),
          op.ForOutput(1).Each([&](size_t) { return steps.scale; }),
          op.ForOutput(2).Each([&](size_t) { return steps.zero_point; })};
}

}  // namespace rocket
