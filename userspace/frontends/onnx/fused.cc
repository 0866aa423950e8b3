// SPDX-License-Identifier: MIT
// The layers and activations that ONNX Runtime's optimiser fuses.
#include <array>

#include "userspace/frontends/onnx/composer.h"

namespace rocket::onnx {
namespace {

// Imports the node as one of `type`, which reads its first inputs and its attributes.
Value ImportedAs(Call& call, const char* type) {
  AllHandlers().at(type).run(call);
  Value result = std::move(call.results().at(0));
  call.results().clear();
  return result;
}

// Applies the node's activation, which may then fuse itself into the operator that wrote `value`.
void ReturnActivated(Call& call, const Value& value, Composer::Attributes parameters) {
  const Node node{.type = std::string(call.Text("activation", "Identity")),
                  .outputs = call.node().outputs,
                  .attributes = std::move(parameters)};
  Call inner(call.context(), node, {value});
  AllHandlers().at(node.type).run(inner);
  call.Return(inner.results().at(0));
}

void ImportFusedConv(Call& call) {
  Value value = ImportedAs(call, "Conv");
  if (call.Has(3)) value = Combine(call, Binary::Function::kAdd, value, call.In(3));
  const bool clips = call.Text("activation", "") == "Clip";
  const std::array names = {clips ? "min" : "alpha", clips ? "max" : "beta"};
  Composer::Attributes parameters;
  if (const Attribute* given = call.Find("activation_params")) {
    for (size_t i = 0; i < std::min(names.size(), given->floats.size()); ++i)
      parameters[names[i]].floats = {given->floats[i]};
  }
  ReturnActivated(call, value, parameters);
}

void ImportFusedGemm(Call& call) {
  constexpr std::string_view kPrefix = "activation_";
  Composer::Attributes parameters;
  for (const auto& [name, attribute] : call.node().attributes) {
    if (name.starts_with(kPrefix)) parameters[name.substr(kPrefix.size())] = attribute;
  }
  ReturnActivated(call, ImportedAs(call, "Gemm"), parameters);
}

void ImportFusedMatMul(Call& call) {
  const Composer c(call);
  const auto operand = [&](size_t index, const char* batch_flag, const char* flag) {
    Value value = call.In(index);
    if (call.Integer(batch_flag, 0) != 0) value = c.MoveAxis(value, 0, -2);
    return call.Integer(flag, 0) != 0 && value.rank() > 1 ? c.MoveAxis(value, -1, -2) : value;
  };
  const Value left = operand(0, "transBatchA", "transA");
  const Value product = c.Product(left, operand(1, "transBatchB", "transB"));
  call.Return(c.Times(product, call.Float("alpha", 1)));
}

void ImportQuickGelu(Call& call) {
  const Composer c(call);
  const Value scaled = c.Times(call.In(0), call.Float("alpha", 1.702));
  call.Return(c.Multiply(call.In(0), c.Unary(Unary::Function::kSigmoid, scaled)));
}

}  // namespace

void AddFused(Handlers& handlers) {
  const auto gelu = [](Unary::Function function) {
    return [=](Call& call) {
      const Value& x = call.In(0);
      call.Return(Map(call, Unary{function},
                      call.Has(1) ? Combine(call, Binary::Function::kAdd, x, call.In(1)) : x));
    };
  };
  handlers.insert({
      {"com.microsoft.BiasGelu", {gelu(Unary::Function::kGelu), 2}},
      {"com.microsoft.FastGelu", {gelu(Unary::Function::kGeluTanh), 2}},
      {"com.microsoft.FusedConv",
       {ImportFusedConv, 4,
        "activation=Clip activation=HardSigmoid activation=HardSwish activation=LeakyRelu "
        "activation=Relu "
        "activation=Sigmoid activation=Tanh activation_params auto_pad dilations group "
        "kernel_shape pads strides"}},
      {"com.microsoft.FusedGemm",
       {ImportFusedGemm, 3,
        "activation=Elu activation=HardSigmoid activation=LeakyRelu activation=Relu "
        "activation=Selu activation=Sigmoid activation=Softplus activation=Softsign "
        "activation=Tanh activation=ThresholdedRelu activation_alpha activation_beta "
        "activation_gamma alpha beta transA transB"}},
      {"com.microsoft.FusedMatMul",
       {ImportFusedMatMul, 2, "alpha transA transB transBatchA transBatchB"}},
      {"com.microsoft.QuickGelu", {ImportQuickGelu, 1, "alpha"}},
  });
}

}  // namespace rocket::onnx
