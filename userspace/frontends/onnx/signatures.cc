// SPDX-License-Identifier: MIT
#include "userspace/frontends/onnx/signatures.h"

#include <algorithm>
#include <set>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket::onnx {
namespace {

// Before the oldest, broadcasting had other rules. A set after the newest may redefine anything.
constexpr int kOldestOpset = 7;
constexpr int kNewestOpset = 29;
constexpr size_t kAny = SIZE_MAX;
// Of the things that one error names.
constexpr size_t kMostNamed = 64;

struct Signature {
  std::vector<std::string_view> types;
  size_t inputs;
  // Each is a name, which may have any value, or "name=value" for one value that it may have.
  std::vector<std::string_view> attributes;
  size_t outputs = 1;
};

// Some attributes are listed that no handler reads, since they cannot change a result here: they
// concern training, eight-bit floats, or an output or a mode that is refused.
const std::vector<Signature>& Signatures() {
  // clang-format off
  static const std::vector<Signature> signatures = {
      {{"Abs", "Cos", "Erf", "Exp", "Floor", "GlobalAveragePool", "GlobalMaxPool", "HardSwish",
        "Identity", "IsNaN", "Log", "Mish", "Neg", "Not", "Reciprocal", "Relu", "Sigmoid", "Sin",
        "Softplus", "Sqrt", "Tanh", "com.microsoft.Gelu"}, 1},
      {{"Add", "And", "Div", "Equal", "Expand", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
        "MatMul", "Mul", "Or", "PRelu", "Pow", "Sub", "Tile", "Xor", "com.microsoft.BiasGelu",
        "com.microsoft.FastGelu"}, 2},
      {{"Max", "Min", "Sum"}, kAny},
      {{"ArgMax"}, 1, {"axis", "keepdims", "select_last_index=0"}},
      {{"Attention"}, 4, {"is_causal", "kv_num_heads", "left_window_size", "q_num_heads",
                          "qk_matmul_output_mode", "right_window_size", "scale", "softcap",
                          "softmax_precision=1", "softmax_precision=11"}},
      {{"AveragePool"}, 1, {"auto_pad", "ceil_mode", "count_include_pad", "dilations=1",
                            "kernel_shape", "pads", "strides"}},
      {{"BatchNormalization"}, 5, {"epsilon", "momentum", "spatial=1", "training_mode=0"}},
      {{"Cast"}, 1, {"round_mode", "saturate", "to"}},
      {{"Clip"}, 3, {"max", "min"}},
      {{"Concat", "com.microsoft.QLinearConcat"}, kAny, {"axis"}},
      {{"Constant"}, 0, {"value", "value_float", "value_floats", "value_int", "value_ints"}},
      {{"ConstantOfShape"}, 1, {"value"}},
      {{"Conv"}, 3, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}},
      {{"ConvTranspose"}, 3, {"auto_pad", "dilations", "group=1", "kernel_shape", "output_padding",
                              "pads", "strides"}},
      {{"DequantizeLinear", "com.microsoft.DequantizeLinear"}, 3,
       {"axis", "block_size=0", "output_dtype=0", "output_dtype=1", "output_dtype=10"}},
      {{"Dropout"}, 3, {"ratio", "seed"}},
      {{"Elu", "LeakyRelu"}, 1, {"alpha"}},
      {{"Flatten", "Softmax"}, 1, {"axis"}},
      {{"Gather", "GatherElements"}, 2, {"axis"}},
      {{"GatherND"}, 2, {"batch_dims=0"}},
      {{"Gelu"}, 1, {"approximate=none", "approximate=tanh"}},
      {{"Gemm"}, 3, {"alpha", "beta", "transA", "transB"}},
      {{"HardSigmoid"}, 1, {"alpha", "beta"}},
      {{"LayerNormalization"}, 3, {"axis", "epsilon", "stash_type=1", "stash_type=11"}},
      {{"MaxPool"}, 1, {"auto_pad", "ceil_mode", "dilations=1", "kernel_shape", "pads",
                        "storage_order", "strides"}},
      {{"Pad"}, 4, {"mode=constant", "pads", "value"}},
      {{"QLinearConv"}, 9, {"auto_pad", "dilations", "group", "kernel_shape", "pads", "strides"}},
      {{"QLinearMatMul", "com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"}, 8},
      {{"QuantizeLinear", "com.microsoft.QuantizeLinear"}, 3,
       {"axis", "block_size=0", "output_dtype", "precision=0", "precision=1", "saturate"}},
      {{"RMSNormalization", "SimplifiedLayerNormalization"}, 2,
       {"axis", "epsilon", "stash_type=1", "stash_type=11"}},
      {{"Range"}, 3, {"stash_type=1"}},
      {{"ReduceL2", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"}, 2,
       {"axes", "keepdims", "noop_with_empty_axes"}},
      {{"Reshape"}, 2, {"allowzero"}},
      {{"Resize"}, 4, {"antialias=0", "coordinate_transformation_mode=align_corners",
                       "coordinate_transformation_mode=asymmetric",
                       "coordinate_transformation_mode=half_pixel",
                       "coordinate_transformation_mode=pytorch_half_pixel", "cubic_coeff_a",
                       "exclude_outside", "extrapolation_value", "keep_aspect_ratio_policy=stretch",
                       "mode", "nearest_mode"}},
      {{"Shape"}, 1, {"end", "start"}},
      {{"Slice"}, 5, {"axes", "ends", "starts"}},
      {{"Split"}, 2, {"axis", "num_outputs", "split"}, kAny},
      {{"Squeeze", "Unsqueeze"}, 2, {"axes"}},
      {{"Transpose"}, 1, {"perm"}},
      {{"Trilu"}, 2, {"upper"}},
      {{"Upsample"}, 2, {"mode", "scales"}},
      {{"Where"}, 3},
      {{"com.microsoft.QGemm"}, 9, {"alpha", "transA", "transB"}},
      {{"com.microsoft.QLinearAveragePool"}, 5, {"auto_pad", "ceil_mode", "channels_last=0",
                                                 "count_include_pad", "kernel_shape", "pads",
                                                 "strides"}},
      {{"com.microsoft.QLinearGlobalAveragePool"}, 5, {"channels_last=0"}},
      {{"com.microsoft.QLinearLeakyRelu"}, 5, {"alpha"}},
      {{"com.microsoft.QLinearSigmoid"}, 5},
      {{"com.microsoft.QLinearSoftmax"}, 5, {"axis", "opset"}},
      {{"com.microsoft.SkipLayerNormalization"}, 5, {"epsilon"}},
  };
  // clang-format on
  return signatures;
}

const Signature* SignatureOf(std::string_view type) {
  static const auto by_type = [] {
    std::map<std::string_view, const Signature*> all;
    for (const Signature& signature : Signatures()) {
      for (const std::string_view name : signature.types) all[name] = &signature;
    }
    return all;
  }();
  const auto found = by_type.find(type);
  return found == by_type.end() ? nullptr : found->second;
}

// Empty if the signature allows the attribute. Else its name, with any value that is at fault.
std::string Refused(const Signature& signature, std::string_view name, const Attribute& attribute) {
  const auto listed = [&](std::string_view entry) {
    return std::ranges::count(signature.attributes, entry) > 0;
  };
  if (listed(name)) return "";
  const std::string front = ImportName(name) + "=";
  for (const int64_t value : attribute.integers) {
    if (!listed(front + std::to_string(value))) return front + std::to_string(value);
  }
  if (!attribute.text.empty())
    return listed(front + std::string(attribute.text)) ? "" : front + ImportName(attribute.text);
  return attribute.integers.empty() ? ImportName(name) : "";
}

}  // namespace

void RefuseUnsupportedAttributes(const Node& node) {
  for (const auto& [name, attribute] : node.attributes) {
    if (const std::string why = Refused(*SignatureOf(node.type), name, attribute); !why.empty())
      Fail(ErrorKind::kUnsupported, "{} with {} is not supported", node.type, why);
  }
}

void RefuseUnsupported(const Model& model) {
  if (model.opset < kOldestOpset || model.opset > kNewestOpset) {
    Fail(ErrorKind::kUnsupported, "its operator set is {}; sets {} to {} are supported",
         model.opset, kOldestOpset, kNewestOpset);
  }
  std::set<std::string_view> read;
  for (const Node& node : model.nodes) read.insert(node.inputs.begin(), node.inputs.end());
  for (const Port& port : model.outputs) read.insert(port.name);

  std::set<std::string> missing;
  for (const Node& node : model.nodes) {
    const auto refuse = [&](const std::string& what) {
      if (missing.size() < kMostNamed) missing.insert(node.type + what);
    };
    const Signature* const signature = SignatureOf(node.type);
    if (signature == nullptr) {
      refuse("");
      continue;
    }
    if (node.type.starts_with("com.microsoft.") && model.microsoft_opset != 1)
      refuse(fmt::format(" of set {}", model.microsoft_opset));
    for (const auto& [name, attribute] : node.attributes) {
      if (const std::string why = Refused(*signature, name, attribute); !why.empty())
        refuse(" with " + why);
    }
    for (size_t i = signature->inputs; i < node.inputs.size(); ++i) {
      if (!node.inputs[i].empty())
        refuse(fmt::format(" with input {} ('{}')", i, ImportName(node.inputs[i])));
    }
    for (size_t i = signature->outputs; i < node.outputs.size(); ++i) {
      // Before set 14, only its further outputs say that a BatchNormalization is training.
      const bool matters = read.contains(node.outputs[i]) || node.type == "BatchNormalization";
      if (!node.outputs[i].empty() && matters)
        refuse(fmt::format(" with output {} ('{}')", i, ImportName(node.outputs[i])));
    }
  }
  if (missing.empty()) return;
  Fail(ErrorKind::kUnsupported, "unsupported operator{}: {}{}", missing.size() > 1 ? "s" : "",
       Join({missing.begin(), missing.end()}, ", "),
       missing.contains("DynamicQuantizeLinear")
           ? ". It is quantised dynamically; use the float model with --calibrate"
           : "");
}

}  // namespace rocket::onnx
