// SPDX-License-Identifier: MIT
#include "userspace/api/litert/host_graph.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/tflite/sparse.h"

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
    Builtin::SPLIT_V,    Builtin::TANH,  Builtin::DEQUANTIZE,  Builtin::DENSIFY,
    Builtin::NEG,        Builtin::SQRT,  Builtin::SQUARE,      Builtin::SQUARED_DIFFERENCE,
    Builtin::TRANSPOSE,  Builtin::CUSTOM};

// Fails for the kinds that never run on the NPU, nor between its layers.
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
    case Builtin::SUM:
      return {.keeps_dimensions = Of<bool>(node)};
    case Builtin::BATCH_MATMUL:
      return {.flip_left = Of<ProductParameters>(node).flip_left,
              .flip_right = Of<ProductParameters>(node).flip_right};
    case Builtin::DEPTH_TO_SPACE:
    case Builtin::SPACE_TO_DEPTH:
      return {.block_size = Of<int>(node)};
    case Builtin::SOFTMAX:
    case Builtin::LEAKY_RELU:
      return {.factor = Of<float>(node)};
    case Builtin::GELU:
      return {.approximate = Of<bool>(node)};
    default:
      if (std::ranges::count(kWithoutOptions, code) > 0) return {};
      Fail(ErrorKind::kUnsupported, "it has no NPU form");
  }
}

Bytes DenseData(const rocket::Tensor& tensor, const Sparsity& sparsity) {
  tflite::SparseLayout layout{Copy(sparsity.order), Copy(sparsity.blocked_axes)};
  for (const SparseLevel& level : std::span(sparsity.levels, sparsity.level_count))
    layout.levels.push_back(
        {level.format == 0, level.dense_size, Copy(level.starts), Copy(level.indices)});
  Builder allowance(tensor.data.size());
  return Densified(tensor, layout, allowance);
}

HostGraph::HostTensor Describe(const Tensor& source, int index) {
  // The choice of a layer's precision goes by this name, and a file need not give one.
  const bool named = source.name != nullptr && *source.name != '\0';
  rocket::Tensor tensor{named ? ImportName(source.name) : fmt::format("tensor {}", index)};
  const std::map<Type, DataType> types = {
      {Type::kFloat32, DataType::kFloat32}, {Type::kInt32, DataType::kInt32},
      {Type::kUint8, DataType::kUint8},     {Type::kInt64, DataType::kInt64},
      {Type::kInt8, DataType::kInt8},       {Type::kFloat16, DataType::kFloat16}};
  const bool constant = source.allocation == Allocation::kConstant;
  const bool plain =
      (constant || source.allocation == Allocation::kArena ||
       source.allocation == Allocation::kDynamic || source.allocation == Allocation::kFolded ||
       source.allocation == Allocation::kCustom) &&
      source.shape != nullptr && (constant || source.sparsity == nullptr) && !source.variable &&
      source.quantization <= QuantizationKind::kAffine;
  if (!plain || !types.contains(source.type)) {
    Fail(ErrorKind::kUnsupported, "'{}' is of a type or a kind that is not supported", tensor.name);
  }
  tensor.type = types.at(source.type);
  tensor.shape = Copy(source.shape);
  // The interpreter may give it elements later.
  Require(constant || !tensor.empty(), "'{}' is empty", tensor.name);
  if (const Affine* affine =
          source.quantization == QuantizationKind::kAffine ? source.affine : nullptr;
      affine != nullptr && affine->scales != nullptr && affine->zero_points != nullptr) {
    tensor.quantization = {
        {affine->scales->items().begin(), affine->scales->items().end()},
        {affine->zero_points->items().begin(), affine->zero_points->items().end()}};
  }
  // The interpreter keeps its constants for longer than its kernels.
  if (constant && source.data != nullptr) tensor.data = {nullptr, {source.data, source.bytes}};
  if (source.sparsity != nullptr) tensor.data = DenseData(tensor, *source.sparsity);
  const int axis = tensor.quantization.scales.size() > 1 ? source.affine->axis : 0;
  return {std::move(tensor), axis};
}

}  // namespace

std::string NodeName(Context& context, int node_index) {
  return NameOf(Identify(context, node_index).second);
}

void HostGraph::Read(Context& context, int node_index) {
  const auto [source, identity] = Identify(context, node_index);
  HostNode read{identity, Copy(source->inputs), Copy(source->outputs)};
  TfliteNode& node = read.node;
  // The detection post-process is a custom operator, which the interpreter runs as well as we do.
  if (node.code == Builtin::CUSTOM && node.custom_name != "Convolution2DTransposeBias")
    Fail(ErrorKind::kUnsupported, "it has no NPU form");
  node.options = OptionsOf(node.code, *source);
  if (node.code == Builtin::CUSTOM)
    node.custom_options = {source->custom_options,
                           static_cast<size_t>(source->custom_options_size)};
  const auto describe = [&](int index) -> const rocket::Tensor& {
    if (!tensors.contains(index)) tensors[index] = Describe(context.tensors[index], index);
    return tensors[index].tensor;
  };
  for (const int index : read.inputs) {
    const bool is_half = index >= 0 && describe(index).type == DataType::kFloat16;
    Require(!is_half || describe(index).constant(), "it reads a variable of float16");
  }
  for (const int index : read.outputs) {
    Require(index >= 0, "an output is left out");
    const DataType type = node.outputs.emplace_back(describe(index)).type;
    Require(IsEightBit(type) || type == DataType::kFloat32 || node.code == Builtin::DENSIFY,
            "it gives neither bytes nor floats");
  }
  if (node.code == Builtin::DEQUANTIZE || node.code == Builtin::DENSIFY) {
    Require(read.inputs.size() == 1 && read.inputs[0] >= 0 && read.outputs.size() == 1 &&
                describe(read.inputs[0]).constant(),
            "the interpreter does that as quickly");
    // It is made float32 only when it is used, which keeps this copy of the weights small.
    HostTensor& result = tensors[read.outputs[0]] = tensors[read.inputs[0]];
    result.dequantises = node.code == Builtin::DEQUANTIZE;
    widened[read.outputs[0]] = node_index;
  }
  nodes[node_index] = std::move(read);
}

TensorId GraphMaker::Use(int index) {
  if (const auto found = ids_.find(index); found != ids_.end()) return found->second;
  auto [tensor, axis, dequantises] = host_.tensors.at(index);
  builder_.Allow(tensor.data.size() + sizeof(tensor));
  const bool is_input = !tensor.constant();
  if (is_input && !input_shapes_.empty()) tensor.shape = input_shapes_[inputs_.size()];
  Validate(tensor);
  if (dequantises || tensor.type == DataType::kFloat16) tensor = Dequantised(tensor, axis);
  const TensorId id = ids_[index] = builder_.Add(std::move(tensor));
  if (is_input) {
    builder_.graph().inputs.push_back(id);
    inputs_.push_back(index);
  }
  return id;
}

void GraphMaker::Add(int node_index) {
  auto [node, inputs, outputs] = host_.nodes.at(node_index);
  if (!outputs.empty() && host_.widened.contains(outputs[0])) return;
  for (const int index : inputs) {
    node.inputs.push_back(index < 0 ? TfliteInput()
                                    : TfliteInput{Use(index), host_.tensors.at(index).scale_axis});
  }
  std::vector<Operator>& operators = builder_.graph().operators;
  const size_t before = operators.size();
  try {
    const std::vector<TensorId> results = Append(builder_, scope_, node);
    for (size_t i = 0; i < results.size(); ++i) ids_[outputs[i]] = results[i];
  } catch (const Error&) {
    operators.erase(operators.begin() + before, operators.end());
    throw;
  }
}

Graph GraphMaker::Finish(std::span<const int> outputs) && {
  Graph& graph = builder_.graph();
  for (const TensorId id : graph.inputs) graph.declared.push_back({graph.tensors[id].name});
  for (const int index : outputs) {
    // A node that changes nothing gives its input back, but each output needs a tensor of its own.
    TensorId id = Use(index);
    if (std::ranges::count(graph.outputs, id) + std::ranges::count(graph.inputs, id) > 0)
      id = builder_.Append(Reshape{}, {id}, builder_[id].Like());
    graph.outputs.push_back(id);
  }
  return builder_.Finish();
}

Graph GraphMaker::Whole() && {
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
