// SPDX-License-Identifier: MIT
#include "userspace/graph/validate.h"

#include <cmath>

#include "userspace/base/error.h"

namespace rocket {
namespace {

const Tensor& Find(const Graph& graph, TensorId id) {
  Require(id >= 0 && static_cast<size_t>(id) < graph.tensors.size(), "there is no tensor {}", id);
  return graph.tensors[id];
}

void RequireQuantised(const Tensor& tensor, size_t channels = 1) {
  if (!IsEightBit(tensor.type)) {
    Fail(ErrorKind::kUnsupported, "'{}' is {}; it must be quantised to int8 or uint8", tensor.name,
         Name(tensor.type));
  }
  const size_t scales = tensor.quantization.scales.size();
  Require(scales == 1 || scales == channels, "'{}' has {} scales, not {}", tensor.name, scales,
          channels);
}

void RequireReal(const Tensor& tensor) {
  if (tensor.type != DataType::kFloat32) RequireQuantised(tensor);
}

void RequireShape(const Tensor& tensor, const Shape& shape) {
  Require(tensor.shape == shape, "'{}' has shape {}, not {}", tensor.name, Describe(tensor.shape),
          Describe(shape));
}

class OperatorCheck {
 public:
  OperatorCheck(const Graph& graph, const Operator& op)
      : graph_(graph), input_(Find(graph, op.inputs[0])), output_(Find(graph, op.output)) {}

  void operator()(const Convolution& conv) const {
    CheckWindow(conv.window);
    const int channels = output_.channels();
    const Tensor& weights = Constant(conv.weights);
    RequireQuantised(weights, channels);
    RequireShape(weights, {conv.depthwise ? 1 : channels, conv.window.y.kernel,
                           conv.window.x.kernel, conv.depthwise ? channels : input_.channels()});
    Require(!conv.depthwise || channels % input_.channels() == 0,
            "{} output channels are no multiple of {} input channels", channels, input_.channels());
    if (conv.bias) {
      const Tensor& bias = Constant(*conv.bias);
      Require(bias.type == DataType::kInt32 && bias.elements() == static_cast<size_t>(channels),
              "the bias '{}' must be {} int32 values", bias.name, channels);
    }
  }

  void operator()(const AveragePool& pool) const {
    CheckWindow(pool.window);
    Require(pool.window.y.dilation == 1 && pool.window.x.dilation == 1, "a pool has no dilation");
    Require(output_.channels() == input_.channels(), "{} channels cannot become {}",
            input_.channels(), output_.channels());
  }

  void operator()(const Convert&) const { CheckElementwise(); }

  void operator()(const Reshape&) const {
    Require(input_.type == output_.type && input_.elements() == output_.elements(),
            "{} {} cannot become {} {}", Name(input_.type), Describe(input_.shape),
            Name(output_.type), Describe(output_.shape));
  }

  void operator()(const Softmax& softmax) const {
    CheckElementwise();
    Require(!input_.shape.empty(), "the input is a scalar");
    Require(std::isfinite(softmax.beta), "beta is not a finite number");
  }

 private:
  const Tensor& Constant(TensorId id) const {
    const Tensor& tensor = Find(graph_, id);
    if (tensor.data.empty()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", tensor.name);
    return tensor;
  }

  void CheckElementwise() const {
    RequireReal(input_);
    RequireReal(output_);
    RequireShape(output_, input_.shape);
  }

  void CheckWindow(const Window& window) const {
    for (const Tensor* tensor : {&input_, &output_}) {
      RequireQuantised(*tensor);
      Require(tensor->shape.size() == 4, "'{}' has shape {}, not four dimensions", tensor->name,
              Describe(tensor->shape));
    }
    Require(output_.batch() == input_.batch(), "a batch of {} cannot become {}", input_.batch(),
            output_.batch());
    CheckAxis(window.y, input_.height(), output_.height());
    CheckAxis(window.x, input_.width(), output_.width());
  }

  static void CheckAxis(const WindowAxis& axis, int inputs, int outputs) {
    Validate(axis);
    Require(axis.pad >= 0 && axis.pad < axis.span() && axis.Overhang(inputs, outputs) < axis.span(),
            "some of {} windows lie wholly outside {} input elements", outputs, inputs);
  }

  const Graph& graph_;
  const Tensor& input_;
  const Tensor& output_;
};

}  // namespace

void Validate(const WindowAxis& axis) {
  for (const int value : {axis.kernel, axis.stride, axis.dilation}) {
    Require(value >= 1 && value <= kMaxWindowValue,
            "kernel {}, stride {} and dilation {} must each be 1 to {}", axis.kernel, axis.stride,
            axis.dilation, kMaxWindowValue);
  }
}

void Validate(const Tensor& tensor) {
  Require(tensor.shape.size() <= kMaxRank, "'{}' has more than {} dimensions", tensor.name,
          kMaxRank);
  size_t bytes = SizeOf(tensor.type);
  for (const int size : tensor.shape) {
    Require(size > 0, "'{}' has shape {}; every size must be fixed and positive", tensor.name,
            Describe(tensor.shape));
    bytes *= size;
    Require(bytes <= kMaxTensorBytes, "'{}' is larger than the limit of {} MiB", tensor.name,
            kMaxTensorBytes >> 20);
  }
  Require(tensor.data.empty() || tensor.data.size() == bytes, "'{}' holds {} bytes, not {}",
          tensor.name, tensor.data.size(), bytes);
  if (!IsEightBit(tensor.type)) return;

  const Quantization& quantization = tensor.quantization;
  const size_t zero_points = quantization.zero_points.size();
  Require(zero_points == 1 || zero_points == quantization.scales.size(),
          "'{}' has {} scales but {} zero points", tensor.name, quantization.scales.size(),
          zero_points);
  for (const float scale : quantization.scales) {
    Require(std::isfinite(scale) && scale > 0, "'{}' has scale {}", tensor.name, scale);
  }
  for (const int32_t zero_point : quantization.zero_points) {
    Require(zero_point >= RangeOf(tensor.type).min && zero_point <= RangeOf(tensor.type).max,
            "'{}' has zero point {}, which is no {}", tensor.name, zero_point, Name(tensor.type));
  }
}

void Validate(const Graph& graph) {
  std::vector<bool> written;
  size_t total = 0;
  for (const Tensor& tensor : graph.tensors) {
    Validate(tensor);
    written.push_back(!tensor.data.empty());
    total += tensor.bytes();
  }
  Require(total <= kMaxGraphBytes, "the tensors together are larger than the limit of {} MiB",
          kMaxGraphBytes >> 20);

  const auto write = [&](TensorId id) {
    const Tensor& tensor = Find(graph, id);
    Require(!written[id], "'{}' is written twice", tensor.name);
    written[id] = true;
  };
  const auto read = [&](TensorId id) {
    const Tensor& tensor = Find(graph, id);
    Require(written[id], "'{}' is read before it is written", tensor.name);
  };
  for (const TensorId id : graph.inputs) write(id);
  for (size_t i = 0; i < graph.operators.size(); ++i) {
    const Operator& op = graph.operators[i];
    WithContext(fmt::format("operator {} ({})", i, Name(op)), [&] {
      Require(op.inputs.size() == 1, "it takes one input, not {}", op.inputs.size());
      read(op.inputs[0]);
      write(op.output);
      std::visit(OperatorCheck(graph, op), op.kind);
    });
  }
  Require(!graph.outputs.empty(), "the network has no output");
  for (const TensorId id : graph.outputs) read(id);
}

}  // namespace rocket
