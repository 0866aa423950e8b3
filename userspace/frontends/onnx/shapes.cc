// SPDX-License-Identifier: MIT
// ONNX's operators that reshape, reorder, join, cut or repeat a tensor.
#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"

namespace rocket::onnx {
namespace {

void ImportReshape(Call& call) {
  const Shape old = call.ShapeOf(call.In(0));
  Shape shape = ToShape(call.List("shape", 1));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && axis < old.size() && call.Integer("allowzero", 0) == 0)
      shape[axis] = old[axis];
  }
  shape = WithOpenSizeFilled(shape, ElementCount(old));
  const Value& value = call.In(0);
  // An NHWC feature map that is about to be transposed into a row of tokens needs no copy.
  if (!call.node().outputs.empty() && call.context().transposed.contains(call.node().outputs[0]) &&
      value.order == ChannelsLast(4) && shape == Shape{old[0], old[1], old[2] * old[3]}) {
    const Order order = ChannelsLast(3);
    return call.Return(
        call.Apply(Reshape{}, {value.id}, call.Like(value.id, shape, order), order, value.real));
  }
  call.Return(call.Reshaped(value, shape));
}

void ImportFlatten(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  const int64_t given = call.Integer("axis", 1);
  const int axis = given == std::ssize(shape) ? given : ResolveAxis(given, shape.size());
  call.Return(call.Reshaped(call.In(0), Flattened(shape, axis)));
}

void ImportSqueeze(Call& call) {
  call.Return(call.Reshaped(call.In(0), Squeezed(call.ShapeOf(call.In(0)), call.List("axes", 1))));
}

void ImportUnsqueeze(Call& call) {
  Shape shape = call.ShapeOf(call.In(0));
  Shape axes = ToShape(call.List("axes", 1));
  for (int& axis : axes) axis = ResolveAxis(axis, shape.size() + axes.size());
  std::ranges::sort(axes);
  Require(std::ranges::adjacent_find(axes) == axes.end(), "it names an axis twice");
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  call.Return(call.Reshaped(call.In(0), shape));
}

void ImportTranspose(Call& call) {
  const Order plain = PlainOrder(call.In(0).rank());
  Shape axes = ToShape(call.List("perm"));
  if (axes.empty()) axes.assign(plain.rbegin(), plain.rend());
  Require(std::ranges::is_permutation(axes, plain), "its perm does not name each of {} axes once",
          plain.size());
  call.Return(Permuted(call, call.In(0), axes));
}

// It works in NHWC, where the convolution before it has left its result. The channels split into
// (row, column, channel) in mode DCR, and into (channel, row, column) in mode CRD.
void ImportDepthToSpace(Call& call) {
  const Shape in = call.ShapeOf(call.In(0));
  const int block = ToSize(call.Integer("blocksize", 0));
  Require(in.size() == 4, "its input needs four dimensions");
  Require(block > 0 && in[1] % (int64_t{block} * block) == 0,
          "its blocksize of {} does not fit {} channels", block, in[1]);
  const int batch = in[0], channels = in[1] / block / block, height = in[2], width = in[3];
  const bool dcr = call.Text("mode", "DCR") == "DCR";
  const Order order = ChannelsLast(4);
  const TensorId split = call.builder().Reshaped(
      call.InOrder(call.In(0), order), dcr ? Shape{batch, height, width, block, block, channels}
                                           : Shape{batch, height, width, channels, block, block});
  const TensorId moved =
      call.builder().Transposed(split, dcr ? Order{0, 1, 3, 2, 4, 5} : Order{0, 1, 4, 2, 5, 3});
  const Tensor output = call.Like(moved, {batch, channels, height * block, width * block}, order);
  call.Return(call.Apply(Reshape{}, {moved}, output, order, call.In(0).real));
}

// This is the inverse of DepthToSpace, and also works in NHWC.
void ImportSpaceToDepth(Call& call) {
  const Shape in = call.ShapeOf(call.In(0));
  const int block = ToSize(call.Integer("blocksize", 0));
  Require(in.size() == 4, "its input needs four dimensions");
  Require(block > 0 && in[2] % block == 0 && in[3] % block == 0,
          "its blocksize of {} does not fit a plane of {}x{}", block, in[2], in[3]);
  const int height = in[2] / block, width = in[3] / block;
  const bool dcr = call.Text("mode", "DCR") == "DCR";
  const Order order = ChannelsLast(4);
  const TensorId split = call.builder().Reshaped(call.InOrder(call.In(0), order),
                                                 {in[0], height, block, width, block, in[1]});
  const TensorId moved =
      call.builder().Transposed(split, dcr ? Order{0, 1, 3, 2, 4, 5} : Order{0, 1, 3, 5, 2, 4});
  const Tensor output = call.Like(moved, {in[0], in[1] * block * block, height, width}, order);
  call.Return(call.Apply(Reshape{}, {moved}, output, order, call.In(0).real));
}

void ImportConcat(Call& call) {
  std::vector<Value> parts;
  for (size_t i = 0; i < call.inputs(); ++i) {
    if (call.Has(i)) parts.push_back(call.In(i));
  }
  // Empty parts matter only for the shape of an empty result.
  for (size_t i = 0, count = parts.empty() ? call.inputs() : 0; i < count; ++i)
    parts.push_back(call.In(i));
  Require(!parts.empty(), "it has no input");
  const bool alike = std::ranges::all_of(parts, [&](const Value& part) {
    return SameEncoding(call.Held(part), call.Held(parts[0])) &&
           call.Held(part).quantization.scales.size() <= 1;
  });
  const auto moved = std::ranges::find_if(
      parts, [](const Value& part) { return !std::ranges::is_sorted(part.order); });
  const Order order = (moved == parts.end() ? parts[0] : *moved).order;
  const int axis = ResolveAxis(call.Integer("axis", 1), order.size());
  std::vector<TensorId> ids;
  for (const Value& part : parts) {
    Require(call.TypeOf(part) == call.TypeOf(parts[0]), "it mixes {} and {}",
            Name(call.TypeOf(parts[0])), Name(call.TypeOf(part)));
    ids.push_back(call.InOrder(alike ? part : call.Numeric(part), order));
  }
  const Concatenate join{order[axis]};
  if (alike || !parts[0].real) return call.Return(call.Move(join, ids, order, parts[0].real));
  Tensor output = call.Floats({}, {});
  output.shape = call.builder().ShapeOf(join, ids);
  call.Return(call.Apply(join, ids, std::move(output), order, true));
}

void ImportSplit(Call& call) {
  const Value& value = call.In(0);
  Slice slice = WholeOf(call.ShapeOf(value));
  const int axis = ResolveAxis(call.Integer("axis", 0), value.rank()), whole = slice.size[axis];
  const std::vector<int64_t> sizes = call.List("split", 1);
  const size_t count = call.node().outputs.size();
  Require(sizes.empty() || sizes.size() == count, "it has {} sizes for {} outputs", sizes.size(),
          count);
  Require(call.Integer("num_outputs", count) == static_cast<int64_t>(count),
          "its num_outputs is not its count of outputs");
  for (size_t i = 0; i < count; ++i) {
    slice.size[axis] = sizes.empty()
                           ? std::min<int>(DivideUp(whole, count), whole - slice.begin[axis])
                           : ToSize(sizes[i]);
    call.Return(Sliced(call, value, slice));
    slice.begin[axis] += slice.size[axis];
  }
  Require(slice.begin[axis] == whole, "its outputs do not add up to its input");
}

void ImportSlice(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  const std::vector<int64_t> starts = call.List("starts", 1), ends = call.List("ends", 2),
                             axes = call.List("axes", 3), steps = call.List("steps", 4);
  Require(ends.size() == starts.size() && (axes.empty() || axes.size() == starts.size()) &&
              (steps.empty() || steps.size() == starts.size()),
          "its starts, ends, axes and steps differ in length");
  Slice slice = WholeOf(shape);
  for (size_t i = 0; i < starts.size(); ++i) {
    const int axis = ResolveAxis(axes.empty() ? i : axes[i], shape.size());
    const int64_t step = steps.empty() ? 1 : steps[i];
    // Unlike Python's, a backward slice that starts before the first element starts at it. ONNX
    // Runtime also takes the largest integer to mean no end.
    const bool endless = step < 0 && (ends[i] == INT32_MAX || ends[i] == INT64_MAX);
    SliceAxis(slice, axis, shape[axis], std::max<int64_t>(starts[i], -shape[axis]),
              endless ? INT64_MIN : ends[i], step);
  }
  call.Return(Sliced(call, call.In(0), slice));
}

// In training, Dropout drops elements at random.
void ImportDropout(Call& call) {
  if (call.Has(2) && call.Reals(2)[0] != 0 && (!call.Has(1) || call.Reals(1)[0] != 0))
    Fail(ErrorKind::kUnsupported, "its training_mode is on");
  call.Return(call.In(0));
  if (call.node().outputs.size() < 2) return;
  // The mask keeps every element. Before operator set 10 it had the input's type.
  const Value one = Scalar(call, call.In(0), 1);
  call.Return(Expanded(call, call.context().opset < 10 ? one : CastTo(call, one, DataType::kBool),
                       call.ShapeOf(call.In(0))));
}

void ImportTile(Call& call) {
  Value value = call.In(0);
  const Shape repeats = ToShape(call.List("", 1));
  Require(std::ssize(repeats) == value.rank(), "it has {} counts for {} axes", repeats.size(),
          value.rank());
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = call.ShapeOf(value);
    const Shape matrix = Flattened(shape, axis);
    const int before = matrix[0], rest = matrix[1];
    shape[axis] = ToSize(int64_t{shape[axis]} * repeats[axis]);
    Require(repeats[axis] >= 0, "a count is {}", repeats[axis]);
    value = call.Reshaped(
        Expanded(call, call.Reshaped(value, {before, 1, rest}), {before, repeats[axis], rest}),
        shape);
  }
  call.Return(value);
}

}  // namespace

Value Sliced(Call& call, const Value& value, const Slice& slice) {
  const Order& order = value.order;
  return call.Move(
      Slice{Arranged(slice.begin, order), Arranged(slice.step, order), Arranged(slice.size, order)},
      {call.InOrder(value, order)}, order, value.real);
}

Value Permuted(Call& call, Value value, const std::vector<int>& axes) {
  if (value.constant) {
    call.builder().Spend(value.constant->bytes());
    value.constant = std::make_shared<const Tensor>(Transposed(*value.constant, axes));
    value.scale_axis = std::ranges::find(axes, value.scale_axis) - axes.begin();
  } else {
    value.order = Transformed(axes, [&](int axis) { return value.order[axis]; });
  }
  return value;
}

Value Expanded(Call& call, const Value& value, const Shape& sizes) {
  const Shape shape = BroadcastShape(call.ShapeOf(value), sizes);
  if (ElementCount(shape) == call.Held(value).elements()) return call.Reshaped(value, shape);
  const TensorId id =
      call.builder().Broadcast(call.InOrder(value, PlainOrder(value.rank())), shape);
  return call.Wrap(id, PlainOrder(shape.size()), value.real);
}

void AddShapes(Handlers& handlers) {
  const auto expand = [](Call& call) {
    call.Return(Expanded(call, call.In(0), ToShape(call.List("", 1))));
  };
  handlers.insert({
      {"Concat", {ImportConcat, Handler::kAny, "axis"}},
      {"DepthToSpace", {ImportDepthToSpace, 1, "blocksize mode=CRD mode=DCR"}},
      {"Dropout", {ImportDropout, 3, "ratio seed", 2}},
      {"Expand", {expand, 2}},
      {"Flatten", {ImportFlatten, 1, "axis"}},
      {"Identity", {[](Call& call) { call.Return(call.In(0)); }}},
      {"Reshape", {ImportReshape, 2, "allowzero"}},
      {"Slice", {ImportSlice, 5, "axes ends starts"}},
      {"SpaceToDepth", {ImportSpaceToDepth, 1, "blocksize mode=CRD mode=DCR"}},
      {"Split", {ImportSplit, 2, "axis num_outputs split", Handler::kAny}},
      {"Squeeze", {ImportSqueeze, 2, "axes"}},
      {"Tile", {ImportTile, 2}},
      {"Transpose", {ImportTranspose, 1, "perm"}},
      {"Unsqueeze", {ImportUnsqueeze, 2, "axes"}},
  });
}

}  // namespace rocket::onnx
