// SPDX-License-Identifier: MIT
#include "userspace/ir/validate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "userspace/base/error.h"
#include "userspace/ir/matrices.h"

namespace rocket {
namespace {

const Tensor& Find(std::span<const Tensor> tensors, TensorId id) {
  Require(id >= 0 && static_cast<size_t>(id) < tensors.size(), "there is no tensor {}", id);
  return tensors[id];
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
  if (!IsFloat(tensor.type)) RequireQuantised(tensor);
}

void RequireShape(const Tensor& tensor, const Shape& shape) {
  Require(tensor.shape == shape, "'{}' has shape {}, not {}", tensor.name, Describe(tensor.shape),
          Describe(shape));
}

class OperatorCheck {
 public:
  OperatorCheck(std::span<const Tensor> tensors, const Operator& op)
      : tensors_(tensors), op_(op), input_(Input(0)), output_(Find(tensors, op.output())) {}

  void operator()(const Convolution& conv) const {
    CheckWindow(conv.window);
    const int channels = output_.channels();
    const int groups = conv.depthwise ? input_.channels() : conv.groups;
    Require(!conv.depthwise || channels % groups == 0,
            "{} output channels are no multiple of {} input channels", channels, groups);
    Require(groups > 0 && channels % groups == 0 && input_.channels() % groups == 0,
            "{} and {} channels do not make {} groups", input_.channels(), channels, groups);
    const Tensor& weights = Constant(conv.weights);
    const bool floats = weights.type == DataType::kFloat32 && input_.type == DataType::kFloat32;
    if (!floats) {
      RequireQuantised(input_);
      RequireQuantised(weights, channels);
    }
    RequireShape(weights,
                 {conv.depthwise ? 1 : channels, conv.window.y.kernel, conv.window.x.kernel,
                  conv.depthwise ? channels : input_.channels() / groups});
    RequireWork(MultiplyAccumulates(tensors_, op_));
    if (!conv.bias) return;
    const Tensor& bias = Constant(*conv.bias);
    const DataType type =
        floats || bias.type == DataType::kFloat32 ? DataType::kFloat32 : DataType::kInt32;
    Require(bias.type == type && bias.elements() == static_cast<size_t>(channels),
            "the bias '{}' must be {} {} values", bias.name, channels, Name(type));
  }

  void operator()(const AveragePool& pool) const { CheckPool(pool.window); }
  void operator()(const MaxPool& pool) const { CheckPool(pool.window, true); }
  void operator()(const Convert&) const { RequireShape(output_, input_.shape); }
  void operator()(const Cast&) const { RequireShape(output_, input_.shape); }

  void operator()(const Reshape&) const {
    Require(input_.type == output_.type && input_.elements() == output_.elements(),
            "{} {} cannot become {} {}", Name(input_.type), Describe(input_.shape),
            Name(output_.type), Describe(output_.shape));
  }

  void operator()(const Softmax& softmax) const {
    RequireReal(input_);
    RequireReal(output_);
    RequireShape(output_, input_.shape);
    Require(!input_.shape.empty(), "the input is a scalar");
    if (softmax.axis != -1) CheckAxis(softmax.axis);
    Require(std::isfinite(softmax.beta), "beta is not a finite number");
    if (op_.inputs.size() > 1) RequireShape(input_, BroadcastShape(input_.shape, Input(1).shape));
  }

  void operator()(const Unary& unary) const {
    RequireShape(output_, input_.shape);
    Require(!std::isnan(unary.a) && !std::isnan(unary.b), "a parameter is not a number");
  }

  void operator()(const Lookup& lookup) const {
    RequireShape(output_, input_.shape);
    Require(IsEightBit(input_.type) && IsEightBit(output_.type) && lookup.table.size() == 256,
            "a table has 256 entries, and tensors of eight bits");
  }

  void operator()(const Binary&) const {
    RequireShape(output_, BroadcastShape(input_.shape, Input(1).shape));
  }

  void operator()(const Reduce& reduce) const { CheckReduction(reduce.axes); }

  void operator()(const ArgMax& arg_max) const {
    CheckReduction({arg_max.axis});
    Require(output_.type == DataType::kInt32 || output_.type == DataType::kInt64,
            "'{}' must be int32 or int64", output_.name);
  }

  void operator()(const Concatenate& join) const {
    CheckAxis(join.axis);
    RequireSameRank(output_);
    int64_t total = 0;
    for (size_t i = 0; i < op_.inputs.size(); ++i) {
      RequireSameRank(Input(i));
      Shape shape = output_.shape;
      total += shape[join.axis] = Input(i).shape[join.axis];
      RequireShape(Input(i), shape);
    }
    Require(total == output_.shape[join.axis], "its inputs add up to {} along axis {}, not {}",
            total, join.axis, output_.shape[join.axis]);
  }

  void operator()(const Slice& slice) const {
    for (const Shape* list : {&slice.begin, &slice.step, &slice.size}) RequireOneForEachAxis(*list);
    for (int axis = 0; axis < input_.rank(); ++axis) {
      const int size = slice.size[axis];
      const int64_t last = slice.begin[axis] + (int64_t{size} - 1) * slice.step[axis];
      const auto inside = [&](int64_t at) { return at >= 0 && at < input_.shape[axis]; };
      Require(size > 0 && inside(slice.begin[axis]) && inside(last),
              "it is empty, or reaches outside the input, along axis {}", axis);
    }
    Validate(Tensor{output_.name, output_.type, slice.size});
    RequireElements(slice.size);
  }

  void operator()(const Pad& pad) const {
    RequireSameRank(output_);
    RequireOneForEachAxis(pad.before);
    RequireOneForEachAxis(pad.step);
    for (const int step : pad.step) Require(step > 0, "a step of {} is not positive", step);
    Require(op_.inputs.size() == 1 || Input(1).elements() == 1, "it pads with several values");
  }

  void operator()(const Transpose& transpose) const {
    std::vector<int> axes(input_.rank());
    std::iota(axes.begin(), axes.end(), 0);
    Require(std::is_permutation(axes.begin(), axes.end(), transpose.order.begin(),
                                transpose.order.end()),
            "its order does not name each of {} axes once", axes.size());
    Shape shape;
    for (const int axis : transpose.order) shape.push_back(input_.shape[axis]);
    RequireShape(output_, shape);
  }

  void operator()(const Resize& resize) const {
    Require(input_.rank() == 4 && output_.rank() == 4, "its input and output need four dimensions");
    RequireShape(output_, {input_.batch(), output_.height(), output_.width(), input_.channels()});
    for (const double value : {resize.y.origin, resize.y.step, resize.x.origin, resize.x.step}) {
      Require(std::abs(value) <= INT32_MAX, "its scale is no usable number");
    }
    Require((resize.y.picks.empty() || std::ssize(resize.y.picks) == output_.height()) &&
                (resize.x.picks.empty() || std::ssize(resize.x.picks) == output_.width()),
            "it does not pick one input for each output");
  }

  void operator()(const Gather& gather) const {
    const Tensor& indices = Input(1);
    CheckAxis(gather.axis);
    Require(gather.depth > 0 && gather.depth <= input_.rank() - gather.axis &&
                indices.elements() % gather.depth == 0,
            "its indices cannot pick along {} axes", gather.depth);
    Require(indices.type == DataType::kInt32 || indices.type == DataType::kInt64,
            "'{}' must be int32 or int64", indices.name);
    Shape shape = input_.shape;
    std::fill_n(&shape[gather.axis], gather.depth, 1);
    shape[gather.axis] = indices.elements() / gather.depth;
    RequireElements(shape);
  }

  void operator()(const Detect& detect) const {
    Require(detect.max_detections > 0 && detect.max_detections <= kMaxDetections &&
                detect.max_per_class >= 0,
            "it must keep 1 to {} detections", kMaxDetections);
    Require(input_.rank() == 3 && input_.batch() == 1 && input_.channels() >= 4,
            "its box codes have shape {}, not 1xNx4", Describe(input_.shape));
    Require(detect.classes > 0, "it has {} classes", detect.classes);
    const bool background = Input(1).channels() > detect.classes;
    RequireShape(Input(1), {1, input_.width(), detect.classes + background});
    RequireShape(Input(2), {input_.width(), 4});
    Require(detect.code_scales.size() == 4, "it needs four scales");
    for (const float scale : detect.code_scales) Require(scale > 0, "a scale is {}", scale);
    Require(output_.type == DataType::kFloat32, "'{}' must be float32", output_.name);
    RequireElements({6 * detect.max_detections + 1});
  }

  void operator()(const MatMul& product) const {
    const Tensor& right = Input(1);
    for (const Tensor* tensor : {&input_, &right, &output_}) RequireReal(*tensor);
    Require(input_.rank() >= 1 && right.rank() >= 2, "its inputs are no matrices");
    const MatmulShape shape = MatmulShapeOf(input_, right, product.transposed);
    Require(shape.depth == (product.transposed ? right.channels() : MatrixRows(right)) &&
                (shape.batch == 1 ||
                 (input_.rank() == right.rank() &&
                  std::equal(right.shape.begin(), right.shape.end() - 2, input_.shape.begin()))),
            "{} and {} cannot be multiplied", Describe(input_.shape), Describe(right.shape));
    RequireElements({shape.batch, shape.rows, shape.columns});
    RequireWork(1.0 * output_.elements() * shape.depth);
  }

  void operator()(const Norm& norm) const {
    RequireReal(input_);
    RequireReal(output_);
    RequireShape(output_, input_.shape);
    Require(std::ssize(norm.gamma) == input_.channels() && norm.beta.size() == norm.gamma.size(),
            "its gamma and beta must each have {} values", input_.channels());
    Require(std::isfinite(norm.epsilon) && norm.epsilon >= 0, "its epsilon is {}", norm.epsilon);
    Require(!norm.spread || (norm.spread->min_deviation > 0 &&
                             norm.spread->max_deviation >= norm.spread->min_deviation &&
                             std::isfinite(norm.spread->max_deviation + norm.spread->max_distance)),
            "the spread of its rows makes no sense");
  }

  void operator()(const Attention&) const {
    for (size_t i = 0; i < op_.inputs.size(); ++i) {
      Require(Input(i).rank() >= 2 || i == 3, "its inputs are no matrices");
    }
    const Graph steps = AttentionSteps(tensors_, op_);
    for (const Operator& step : steps.operators) {
      Validate(steps.tensors[step.output()]);
      Validate(steps.tensors, step);
    }
  }

  void operator()(const Halves&) const {
    const bool narrows = input_.type == DataType::kFloat32;
    const Tensor &floats = narrows ? input_ : output_, &halves = narrows ? output_ : input_;
    Require(floats.type == DataType::kFloat32 && halves.type == DataType::kInt8 &&
                halves.elements() == 2 * floats.elements(),
            "'{}' does not hold the halves of '{}'", halves.name, floats.name);
  }

  void operator()(const Where&) const {
    RequireShape(output_,
                 BroadcastShape(input_.shape, BroadcastShape(Input(1).shape, Input(2).shape)));
  }

 private:
  const Tensor& Input(size_t index) const { return Find(tensors_, op_.inputs[index]); }

  const Tensor& Constant(TensorId id) const {
    const Tensor& tensor = Find(tensors_, id);
    if (tensor.data.empty()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", tensor.name);
    return tensor;
  }

  static void RequireWork(double work) {
    Require(work <= kMaxOperatorWork, "it takes more than the limit of {:.0f} operations",
            kMaxOperatorWork);
  }

  void RequireSameRank(const Tensor& tensor) const {
    Require(tensor.rank() == input_.rank(), "'{}' has shape {}, not {} dimensions", tensor.name,
            Describe(tensor.shape), input_.rank());
  }

  void RequireOneForEachAxis(const Shape& list) const {
    Require(list.size() == input_.shape.size(), "it gives {} values for {} axes", list.size(),
            input_.rank());
  }

  void RequireElements(const Shape& shape) const {
    Require(output_.elements() == ElementCount(shape), "'{}' has shape {}, not that of {}",
            output_.name, Describe(output_.shape), Describe(shape));
  }

  void CheckAxis(int axis) const {
    Require(axis >= 0 && axis < input_.rank(), "'{}' has no axis {}", input_.name, axis);
  }

  void CheckReduction(const std::vector<int>& axes) const {
    Shape shape = input_.shape;
    int before = -1;
    for (const int axis : axes) {
      CheckAxis(axis);
      Require(axis > std::exchange(before, axis), "its axes do not rise");
      shape[axis] = 1;
    }
    RequireElements(shape);
  }

  void CheckPool(const Window& window, bool takes_integers = false) const {
    CheckWindow(window, takes_integers);
    Require(window.y.dilation == 1 && window.x.dilation == 1, "a pool has no dilation");
    Require(output_.channels() == input_.channels(), "{} channels cannot become {}",
            input_.channels(), output_.channels());
    RequireWork(1.0 * output_.elements() * window.y.kernel * window.x.kernel);
  }

  void CheckWindow(const Window& window, bool takes_integers = false) const {
    for (const Tensor* tensor : {&input_, &output_}) {
      if (!takes_integers || !IsEightBit(tensor->type)) RequireReal(*tensor);
    }
    RequireSameRank(output_);
    Require(output_.batch() == input_.batch(), "a batch of {} cannot become {}", input_.batch(),
            output_.batch());
    CheckWindowAxis(window.y, input_.height(), output_.height());
    CheckWindowAxis(window.x, input_.width(), output_.width());
  }

  static void CheckWindowAxis(const WindowAxis& axis, int inputs, int outputs) {
    Validate(axis);
    Require(axis.Touches(inputs, outputs),
            "some of {} windows lie wholly outside {} input elements", outputs, inputs);
  }

  std::span<const Tensor> tensors_;
  const Operator& op_;
  const Tensor& input_;
  const Tensor& output_;
};

// Of the counts that it takes, the nearest to what it has.
size_t InputCount(const Operator& op) {
  const auto between = [&](size_t least, size_t most) {
    return std::clamp(op.inputs.size(), least, most);
  };
  if (op.As<Concatenate>()) return between(1, SIZE_MAX);
  if (op.As<Softmax>() || op.As<Pad>()) return between(1, 2);
  if (op.As<Attention>()) return between(3, 4);
  if (op.As<Detect>() || op.As<Where>()) return 3;
  return op.As<Binary>() || op.As<Gather>() || op.As<MatMul>() ? 2 : 1;
}

}  // namespace

void Validate(std::span<const Tensor> tensors, const Operator& op) {
  const size_t count = InputCount(op);
  Require(op.inputs.size() == count, "it takes {} input(s), not {}", count, op.inputs.size());
  const auto has_one_scale = [&](TensorId id) {
    const Tensor& tensor = Find(tensors, id);
    if (tensor.quantised()) RequireQuantised(tensor);
  };
  Require(op.outputs.size() == 1, "it has 1 output, not {}", op.outputs.size());
  std::ranges::for_each(op.inputs, has_one_scale);
  std::ranges::for_each(op.outputs, has_one_scale);
  std::visit(OperatorCheck(tensors, op), op.kind);
}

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
  Require(graph.operators.size() <= kMaxOperators, "it has more than the limit of {} operators",
          kMaxOperators);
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
    const Tensor& tensor = Find(graph.tensors, id);
    Require(!written[id], "'{}' is written twice", tensor.name);
    written[id] = true;
  };
  const auto read = [&](TensorId id) {
    const Tensor& tensor = Find(graph.tensors, id);
    Require(written[id], "'{}' is read before it is written, or in a cycle", tensor.name);
  };
  for (const TensorId id : graph.inputs) write(id);
  for (size_t i = 0; i < graph.operators.size(); ++i) {
    const Operator& op = graph.operators[i];
    WithContext(fmt::format("operator {} ({})", i, Name(op)), [&] {
      for (const TensorId id : op.inputs) read(id);
      for (const TensorId id : op.outputs) write(id);
      Validate(graph.tensors, op);
    });
  }
  Require(!graph.outputs.empty(), "the network has no output");
  for (const TensorId id : graph.outputs) read(id);
}

}  // namespace rocket
