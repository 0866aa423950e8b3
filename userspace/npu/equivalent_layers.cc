// SPDX-License-Identifier: MIT
#include "userspace/npu/equivalent_layers.h"

#include <algorithm>

#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

constexpr int64_t kMaxLayerWeights = 16 << 20;

// Returns the biases of `count` channels of `conv` from `first` on, if it has any.
Bytes BiasesOf(const Graph& graph, const Convolution& conv, int first, int count) {
  if (!conv.bias) return {};
  return ToBytes(ByteView(graph.tensors[*conv.bias].data).subspan(4 * first, 4 * count));
}

// Returns weights of 0 in the encoding of `model`, from its channel `first` on.
Tensor ZeroWeights(const Tensor& model, const Shape& shape, bool depthwise, int first) {
  DeclineUnless(ElementCount(shape) <= kMaxLayerWeights, "its weights would grow too large");
  Tensor weights{model.name, model.type, shape};
  if (IsFloat(model.type)) {
    weights.data = Bytes(weights.bytes());
    return weights;
  }
  const size_t channels = depthwise ? shape[3] : shape[0], count = weights.elements();
  for (size_t channel = 0; channel < channels; ++channel) {
    weights.quantization.scales.push_back(model.quantization.scale(first + channel));
    weights.quantization.zero_points.push_back(model.quantization.zero_point(first + channel));
  }
  for (size_t i = 0; i < count; ++i) {
    weights.data.Edit().push_back(
        weights.quantization.zero_points[depthwise ? i % channels : i / (count / channels)]);
  }
  return weights;
}

}  // namespace

Graph LayerOf(Convolution conv, Tensor weights, const Tensor& input, const Tensor& output,
              Bytes biases) {
  Graph graph;
  const DataType type = IsFloat(weights.type) ? weights.type : DataType::kInt32;
  conv.weights = graph.Add(std::move(weights));
  conv.bias.reset();
  if (!biases.empty())
    conv.bias = graph.Add({"bias", type, {output.channels()}, {}, std::move(biases)});
  graph.Apply(conv, graph.Add(input.Like()), output.Like());
  return graph;
}

Graph DenseLayer(const Graph& graph, const Operator& op, int first, int count) {
  const auto& conv = op.kind.Get<Convolution>();
  Tensor input = graph.tensors[op.inputs[0]].Like(), output = graph.tensors[op.output()].Like();
  const Tensor& sparse = graph.tensors[conv.weights];
  const int groups = conv.depthwise ? input.channels() : conv.groups;
  const int64_t depth = input.channels() / groups, width = output.channels() / groups;
  const int64_t taps = conv.window.y.kernel * conv.window.x.kernel, size = SizeOf(sparse.type);
  if (count < groups) {
    input.shape.back() = count * depth;
    output.shape.back() = count * width;
  }

  Tensor weights =
      ZeroWeights(sparse, {output.channels(), sparse.shape[1], sparse.shape[2], input.channels()},
                  false, first * width);
  for (int64_t channel = 0; channel < output.channels(); ++channel) {
    const int64_t source = first * width + channel;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t from =
          conv.depthwise ? tap * sparse.channels() + source : (source * taps + tap) * depth;
      const int64_t to = (channel * taps + tap) * input.channels() + channel / width * depth;
      std::copy_n(&sparse.data[from * size], depth * size, &weights.data.Edit()[to * size]);
    }
  }
  return LayerOf({.window = conv.window, .activation = conv.activation}, std::move(weights), input,
                 output, BiasesOf(graph, conv, first * width, output.channels()));
}

Graph UprightLayer(const Graph& graph, const Operator& op, int columns) {
  Convolution conv = op.kind.Get<Convolution>();
  Tensor input = graph.tensors[op.inputs[0]].Like(), output = graph.tensors[op.output()].Like();
  for (Tensor* tensor : {&input, &output}) {
    tensor->shape = {tensor->batch(), static_cast<int>(tensor->pixels() / columns), columns,
                     tensor->channels()};
  }
  const WindowAxis x = conv.window.x;
  conv.window = {{x.kernel, x.stride, x.dilation / columns, x.pad / columns}, {}};
  Tensor weights = graph.tensors[conv.weights];
  std::swap(weights.shape[1], weights.shape[2]);
  return LayerOf(conv, std::move(weights), input, output,
                 BiasesOf(graph, conv, 0, output.channels()));
}

Graph WidenedLayer(const Graph& graph, const Operator& op, int added) {
  const auto& conv = op.kind.Get<Convolution>();
  Window window = conv.window;
  for (WindowAxis* axis : {&window.y, &window.x}) {
    axis->kernel += added;
    axis->pad += added;
  }
  const Tensor& narrow = graph.tensors[conv.weights];
  const int64_t depth = narrow.channels(), run = conv.window.x.kernel * depth,
                height = conv.window.y.kernel;
  Tensor weights = ZeroWeights(
      narrow, {narrow.shape[0], window.y.kernel, window.x.kernel, narrow.channels()}, false, 0);
  for (int64_t row = 0; row < narrow.shape[0] * height; ++row) {
    const int64_t wide_row = row + (row / height + 1) * added;
    std::copy_n(&narrow.data[row * run], run,
                &weights.data.Edit()[(wide_row * window.x.kernel + added) * depth]);
  }
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  return LayerOf({.window = window, .activation = conv.activation}, std::move(weights), input,
                 output, BiasesOf(graph, conv, 0, output.channels()));
}

Graph UndilatedLayer(const Graph& graph, const Operator& op, int max_kernel) {
  const auto& conv = op.kind.Get<Convolution>();
  const auto& [y, x] = conv.window;
  DeclineUnless(std::max(y.span(), x.span()) <= max_kernel,
                "with its dilation, a kernel side of {} is over the NPU's {}",
                std::max(y.span(), x.span()), max_kernel);
  const Tensor& sparse = graph.tensors[conv.weights];
  const int height = y.span(), width = x.span(), depth = sparse.channels() * SizeOf(sparse.type);
  Tensor weights =
      ZeroWeights(sparse, {sparse.shape[0], height, width, sparse.channels()}, conv.depthwise, 0);
  const uint8_t* next = sparse.data.data();
  for (int64_t kernel = 0; kernel < sparse.shape[0]; ++kernel) {
    for (int row = 0; row < height; row += y.dilation) {
      for (int column = 0; column < width; column += x.dilation, next += depth) {
        std::copy_n(next, depth,
                    &weights.data.Edit()[((kernel * height + row) * width + column) * depth]);
      }
    }
  }
  Convolution plain = conv;
  plain.window = {{height, y.stride, 1, y.pad}, {width, x.stride, 1, x.pad}};
  const Tensor &input = graph.tensors[op.inputs[0]], &output = graph.tensors[op.output()];
  return LayerOf(plain, std::move(weights), input, output,
                 BiasesOf(graph, conv, 0, output.channels()));
}

Affine UniformAffine(const Tensor& input, double scale, double offset) {
  return {std::vector(input.channels(), scale), std::vector(input.channels(), offset)};
}

Graph AffineLayer(const Tensor& input, const Tensor& output, const Affine& affine,
                  Activation activation) {
  Graph graph;
  const TensorId source = graph.Add(input.Like());
  const bool floats = IsFloat(input.type);
  if (!floats)
    graph.tensors[source].quantization = {{input.quantization.scale()},
                                          {input.quantization.zero_point()}};
  std::optional<Convolution> conv = AffineConvolution(graph, source, affine);
  const char* const reason = "its constant is out of proportion to its scales";
  if (!conv) throw Declined(reason);
  conv->activation = activation;
  graph.Apply(*conv, source, output.Like());
  DeclineUnless(floats || RoundBias(graph, graph.operators[0]), "{}", reason);
  return graph;
}

Graph AverageLayer(const Tensor& input, const Tensor& output, const Window& window,
                   Activation activation, int max_kernel) {
  const int side = std::max(window.y.kernel, window.x.kernel);
  DeclineUnless(side <= max_kernel, "a window side of {} is over the NPU's {}", side, max_kernel);
  return BoxLayer(input, output, window, 1.0f / (window.y.kernel * window.x.kernel), activation);
}

Graph BoxLayer(const Tensor& input, const Tensor& output, const Window& window, double weight,
               Activation activation) {
  Tensor weights{
      "box", DataType::kFloat32, {1, window.y.kernel, window.x.kernel, input.channels()}};
  DeclineUnless(weights.elements() <= kMaxLayerWeights, "its weights would grow too large");
  if (IsFloat(input.type)) {
    weights.data = ToBytes(std::vector<float>(weights.elements(), weight));
  } else {
    weights = {weights.name,
               DataType::kInt8,
               weights.shape,
               {{static_cast<float>(weight)}, {0}},
               Bytes(weights.elements(), 1)};
  }
  return LayerOf({.window = window, .depthwise = true, .activation = activation},
                 std::move(weights), input, output);
}

Graph KernelLayer(const Tensor& input, const Tensor& output, const Window& window,
                  const std::vector<double>& kernel) {
  Tensor weights{
      "kernel", DataType::kFloat32, {1, window.y.kernel, window.x.kernel, input.channels()}};
  DeclineUnless(weights.elements() <= kMaxLayerWeights, "its weights would grow too large");
  weights.data = Generate(weights, [&](size_t i) { return kernel[i / input.channels()]; });
  return LayerOf({.window = window, .depthwise = true}, std::move(weights), input, output);
}

Graph SelectingLayer(const Tensor& input, const Tensor& output, const std::vector<int>& sources) {
  Tensor weights = ZeroWeights({"select", IsFloat(input.type) ? input.type : DataType::kInt8},
                               {output.channels(), 1, 1, input.channels()}, false, 0);
  for (size_t i = 0; i < sources.size(); ++i) {
    if (sources[i] >= 0)
      StoreReal(weights, weights.data.Edit(), i * input.channels() + sources[i], 1);
  }
  return LayerOf({}, std::move(weights), input, output);
}

}  // namespace rocket::npu
