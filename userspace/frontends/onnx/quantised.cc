// SPDX-License-Identifier: MIT
// QuantizeLinear and DequantizeLinear, and the QOperator form in terms of them.
#include <algorithm>
#include <cmath>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/composer.h"
#include "userspace/frontends/onnx/fields.h"
#include "userspace/ir/ops/quantisation.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

bool IsNarrowInteger(DataType type) { return IsEightBit(type) || type == DataType::kInt32; }

// The scale is input `first`, and the zero point comes next.
Quantization ReadQuantization(Call& call, size_t first) {
  Require(call.In(first).real && call.In(first).rank() <= 1, "its scale is no list of floats");
  Quantization quantization{.zero_points = {0}, .ties_to_even = true};
  for (const double scale : call.Reals(first)) quantization.scales.push_back(scale);
  if (!call.Has(first + 1)) return quantization;
  Require(!call.In(first + 1).real && IsNarrowInteger(call.Held(call.In(first + 1)).type),
          "its zero point is no integer of 8 or 32 bits");
  const std::vector<double> zero_points = call.Reals(first + 1);
  quantization.zero_points.assign(zero_points.begin(), zero_points.end());
  Require(zero_points.size() == 1 || zero_points.size() == quantization.scales.size(),
          "it has {} scales but {} zero points", quantization.scales.size(), zero_points.size());
  return quantization;
}

int ScaleAxis(Call& call, const Value& value, const Quantization& quantization, int64_t given) {
  const size_t scales = quantization.scales.size();
  if (scales == 1) return 0;
  const int axis = ResolveAxis(given, value.rank());
  Require(scales == static_cast<size_t>(call.ShapeOf(value)[axis]),
          "its {} scales do not fit axis {} of {}", scales, axis, Describe(call.ShapeOf(value)));
  return axis;
}

// Whether a Tensor can carry the steps of `value`, which are input `first` and the next.
bool FitsATensor(Call& call, const Value& value, size_t first) {
  if (call.Integer("block_size", 0) != 0 || !call.In(first).constant ||
      (call.Has(first + 1) && !call.In(first + 1).constant)) {
    return false;
  }
  const std::vector<double> scales = call.Reals(first);
  return (value.constant || scales.size() == 1) && std::ranges::all_of(scales, [](double scale) {
           return scale > 0 && std::isfinite(scale);
         });
}

// Appends QuantizeLinear or DequantizeLinear, with the steps that start at input `first`.
template <typename Op>
Value WithStepsAsInputs(Call& call, Op op, const Value& value, size_t first, int64_t axis,
                        DataType type) {
  const Composer c(call);
  Shape shape(value.rank(), 1);
  if (const int64_t block = call.Integer("block_size", 0); block != 0) {
    op.blocks = {value.order[ResolveAxis(axis, value.rank())], ToSize(block)};
    shape = c.ShapeOf(call.In(first), value.rank());
  } else if (const int scales = call.Held(call.In(first)).elements(); scales != 1) {
    shape[ResolveAxis(axis, value.rank())] = scales;
  }
  std::vector<TensorId> operands = {call.InOrder(call.Numeric(value), value.order)};
  const Value zero = ConstantValue({"zero", DataType::kInt8, {}, {}, Bytes(1)});
  for (const Value& steps : {call.In(first), c.Optional(first + 1).value_or(zero)}) {
    const bool single = call.Held(steps).elements() == 1;
    const Value spread =
        single ? Expanded(call, c.Reshape(steps, {}), shape) : c.Reshape(steps, shape);
    operands.push_back(call.InOrder(call.Numeric(spread), value.order));
  }
  return call.Apply(op, operands, call.Typed(type, c.ShapeOf(value), value.order), value.order,
                    IsFloat(type));
}

Value Dequantise(Call& call, Value value, const Quantization& quantization, int64_t axis) {
  Require(!value.real && IsNarrowInteger(call.Held(value).type),
          "'{}' is no integer of 8 or 32 bits", call.Held(value).name);
  value.scale_axis = ScaleAxis(call, value, quantization, axis);
  value.real = true;
  Tensor tensor = call.Held(value);
  tensor.quantization = quantization;
  Validate(tensor);
  if (value.constant) {
    call.builder().Spend(tensor.bytes());
    value.constant = std::make_shared<const Tensor>(std::move(tensor));
    return value;
  }
  Graph& graph = call.builder().graph();
  Tensor& held = graph.tensors[value.id];
  if (value.exclusive && std::ranges::binary_search(graph.inputs, value.id)) held = tensor;
  if (held.quantised() && SameEncoding(held, tensor)) return value;
  return call.Apply(Reshape{}, {value.id}, tensor, value.order, true);
}

// Dequantises an input, whose scale and zero point come next.
Value DequantiseInput(Call& call, size_t index, int64_t axis) {
  const Value& value = call.In(index);
  const DataType type = call.TypeOf(value);
  if ((value.constant ? IsNarrowInteger(type) : IsEightBit(type)) &&
      FitsATensor(call, value, index + 1))
    return Dequantise(call, value, ReadQuantization(call, index + 1), axis);
  Require(!value.real, "'{}' is no integer", call.Held(value).name);
  return WithStepsAsInputs(call, DequantizeLinear{}, value, index + 1, axis, DataType::kFloat32);
}

Value QuantiseConstant(Call& call, const Value& value, Tensor output, int axis) {
  const Tensor real = Dequantised(*value.constant, value.scale_axis);
  const auto channel = ScaleIndices(output, axis);
  const Quantization steps = std::exchange(output.quantization, {});
  return ConstantValue(call.builder().Filled(output, [&](size_t i) {
    return Quantised(output.type, steps, Load<float>(real.data, 4 * i), channel(i));
  }));
}

// The result has the type of the zero point, and without one ONNX's type `declared`.
Value Quantise(Call& call, Value value, size_t first, int64_t declared) {
  Require(call.TypeOf(value) != DataType::kFloat64, "'{}' is of doubles", call.Held(value).name);
  value = CastTo(call, value, DataType::kFloat32);
  Tensor output = call.Floats(call.ShapeOf(value), value.order);
  const bool has_zero = call.Has(first + 1);
  if (has_zero) declared = call.IsDeclared(call.In(first + 1)) ? call.In(first + 1).declared : 0;
  output.type = has_zero ? call.TypeOf(call.In(first + 1)) : ImportType(declared);
  const int bits = declared == 0 ? 8 * SizeOf(output.type) : BitsOf(declared);
  if (IsFloat(output.type) || output.type == DataType::kBool || bits > 16)
    Fail(ErrorKind::kUnsupported, "it does not quantise to integers of up to 16 bits");
  if (bits != 8 || !FitsATensor(call, value, first)) {
    const int least = IsUnsigned(output.type) ? 0 : -(1 << (bits - 1));
    const QuantizeLinear op{{}, least, least + (1 << bits) - 1};
    value = WithStepsAsInputs(call, op, value, first, call.Integer("axis", 1), output.type);
    value.declared = declared;
    return value;
  }
  output.quantization = ReadQuantization(call, first);
  const int axis = ScaleAxis(call, value, output.quantization, call.Integer("axis", 1));
  Validate(output);
  if (value.constant) return QuantiseConstant(call, value, std::move(output), axis);
  if (call.FusableWriter(value) != nullptr) {
    output.name = call.Held(value).name;
    call.builder().graph().tensors[value.id] = output;
  }
  if (!SameEncoding(call.Held(value), output))
    return call.Apply(Convert{}, {value.id}, output, value.order, false);
  value.real = false;
  return value;
}

// Says which inputs of a QOperator hold what the plain operator needs.
struct QOperator {
  const char* plain;
  std::vector<size_t> operands;  // Each is followed by its scale and zero point.
  size_t output;                 // This input is the output's scale.
  size_t bias = SIZE_MAX;
  bool has_condition = false;  // The first input is passed on as it is.
};

void ImportQOperator(Call& call, const QOperator& layout) {
  // Only weights have several scales: along the output channels.
  const int axis =
      layout.plain == std::string_view("Conv") || call.Integer("transB", 0) != 0 ? 0 : -1;
  std::vector<std::optional<Value>> inputs;
  if (call.Held(call.In(layout.operands[0] + 1)).elements() > 1)
    Fail(ErrorKind::kUnsupported, "its first input has several scales");
  for (const size_t index : layout.operands) {
    if (layout.has_condition && inputs.empty()) inputs.emplace_back(call.In(0));
    inputs.emplace_back(DequantiseInput(call, index, axis));
  }
  if (call.Has(layout.bias)) {
    Quantization units{ReadQuantization(call, layout.operands[1] + 1).scales, {0}};
    const float input_scale = call.Reals(layout.operands[0] + 1)[0];
    for (float& scale : units.scales) scale *= input_scale * call.Float("alpha", 1);
    inputs.emplace_back(
        Dequantise(call, ConstantValue(call.Constant(call.In(layout.bias))), units, -1));
  }
  const bool is_signed = call.TypeOf(call.In(layout.operands[0])) == DataType::kInt8;
  const int type = static_cast<int>(is_signed ? schema::DataType::kInt8 : schema::DataType::kUint8);
  Call inner(call.context(), call.node(), std::move(inputs));
  AllHandlers().at(layout.plain).run(inner);
  const Value& result = inner.results()[0];
  call.Return(call.Has(layout.output) ? Quantise(call, result, layout.output, type) : result);
}

}  // namespace

void AddQuantised(Handlers& handlers) {
  const auto quantise = [](Call& call) {
    const int64_t type = call.Integer("output_dtype", 0);
    call.Return(Quantise(call, call.In(0), 1,
                         type == 0 ? static_cast<int>(schema::DataType::kUint8) : type));
  };
  const auto dequantise = [](Call& call) {
    call.Return(DequantiseInput(call, 0, call.Integer("axis", 1)));
  };
  for (const std::string domain : {"", "com.microsoft."}) {
    handlers[domain + "QuantizeLinear"] = {
        quantise, 3, "axis block_size output_dtype precision=0 precision=1 saturate"};
    handlers[domain + "DequantizeLinear"] = {
        dequantise, 3,
        "axis block_size output_dtype=0 output_dtype=1 output_dtype=10 output_dtype=16"};
  }
  const auto concat = [](Call& call) {
    QOperator layout{"Concat", {2}, 0};
    while (layout.operands.back() + 3 < call.inputs())
      layout.operands.push_back(layout.operands.back() + 3);
    ImportQOperator(call, layout);
  };
  const auto as = [](const QOperator& layout) {
    return [=](Call& call) { ImportQOperator(call, layout); };
  };
  handlers.insert({
      {"QLinearConv", {as({"Conv", {0, 3}, 6, 8}), 9, handlers.at("Conv").attributes}},
      {"QLinearMatMul", {as({"MatMul", {0, 3}, 6}), 8}},
      {"com.microsoft.QGemm", {as({"Gemm", {0, 3}, 7, 6}), 9, "alpha transA transB"}},
      {"com.microsoft.QLinearAdd", {as({"Add", {0, 3}, 6}), 8}},
      {"com.microsoft.QLinearAveragePool",
       {as({"AveragePool", {0}, 3}), 5,
        "auto_pad ceil_mode channels_last=0 count_include_pad kernel_shape pads strides"}},
      {"com.microsoft.QLinearConcat", {concat, Handler::kAny, "axis"}},
      {"com.microsoft.QLinearGlobalAveragePool",
       {as({"GlobalAveragePool", {0}, 3}), 5, "channels_last=0"}},
      {"com.microsoft.QLinearLeakyRelu", {as({"LeakyRelu", {0}, 3}), 5, "alpha"}},
      {"com.microsoft.QLinearMul", {as({"Mul", {0, 3}, 6}), 8}},
      {"com.microsoft.QLinearSigmoid", {as({"Sigmoid", {0}, 3}), 5}},
      {"com.microsoft.QLinearSoftmax", {as({"Softmax", {0}, 3}), 5, "axis opset"}},
      {"com.microsoft.QLinearWhere", {as({"Where", {1, 4}, 7, SIZE_MAX, true}), 9}},
  });
}

}  // namespace rocket::onnx
