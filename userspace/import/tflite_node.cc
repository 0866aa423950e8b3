// SPDX-License-Identifier: MIT
#include "userspace/import/tflite_node.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "userspace/base/error.h"
#include "userspace/graph/validate.h"

namespace rocket {
namespace {

using tflite::Builtin;

class NodeImporter {
 public:
  using Handler = std::function<void(NodeImporter&)>;
  static const std::map<Builtin, Handler>& Handlers();

  NodeImporter(Builder& builder, const TfliteNode& node)
      : builder_(builder), node_(node), options_(node.options) {}

  std::vector<TensorId> Run() && {
    if (options_.exotic) Fail(ErrorKind::kUnsupported, "one of its options is not supported");
    Handlers().at(node_.code)(*this);
    Require(results_.size() == node_.outputs.size(), "it has {} outputs, not {}",
            node_.outputs.size(), results_.size());
    return std::move(results_);
  }

 private:
  bool Has(size_t index) const { return index < node_.inputs.size() && node_.inputs[index] >= 0; }

  TensorId Id(size_t index) const {
    Require(Has(index), "there is no input {}", index);
    return node_.inputs[index];
  }

  Tensor In(size_t index) const { return builder_[Id(index)].Like(); }

  // The next that has no result yet.
  Tensor Out() const {
    Require(results_.size() < node_.outputs.size(), "there is no output {}", results_.size());
    return node_.outputs[results_.size()];
  }

  std::vector<int64_t> Numbers(size_t index, int count = -1) const {
    builder_.Spend(In(index).bytes());
    std::vector<int64_t> numbers = Integers(builder_[Id(index)]);
    Require(count < 0 || numbers.size() == static_cast<size_t>(count),
            "'{}' holds {} values, not {}", In(index).name, numbers.size(), count);
    return numbers;
  }

  void Emit(const Operator::Kind& kind, std::vector<TensorId> inputs) {
    results_.push_back(builder_.Append(kind, std::move(inputs), Out()));
  }
  void Emit(const Operator::Kind& kind) { Emit(kind, {Id(0)}); }

  // Works out the padding, and checks the shapes against it.
  Window Padded(Window window, const Shape& in, const Shape& out) const {
    Require(in.size() == 4 && out.size() == 4, "its input and output need four dimensions");
    Validate(window.y);
    Validate(window.x);
    const int height = ApplyPadding(options_.padding, in[1], window.y);
    const int width = ApplyPadding(options_.padding, in[2], window.x);
    Require(out[1] == height && out[2] == width, "its output is {}x{}, but its window gives {}x{}",
            out[1], out[2], height, width);
    return window;
  }

  // The weights are always input 1.
  Convolution Weighted(size_t input, size_t bias, int rank, bool depthwise = false) {
    Convolution conv{Id(1), {}, options_.window, depthwise, options_.activation};
    const Tensor weights = In(1);
    const int axis = depthwise ? 3 : 0;
    Require(weights.rank() == rank, "its weights need {} dimensions", rank);
    Require(weights.quantization.scales.size() <= 1 || node_.scale_axes[1] == axis,
            "its weights have scales along axis {}, not for each output channel",
            node_.scale_axes[1]);
    if (In(input).type == DataType::kFloat32 && weights.quantised()) {
      conv.weights = builder_.Add(Dequantised(builder_[conv.weights], axis));
    }
    if (Has(bias)) conv.bias = Id(bias);
    if (rank == 4) {
      conv.window.y.kernel = weights.shape[1];
      conv.window.x.kernel = weights.shape[2];
    }
    return conv;
  }

  void Convolve() {
    Convolution conv = Weighted(0, 2, 4, node_.code == Builtin::DEPTHWISE_CONV_2D);
    conv.window = Padded(conv.window, In(0).shape, Out().shape);
    if (!conv.depthwise) conv.groups = std::max(In(0).channels() / In(1).channels(), 1);
    Emit(conv);
  }

  void ConvolveTransposed() {
    Convolution conv = Weighted(2, 3, 4);
    conv.window = Padded(conv.window, Out().shape, In(2).shape);
    results_.push_back(builder_.AppendTransposedConvolution(conv, Id(2), Out()));
  }

  void FullyConnect() {
    Convolution conv = Weighted(0, 2, 2);
    conv.matrix = true;
    const int units = In(1).shape[0], depth = In(1).shape[1];
    Tensor weights = builder_[conv.weights];
    weights.shape = {units, 1, 1, depth};
    conv.weights = builder_.Add(std::move(weights));
    Tensor output = Out();
    if (In(0).channels() == depth && In(0).rank() == output.rank()) return Emit(conv);
    const int rows = In(0).elements() / depth;
    output.shape = {rows, units};
    const TensorId input = builder_.Reshaped(Id(0), {rows, depth});
    results_.push_back(builder_.Reshaped(builder_.Append(conv, {input}, output), Out().shape));
  }

  // With the matrices that `batch` asks for.
  TensorId Broadcast(TensorId id, Shape batch) {
    Tensor wide = builder_[id].Like();
    batch.insert(batch.end(), wide.shape.end() - 2, wide.shape.end());
    if (Product(batch) == wide.elements()) return builder_.Reshaped(id, batch);
    wide.shape = batch;
    Validate(wide);
    builder_.Spend(wide.elements());
    const TensorId zeros =
        builder_.Add({"zeros", DataType::kInt8, batch, {}, Bytes(wide.elements())});
    return builder_.Append(Binary{Binary::Function::kAdd}, {id, zeros}, wide);
  }

  void Multiply() {
    Require(In(0).rank() >= 2 && In(1).rank() >= 2, "its inputs are no matrices");
    TensorId left = Id(0), right = Id(1);
    if (options_.flip_left) {
      Tensor flipped = In(0);
      Transpose swap{std::vector<int>(flipped.rank())};
      std::iota(swap.order.begin(), swap.order.end(), 0);
      for (Shape* list : {&swap.order, &flipped.shape}) std::swap(list->back(), list->end()[-2]);
      left = builder_.Append(swap, {left}, flipped);
    }
    if (In(1).quantization.scales.size() > 1 && builder_[right].constant()) {
      right = builder_.Add(Dequantised(builder_[right], node_.scale_axes[1]));
    }
    const Shape a = In(0).shape, b = In(1).shape, right_batch(b.begin(), b.end() - 2);
    if (Product(right_batch) > 1) {
      const Shape batch = BroadcastShape({a.begin(), a.end() - 2}, right_batch);
      left = Broadcast(left, batch);
      right = Broadcast(right, batch);
    }
    Emit(MatMul{options_.flip_right}, {left, right});
  }

  template <typename Pool>
  void Pooling() {
    Emit(Pool{Padded(options_.window, In(0).shape, Out().shape), options_.activation});
  }

  void Dequantise() {
    if (!builder_[Id(0)].constant()) return Emit(Convert{});
    Emit(Convert{}, {builder_.Add(Dequantised(builder_[Id(0)], node_.scale_axes[0]))});
  }

  void Reduction(Reduce::Function function) {
    std::set<int> axes;
    for (const int64_t axis : Numbers(1)) axes.insert(ResolveAxis(axis, In(0).rank()));
    Emit(Reduce{function, {axes.begin(), axes.end()}});
  }

  void Join() {
    if (options_.activation != Activation::kNone) {
      Fail(ErrorKind::kUnsupported, "a fused activation is not supported");
    }
    const int axis = ResolveAxis(options_.axis, Out().rank());
    std::vector<TensorId> parts;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      Shape shape = In(i).shape;
      if (node_.code == Builtin::PACK) {
        Require(axis <= In(i).rank(), "'{}' has too few dimensions", In(i).name);
        shape.insert(shape.begin() + axis, 1);
      }
      parts.push_back(builder_.Reshaped(Id(i), shape));
    }
    Emit(Concatenate{axis}, parts);
  }

  // The outputs' sizes say where the cuts are.
  void Divide(size_t input, int64_t signed_axis) {
    const Tensor whole = In(input);
    const int axis = ResolveAxis(signed_axis, whole.rank());
    Slice slice = WholeOf(whole.shape);
    const size_t across = whole.elements() / whole.shape[axis];
    while (results_.size() < node_.outputs.size()) {
      slice.size[axis] = Out().elements() / across;
      Emit(slice, {Id(input)});
      slice.begin[axis] += slice.size[axis];
    }
    Require(slice.begin[axis] == whole.shape[axis], "its outputs do not add up to its input");
  }

  void Cut() {
    const int rank = In(0).rank();
    Slice slice{ToShape(Numbers(1, rank)), Shape(rank, 1), ToShape(Numbers(2, rank))};
    for (int axis = 0; axis < rank; ++axis) {
      if (slice.size[axis] != -1 || slice.begin[axis] < 0) continue;
      slice.size[axis] = In(0).shape[axis] - slice.begin[axis];
    }
    Emit(slice);
  }

  void CutStrided() {
    const Shape shape = In(0).shape, begin = ToShape(Numbers(1));
    const int axes = begin.size();
    Require(begin.size() <= shape.size(), "it slices {} of {} axes", axes, shape.size());
    const Shape end = ToShape(Numbers(2, axes)), step = ToShape(Numbers(3, axes));
    Slice slice = WholeOf(shape);
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t far = step[axis] > 0 ? INT32_MAX : INT32_MIN;
      const bool shrinks = options_.shrink_mask >> axis & 1;
      SliceAxis(slice, axis, shape[axis], options_.begin_mask >> axis & 1 ? -far : begin[axis],
                shrinks || (options_.end_mask >> axis & 1) ? far : end[axis], step[axis]);
      if (shrinks) slice.size[axis] = 1;
    }
    Emit(slice);
  }

  void Surround() {
    const Tensor input = In(0), output = Out();
    const std::vector<int64_t> amounts = Numbers(1, 2 * input.rank());
    Pad pad{{}, Shape(input.rank(), 1)};
    for (int axis = 0; axis < input.rank(); ++axis) {
      const Shape pair = ToShape({amounts[2 * axis], amounts[2 * axis + 1]});
      Require(axis < output.rank() &&
                  int64_t{pair[0]} + input.shape[axis] + pair[1] == output.shape[axis],
              "its amounts do not give the shape {}", Describe(output.shape));
      pad.before.push_back(pair[0]);
    }
    if (Has(2)) {
      const Tensor& value = builder_[Id(2)];
      if (!value.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", value.name);
      pad.value = RealAt(value, value.data, 0);
    }
    Emit(pad);
  }

  void Permute() {
    Transpose transpose;
    for (const int64_t axis : Numbers(1, In(0).rank())) {
      transpose.order.push_back(ResolveAxis(axis, In(0).rank()));
    }
    Emit(transpose);
  }

  void MoveBlocks() {
    const bool to_depth = node_.code == Builtin::SPACE_TO_DEPTH;
    const Tensor deep = to_depth ? Out() : In(0), wide = to_depth ? In(0) : Out();
    Require(deep.rank() == 4 && wide.rank() == 4, "its input and output need four dimensions");
    const int block = options_.block_size;
    const Shape of_wide = {deep.batch(), deep.shape[1], block,
                           deep.width(), block,         wide.channels()};
    const Shape of_deep = {deep.batch(), deep.shape[1], deep.width(),
                           block,        block,         wide.channels()};
    Tensor moved = Out();
    moved.shape = to_depth ? of_deep : of_wide;
    const TensorId blocks = builder_.Reshaped(Id(0), to_depth ? of_wide : of_deep);
    Emit(Reshape{}, {builder_.Append(Transpose{{0, 1, 3, 2, 4, 5}}, {blocks}, moved)});
  }

  void Scale() {
    const bool linear = node_.code == Builtin::RESIZE_BILINEAR;
    const auto axis = [&](double inputs, double outputs) {
      const bool corners = options_.align_corners && outputs > 1;
      const double step = corners ? (inputs - 1) / (outputs - 1) : inputs / outputs;
      double origin = options_.half_pixel ? step / 2 - (linear ? 0.5 : 0) : 0;
      // A position that is a whole number must not fall just below it.
      if (!linear) origin += (options_.align_corners ? 0.5 : 0) + 0x1p-24;
      return Resize::Axis{origin, step};
    };
    Emit(Resize{linear, axis(In(0).height(), Out().height()), axis(In(0).width(), Out().width())});
  }

  void Measure() {
    const Shape shape = In(0).shape;
    const TensorId sizes =
        builder_.Add(IntegerConstant(Out().name, {In(0).rank()}, {shape.begin(), shape.end()}));
    Emit(Cast{}, {sizes});
  }

  void Detection() {
    const ByteView bytes = node_.custom_options;
    // The reader loads whole words, so it gets an aligned copy.
    const Bytes copy(bytes.begin(), bytes.end());
    std::vector<uint8_t> seen;
    Require(copy.size() >= 3 && flexbuffers::VerifyBuffer(copy.data(), copy.size(), &seen) &&
                flexbuffers::GetRoot(copy).IsMap(),
            "its options are damaged");
    const flexbuffers::Map map = flexbuffers::GetRoot(copy).AsMap();
    const auto number = [&](const char* key, std::optional<double> otherwise = {}) {
      const flexbuffers::Reference value = map[key];
      if (value.IsNull() && otherwise) return *otherwise;
      Require((value.IsNumeric() || value.IsBool()) && std::abs(value.AsDouble()) <= INT32_MAX,
              "its option {} is missing or out of range", key);
      return value.AsDouble();
    };
    if (number("max_classes_per_detection") != 1) {
      Fail(ErrorKind::kUnsupported, "more than one class for a detection is not supported");
    }
    Detect detect;
    detect.most = number("max_detections");
    detect.classes = number("num_classes");
    detect.most_of_a_class =
        number("use_regular_nms", 0) != 0 ? number("detections_per_class", 100) : 0;
    detect.least_score = number("nms_score_threshold");
    detect.most_overlap = number("nms_iou_threshold");
    for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
      detect.code_scales.push_back(number(key));
    }
    const int most = std::clamp(detect.most, 1, kMaxDetections);
    const TensorId all = builder_.Append(detect, {Id(0), Id(1), Id(2)},
                                         {"detections", DataType::kFloat32, {6 * most + 1}});
    // Files leave these shapes out.
    int start = 0;
    for (const Shape& shape : {Shape{1, most, 4}, {1, most}, {1, most}, {1}}) {
      const int size = Product(shape);
      results_.push_back(builder_.Append(Slice{{start}, {1}, {size}}, {all},
                                         {Out().name, DataType::kFloat32, shape}));
      start += size;
    }
  }

  Builder& builder_;
  const TfliteNode& node_;
  const TfliteOptions& options_;
  std::vector<TensorId> results_;
};

const std::map<Builtin, NodeImporter::Handler>& NodeImporter::Handlers() {
  using Self = NodeImporter;
  using One = Unary::Function;
  using Two = Binary::Function;
  const auto plain = [](const Operator::Kind& kind) { return [kind](Self& s) { s.Emit(kind); }; };
  const auto binary = [](Two function) {
    return [=](Self& s) { s.Emit(Binary{function, s.options_.activation}, {s.Id(0), s.Id(1)}); };
  };
  const auto reduce = [](Reduce::Function function) {
    return [=](Self& s) { s.Reduction(function); };
  };
  static const std::map<Builtin, Handler> handlers = {
      {Builtin::ABS, plain(Unary{One::kAbs})},
      {Builtin::ADD, binary(Two::kAdd)},
      {Builtin::ARG_MAX,
       [](Self& s) { s.Emit(ArgMax{ResolveAxis(s.Numbers(1, 1)[0], s.In(0).rank())}); }},
      {Builtin::AVERAGE_POOL_2D, &Self::Pooling<AveragePool>},
      {Builtin::BATCH_MATMUL, &Self::Multiply},
      {Builtin::CAST, plain(Cast{})},
      {Builtin::CONCATENATION, &Self::Join},
      {Builtin::CONV_2D, &Self::Convolve},
      {Builtin::CUSTOM, &Self::Detection},
      {Builtin::DEPTH_TO_SPACE, &Self::MoveBlocks},
      {Builtin::DEPTHWISE_CONV_2D, &Self::Convolve},
      {Builtin::DEQUANTIZE, &Self::Dequantise},
      {Builtin::DIV, binary(Two::kDivide)},
      {Builtin::ELU, plain(Unary{One::kElu, 1})},
      {Builtin::EMBEDDING_LOOKUP,
       [](Self& s) {
         s.Emit(Gather{0, 1}, {s.Id(1), s.Id(0)});
       }},
      {Builtin::EXP, plain(Unary{One::kExp})},
      {Builtin::EXPAND_DIMS, plain(Reshape{})},
      {Builtin::FLOOR, plain(Unary{One::kFloor})},
      {Builtin::FLOOR_DIV, binary(Two::kFloorDivide)},
      {Builtin::FULLY_CONNECTED, &Self::FullyConnect},
      {Builtin::GATHER,
       [](Self& s) {
         s.Emit(Gather{ResolveAxis(s.options_.axis, s.In(0).rank()), 1}, {s.Id(0), s.Id(1)});
       }},
      {Builtin::GATHER_ND,
       [](Self& s) {
         s.Emit(Gather{0, s.In(1).channels()}, {s.Id(0), s.Id(1)});
       }},
      {Builtin::GELU,
       [](Self& s) { s.Emit(Unary{s.options_.approximate ? One::kGeluTanh : One::kGelu}); }},
      {Builtin::HARD_SWISH, plain(Unary{One::kHardSwish})},
      {Builtin::LEAKY_RELU,
       [](Self& s) {
         s.Emit(Unary{One::kLeakyRelu, s.options_.factor});
       }},
      {Builtin::LOG, plain(Unary{One::kLog})},
      {Builtin::LOGISTIC, plain(Unary{One::kSigmoid})},
      {Builtin::MAX_POOL_2D, &Self::Pooling<MaxPool>},
      {Builtin::MAXIMUM, binary(Two::kMaximum)},
      {Builtin::MEAN, reduce(Reduce::Function::kMean)},
      {Builtin::MINIMUM, binary(Two::kMinimum)},
      {Builtin::MUL, binary(Two::kMultiply)},
      {Builtin::NEG, plain(Unary{One::kNegate})},
      {Builtin::PACK, &Self::Join},
      {Builtin::PAD, &Self::Surround},
      {Builtin::PADV2, &Self::Surround},
      {Builtin::POW, binary(Two::kPower)},
      {Builtin::PRELU, binary(Two::kPrelu)},
      {Builtin::QUANTIZE, plain(Convert{})},
      {Builtin::REDUCE_MAX, reduce(Reduce::Function::kMaximum)},
      {Builtin::REDUCE_MIN, reduce(Reduce::Function::kMinimum)},
      {Builtin::RELU, plain(Unary{One::kClip, 0, HUGE_VALF})},
      {Builtin::RELU_0_TO_1, plain(Unary{One::kClip, 0, 1})},
      {Builtin::RELU_N1_TO_1, plain(Unary{One::kClip, -1, 1})},
      {Builtin::RELU6, plain(Unary{One::kClip, 0, 6})},
      {Builtin::RESHAPE, plain(Reshape{})},
      {Builtin::RESIZE_BILINEAR, &Self::Scale},
      {Builtin::RESIZE_NEAREST_NEIGHBOR, &Self::Scale},
      {Builtin::RSQRT, plain(Unary{One::kRsqrt})},
      {Builtin::SHAPE, &Self::Measure},
      {Builtin::SLICE, &Self::Cut},
      {Builtin::SOFTMAX, [](Self& s) { s.Emit(Softmax{s.options_.factor}); }},
      {Builtin::SPACE_TO_DEPTH, &Self::MoveBlocks},
      {Builtin::SPLIT, [](Self& s) { s.Divide(1, s.Numbers(0, 1)[0]); }},
      {Builtin::SPLIT_V, [](Self& s) { s.Divide(0, s.Numbers(2, 1)[0]); }},
      {Builtin::SQRT, plain(Unary{One::kSqrt})},
      {Builtin::SQUARE, [](Self& s) { s.Emit(Binary{Two::kMultiply}, {s.Id(0), s.Id(0)}); }},
      {Builtin::SQUARED_DIFFERENCE, binary(Two::kSquaredDifference)},
      {Builtin::SQUEEZE, plain(Reshape{})},
      {Builtin::STRIDED_SLICE, &Self::CutStrided},
      {Builtin::SUB, binary(Two::kSubtract)},
      {Builtin::SUM, reduce(Reduce::Function::kSum)},
      {Builtin::TANH, plain(Unary{One::kTanh})},
      {Builtin::TRANSPOSE, &Self::Permute},
      {Builtin::TRANSPOSE_CONV, &Self::ConvolveTransposed},
      {Builtin::UNPACK, [](Self& s) { s.Divide(0, s.options_.axis); }}};
  return handlers;
}

}  // namespace

DataType ImportType(tflite::TensorType type, const std::string& name) {
  switch (type) {
    case tflite::TensorType::FLOAT32:
      return DataType::kFloat32;
    case tflite::TensorType::INT32:
      return DataType::kInt32;
    case tflite::TensorType::INT64:
      return DataType::kInt64;
    case tflite::TensorType::UINT8:
      return DataType::kUint8;
    case tflite::TensorType::INT8:
      return DataType::kInt8;
    case tflite::TensorType::FLOAT16:
      break;
  }
  Fail(ErrorKind::kUnsupported, "'{}' has TFLite type {}, not int8, uint8, int32, int64 or float32",
       name, static_cast<int>(type));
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
  if (node.code == Builtin::CUSTOM) return "custom " + node.custom_name;
  const std::string name = tflite::EnumNameBuiltin(node.code);
  return name.empty() ? fmt::format("builtin {}", static_cast<int>(node.code)) : name;
}

bool IsSupported(const TfliteNode& node) {
  if (node.code == Builtin::CUSTOM) return node.custom_name == kDetectName;
  return NodeImporter::Handlers().contains(node.code);
}

std::vector<TensorId> Append(Builder& builder, const TfliteNode& node) {
  if (!IsSupported(node)) Fail(ErrorKind::kUnsupported, "unsupported operator: {}", NameOf(node));
  for (const Tensor& output : node.outputs) Validate(output);
  return NodeImporter(builder, node).Run();
}

}  // namespace rocket
