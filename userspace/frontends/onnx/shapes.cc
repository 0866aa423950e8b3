// SPDX-License-Identifier: MIT
// ONNX's operators that move elements, and those that make shapes and constants.
#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

// `slice` refers to ONNX's axes.
Value Sliced(Call& call, const Value& value, const Slice& slice) {
  const Order& order = value.order;
  return call.Move(
      Slice{Arranged(slice.begin, order), Arranged(slice.step, order), Arranged(slice.size, order)},
      {call.InOrder(value, order)}, order, value.real);
}

Value IntegerValue(Call& call, const std::vector<int64_t>& values, Shape shape) {
  return ConstantValue(IntegerConstant(call.Floats({}, {}).name, std::move(shape), values));
}

void ImportConstant(Call& call) {
  Require(call.node().attributes.size() == 1, "it needs one attribute");
  const auto& [name, attribute] = *call.node().attributes.begin();
  if (name == "value")
    return call.Return(ConstantValue(call.context().reader.Read(attribute.tensor)));
  const bool real = name.starts_with("value_float");
  const int count = real ? attribute.floats.size() : attribute.integers.size();
  const Shape shape = name.ends_with('s') || count != 1 ? Shape{count} : Shape{};
  if (!real) return call.Return(IntegerValue(call, attribute.integers, shape));
  call.Return(ConstantValue(
      {call.Floats({}, {}).name, DataType::kFloat32, shape, {}, ToBytes(attribute.floats)}));
}

void ImportConstantOfShape(Call& call) {
  const Attribute* given = call.Find("value");
  const Tensor one = given == nullptr ? Tensor{"", DataType::kFloat32, {}, {}, Bytes(4)}
                                      : call.context().reader.Read(given->tensor);
  Require(one.elements() == 1, "its value has {} elements", one.elements());
  const Tensor tensor{call.Floats({}, {}).name, one.type, ToShape(call.List("", 0))};
  const auto fill = [&](auto element) {
    call.Return(ConstantValue(call.builder().Filled(tensor, [&](size_t) { return element; })));
  };
  IsFloat(one.type) ? fill(RealAt(one, one.data, 0)) : fill(Int64At(one.type, one.data, 0));
}

void ImportRange(Call& call) {
  const DataType type = call.TypeOf(call.In(0));
  const auto emit = [&](double count, auto start, auto step) {
    Require(std::isfinite(count) && count < INT32_MAX, "it has {} elements", count);
    const Tensor tensor{call.Floats({}, {}).name, type, {static_cast<int>(std::max(count, 0.0))}};
    call.Return(
        ConstantValue(call.builder().Filled(tensor, [&](size_t i) { return start + i * step; })));
  };
  if (IsFloat(type)) {
    const double start = call.Reals(0)[0], step = call.Reals(2)[0];
    return emit(std::ceil((call.Reals(1)[0] - start) / step), start, step);
  }
  const __int128 start = call.Integers(0)[0], step = call.Integers(2)[0];
  Require(step != 0, "its step is 0");
  const __int128 steps = (call.Integers(1)[0] - start + step - (step > 0 ? 1 : -1)) / step;
  emit(static_cast<double>(steps), start, step);
}

void ImportShape(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  Slice part = WholeOf({1});
  SliceAxis(part, 0, shape.size(), call.Integer("start", 0), call.Integer("end", INT32_MAX), 1);
  const auto first = shape.begin() + part.begin[0];
  call.Return(IntegerValue(call, {first, first + part.size[0]}, part.size));
}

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
  Value value = call.In(0);
  const Order plain = PlainOrder(value.rank());
  Shape axes = ToShape(call.List("perm"));
  if (axes.empty()) axes.assign(plain.rbegin(), plain.rend());
  Require(std::ranges::is_permutation(axes, plain), "its perm does not name each of {} axes once",
          plain.size());
  if (value.constant) {
    call.builder().Spend(value.constant->bytes());
    value.constant = std::make_shared<const Tensor>(Transposed(*value.constant, axes));
    value.scale_axis = std::ranges::find(axes, value.scale_axis) - axes.begin();
  } else {
    for (int axis = 0; axis < value.rank(); ++axis)
      value.order[axis] = call.In(0).order[axes[axis]];
  }
  call.Return(value);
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

void ImportPad(Call& call) {
  const Value& value = call.In(0);
  Shape before(value.rank()), after(value.rank());
  const Shape axes = call.Has(3) ? ToShape(call.Integers(3)) : PlainOrder(value.rank());
  const std::vector<int64_t> pads = call.List("pads", 1);
  Require(pads.size() == 2 * axes.size(), "it has {} amounts for {} axes", pads.size(),
          axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = ResolveAxis(axes[i], value.rank());
    before[axis] = ToSize(pads[i]);
    after[axis] = ToSize(pads[i + axes.size()]);
  }
  const Value filling = call.Has(2) ? call.In(2) : Scalar(call, value, call.Float("value", 0));
  call.Return(Padded(call, value, before, after, filling));
}

// In training, Dropout drops elements at random.
void ImportDropout(Call& call) {
  if (call.Has(2) && call.Reals(2)[0] != 0 && (!call.Has(1) || call.Reals(1)[0] != 0))
    Fail(ErrorKind::kUnsupported, "its training_mode is on");
  call.Return(call.In(0));
}

// `runs` is the shape of the runs of indices.
void ReturnGathered(Call& call, const Gather& gather, const Shape& runs) {
  const Value &value = call.In(0), &indices = call.In(1);
  const Shape shape = gather.ShapeFor(call.ShapeOf(value), runs);
  // A table of float16, such as an embedding, stays as it is. Only the rows that are read widen.
  const bool half = call.Held(value).type == DataType::kFloat16;
  const TensorId id =
      half ? call.builder().Add(call.Held(value)) : call.InOrder(value, PlainOrder(value.rank()));
  const TensorId places = call.InOrder(indices, PlainOrder(indices.rank()));
  const Order order = PlainOrder(shape.size());
  const Tensor output = half ? call.Floats(shape, order) : call.Like(id, shape, order);
  call.Return(call.Apply(gather, {id, places}, output, order, value.real));
}

void ImportGather(Call& call) {
  const int axis = ResolveAxis(call.Integer("axis", 0), call.In(0).rank());
  ReturnGathered(call, {axis, 1}, call.ShapeOf(call.In(1)));
}

void ImportGatherNd(Call& call) {
  const Shape shape = call.ShapeOf(call.In(1));
  Require(!shape.empty(), "its indices are a scalar");
  ReturnGathered(call, {0, shape.back()}, {shape.begin(), shape.end() - 1});
}

// Element i of the output is the input's at i, but along the axis, where it is at the index.
void ImportGatherElements(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0)), picks = call.ShapeOf(call.In(1));
  const int axis = ResolveAxis(call.Integer("axis", 0), shape.size());
  Require(picks.size() == shape.size(), "its indices have shape {}", Describe(picks));
  std::vector<int64_t> places;
  const std::vector<int64_t> indices = call.List("", 1), strides = Strides(picks);
  call.builder().Spend(8 * indices.size() * shape.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    for (int a = 0; a < std::ssize(shape); ++a)
      places.push_back(a == axis ? indices[i] : i / strides[a] % picks[a]);
  }
  const Order order = PlainOrder(shape.size());
  const TensorId id = call.InOrder(call.In(0), order);
  const TensorId list = call.builder().Add(
      IntegerConstant("places", {static_cast<int>(indices.size()), call.In(0).rank()}, places));
  call.Return(call.Apply(Gather{0, call.In(0).rank()}, {id, list}, call.Like(id, picks, order),
                         order, call.In(0).real));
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

Value Padded(Call& call, const Value& value, const Shape& before, const Shape& after,
             const Value& filling) {
  Require(call.TypeOf(filling) == call.TypeOf(value), "it pads {} with {}",
          Name(call.TypeOf(value)), Name(call.TypeOf(filling)));
  Shape shape = call.ShapeOf(value);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = ToSize(int64_t{shape[axis]} + before[axis] + after[axis]);
  Builder& builder = call.builder();
  const TensorId id = call.InOrder(value, value.order);
  TensorId element = call.InOrder(filling, filling.order);
  Tensor output = call.Like(id, shape, value.order);
  const Tensor given = builder[element];
  if (!value.real) {
    // The integers are those of the input's encoding, whatever the graph takes them to stand for.
    element = builder.Append(Reshape{}, {element},
                             {given.name, given.type, given.shape, output.quantization});
  } else if (!given.constant() || RealAt(given, given.data, 0) != 0) {
    output = call.Floats(shape, value.order);
  }
  const Pad pad{Arranged(before, value.order), Shape(shape.size(), 1)};
  return call.Wrap(builder.AppendPad(pad, id, element, std::move(output)), value.order, value.real);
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
      {"Constant", {ImportConstant, 0, "value value_float value_floats value_int value_ints"}},
      {"ConstantOfShape", {ImportConstantOfShape, 1, "value"}},
      {"DepthToSpace", {ImportDepthToSpace, 1, "blocksize mode=CRD mode=DCR"}},
      {"Dropout", {ImportDropout, 3, "ratio seed"}},
      {"Expand", {expand, 2}},
      {"Flatten", {ImportFlatten, 1, "axis"}},
      {"Gather", {ImportGather, 2, "axis"}},
      {"GatherElements", {ImportGatherElements, 2, "axis"}},
      {"GatherND", {ImportGatherNd, 2, "batch_dims=0"}},
      {"Identity", {[](Call& call) { call.Return(call.In(0)); }}},
      {"Pad", {ImportPad, 4, "mode=constant pads value"}},
      {"Range", {ImportRange, 3, "stash_type=1"}},
      {"Reshape", {ImportReshape, 2, "allowzero"}},
      {"Shape", {ImportShape, 1, "end start"}},
      {"Slice", {ImportSlice, 5, "axes ends starts"}},
      {"Split", {ImportSplit, 2, "axis num_outputs split", Handler::kAny}},
      {"Squeeze", {ImportSqueeze, 2, "axes"}},
      {"Tile", {ImportTile, 2}},
      {"Transpose", {ImportTranspose, 1, "perm"}},
      {"Unsqueeze", {ImportUnsqueeze, 2, "axes"}},
  });
}

}  // namespace rocket::onnx
