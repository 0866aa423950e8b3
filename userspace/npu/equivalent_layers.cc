// SPDX-License-Identifier: MIT
#include "userspace/npu/equivalent_layers.h"

#include <algorithm>

#include "userspace/base/derived.h"
#include "userspace/base/function_ref.h"
#include "userspace/ir/recipe.h"
#include "userspace/npu/decline.h"

namespace rocket::npu {
namespace {

constexpr int64_t kMaxLayerWeights = 16 << 20;

// Returns the biases of `count` channels of `conv` from `first` on, if it has any.
Bytes BiasesOf(const Graph& graph, const Convolution& conv, int first, int count) {
  if (!conv.bias) return {};
  return ToBytes(ByteView(graph.tensors[*conv.bias].data).subspan(4 * first, 4 * count));
}

// Returns weights in the encoding of `model`, from its channel `first` on. They are 0 but for those
// that `place` writes, which may depend on the model's and on what `recipe` spells out.
Tensor SparseWeights(const Tensor& model, const Shape& shape, bool depthwise, int first,
                     const std::string& recipe, FunctionRef<ByteSpan> place) {
  DeclineUnless(ElementCount(shape) <= kMaxLayerWeights, "its weights would grow too large");
  Tensor weights{model.name, model.type, shape};
  const size_t channels = IsFloat(model.type) ? 0 : depthwise ? shape[3] : shape[0];
  for (size_t channel = 0; channel < channels; ++channel) {
    weights.quantization.scales.push_back(model.quantization.scale(first + channel));
    weights.quantization.zero_points.push_back(model.quantization.zero_point(first + channel));
  }
  weights.data = Derive(model.data, recipe + EncodingOf(model) + EncodingOf(weights), [&] {
    Bytes data(weights.bytes());
    for (size_t i = 0, count = data.size(); channels > 0 && i < count; ++i)
      data[i] = weights.quantization.zero_points[depthwise ? i % channels : i / (count / channels)];
    place(data);
    return data;
  });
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

  const auto place = [&](ByteSpan data) {
    for (int64_t channel = 0; channel < output.channels(); ++channel) {
      const int64_t source = first * width + channel;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t from =
            conv.depthwise ? tap * sparse.channels() + source : (source * taps + tap) * depth;
        const int64_t to = (channel * taps + tap) * input.channels() + channel / width * depth;
        std::copy_n(&sparse.data[from * size], depth * size, &data[to * size]);
      }
    }
  };
  Tensor weights = SparseWeights(
      sparse, {output.channels(), sparse.shape[1], sparse.shape[2], input.channels()}, false,
      first * width, "groups " + Describe({conv.depthwise, groups, first}), place);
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
  const auto place = [&](ByteSpan data) {
    for (int64_t row = 0; row < narrow.shape[0] * height; ++row) {
      const int64_t wide_row = row + (row / height + 1) * added;
      std::copy_n(&narrow.data[row * run], run,
                  &data[(wide_row * window.x.kernel + added) * depth]);
    }
  };
  Tensor weights =
      SparseWeights(narrow, {narrow.shape[0], window.y.kernel, window.x.kernel, narrow.channels()},
                    false, 0, "widened", place);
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
  const auto place = [&](ByteSpan data) {
    const uint8_t* next = sparse.data.data();
    for (int64_t kernel = 0; kernel < sparse.shape[0]; ++kernel) {
      for (int row = 0; row < height; row += conv.window.y.dilation) {
        for (int column = 0; column < width; column += conv.window.x.dilation, next += depth) {
          std::copy_n(next, depth, &data[((kernel * height + row) * width + column) * depth]);
        }
      }
    }
  };
  Tensor weights =
      SparseWeights(sparse, {sparse.shape[0], height, width, sparse.channels()}, conv.depthwise, 0,
                    conv.depthwise ? "undilated depthwise" : "undilated", place);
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
  const Tensor model{"select", IsFloat(input.type) ? input.type : DataType::kInt8};
  const auto place = [&](ByteSpan data) {
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] >= 0) StoreReal(model, data, i * input.channels() + sources[i], 1);
    }
  };
  Tensor weights =
      SparseWeights(model, {output.channels(), 1, 1, input.channels()}, false, 0, "", place);
  return LayerOf({}, std::move(weights), input, output);
}

}  // namespace rocket::npu
