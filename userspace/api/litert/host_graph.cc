// SPDX-License-Identifier: MIT
#include "userspace/api/litert/host_graph.h"

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::litert {
namespace {

using tflite::Builtin;

std::pair<const Node*, TfliteNode> Identify(Context& context, int index) {
  Node* node = nullptr;
  Registration* registration = nullptr;
  Require(context.get_node(&context, index, &node, &registration) == Status::kOk,
          "there is no node {}", index);
  const char* const custom = registration->custom_name;
  return {node,
          {static_cast<Builtin>(registration->code), custom == nullptr ? "" : ImportName(custom),
           registration->version}};
}

template <typename Parameters>
const Parameters& Of(const Node& node) {
  Require(node.parameters != nullptr, "its options are missing");
  return *static_cast<const Parameters*>(node.parameters);
}

template <typename Parameters>
TfliteOptions Windowed(const Node& node) {
  const auto& given = Of<Parameters>(node);
  TfliteOptions options{
      .padding = given.padding == PaddingKind::kSame ? Padding::kSame : Padding::kValid,
      .window = {{1, given.stride_y}, {1, given.stride_x}},
      .activation = ImportActivation(given.activation)};
  if constexpr (requires { given.dilation_y; }) {
    options.window.y.dilation = given.dilation_y;
    options.window.x.dilation = given.dilation_x;
  }
  if constexpr (requires { given.kernel_y; }) {
    options.window.y.kernel = given.kernel_y;
    options.window.x.kernel = given.kernel_x;
  }
  return options;
}

constexpr Builtin kWithoutOptions[] = {
    Builtin::ABS,        Builtin::ELU,   Builtin::EXP,         Builtin::EXPAND_DIMS,
    Builtin::HARD_SWISH, Builtin::LOG,   Builtin::LOGISTIC,    Builtin::MAXIMUM,
    Builtin::MINIMUM,    Builtin::PAD,   Builtin::PADV2,       Builtin::PRELU,
    Builtin::QUANTIZE,   Builtin::RELU,  Builtin::RELU_0_TO_1, Builtin::RELU_N1_TO_1,
    Builtin::RELU6,      Builtin::RSQRT, Builtin::SLICE,       Builtin::SPLIT,
    Builtin::SPLIT_V,    Builtin::TANH};

// Fails for the kinds that never run on the NPU or in its layout: the interpreter has faster
// kernels.
TfliteOptions OptionsOf(Builtin code, const Node& node) {
  switch (code) {
    case Builtin::CONV_2D:
      return Windowed<ConvParameters>(node);
    case Builtin::DEPTHWISE_CONV_2D:
      return Windowed<DepthwiseParameters>(node);
    case Builtin::AVERAGE_POOL_2D:
    case Builtin::MAX_POOL_2D:
      return Windowed<PoolParameters>(node);
    case Builtin::TRANSPOSE_CONV:
      return Windowed<TransposedParameters>(node);
    case Builtin::FULLY_CONNECTED:
      return {.activation = ImportActivation(Of<DenseParameters>(node).activation),
              .keeps_dimensions = Of<DenseParameters>(node).keeps_dimensions,
              .unsupported = Of<DenseParameters>(node).weights_format != 0 ? "weights_format" : ""};
    case Builtin::CONCATENATION:
      return {.activation = ImportActivation(Of<JoinParameters>(node).activation),
              .axis = Of<JoinParameters>(node).axis};
    case Builtin::ADD:
    case Builtin::SUB:
    case Builtin::MUL:
    case Builtin::DIV:
      return {.activation = ImportActivation(Of<int>(node))};
    case Builtin::RESIZE_BILINEAR:
    case Builtin::RESIZE_NEAREST_NEIGHBOR:
      return {.align_corners = Of<ResizeParameters>(node).align_corners,
              .half_pixel = Of<ResizeParameters>(node).half_pixel};
    case Builtin::STRIDED_SLICE: {
      const auto& given = Of<StridedParameters>(node);
      return {.begin_mask = given.begin_mask,
              .end_mask = given.end_mask,
              .ellipsis_mask = given.ellipsis_mask,
              .new_axis_mask = given.new_axis_mask,
              .shrink_mask = given.shrink_mask,
              .ends_are_offsets = given.offset};
    }
    case Builtin::RESHAPE:
    case Builtin::SQUEEZE: {
      const auto& given = Of<SizesParameters>(node);
      return {.sizes = {given.sizes,
                        given.sizes + std::clamp<int>(given.count, 0, std::ssize(given.sizes))}};
    }
    case Builtin::MEAN:
      return {.keeps_dimensions = Of<bool>(node)};
    case Builtin::LEAKY_RELU:
      return {.factor = Of<float>(node)};
    case Builtin::GELU:
      return {.approximate = Of<bool>(node)};
    default:
      if (std::ranges::count(kWithoutOptions, code) > 0) return {};
      Fail(ErrorKind::kUnsupported, "it has no NPU form");
  }
}

rocket::Tensor Describe(const Tensor& source) {
  rocket::Tensor tensor{source.name == nullptr ? "" : ImportName(source.name)};
  const std::map<Type, DataType> types = {{Type::kFloat32, DataType::kFloat32},
                                          {Type::kInt32, DataType::kInt32},
                                          {Type::kUint8, DataType::kUint8},
                                          {Type::kInt64, DataType::kInt64},
                                          {Type::kInt8, DataType::kInt8}};
  const bool constant = source.allocation == Allocation::kConstant;
  const bool plain = (constant || source.allocation == Allocation::kArena ||
                      source.allocation == Allocation::kCustom) &&
                     source.shape != nullptr && source.sparsity == nullptr && !source.variable &&
                     source.quantization <= QuantizationKind::kAffine;
  if (!plain || !types.contains(source.type)) {
    Fail(ErrorKind::kUnsupported, "'{}' is of a type or a kind that is not supported", tensor.name);
  }
  tensor.type = types.at(source.type);
  tensor.shape.assign(source.shape->items().begin(), source.shape->items().end());
  // The interpreter may give it elements later.
  Require(constant || !tensor.empty(), "'{}' is empty", tensor.name);
  if (const Affine* affine =
          source.quantization == QuantizationKind::kAffine ? source.affine : nullptr;
      affine != nullptr && affine->scales != nullptr && affine->zero_points != nullptr) {
    tensor.quantization = {
        {affine->scales->items().begin(), affine->scales->items().end()},
        {affine->zero_points->items().begin(), affine->zero_points->items().end()}};
  }
  // The interpreter keeps its constants at least until the Model is loaded.
  if (constant && source.data != nullptr) tensor.data = {nullptr, {source.data, source.bytes}};
  return tensor;
}

}  // namespace

std::string NodeName(Context& context, int node_index) {
  return NameOf(Identify(context, node_index).second);
}

TensorId HostGraph::Use(int index) {
  if (const auto found = ids_.find(index); found != ids_.end()) return found->second;
  rocket::Tensor tensor = Describe(context_.tensors[index]);
  builder_.Allow(tensor.data.size() + sizeof(tensor));
  const TensorId id = builder_.Add(std::move(tensor));
  ids_[index] = id;
  if (!builder_[id].constant()) {
    builder_.graph().inputs.push_back(id);
    inputs_.push_back(index);
  }
  return id;
}

void HostGraph::Add(int node_index) {
  auto [source, node] = Identify(context_, node_index);
  node.options = OptionsOf(node.code, *source);
  for (const int index : source->outputs->items()) {
    Require(index >= 0, "an output is left out");
    Require(IsEightBit(node.outputs.emplace_back(Describe(context_.tensors[index])).type),
            "it is not quantised");
  }
  for (const int index : source->inputs->items()) {
    const TensorId id = index < 0 ? TfliteInput::kLeftOut : Use(index);
    const bool several = index >= 0 && builder_[id].quantization.scales.size() > 1;
    node.inputs.push_back({id, several ? context_.tensors[index].affine->axis : 0});
  }
  std::vector<Operator>& operators = builder_.graph().operators;
  const size_t before = operators.size();
  try {
    const std::vector<TensorId> results = Append(builder_, scope_, node);
    for (size_t i = 0; i < results.size(); ++i) {
      Require(builder_[results[i]].shape == node.outputs[i].shape,
              "LiteRT makes its output {}, not {}", rocket::Describe(node.outputs[i].shape),
              rocket::Describe(builder_[results[i]].shape));
    }
    for (size_t i = 0; i < results.size(); ++i) ids_[source->outputs->items()[i]] = results[i];
  } catch (const Error&) {
    operators.erase(operators.begin() + before, operators.end());
    throw;
  }
}

Graph HostGraph::Finish(std::span<const int> outputs) && {
  for (const int index : outputs) builder_.graph().outputs.push_back(Use(index));
  return builder_.Finish();
}

Graph HostGraph::Whole() && {
  Graph graph = std::move(builder_.graph());
  std::vector<bool> read(graph.tensors.size());
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    for (const TensorId id : op->outputs) {
      if (!read[id]) graph.outputs.push_back(id);
    }
    for (const TensorId id : op->inputs) read[id] = true;
  }
  return graph;
}

}  // namespace rocket::litert
