// SPDX-License-Identifier: MIT
#include "userspace/frontends/tflite/node.h"

#include <flatbuffers/flexbuffers.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "userspace/base/error.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

using tflite::Builtin;

class NodeImporter {
 public:
  // How much of an operator is implemented. Whatever else a model asks for is refused.
  struct Entry {
    int newest_version;
    size_t max_inputs;
    std::function<void(NodeImporter&)> handler;
  };
  static const std::map<Builtin, Entry>& Entries();

  NodeImporter(Builder& builder, const TfliteNode& node)
      : builder_(builder), node_(node), options_(node.options) {}

  std::vector<TensorId> Run() && {
    Entries().at(node_.code).handler(*this);
    Require(results_.size() == node_.outputs.size(), "it has {} outputs, not {}",
            node_.outputs.size(), results_.size());
    return std::move(results_);
  }

 private:
  // Whether an optional input is given. An empty one counts as left out, though Id() returns it.
  bool Has(size_t index) const { return IsListed(index) && !builder_[Id(index)].empty(); }
  bool IsListed(size_t index) const {
    return index < node_.inputs.size() && node_.inputs[index] >= 0;
  }

  TensorId Id(size_t index) const {
    Require(IsListed(index), "its input {} is missing", index);
    return node_.inputs[index];
  }

  Tensor In(size_t index) const { return builder_[Id(index)].Like(); }

  // Describes the next output that has no result yet, or a later one. float16 is computed as
  // float32.
  Tensor Out(const Shape& shape, size_t ahead = 0) const {
    const size_t index = results_.size() + ahead;
    Require(index < node_.outputs.size(), "there is no output {}", index);
    Tensor output = node_.outputs[index];
    output.shape = shape;
    if (output.type == DataType::kFloat16) output.type = DataType::kFloat32;
    return output;
  }

  std::vector<int64_t> IntegersOf(size_t index, int count = -1) const {
    builder_.Spend(In(index).bytes());
    std::vector<int64_t> numbers = Integers(builder_[Id(index)]);
    Require(count < 0 || numbers.size() == static_cast<size_t>(count),
            "its input {} holds {} values, not {}", index, numbers.size(), count);
    return numbers;
  }

  // Reads a list of sizes, which unlike a shape may be of any length.
  Shape Sizes(size_t index) const { return Transformed(IntegersOf(index), ToSize); }

  void RequireOutputType(TensorId id) const {
    Require(builder_[id].type == Out({}).type, "it cannot make {} from {}", Name(Out({}).type),
            Name(builder_[id].type));
  }

  // Appends an operator that writes the node's next outputs, whose shapes come from its shape rule.
  void EmitAnyType(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
    std::vector<Tensor> outputs;
    for (const Shape& shape : OutputShapes(builder_.graph().tensors, kind, inputs))
      outputs.push_back(Out(shape, outputs.size()));
    for (const TensorId id : builder_.AppendMany(kind, inputs, outputs)) results_.push_back(id);
  }

  // Does the same for an operator whose first output must have the type of its first input.
  void Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs) {
    RequireOutputType(inputs.at(0));
    EmitAnyType(kind, inputs);
  }

  // This form is for an operator that has no shape rule, or whose output is reshaped.
  void Emit(const Operator::Kind& kind, const std::vector<TensorId>& inputs, const Shape& shape) {
    RequireOutputType(inputs.at(0));
    results_.push_back(builder_.Append(kind, inputs, Out(shape)));
  }

  void Map(const Operator::Kind& kind) { Emit(kind, {Id(0)}); }

  // Returns an input's stored values with the output's quantisation, because LiteRT never rescales
  // elements that it moves, selects or interpolates.
  TensorId Stored(size_t index) {
    RequireOutputType(Id(index));
    const Tensor output = Out(In(index).shape);
    if (SameEncoding(In(index), output)) return Id(index);
    return builder_.Append(Reshape{}, {Id(index)},
                           {In(index).name, output.type, output.shape, output.quantization});
  }

  void ImportBinary(Binary::Function function) {
    using Function = Binary::Function;
    const bool picks = function == Function::kMaximum || function == Function::kMinimum;
    if (function == Function::kFloorDivide && In(0).quantised())
      Fail(ErrorKind::kUnsupported, "it is quantised");
    RequireOutputType(Id(1));
    Emit(Binary{function, options_.activation},
         {picks ? Stored(0) : Id(0), picks ? Stored(1) : Id(1)});
  }

  void ImportSquare() { Emit(Binary{Binary::Function::kMultiply}, {Id(0), Id(0)}); }

  void ImportGelu() {
    Map(Unary{options_.approximate ? Unary::Function::kGeluTanh : Unary::Function::kGelu});
  }

  // Sets the window's padding, and returns the shape of its results.
  Shape PlaceWindow(Window& window, const Shape& in, int channels) const {
    Require(in.size() == 4, "its input and output need four dimensions");
    Require(in[1] > 0 && in[2] > 0, "its input has no pixels");
    Validate(window.y);
    Validate(window.x);
    return {in[0], ApplyPadding(options_.padding, in[1], window.y),
            ApplyPadding(options_.padding, in[2], window.x), channels};
  }

  // Reads eight-bit weights of a float operator. LiteRT takes them as signed and without a zero
  // point, whatever their type: TensorFlow 1's dynamic-range quantiser called them uint8.
  Tensor DynamicRangeWeights(size_t index) const {
    Tensor weights = builder_[Id(index)];
    weights.type = DataType::kInt8;
    weights.quantization.zero_points = {0};
    return weights;
  }

  // The weights are always input 1.
  Convolution ConvolutionWithWeights(size_t input, size_t bias, int rank, bool depthwise = false) {
    Convolution conv{Id(1), {}, options_.window, depthwise, options_.activation};
    const Tensor weights = In(1);
    const int axis = depthwise ? 3 : 0;
    Require(weights.rank() == rank && !weights.empty(),
            "its weights need {} dimensions, none of them 0", rank);
    Require(weights.quantization.scales.size() <= 1 || node_.scale_axes[1] == axis,
            "its weights have scales along axis {}, not for each output channel",
            node_.scale_axes[1]);
    RequireOutputType(Id(input));
    if (In(input).type == DataType::kFloat32 && weights.quantised())
      conv.weights = builder_.Add(Dequantised(DynamicRangeWeights(1), axis));
    if (Has(bias)) conv.bias = Id(bias);
    if (rank == 4) {
      conv.window.y.kernel = weights.shape[1];
      conv.window.x.kernel = weights.shape[2];
    }
    return conv;
  }

  void ImportConv() {
    Convolution conv = ConvolutionWithWeights(0, 2, 4, node_.code == Builtin::DEPTHWISE_CONV_2D);
    const Shape shape = PlaceWindow(conv.window, In(0).shape, In(1).shape[conv.depthwise ? 3 : 0]);
    if (!conv.depthwise) conv.groups = std::max(In(0).channels() / In(1).channels(), 1);
    Emit(conv, {Id(0)}, shape);
  }

  // Its padding is that of the convolution that would make its input from its output.
  void ImportTransposeConv() {
    Convolution conv = ConvolutionWithWeights(2, 3, 4);
    const Tensor output = Out(ToShape(IntegersOf(0, 4)));
    Validate(output);
    const Shape source = PlaceWindow(conv.window, output.shape, In(1).channels());
    Require(source == In(2).shape, "an output of {} comes from an input of {}, not {}",
            Describe(output.shape), Describe(source), Describe(In(2).shape));
    results_.push_back(builder_.AppendTransposedConvolution(conv, Id(2), output));
  }

  void ImportFullyConnected() {
    Convolution conv = ConvolutionWithWeights(0, 2, 2);
    conv.matrix = true;
    const int units = In(1).shape[0], depth = In(1).shape[1];
    Tensor weights = builder_[conv.weights];
    weights.shape = {units, 1, 1, depth};
    conv.weights = builder_.Add(std::move(weights));
    Shape shape = In(0).shape;
    if (!options_.keeps_dimensions || shape.empty())
      shape = WithOpenSizeFilled({-1, depth}, In(0).elements());
    const TensorId input = builder_.Reshaped(Id(0), shape);
    shape.back() = units;
    Emit(conv, {input}, shape);
  }

  void ImportBatchMatmul() {
    Require(In(0).rank() >= 2 && In(1).rank() >= 2, "its inputs are no matrices");
    TensorId left = Id(0), right = Id(1);
    if (options_.flip_left) {
      std::vector<int> order(In(0).rank());
      std::iota(order.begin(), order.end(), 0);
      std::swap(order.back(), order.end()[-2]);
      left = builder_.Transposed(left, order);
    }
    const bool hybrid = In(0).type == DataType::kFloat32 && In(1).quantised();
    if (builder_[right].constant() && (hybrid || In(1).quantization.scales.size() > 1)) {
      right = builder_.Add(
          Dequantised(hybrid ? DynamicRangeWeights(1) : builder_[right], node_.scale_axes[1]));
    }
    const Shape a = builder_[left].shape, b = In(1).shape, right_batch(b.begin(), b.end() - 2);
    const Shape batch = BroadcastShape({a.begin(), a.end() - 2}, right_batch);
    const auto matrices = [&](int rows, int columns) {
      Shape shape = batch;
      shape.insert(shape.end(), {rows, columns});
      return shape;
    };
    if (ElementCount(right_batch) != 1) {
      left = builder_.Broadcast(left, matrices(a.end()[-2], a.back()));
      right = builder_.Broadcast(right, matrices(b.end()[-2], b.back()));
    }
    Emit(MatMul{options_.flip_right}, {left, right});
  }

  template <typename Pool>
  void ImportPool() {
    Pool pool{options_.window, options_.activation};
    const Shape shape = PlaceWindow(pool.window, In(0).shape, In(0).channels());
    Emit(pool, {Stored(0)}, shape);
  }

  void ImportCast() {
    TensorId input = Id(0);
    // A float saturates, where an integer wraps around.
    if (const DataType type = Out({}).type; IsFloat(In(0).type) && IsEightBit(type)) {
      const Unary clip{Unary::Function::kClip, 1.0f * RangeOf(type).min, 1.0f * RangeOf(type).max};
      input = builder_.Append(clip, {input}, In(0));
    }
    EmitAnyType(Cast{}, {input});
    if (node_.outputs[0].type != DataType::kFloat16) return;
    results_[0] = builder_.Append(Unary{Unary::Function::kRoundToHalf}, results_,
                                  builder_[results_[0]].Like());
  }

  void ImportQuantize() { EmitAnyType(Convert{}, {Id(0)}); }

  void ImportDequantize() {
    const bool constant = builder_[Id(0)].constant();
    EmitAnyType(
        Convert{},
        {constant ? builder_.Add(Dequantised(builder_[Id(0)], node_.scale_axes[0])) : Id(0)});
  }

  void ImportReduce(Reduce::Function function) {
    std::set<int> axes;
    for (const int64_t axis : IntegersOf(1)) axes.insert(ResolveAxis(axis, In(0).rank()));
    const Reduce reduce{function, {axes.begin(), axes.end()}};
    // The format does not say what nothing reduces to, and LiteRT's answers vary with the type.
    for (const int axis : axes) Require(In(0).shape[axis] > 0, "it reduces an empty axis");
    if (options_.keeps_dimensions || axes.empty()) return Map(reduce);
    Emit(reduce, {Id(0)}, Squeezed(In(0).shape, {axes.begin(), axes.end()}));
  }

  void ImportArgMax() {
    const int axis = ResolveAxis(IntegersOf(1, 1)[0], In(0).rank());
    results_.push_back(builder_.Append(ArgMax{axis}, {Id(0)}, Out(Squeezed(In(0).shape, {axis}))));
  }

  void ImportTopK() {
    Emit(TopK{.axis = In(0).rank() - 1, .k = ToSize(IntegersOf(1, 1)[0]), .nan_is_largest = false},
         {Stored(0)});
  }

  void ImportReshape() {
    // Old files have the shape among the options, where a lone 0 means a scalar.
    const bool listed = IsListed(1) && In(1).rank() == 1 && In(1).type == DataType::kInt32;
    const Shape shape = listed                       ? ToShape(IntegersOf(1))
                        : options_.sizes == Shape{0} ? Shape()
                                                     : options_.sizes;
    Emit(Reshape{}, {Id(0)}, WithOpenSizeFilled(shape, In(0).elements()));
  }

  void ImportSqueeze() {
    Emit(Reshape{}, {Id(0)}, Squeezed(In(0).shape, {options_.sizes.begin(), options_.sizes.end()}));
  }

  static Shape WithNewAxis(Shape shape, int64_t axis) {
    shape.insert(shape.begin() + ResolveAxis(axis, shape.size() + 1), 1);
    return shape;
  }

  void ImportExpandDims() {
    Emit(Reshape{}, {Id(0)}, WithNewAxis(In(0).shape, IntegersOf(1, 1)[0]));
  }

  void ImportConcatenation() {
    if (options_.activation != Activation::kNone) {
      Fail(ErrorKind::kUnsupported, "a fused activation is not supported");
    }
    const bool packs = node_.code == Builtin::PACK;
    const int axis = ResolveAxis(options_.axis, In(0).rank() + packs);
    std::vector<TensorId> parts;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      RequireOutputType(Id(i));
      parts.push_back(packs ? builder_.Reshaped(Id(i), WithNewAxis(In(i).shape, axis)) : Id(i));
    }
    // Empty parts matter only for the shape of an empty result.
    const auto empty = [&](TensorId id) { return builder_[id].empty(); };
    if (!packs && !std::ranges::all_of(parts, empty)) std::erase_if(parts, empty);
    Emit(Concatenate{axis}, parts);
  }

  // Without `sizes`, it splits the input into equal parts.
  void ImportSplit(size_t input, int64_t signed_axis, Shape sizes = {}) {
    const Tensor whole = In(input);
    const int axis = ResolveAxis(signed_axis, whole.rank()), length = whole.shape[axis];
    const int count = node_.outputs.size();
    if (sizes.empty() && count > 0) sizes.assign(count, length / count);
    Require(std::ssize(sizes) == count, "it has {} sizes for {} outputs", sizes.size(), count);
    if (const auto open = std::ranges::find(sizes, -1); open != sizes.end())
      *open = ToSize(length - 1 - std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
    Slice slice = WholeOf(whole.shape);
    for (const int size : sizes) {
      slice.size[axis] = size;
      Emit(slice, {Stored(input)},
           node_.code == Builtin::UNPACK ? Squeezed(slice.size, {axis}) : slice.size);
      slice.begin[axis] += size;
    }
    Require(slice.begin[axis] == length, "its outputs do not add up to its input");
  }

  void ImportSlice() {
    const int rank = In(0).rank();
    Slice slice{ToShape(IntegersOf(1, rank)), Shape(rank, 1), ToShape(IntegersOf(2, rank))};
    for (int axis = 0; axis < rank; ++axis) {
      if (slice.size[axis] != -1 || slice.begin[axis] < 0) continue;
      slice.size[axis] = In(0).shape[axis] - slice.begin[axis];
    }
    Emit(slice, {Stored(0)});
  }

  void ImportStridedSlice() {
    const Shape shape = In(0).shape, begin = ToShape(IntegersOf(1));
    const int axes = begin.size();
    Require(begin.size() <= shape.size(), "it slices {} of {} axes", axes, shape.size());
    const Shape end = ToShape(IntegersOf(2, axes)), step = ToShape(IntegersOf(3, axes));
    Slice slice = WholeOf(shape);
    std::vector<int64_t> shrunk;
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t far = step[axis] > 0 ? INT32_MAX : INT32_MIN;
      const bool shrinks = options_.shrink_mask >> axis & 1;
      SliceAxis(slice, axis, shape[axis], options_.begin_mask >> axis & 1 ? -far : begin[axis],
                shrinks || (options_.end_mask >> axis & 1) ? far : end[axis], step[axis]);
      if (!shrinks) continue;
      slice.size[axis] = 1;
      shrunk.push_back(axis);
    }
    Emit(slice, {Stored(0)}, shrunk.empty() ? slice.size : Squeezed(slice.size, shrunk));
  }

  void ImportPad() {
    Shape shape = In(0).shape;
    const std::vector<int64_t> amounts = IntegersOf(1, 2 * shape.size());
    Pad pad{{}, Shape(shape.size(), 1)};
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const Shape pair = ToShape({amounts[2 * axis], amounts[2 * axis + 1]});
      pad.before.push_back(pair[0]);
      shape[axis] = ToSize(int64_t{pair[0]} + shape[axis] + pair[1]);
    }
    if (!Has(2)) return Emit(pad, {Stored(0)}, shape);
    const TensorId input = Stored(0), value = Stored(2);
    results_.push_back(builder_.AppendPad(pad, input, value, Out(shape)));
  }

  void ImportTranspose() {
    Transpose transpose;
    for (const int64_t axis : IntegersOf(1, In(0).rank())) {
      transpose.order.push_back(ResolveAxis(axis, In(0).rank()));
    }
    Emit(transpose, {Stored(0)});
  }

  void ImportSpaceAndDepth() {
    const Shape in = In(0).shape;
    const int block = options_.block_size;
    Require(in.size() == 4, "its input needs four dimensions");
    Require(block > 0 && block <= kMaxWindowValue, "its block size is {}", block);
    const bool to_depth = node_.code == Builtin::SPACE_TO_DEPTH;
    const Shape apart = to_depth ? Shape{in[0], in[1] / block, block, in[2] / block, block, in[3]}
                                 : Shape{in[0], in[1], in[2], block, block, in[3] / block / block};
    const TensorId blocks = builder_.Reshaped(Stored(0), apart);
    Emit(Reshape{}, {builder_.Transposed(blocks, {0, 1, 3, 2, 4, 5})},
         to_depth ? Shape{in[0], apart[1], apart[3], block * block * in[3]}
                  : Shape{in[0], in[1] * block, in[2] * block, apart[5]});
  }

  // The format leaves the precision open, and a last bit can change the result. So the nearest
  // element is found in float32, as LiteRT's reference kernel finds it.
  Resize::Axis ResizeAxis(int inputs, int outputs) {
    const int corners = options_.align_corners && outputs > 1;
    const double step = 1.0 * (inputs - corners) / (outputs - corners);
    if (node_.code == Builtin::RESIZE_BILINEAR)
      return {options_.half_pixel ? step / 2 - 0.5 : 0, step};
    builder_.Spend(sizeof(int) * size_t{1} * outputs);
    Resize::Axis axis{0, 0};
    for (int i = 0; i < outputs; ++i) {
      const float position = (i + (options_.half_pixel ? 0.5f : 0)) * static_cast<float>(step);
      axis.picks.push_back(std::min<double>(
          options_.align_corners ? std::round(position) : std::floor(position), inputs - 1));
    }
    return axis;
  }

  void ImportResize() {
    const Shape in = In(0).shape, size = ToShape(IntegersOf(1, 2));
    Require(in.size() == 4, "its input needs four dimensions");
    Require(std::min({in[1], in[2], size[0], size[1]}) > 0, "a height or a width is not positive");
    const Tensor output = Out({in[0], size[0], size[1], in[3]});
    Validate(output);
    Emit(Resize{node_.code == Builtin::RESIZE_BILINEAR, ResizeAxis(in[1], size[0]),
                ResizeAxis(in[2], size[1])},
         {Stored(0)}, output.shape);
  }

  // `runs` is the shape of the runs of indices.
  void EmitGather(TensorId values, size_t indices, const Gather& gather, const Shape& runs) {
    const Shape shape = gather.ShapeFor(builder_[values].shape, runs);
    results_.push_back(builder_.Append(gather, {values, Id(indices)}, Out(shape)));
  }

  void ImportGather() {
    EmitGather(Stored(0), 1, {ResolveAxis(options_.axis, In(0).rank()), 1}, In(1).shape);
  }

  void ImportGatherNd() {
    const Shape shape = In(1).shape;
    Require(!shape.empty(), "its indices are a scalar");
    EmitGather(Stored(0), 1, {0, shape.back()}, {shape.begin(), shape.end() - 1});
  }

  void ImportEmbeddingLookup() {
    if (Out({}).type != DataType::kFloat32 || !In(1).quantised())
      return EmitGather(Stored(1), 0, {0, 1}, In(0).shape);
    const Tensor table = DynamicRangeWeights(1);
    if (!table.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", table.name);
    const bool by_row = table.quantization.scales.size() > 1;
    EmitGather(builder_.Add(by_row ? Dequantised(table, node_.scale_axes[1]) : table), 0, {0, 1},
               In(0).shape);
  }

  void ImportShape() {
    const Shape shape = In(0).shape;
    const TensorId sizes =
        builder_.Add(IntegerConstant(Out({}).name, {In(0).rank()}, {shape.begin(), shape.end()}));
    EmitAnyType(Cast{}, {sizes});
  }

  void ImportDetection() {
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
    Detect detect;
    detect.classes_per_box = number("max_classes_per_detection");
    detect.max_detections = number("max_detections");
    detect.classes = number("num_classes");
    detect.max_per_class =
        number("use_regular_nms", 0) != 0 ? number("detections_per_class", 100) : 0;
    detect.score_threshold = number("nms_score_threshold");
    detect.iou_threshold = number("nms_iou_threshold");
    for (const char* key : {"y_scale", "x_scale", "h_scale", "w_scale"}) {
      detect.code_scales.push_back(number(key));
    }
    const std::vector<TensorId> inputs = {Id(0), Id(1), Id(2)};
    const TensorId all = builder_.Append(
        detect, inputs, {"detections", DataType::kFloat32, builder_.ShapeOf(detect, inputs)});
    const int count = detect.places();
    int start = 0;
    for (const Shape& shape : {Shape{1, count, 4}, {1, count}, {1, count}, {1}}) {
      const int size = ElementCount(shape);
      results_.push_back(builder_.Append(Slice{{start}, {1}, {size}}, {all},
                                         {Out({}).name, DataType::kFloat32, shape}));
      start += size;
    }
  }

  Builder& builder_;
  const TfliteNode& node_;
  const TfliteOptions& options_;
  std::vector<TensorId> results_;
};

// The versions are those that LiteRT 2.4 knows. A later one may give an operator another meaning.
const std::map<Builtin, NodeImporter::Entry>& NodeImporter::Entries() {
  using Self = NodeImporter;
  using One = Unary::Function;
  using Two = Binary::Function;
  constexpr size_t kAny = SIZE_MAX;
  const auto unary = [](const Unary& kind) { return [=](Self& s) { s.Map(kind); }; };
  const auto binary = [](Two function) { return [=](Self& s) { s.ImportBinary(function); }; };
  const auto reduce = [](Reduce::Function function) {
    return [=](Self& s) { s.ImportReduce(function); };
  };
  // clang-format off
  static const std::map<Builtin, Entry> entries = {
      {Builtin::ABS, {5, 1, unary({One::kAbs})}},
      {Builtin::ADD, {6, 2, binary(Two::kAdd)}},
      {Builtin::ARG_MAX, {3, 2, &Self::ImportArgMax}},
      {Builtin::AVERAGE_POOL_2D, {3, 1, &Self::ImportPool<AveragePool>}},
      {Builtin::BATCH_MATMUL, {5, 2, &Self::ImportBatchMatmul}},
      {Builtin::CAST, {10, 1, &Self::ImportCast}},
      {Builtin::CONCATENATION, {7, kAny, &Self::ImportConcatenation}},
      {Builtin::CONV_2D, {8, 3, &Self::ImportConv}},
      {Builtin::CUSTOM, {1, 3, &Self::ImportDetection}},
      {Builtin::DEPTH_TO_SPACE, {2, 1, &Self::ImportSpaceAndDepth}},
      {Builtin::DEPTHWISE_CONV_2D, {7, 3, &Self::ImportConv}},
      {Builtin::DEQUANTIZE, {10, 1, &Self::ImportDequantize}},
      {Builtin::DIV, {2, 2, binary(Two::kDivide)}},
      {Builtin::ELU, {1, 1, unary({One::kElu, 1})}},
      {Builtin::EMBEDDING_LOOKUP, {6, 2, &Self::ImportEmbeddingLookup}},
      {Builtin::EXP, {2, 1, unary({One::kExp})}},
      {Builtin::EXPAND_DIMS, {1, 2, &Self::ImportExpandDims}},
      {Builtin::FLOOR, {1, 1, unary({One::kFloor})}},
      {Builtin::FLOOR_DIV, {3, 2, binary(Two::kFloorDivide)}},
      {Builtin::FULLY_CONNECTED, {17, 3, &Self::ImportFullyConnected}},
      {Builtin::GATHER, {8, 2, &Self::ImportGather}},
      {Builtin::GATHER_ND, {6, 2, &Self::ImportGatherNd}},
      {Builtin::GELU, {3, 1, &Self::ImportGelu}},
      {Builtin::HARD_SWISH, {1, 1, unary({One::kHardSwish})}},
      {Builtin::LEAKY_RELU, {2, 1, [](Self& s) { s.Map(Unary{One::kLeakyRelu, s.options_.factor}); }}},
      {Builtin::LOG, {2, 1, unary({One::kLog})}},
      {Builtin::LOGISTIC, {3, 1, unary({One::kSigmoid})}},
      {Builtin::MAX_POOL_2D, {3, 1, &Self::ImportPool<MaxPool>}},
      {Builtin::MAXIMUM, {4, 2, binary(Two::kMaximum)}},
      {Builtin::MEAN, {3, 2, reduce(Reduce::Function::kMean)}},
      {Builtin::MINIMUM, {4, 2, binary(Two::kMinimum)}},
      {Builtin::MUL, {8, 2, binary(Two::kMultiply)}},
      {Builtin::NEG, {1, 1, unary({One::kNegate})}},
      {Builtin::PACK, {5, kAny, &Self::ImportConcatenation}},
      {Builtin::PAD, {6, 3, &Self::ImportPad}},
      {Builtin::PADV2, {6, 3, &Self::ImportPad}},
      {Builtin::POW, {1, 2, binary(Two::kPower)}},
      {Builtin::PRELU, {1, 2, binary(Two::kPrelu)}},
      {Builtin::QUANTIZE, {6, 1, &Self::ImportQuantize}},
      {Builtin::REDUCE_MAX, {3, 2, reduce(Reduce::Function::kMaximum)}},
      {Builtin::REDUCE_MIN, {3, 2, reduce(Reduce::Function::kMinimum)}},
      {Builtin::RELU, {3, 1, unary({One::kClip, 0, HUGE_VALF})}},
      {Builtin::RELU_0_TO_1, {1, 1, unary({One::kClip, 0, 1})}},
      {Builtin::RELU_N1_TO_1, {1, 1, unary({One::kClip, -1, 1})}},
      {Builtin::RELU6, {3, 1, unary({One::kClip, 0, 6})}},
      {Builtin::RESHAPE, {1, 2, &Self::ImportReshape}},
      {Builtin::RESIZE_BILINEAR, {4, 2, &Self::ImportResize}},
      {Builtin::RESIZE_NEAREST_NEIGHBOR, {4, 2, &Self::ImportResize}},
      {Builtin::RSQRT, {3, 1, unary({One::kRsqrt})}},
      {Builtin::SHAPE, {1, 1, &Self::ImportShape}},
      {Builtin::SLICE, {8, 3, &Self::ImportSlice}},
      {Builtin::SOFTMAX, {4, 1, [](Self& s) { s.Map(Softmax{s.options_.factor}); }}},
      {Builtin::SPACE_TO_DEPTH, {2, 1, &Self::ImportSpaceAndDepth}},
      {Builtin::SPLIT, {5, 2, [](Self& s) { s.ImportSplit(1, s.IntegersOf(0, 1)[0]); }}},
      {Builtin::SPLIT_V, {3, 3, [](Self& s) { s.ImportSplit(0, s.IntegersOf(2, 1)[0], s.Sizes(1)); }}},
      {Builtin::SQRT, {2, 1, unary({One::kSqrt})}},
      {Builtin::SQUARE, {1, 1, &Self::ImportSquare}},
      {Builtin::SQUARED_DIFFERENCE, {2, 2, binary(Two::kSquaredDifference)}},
      {Builtin::SQUEEZE, {2, 1, &Self::ImportSqueeze}},
      {Builtin::STRIDED_SLICE, {8, 4, &Self::ImportStridedSlice}},
      {Builtin::SUB, {5, 2, binary(Two::kSubtract)}},
      {Builtin::SUM, {2, 2, reduce(Reduce::Function::kSum)}},
      {Builtin::TANH, {3, 1, unary({One::kTanh})}},
      {Builtin::TOPK_V2, {3, 2, &Self::ImportTopK}},
      {Builtin::TRANSPOSE, {9, 2, &Self::ImportTranspose}},
      {Builtin::TRANSPOSE_CONV, {5, 4, &Self::ImportTransposeConv}},
      {Builtin::UNPACK, {6, 1, [](Self& s) { s.ImportSplit(0, s.options_.axis); }}},
  };
  // clang-format on
  return entries;
}

}  // namespace

DataType ImportType(tflite::TensorType type, const std::string& name) {
  using tflite::TensorType;
  static const std::map<TensorType, DataType> types = {
      {TensorType::FLOAT32, DataType::kFloat32}, {TensorType::FLOAT16, DataType::kFloat16},
      {TensorType::INT32, DataType::kInt32},     {TensorType::INT64, DataType::kInt64},
      {TensorType::UINT8, DataType::kUint8},     {TensorType::INT8, DataType::kInt8}};
  if (types.contains(type)) return types.at(type);
  Fail(ErrorKind::kUnsupported,
       "'{}' has TFLite type {}, not int8, uint8, int32, int64, float16 or float32", name,
       static_cast<int>(type));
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

std::string Unsupported(const TfliteNode& node) {
  std::string name = NameOf(node);
  const auto found = NodeImporter::Entries().find(node.code);
  if (found == NodeImporter::Entries().end() ||
      (node.code == Builtin::CUSTOM && node.custom_name != kDetectName)) {
    return name;
  }
  if (node.version > found->second.newest_version)
    return fmt::format("{} of version {}", name, node.version);
  if (!node.options.unsupported.empty())
    return fmt::format("{} with {}", name, node.options.unsupported);
  for (size_t i = found->second.max_inputs; i < node.inputs.size(); ++i) {
    if (node.inputs[i] != TfliteNode::kLeftOut) return fmt::format("{} with input {}", name, i);
  }
  return "";
}

std::vector<TensorId> Append(Builder& builder, const TfliteNode& node) {
  if (const std::string what = Unsupported(node); !what.empty())
    Fail(ErrorKind::kUnsupported, "unsupported operator: {}", what);
  for (const Tensor& output : node.outputs)
    Validate(Tensor{output.name, output.type, {}, output.quantization});
  return NodeImporter(builder, node).Run();
}

}  // namespace rocket
