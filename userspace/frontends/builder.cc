// SPDX-License-Identifier: MIT
#include "userspace/frontends/builder.h"

#include <algorithm>
#include <set>
#include <utility>

#include "userspace/base/derived.h"
#include "userspace/base/error.h"
#include "userspace/base/text.h"
#include "userspace/cpu/operators.h"
#include "userspace/ir/affine.h"
#include "userspace/ir/recipe.h"
#include "userspace/ir/reference.h"

namespace rocket {
namespace {

constexpr size_t kMaxNameBytes = 512;
// Eight-bit weights may become floats, and be copied a few times on their way.
constexpr size_t kGrowth = 32;

// Spells out those operators of one input that exporters apply to weights, and no other.
std::string FoldingRecipe(std::span<const Tensor> tensors, const Operator& op) {
  std::string recipe;
  if (const auto* slice = op.As<Slice>())
    recipe = Describe(slice->begin) + " by " + Describe(slice->step);
  if (const auto* transpose = op.As<Transpose>()) recipe = Describe(transpose->order);
  if (op.As<Cast>() || op.As<Convert>()) recipe = "all";
  if (recipe.empty() || tensors[op.inputs[0]].bytes() < DerivedCache::kLeastBytes) return "";
  return fmt::format("{} {} of {} to {}", Name(op), recipe, EncodingOf(tensors[op.inputs[0]]),
                     EncodingOf(tensors[op.output()]));
}

}  // namespace

std::string ImportName(std::string_view name) { return Printable(name.substr(0, kMaxNameBytes)); }

int ResolveAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "there is no axis {} among {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Shape ToShape(const std::vector<int64_t>& sizes) {
  Require(sizes.size() <= kMaxRank, "a shape has more than {} dimensions", kMaxRank);
  return Transformed(sizes, ToSize);
}

Tensor IntegerConstant(std::string name, Shape shape, const std::vector<int64_t>& values) {
  return {std::move(name), DataType::kInt64, std::move(shape), {}, ToBytes(values)};
}

Tensor Dequantised(const Tensor& constant, int axis) {
  Tensor real{constant.name, DataType::kFloat32, constant.shape};
  if (constant.type == DataType::kFloat16) {
    real.data = Derive(constant.data, "widened", [&] {
      return Generate(real, [&](size_t i) { return RealAt(constant, constant.data, i); });
    });
    return real;
  }
  if (IsFloat(constant.type)) return constant;
  const Quantization& quantization = constant.quantization;
  const size_t scales = std::max<size_t>(quantization.scales.size(), 1);
  Require(constant.constant(), "'{}' must be a constant", constant.name);
  Require(scales == 1 || (axis >= 0 && axis < constant.rank() &&
                          scales == static_cast<size_t>(constant.shape[axis])),
          "'{}' has {} scales, which do not fit its axis {}", constant.name, scales, axis);
  Require(quantization.zero_points.size() <= 1 || quantization.zero_points.size() == scales,
          "'{}' has {} scales but {} zero points", constant.name, scales,
          quantization.zero_points.size());
  const auto channel = ScaleIndices(constant, axis);
  real.data = Derive(constant.data, fmt::format("{} along {}", EncodingOf(constant), axis), [&] {
    return Generate(real, [&](size_t i) {
      const double stored = Int64At(constant.type, constant.data, i);
      return quantization.scale(channel(i)) * (stored - quantization.zero_point(channel(i)));
    });
  });
  return real;
}

Tensor Transposed(const Tensor& constant, const std::vector<int>& order) {
  Tensor result = constant.Like();
  for (size_t axis = 0; axis < order.size(); ++axis)
    result.shape[axis] = constant.shape[order[axis]];
  // Moving only axes of size 1, as for a 1x1 kernel, leaves every element where it is.
  std::vector<int> moved = order;
  std::erase_if(moved, [&](int axis) { return constant.shape[axis] == 1; });
  if (std::ranges::is_sorted(moved) || constant.empty()) {
    result.data = constant.data;
    return result;
  }
  const std::string recipe = fmt::format("{} to {}", Describe(constant.shape), Describe(order));
  result.data = Derive(constant.data, recipe, [&] {
    Bytes data(constant.data.size());
    const Tensor bare[] = {{"", constant.type, constant.shape}, {"", result.type, result.shape}};
    cpu::Run(bare, {Transpose{order}, {0}, {1}}, constant.data, data);
    return data;
  });
  return result;
}

void SliceAxis(Slice& slice, int axis, int size, int64_t begin, int64_t end, int64_t step) {
  Require(step != 0, "its step is 0 along axis {}", axis);
  step = std::clamp<int64_t>(step, -std::max(size, 1), std::max(size, 1));
  const auto place = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, step > 0 ? 0 : -1, size - (step < 0));
  };
  const int64_t length = step > 0 ? place(end) - place(begin) : place(begin) - place(end);
  slice.begin[axis] = place(begin);
  slice.step[axis] = step;
  slice.size[axis] = DivideUp(std::max<int64_t>(length, 0), std::abs(step));
}

Slice WholeOf(const Shape& shape) {
  return {Shape(shape.size(), 0), Shape(shape.size(), 1), shape};
}

Shape WithOpenSizeFilled(Shape shape, size_t elements) {
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return shape;
  Require(std::ranges::count(shape, 0) == 0, "the sizes {} leave the -1 open", Describe(shape));
  for (const int size : shape) elements /= std::max(size, 1);
  *open = elements;
  return shape;
}

Shape Flattened(std::span<const int> shape, int axis) {
  return {ToSize(ElementCount(shape.first(axis))), ToSize(ElementCount(shape.subspan(axis)))};
}

Shape Squeezed(const Shape& shape, const std::vector<int64_t>& axes) {
  std::set<int> listed;
  for (const int64_t axis : axes) listed.insert(ResolveAxis(axis, shape.size()));
  Shape kept;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (listed.empty() ? shape[axis] != 1 : !listed.contains(axis)) kept.push_back(shape[axis]);
  }
  return kept;
}

void Builder::Allow(size_t source_bytes) { allowed_ += kGrowth * source_bytes; }

void Builder::Spend(size_t bytes) {
  spent_ += bytes;
  Require(spent_ <= allowed_,
          "its constants grow past the limit of 64 MiB and {} times the model's size", kGrowth);
}

TensorId Builder::Add(Tensor tensor) {
  Validate(tensor);
  Spend(sizeof(tensor) + tensor.name.size() + tensor.data.size() +
        8 * tensor.quantization.scales.size());
  return graph_.Add(std::move(tensor));
}

TensorId Builder::Append(const Operator::Kind& kind, std::vector<TensorId> inputs, Tensor output) {
  return AppendMany(kind, std::move(inputs), {std::move(output)})[0];
}

std::vector<TensorId> Builder::AppendMany(const Operator::Kind& kind, std::vector<TensorId> inputs,
                                          std::vector<Tensor> outputs) {
  Require(graph_.operators.size() < kMaxOperators, "there are more than the limit of {} operators",
          kMaxOperators);
  Operator op{kind, std::move(inputs)};
  for (Tensor& output : outputs) {
    Require(output.data.empty(), "it writes to the constant '{}'", output.name);
    op.outputs.push_back(Add(std::move(output)));
  }
  ValidateDefinition(graph_.tensors, op);
  if (op.In(graph_.tensors).WritesNothing()) return op.outputs;
  const auto constant = [&](TensorId id) { return graph_.tensors[id].constant(); };
  const bool from_nothing = op.traits().reads_empty && graph_.tensors[op.inputs[0]].empty();
  const bool folds = std::ranges::all_of(op.inputs, constant) && !op.traits().random;
  if (!(folds && from_nothing)) Validate(graph_.tensors, op);
  if (!folds || (op.traits().expensive && !from_nothing))
    return graph_.operators.emplace_back(std::move(op)).outputs;
  if (op.As<Reshape>()) {
    graph_.tensors[op.output()].data = graph_.tensors[op.inputs[0]].data;
    return op.outputs;
  }
  std::vector<ByteView> views;
  for (const TensorId id : op.inputs) Spend(views.emplace_back(graph_.tensors[id].data).size());
  for (const TensorId id : op.outputs) Spend(graph_.tensors[id].bytes());
  if (const std::string recipe = FoldingRecipe(graph_.tensors, op); !recipe.empty()) {
    graph_.tensors[op.output()].data = Derive(graph_.tensors[op.inputs[0]].data, recipe, [&] {
      return std::move(cpu::Evaluate(graph_.tensors, op, views)[0]);
    });
    return op.outputs;
  }
  std::vector<Bytes> results = from_nothing ? reference::Evaluate(graph_.tensors, op, views)
                                            : cpu::Evaluate(graph_.tensors, op, views);
  for (size_t i = 0; i < results.size(); ++i)
    graph_.tensors[op.outputs[i]].data = std::move(results[i]);
  return op.outputs;
}

TensorId Builder::Transposed(TensorId id, const std::vector<int>& order) {
  Tensor output = graph_.tensors[id].Like();
  output.shape = ShapeOf(Transpose{order}, {id});
  return Append(Transpose{order}, {id}, std::move(output));
}

TensorId Builder::Reshaped(TensorId id, const Shape& shape) {
  Tensor output = graph_.tensors[id].Like();
  if (output.shape == shape) return id;
  output.shape = shape;
  return Append(Reshape{}, {id}, std::move(output));
}

TensorId Builder::Broadcast(TensorId id, const Shape& shape) {
  Tensor output = graph_.tensors[id].Like();
  Slice slice = WholeOf(shape);
  output.shape.insert(output.shape.begin(), shape.size() - output.shape.size(), 1);
  id = Reshaped(id, output.shape);
  if (output.shape == shape) return id;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    slice.step[axis] = output.shape[axis] == shape[axis];
  output.shape = shape;
  return Append(slice, {id}, std::move(output));
}

TensorId Builder::AppendPad(Pad pad, TensorId input, TensorId value, Tensor output) {
  // Only a value among the operator's own arguments can become a convolution's padding.
  if (const Tensor& given = graph_.tensors[value]; given.constant() && given.elements() == 1) {
    const double real = RealAt(given, given.data, 0);
    pad.value = real;
    if (given.quantised() ||
        (pad.value == real && (IsFloat(given.type) || std::abs(real) < 0x1p24)))
      return Append(pad, {input}, std::move(output));
  }
  return Append(pad, {input, value}, std::move(output));
}

TensorId Builder::AppendTransposedConvolution(Convolution conv, TensorId input, Tensor output) {
  Tensor spread = graph_.tensors[input].Like();
  Tensor flipped = graph_.tensors[conv.weights];
  Validate(output);
  Validate(conv.window.y);
  Validate(conv.window.x);
  Require(spread.rank() == 4 && output.rank() == 4 && flipped.rank() == 4,
          "its input, weights and output need four dimensions");
  Require(!flipped.empty(), "its weights are empty");
  if (!flipped.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", flipped.name);

  const size_t tap = flipped.channels() * SizeOf(flipped.type), taps = flipped.pixels();
  flipped.data = Derive(flipped.data, "flipped " + Describe(flipped.shape), [&] {
    Bytes data = ToBytes(flipped.data);
    for (int kernel = 0; kernel < flipped.batch(); ++kernel) {
      uint8_t* const first = &data[kernel * taps * tap];
      for (size_t i = 0; i < taps / 2; ++i)
        std::swap_ranges(first + i * tap, first + (i + 1) * tap, first + (taps - 1 - i) * tap);
    }
    return data;
  });
  conv.weights = Add(std::move(flipped));

  Pad pad{Shape(4, 0), Shape(4, 1)};
  for (const int axis : {1, 2}) {
    WindowAxis& window = axis == 1 ? conv.window.y : conv.window.x;
    Require(std::abs(int64_t{window.pad}) <= kMaxWindowValue, "its padding is past the limit");
    pad.before[axis] = window.span() - 1 - window.pad;
    pad.step[axis] = window.stride;
    spread.shape[axis] = output.shape[axis] + window.span() - 1;
    window.stride = 1;
    window.pad = 0;
  }
  spread.name = output.name + "/spread";
  return Append(conv, {Append(pad, {input}, std::move(spread))}, std::move(output));
}

Graph Builder::Finish() {
  Validate(graph_);
  for (Operator& op : graph_.operators) {
    if (op.As<Convolution>()) RoundBias(graph_, op);
  }
  Prune(graph_);
  return std::exchange(graph_, {});
}

}  // namespace rocket
