// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/integer.h"

#include <array>

#include "userspace/base/derived.h"
#include "userspace/frontends/onnx/windows.h"
#include "userspace/ir/ops/quantisation.h"

namespace rocket::onnx {
namespace {

// A float32 holds each whole number up to this.
constexpr int kExactInFloat = 1 << 24;
// The sum of this many eight-bit values is one of those.
constexpr int kMaxIntegerDepth = 1 << 16;

// The NPU multiplies quantised tensors, whose zero points are constants. So an operand is seen as
// such a tensor with a scale of 1, less whatever remains of its own zero point.
struct CentredOperand {
  Value values;
  int reach;  // No value is further from 0.
  OptionalValue remainder;
};

CentredOperand Centred(Call& call, const Value& integers, const OptionalValue& zero_point) {
  const Composer c(call);
  const DataType type = call.TypeOf(integers);
  Require(IsEightBit(type), "'{}' is not of eight bits", call.Held(integers).name);
  Require(!zero_point || call.TypeOf(*zero_point) == type, "a zero point is not {}", Name(type));
  const Range range = RangeOf(type);
  int centre = 0;
  OptionalValue remainder;
  if (zero_point) {
    const ByteView known = zero_point->constant ? zero_point->constant->data : ByteView();
    const bool uniform = !known.empty() && std::ranges::count(known, known[0]) == std::ssize(known);
    centre = uniform ? IntegerAt(type, known, 0) : range.min + 128;
    if (!uniform) {
      const Value wide = CastTo(call, *zero_point, DataType::kInt32);
      remainder = c.Subtract(wide, c.Number(wide, centre));
    }
  }
  const Value one = ConstantValue({"one", DataType::kFloat32, {}, {}, ToBytes(std::array{1.0f})});
  return {c.Spelt("DequantizeLinear", {integers, one, c.Number(integers, centre)}),
          std::max(centre - range.min, range.max - centre), remainder};
}

// Adds up the magnitudes of a constant matrix along `axis`, and returns the largest of those sums.
int LargestTotal(const Tensor& weights, int axis) {
  const int zero_point = weights.quantization.zero_point();
  const size_t rows = weights.shape[0], columns = weights.shape[1];
  const std::string recipe =
      fmt::format("largest total {} {} {} {}", Name(weights.type), zero_point, rows, axis);
  const SharedBytes largest = Derive(weights.data, recipe, [&] {
    const ByteView data = weights.data;
    std::vector<int> totals(axis == 0 ? columns : rows);
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        totals[axis == 0 ? column : row] +=
            std::abs(IntegerAt(weights.type, data, row * columns + column) - zero_point);
      }
    }
    return ToBytes(std::array{std::ranges::max(totals)});
  });
  return Load<int>(largest, 0);
}

// Returns how much of the depth a product may take at a time, for its float32 sums to be exact.
int ExactDepth(Call& call, const CentredOperand& left, const CentredOperand& right, int axis) {
  const int depth = call.ShapeOf(right.values)[axis];
  const int safe = kExactInFloat / (left.reach * right.reach);
  const Tensor* const weights = right.values.constant.get();
  if (depth <= safe || weights == nullptr || weights->rank() != 2 || weights->empty()) return safe;
  // Real weights are far smaller than the largest ones would be.
  return LargestTotal(*weights, axis) <= kExactInFloat / left.reach ? depth : safe;
}

// Returns the exact int32 product of two matrices less their zero points, which must broadcast to
// the result.
Value IntegerProduct(Call& call, const CentredOperand& left, const CentredOperand& right,
                     bool transposed) {
  const Composer c(call);
  Require(left.values.rank() >= 2 && right.values.rank() >= 2, "its inputs are no matrices");
  const int depth = c.Size(left.values, -1), axis = right.values.rank() - (transposed ? 1 : 2);
  Require(depth == c.Size(right.values, axis), "{} and {} cannot be multiplied",
          Describe(c.ShapeOf(left.values)), Describe(c.ShapeOf(right.values)));
  Require(depth > 0 && depth <= kMaxIntegerDepth, "its depth of {} is not 1 to {}", depth,
          kMaxIntegerDepth);
  const auto whole = [&](const Value& value) { return CastTo(call, value, DataType::kInt32); };
  OptionalValue sums;
  for (int first = 0, most = ExactDepth(call, left, right, axis); first < depth; first += most) {
    const int size = std::min(most, depth - first);
    sums = c.Plus(whole(c.Product(c.Part(left.values, -1, first, size),
                                  c.Part(right.values, axis, first, size), transposed)),
                  sums);
  }
  if (left.remainder) {
    Value columns = whole(c.Sum(right.values, {axis}));
    if (transposed) columns = c.MoveAxis(columns, -1, -2);
    if (right.remainder) columns = c.Subtract(columns, c.Times(*right.remainder, depth));
    sums = c.Subtract(*sums, c.Multiply(*left.remainder, columns));
  }
  if (!right.remainder) return *sums;
  return c.Subtract(*sums, c.Multiply(whole(c.Sum(left.values, {-1})), *right.remainder));
}

// Does what MatMulInteger does.
Value MatMulOfIntegers(Call& call, Value left, Value right, OptionalValue left_zero,
                       const OptionalValue& right_zero) {
  const Composer c(call);
  const bool has_rows = left.rank() != 1, has_columns = right.rank() != 1;
  if (!has_rows) left = c.Unsqueeze(left, 0);
  if (!has_columns) right = c.Unsqueeze(right, 1);
  // A list of the left operand's zero points has one for each row.
  if (left_zero && left_zero->rank() == 1) left_zero = c.Unsqueeze(*left_zero, 1);
  const CentredOperand first = Centred(call, left, left_zero);
  Value sums = IntegerProduct(call, first, Centred(call, right, right_zero), false);
  if (!has_rows) sums = c.Squeeze(sums, -2);
  return has_columns ? sums : c.Squeeze(sums, -1);
}

void ImportConvInteger(Call& call) {
  const Composer c(call);
  const WindowGeometry geometry = ReadConvolution(call);
  const int groups = ReadGroups(call);
  OptionalValue input_zero = c.Optional(2), weight_zero = c.Optional(3);
  if (input_zero) input_zero = c.Reshape(*input_zero, {});
  if (weight_zero && call.Held(*weight_zero).elements() > 1) {
    const int outputs = c.Size(call.In(1), 0) / groups;
    weight_zero = c.Reshape(*weight_zero, groups > 1 ? Shape{groups, 1, outputs} : Shape{outputs});
  }
  const CentredOperand rows =
      Centred(call, WindowRows(call, call.In(0), geometry, groups, input_zero), input_zero);
  const CentredOperand weights = Centred(call, WeightRows(call, call.In(1), groups), weight_zero);
  call.Return(FeatureMapOf(call, IntegerProduct(call, rows, weights, true), geometry));
}

}  // namespace

QuantisedOperand DynamicallyQuantised(Call& call, const Value& value) {
  Require(call.TypeOf(value) == DataType::kFloat32, "'{}' is not floats", call.Held(value).name);
  Tensor integers = call.Floats(call.ShapeOf(value), value.order);
  integers.type = DataType::kUint8;
  const std::vector<TensorId> ids =
      call.builder().AppendMany(DynamicQuantizeLinear{}, {call.InOrder(value, value.order)},
                                {integers,
                                 {integers.name + "/scale", DataType::kFloat32},
                                 {integers.name + "/zero point", DataType::kUint8}});
  return {Shared(call.Wrap(ids[0], value.order, false)), Shared(call.Wrap(ids[1], {}, true)),
          Shared(call.Wrap(ids[2], {}, false))};
}

Value ScaledProduct(Call& call, const QuantisedOperand& left, const QuantisedOperand& right) {
  const Composer c(call);
  const Value sums =
      MatMulOfIntegers(call, left.integers, right.integers, left.zero_point, right.zero_point);
  return c.Multiply(CastTo(call, sums, DataType::kFloat32), c.Multiply(left.scale, right.scale));
}

void AddInteger(Handlers& handlers) {
  const auto quantise = [](Call& call) {
    const QuantisedOperand result = DynamicallyQuantised(call, call.In(0));
    call.results() = {result.integers, result.scale, *result.zero_point};
  };
  const auto matmul = [](Call& call) {
    const Composer c(call);
    call.Return(MatMulOfIntegers(call, call.In(0), call.In(1), c.Optional(2), c.Optional(3)));
  };
  const auto dynamic = [](Call& call) {
    const Composer c(call);
    const Value product = ScaledProduct(call, DynamicallyQuantised(call, call.In(0)),
                                        {call.In(1), call.In(2), c.Optional(3)});
    call.Return(c.Plus(product, c.Optional(4)));
  };
  const auto to_float = [](Call& call) {
    const Composer c(call);
    const Value product = ScaledProduct(call, {call.In(0), call.In(2), c.Optional(4)},
                                        {call.In(1), call.In(3), c.Optional(5)});
    call.Return(c.Plus(product, c.Optional(6)));
  };
  handlers.insert({
      {"ConvInteger", {ImportConvInteger, 4, handlers.at("Conv").attributes}},
      {"DynamicQuantizeLinear", {quantise, 1, "", 3}},
      {"MatMulInteger", {matmul, 4}},
      {"com.microsoft.DynamicQuantizeMatMul", {dynamic, 5}},
      {"com.microsoft.MatMulIntegerToFloat", {to_float, 7}},
  });
}

}  // namespace rocket::onnx
