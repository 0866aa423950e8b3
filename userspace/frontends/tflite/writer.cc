// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/writer.h"

#include "userspace/base/error.h"
#include "userspace/frontends/tflite/tflite_generated.h"

namespace rocket {
namespace {

namespace fb = flatbuffers;
using tflite::Builtin;

tflite::ActivationType Export(Activation activation) {
  using tflite::ActivationType;
  constexpr ActivationType kTypes[] = {ActivationType::NONE, ActivationType::RELU,
                                       ActivationType::RELU6, ActivationType::RELU_N1_TO_1};
  return kTypes[static_cast<int>(activation)];
}

tflite::TensorType Export(DataType type) {
  using tflite::TensorType;
  constexpr TensorType kTypes[] = {TensorType::INT8, TensorType::UINT8, TensorType::INT32,
                                   TensorType::FLOAT32, TensorType::INT64};
  return kTypes[static_cast<int>(type)];
}

struct Exported {
  Builtin code;
  tflite::Options options_type = tflite::Options::NONE;
  fb::Offset<void> options;
  std::vector<int> constants;
};

struct OperatorWriter {
  fb::FlatBufferBuilder& builder;
  const Tensor& in;
  const Tensor& out;

  tflite::PaddingType PaddingOf(const Window& window) const {
    for (const Padding padding : {Padding::kValid, Padding::kSame}) {
      Window padded = window;
      if (ApplyPadding(padding, in.height(), padded.y) == out.height() &&
          ApplyPadding(padding, in.width(), padded.x) == out.width() &&
          padded.y.pad == window.y.pad && padded.x.pad == window.x.pad) {
        return padding == Padding::kSame ? tflite::PaddingType::SAME : tflite::PaddingType::VALID;
      }
    }
    Fail(ErrorKind::kUnsupported, "the padding of '{}' is neither SAME nor VALID", out.name);
  }

  template <typename Options>
  static Exported With(Builtin code, fb::Offset<Options> options, std::vector<int> constants = {}) {
    return {code, tflite::OptionsTraits<Options>::enum_value, options.Union(),
            std::move(constants)};
  }

  Exported operator()(const Convolution& conv) const {
    const Window& w = conv.window;
    const std::vector<int> constants = {conv.weights, conv.bias.value_or(-1)};
    if (conv.depthwise) {
      return With(Builtin::DEPTHWISE_CONV_2D,
                  tflite::CreateDepthwiseOptions(
                      builder, PaddingOf(w), w.x.stride, w.y.stride, out.channels() / in.channels(),
                      Export(conv.activation), w.x.dilation, w.y.dilation),
                  constants);
    }
    return With(Builtin::CONV_2D,
                tflite::CreateConvOptions(builder, PaddingOf(w), w.x.stride, w.y.stride,
                                          Export(conv.activation), w.x.dilation, w.y.dilation),
                constants);
  }

  Exported operator()(const AveragePool& pool) const {
    const Window& w = pool.window;
    return With(Builtin::AVERAGE_POOL_2D,
                tflite::CreatePoolOptions(builder, PaddingOf(w), w.x.stride, w.y.stride, w.x.kernel,
                                          w.y.kernel, Export(pool.activation)));
  }

  Exported operator()(const Convert&) const {
    return {out.type == DataType::kFloat32 ? Builtin::DEQUANTIZE : Builtin::QUANTIZE};
  }

  Exported operator()(const Reshape&) const {
    return With(Builtin::RESHAPE, tflite::CreateReshapeOptionsDirect(builder, &out.shape));
  }

  Exported operator()(const Softmax& softmax) const {
    return With(Builtin::SOFTMAX, tflite::CreateSoftmaxOptions(builder, softmax.beta));
  }
};

}  // namespace

Bytes WriteTflite(const Graph& graph) {
  fb::FlatBufferBuilder builder;
  std::vector<fb::Offset<tflite::OperatorCode>> codes;
  std::vector<fb::Offset<tflite::OperatorTable>> operators;
  std::vector<int> axes(graph.tensors.size());
  for (const Operator& op : graph.operators) {
    const Tensor& out = graph.tensors[op.output()];
    const Exported exported = VisitAmong(
        OpList<Convolution, AveragePool, Convert, Reshape, Softmax>(),
        OperatorWriter{builder, graph.tensors[op.inputs[0]], out}, op.kind, [&]() -> Exported {
          Fail(ErrorKind::kUnsupported, "the operator of '{}' cannot be written", out.name);
        });
    if (exported.code == Builtin::DEPTHWISE_CONV_2D) axes[exported.constants[0]] = 3;
    std::vector<int> inputs = op.inputs;
    inputs.insert(inputs.end(), exported.constants.begin(), exported.constants.end());
    const std::vector<int> outputs = {op.output()};
    operators.push_back(tflite::CreateOperatorTableDirect(builder, codes.size(), &inputs, &outputs,
                                                          exported.options_type, exported.options));
    codes.push_back(tflite::CreateOperatorCode(builder, static_cast<int8_t>(exported.code), 0, 1,
                                               exported.code));
  }

  std::vector<Shape> signatures(graph.tensors.size());
  for (size_t i = 0; i < graph.declared.size(); ++i) {
    for (const Dimension& one : graph.declared[i].shape.value())
      signatures[graph.inputs[i]].push_back(one.open ? -1 : one.size.value());
  }
  std::vector<fb::Offset<tflite::BufferTable>> buffers = {tflite::CreateBufferTable(builder)};
  std::vector<fb::Offset<tflite::TensorTable>> tensors;
  for (const Tensor& tensor : graph.tensors) {
    const std::vector<int64_t> zero_points(tensor.quantization.zero_points.begin(),
                                           tensor.quantization.zero_points.end());
    const auto quantization =
        tflite::CreateQuantizationTableDirect(builder, &tensor.quantization.scales, &zero_points,
                                              tflite::Details::NONE, 0, axes[tensors.size()]);
    if (!tensor.data.empty()) {
      buffers.push_back(tflite::CreateBufferTable(
          builder, builder.CreateVector(tensor.data.data(), tensor.data.size())));
    }
    tensors.push_back(tflite::CreateTensorTableDirect(
        builder, &tensor.shape, Export(tensor.type), tensor.data.empty() ? 0 : buffers.size() - 1,
        tensor.name.c_str(), quantization, false, 0, &signatures[tensors.size()]));
  }

  const std::vector subgraphs = {tflite::CreateSubgraphTableDirect(builder, &tensors, &graph.inputs,
                                                                   &graph.outputs, &operators)};
  tflite::FinishModelBuffer(
      builder, tflite::CreateModelDirect(builder, 3, &codes, &subgraphs, nullptr, &buffers));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

}  // namespace rocket
