// SPDX-License-Identifier: MIT
// QuantizeLinear and DequantizeLinear, and the QOperator form in terms of them.
#include <algorithm>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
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
  if (!value.constant)
    Fail(ErrorKind::kUnsupported, "only a constant may have a scale for each channel");
  const int axis = ResolveAxis(given, value.rank());
  Require(scales == static_cast<size_t>(call.ShapeOf(value)[axis]),
          "its {} scales do not fit axis {} of {}", scales, axis, Describe(call.ShapeOf(value)));
  return axis;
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
  if (!IsEightBit(tensor.type))
    Fail(ErrorKind::kUnsupported, "'{}' is not of eight bits", tensor.name);
  Graph& graph = call.builder().graph();
  Tensor& held = graph.tensors[value.id];
  if (value.exclusive && std::ranges::binary_search(graph.inputs, value.id)) held = tensor;
  if (held.quantised() && SameEncoding(held, tensor)) return value;
  return call.Apply(Reshape{}, {value.id}, tensor, value.order, true);
}

Value QuantiseConstant(Call& call, const Value& value, Tensor output, int axis) {
  const Tensor real = Dequantised(*value.constant, value.scale_axis);
  const auto channel = ScaleIndices(output, axis);
  const Quantization steps = std::exchange(output.quantization, {});
  return ConstantValue(call.builder().Filled(output, [&](size_t i) {
    return Quantised(output.type, steps, Load<float>(real.data, 4 * i), channel(i));
  }));
}

Value Quantise(Call& call, Value value, size_t first, DataType otherwise) {
  Require(call.TypeOf(value) == DataType::kFloat32, "'{}' is not floats", call.Held(value).name);
  Tensor output = call.Floats(call.ShapeOf(value), value.order);
  output.type = call.Has(first + 1) ? call.Held(call.In(first + 1)).type : otherwise;
  const bool narrow = call.Has(first + 1) && call.IsDeclared(call.In(first + 1)) &&
                      BitsOf(call.In(first + 1).declared) < 8;
  if (!IsEightBit(output.type) || narrow)
    Fail(ErrorKind::kUnsupported, "it does not quantise to eight bits");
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
};

void ImportQOperator(Call& call, const QOperator& layout) {
  // Only weights have several scales: along the output channels.
  const int axis =
      layout.plain == std::string_view("Conv") || call.Integer("transB", 0) != 0 ? 0 : -1;
  std::vector<std::optional<Value>> inputs;
  std::vector<Quantization> quantizations;
  for (const size_t index : layout.operands) {
    quantizations.push_back(ReadQuantization(call, index + 1));
    if (inputs.empty() && quantizations[0].scales.size() > 1)
      Fail(ErrorKind::kUnsupported, "its first input has several scales");
    inputs.emplace_back(Dequantise(call, call.In(index), quantizations.back(), axis));
  }
  if (call.Has(layout.bias)) {
    Quantization units{quantizations[1].scales, {0}};
    for (float& scale : units.scales) scale *= quantizations[0].scale() * call.Float("alpha", 1);
    inputs.emplace_back(Dequantise(call, call.In(layout.bias), units, -1));
  }
  const DataType type = call.Held(call.In(layout.operands[0])).type;
  Call inner(call.context(), call.node(), std::move(inputs));
  AllHandlers().at(layout.plain).run(inner);
  const Value& result = inner.results()[0];
  call.Return(call.Has(layout.output) ? Quantise(call, result, layout.output, type) : result);
}

}  // namespace

void AddQuantised(Handlers& handlers) {
  const auto quantise = [](Call& call) {
    const int64_t type = call.Integer("output_dtype", 0);
    call.Return(Quantise(call, call.In(0), 1, type == 0 ? DataType::kUint8 : ImportType(type)));
  };
  const auto dequantise = [](Call& call) {
    call.Return(Dequantise(call, call.In(0), ReadQuantization(call, 1), call.Integer("axis", 1)));
  };
  for (const std::string domain : {"", "com.microsoft."}) {
    handlers[domain + "QuantizeLinear"] = {
        quantise, 3, "axis block_size=0 output_dtype precision=0 precision=1 saturate"};
    handlers[domain + "DequantizeLinear"] = {
        dequantise, 3, "axis block_size=0 output_dtype=0 output_dtype=1 output_dtype=10"};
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
  });
}

}  // namespace rocket::onnx
