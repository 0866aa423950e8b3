// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/node.h"

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

// Returns null for an operator that is not implemented.
const tflite::Handler* HandlerOf(const TfliteNode& node) {
  const auto find = [](const auto& handlers, const auto& key) {
    const auto found = handlers.find(key);
    return found == handlers.end() ? nullptr : &found->second;
  };
  return node.code == tflite::Builtin::CUSTOM ? find(tflite::AllHandlers().custom, node.custom_name)
                                              : find(tflite::AllHandlers().builtin, node.code);
}

}  // namespace

const tflite::Handlers& tflite::AllHandlers() {
  static const Handlers all = [] {
    Handlers handlers;
    for (const auto add : {AddArithmetic, AddControl, AddDetection, AddIndexing, AddLayers,
                           AddRearranging, AddRecurrent, AddShapes})
      add(handlers);
    return handlers;
  }();
  return all;
}

DataType ImportType(tflite::TensorType type, const std::string& name) {
  using tflite::TensorType;
  static const std::map<TensorType, DataType> types = {
      {TensorType::FLOAT16, DataType::kFloat16}, {TensorType::FLOAT32, DataType::kFloat32},
      {TensorType::FLOAT64, DataType::kFloat64}, {TensorType::BOOL, DataType::kBool},
      {TensorType::INT8, DataType::kInt8},       {TensorType::UINT8, DataType::kUint8},
      {TensorType::INT16, DataType::kInt16},     {TensorType::UINT16, DataType::kUint16},
      {TensorType::INT32, DataType::kInt32},     {TensorType::UINT32, DataType::kUint32},
      {TensorType::INT64, DataType::kInt64},     {TensorType::UINT64, DataType::kUint64}};
  if (types.contains(type)) return types.at(type);
  const std::string known = tflite::EnumNameTensorType(type);
  Fail(ErrorKind::kUnsupported, "'{}' has TFLite type {}, which is not supported for it", name,
       known.empty() ? std::to_string(static_cast<int>(type)) : known);
}

Activation ImportActivation(int activation) {
  constexpr Activation kActivations[] = {Activation::kNone, Activation::kRelu,
                                         Activation::kReluMinus1To1, Activation::kRelu6};
  if (activation < 0 || activation >= std::ssize(kActivations)) {
    Fail(ErrorKind::kUnsupported, "fused activation {} is not supported", activation);
  }
  return kActivations[activation];
}

std::string NameOf(const TfliteNode& node) {
  if (node.code == tflite::Builtin::CUSTOM) return "custom " + node.custom_name;
  const std::string name = tflite::EnumNameBuiltin(node.code);
  return name.empty() ? fmt::format("builtin {}", static_cast<int>(node.code)) : name;
}

bool StartsAfresh(const TfliteNode& node) { return HandlerOf(node)->starts_afresh; }

std::string Unsupported(const TfliteNode& node) {
  std::string name = NameOf(node);
  const tflite::Handler* const handler = HandlerOf(node);
  if (handler == nullptr) return name;
  if (node.version > handler->newest_version)
    return fmt::format("{} of version {}", name, node.version);
  if (!node.options.unsupported.empty())
    return fmt::format("{} with {}", name, node.options.unsupported);
  for (size_t i = handler->max_inputs; i < node.inputs.size(); ++i) {
    if (node.inputs[i].id != TfliteInput::kLeftOut) return fmt::format("{} with input {}", name, i);
  }
  return "";
}

std::vector<TensorId> Append(Builder& builder, TfliteScope& scope, const TfliteNode& node) {
  if (const std::string what = Unsupported(node); !what.empty())
    Fail(ErrorKind::kUnsupported, "unsupported operator: {}", what);
  for (const Tensor& output : node.outputs)
    Validate(Tensor{output.name, output.type, {}, output.quantization});
  tflite::Call call(builder, scope, node);
  HandlerOf(node)->run(call);
  return std::move(call).Finish();
}

}  // namespace rocket
