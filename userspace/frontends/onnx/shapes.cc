// SPDX-License-Identifier: MIT
// ONNX's operators that move elements, and those that make shapes and constants.
#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/frontends/onnx/call.h"
#include "userspace/ir/validate.h"

namespace rocket::onnx {
namespace {

// `shape` is ONNX's; `kind` speaks of the tensor's own axes.
Value Move(Call& call, const Operator::Kind& kind, const Value& value, const Shape& shape) {
  const TensorId id = call.Laid(value, value.order);
  return call.Apply(kind, {id}, call.Like(id, shape, value.order), value.order, value.real);
}

Value Cut(Call& call, const Value& value, const Slice& slice) {
  const Order& order = value.order;
  return Move(
      call,
      Slice{Arranged(slice.begin, order), Arranged(slice.step, order), Arranged(slice.size, order)},
      value, slice.size);
}

Value Numbers(Call& call, const std::vector<int64_t>& values, Shape shape) {
  return ConstantValue(IntegerConstant(call.Floats({}, {}).name, std::move(shape), values));
}

// Of zeros.
Tensor NewConstant(Call& call, DataType type, const Shape& shape) {
  Tensor tensor = call.Floats(shape, PlainOrder(shape.size()));
  tensor.type = type;
  Validate(tensor);
  call.builder().Spend(tensor.bytes());
  tensor.data.Edit().resize(tensor.bytes());
  return tensor;
}

void Literal(Call& call) {
  Require(call.node().attributes.size() == 1, "it needs one attribute");
  const auto& [name, attribute] = *call.node().attributes.begin();
  if (name == "value")
    return call.Return(ConstantValue(call.context().reader.Read(attribute.tensor)));
  const bool real = name.starts_with("value_float");
  const int count = real ? attribute.floats.size() : attribute.integers.size();
  const Shape shape = name.ends_with('s') || count != 1 ? Shape{count} : Shape{};
  if (!real) return call.Return(Numbers(call, attribute.integers, shape));
  call.Return(ConstantValue(
      {call.Floats({}, {}).name, DataType::kFloat32, shape, {}, ToBytes(attribute.floats)}));
}

void Filled(Call& call) {
  const Attribute* given = call.Find("value");
  const Tensor one = given == nullptr ? Tensor{"", DataType::kFloat32, {}, {}, Bytes(4)}
                                      : call.context().reader.Read(given->tensor);
  Require(one.elements() == 1, "its value has {} elements", one.elements());
  Tensor tensor = NewConstant(call, one.type, ToShape(call.List("", 0)));
  for (size_t i = 0; i < tensor.data.size(); ++i)
    tensor.data.Edit()[i] = one.data[i % one.data.size()];
  call.Return(ConstantValue(std::move(tensor)));
}

void Count(Call& call) {
  const DataType type = call.TypeOf(call.In(0));
  const auto with_count = [&](double count) {
    Require(count > 0 && count < INT32_MAX, "it has {} elements", count);
    return NewConstant(call, type, {static_cast<int>(count)});
  };
  Tensor tensor;
  if (IsFloat(type)) {
    const double start = call.Reals(0)[0], step = call.Reals(2)[0];
    tensor = with_count(std::ceil((call.Reals(1)[0] - start) / step));
    for (size_t i = 0, count = tensor.elements(); i < count; ++i)
      StoreReal(tensor, tensor.data.Edit(), i, start + i * step);
  } else {
    const __int128 start = call.Integers(0)[0], step = call.Integers(2)[0];
    Require(step != 0, "its step is 0");
    const __int128 steps = (call.Integers(1)[0] - start + step - (step > 0 ? 1 : -1)) / step;
    tensor = with_count(static_cast<double>(steps));
    for (size_t i = 0, count = tensor.elements(); i < count; ++i)
      StoreInt64(type, tensor.data.Edit(), i, start + i * step);
  }
  call.Return(ConstantValue(std::move(tensor)));
}

void Measure(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  Slice part = WholeOf({1});
  if (shape.empty()) return call.Return(Numbers(call, {}, {0}));
  SliceAxis(part, 0, shape.size(), call.Integer("start", 0), call.Integer("end", INT32_MAX), 1);
  const auto first = shape.begin() + part.begin[0];
  call.Return(Numbers(call, {first, first + part.size[0]}, part.size));
}

void Reshaping(Call& call) {
  const Shape old = call.ShapeOf(call.In(0));
  Shape shape = ToShape(call.List("shape", 1));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && axis < old.size() && call.Integer("allowzero", 0) == 0)
      shape[axis] = old[axis];
  }
  shape = WithOpenSizeFilled(shape, ElementCount(old));
  const Value& value = call.In(0);
  // A plane that is about to become a row of tokens already lies like one.
  if (!call.node().outputs.empty() && call.context().transposed.contains(call.node().outputs[0]) &&
      value.order == ChannelsLast(4) && shape == Shape{old[0], old[1], old[2] * old[3]}) {
    const Order order = ChannelsLast(3);
    return call.Return(
        call.Apply(Reshape{}, {value.id}, call.Like(value.id, shape, order), order, value.real));
  }
  call.Return(call.Reshaped(value, shape));
}

void Flatten(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0));
  const int64_t given = call.Integer("axis", 1);
  const int axis = given == std::ssize(shape) ? given : ResolveAxis(given, shape.size());
  const int rows = ElementCount(std::span(shape).first(axis));
  call.Return(call.Reshaped(call.In(0), {rows, static_cast<int>(ElementCount(shape) / rows)}));
}

void Squeeze(Call& call) {
  call.Return(call.Reshaped(call.In(0), Squeezed(call.ShapeOf(call.In(0)), call.List("axes", 1))));
}

void Unsqueeze(Call& call) {
  Shape shape = call.ShapeOf(call.In(0));
  Shape axes = ToShape(call.List("axes", 1));
  for (int& axis : axes) axis = ResolveAxis(axis, shape.size() + axes.size());
  std::ranges::sort(axes);
  Require(std::ranges::adjacent_find(axes) == axes.end(), "it names an axis twice");
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  call.Return(call.Reshaped(call.In(0), shape));
}

void Permute(Call& call) {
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

void Join(Call& call) {
  std::vector<Value> parts;
  for (size_t i = 0; i < call.inputs(); ++i) {
    if (call.Has(i)) parts.push_back(call.In(i));
  }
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
  int64_t total = 0;
  for (const Value& part : parts) {
    Require(call.TypeOf(part) == call.TypeOf(parts[0]), "it mixes {} and {}",
            Name(call.TypeOf(parts[0])), Name(call.TypeOf(part)));
    ids.push_back(call.Laid(alike ? part : call.Numeric(part), order));
    total += call.ShapeOf(part)[axis];
  }
  Shape shape = call.ShapeOf(parts[0]);
  shape[axis] = ToShape({total})[0];
  const bool real = parts[0].real;
  call.Return(call.Apply(
      Concatenate{order[axis]}, ids,
      real && !alike ? call.Floats(shape, order) : call.Like(ids[0], shape, order), order, real));
}

void Split(Call& call) {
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
                           : ToShape({sizes[i]})[0];
    call.Return(Cut(call, value, slice));
    slice.begin[axis] += slice.size[axis];
  }
  Require(slice.begin[axis] == whole, "its outputs do not add up to its input");
}

void Slicing(Call& call) {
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
  if (call.In(0).constant && std::ranges::count(slice.size, 0) > 0)
    return call.Return(Numbers(call, {}, {0}));
  call.Return(Cut(call, call.In(0), slice));
}

void Surround(Call& call) {
  const Value& value = call.In(0);
  Shape before(value.rank()), after(value.rank());
  const Shape axes = call.Has(3) ? ToShape(call.Integers(3)) : PlainOrder(value.rank());
  const std::vector<int64_t> pads = call.List("pads", 1);
  Require(pads.size() == 2 * axes.size(), "it has {} amounts for {} axes", pads.size(),
          axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = ResolveAxis(axes[i], value.rank());
    before[axis] = ToShape({pads[i]})[0];
    after[axis] = ToShape({pads[i + axes.size()]})[0];
  }
  const Value filling = call.Has(2) ? call.In(2) : Scalar(call, value, call.Float("value", 0));
  call.Return(Padded(call, value, before, after, filling));
}

// In training it drops elements at random.
void Drop(Call& call) {
  if (call.Has(2) && call.Reals(2)[0] != 0 && (!call.Has(1) || call.Reals(1)[0] != 0))
    Fail(ErrorKind::kUnsupported, "its training_mode is on");
  call.Return(call.In(0));
}

void Pick(Call& call) {
  const Value &value = call.In(0), &indices = call.In(1);
  Shape shape = call.ShapeOf(value);
  const int axis = ResolveAxis(call.Integer("axis", 0), value.rank());
  const Shape picks = call.ShapeOf(indices);
  shape.insert(shape.erase(shape.begin() + axis), picks.begin(), picks.end());
  const TensorId id = call.Laid(value, PlainOrder(value.rank()));
  const TensorId places = call.Laid(indices, PlainOrder(indices.rank()));
  const Order order = PlainOrder(shape.size());
  call.Return(
      call.Apply(Gather{axis, 1}, {id, places}, call.Like(id, shape, order), order, value.real));
}

// Element i of the output is the input's at i, but along the axis, where it is at the index.
void PickElements(Call& call) {
  const Shape shape = call.ShapeOf(call.In(0)), picks = call.ShapeOf(call.In(1));
  const int axis = ResolveAxis(call.Integer("axis", 0), shape.size());
  Require(picks.size() == shape.size(), "its indices have shape {}", Describe(picks));
  std::vector<int64_t> places;
  const std::vector<int64_t> indices = call.Integers(1), strides = Strides(picks);
  call.builder().Spend(8 * indices.size() * shape.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    for (int a = 0; a < std::ssize(shape); ++a)
      places.push_back(a == axis ? indices[i] : i / strides[a] % picks[a]);
  }
  const Order order = PlainOrder(shape.size());
  const TensorId id = call.Laid(call.In(0), order);
  const TensorId list = call.builder().Add(
      IntegerConstant("places", {static_cast<int>(indices.size()), call.In(0).rank()}, places));
  call.Return(call.Apply(Gather{0, call.In(0).rank()}, {id, list}, call.Like(id, picks, order),
                         order, call.In(0).real));
}

void PickPlaces(Call& call) {
  const Value &value = call.In(0), &indices = call.In(1);
  Shape shape = call.ShapeOf(indices);
  Require(!shape.empty() && shape.back() <= value.rank(), "its indices have shape {}",
          Describe(shape));
  const int depth = shape.back();
  const Shape sizes = call.ShapeOf(value);
  shape.insert(shape.erase(shape.end() - 1), sizes.begin() + depth, sizes.end());
  const TensorId id = call.Laid(value, PlainOrder(value.rank()));
  const TensorId places = call.Laid(indices, PlainOrder(indices.rank()));
  const Order order = PlainOrder(shape.size());
  call.Return(
      call.Apply(Gather{0, depth}, {id, places}, call.Like(id, shape, order), order, value.real));
}

void Tile(Call& call) {
  Value value = call.In(0);
  const Shape repeats = ToShape(call.Integers(1));
  Require(std::ssize(repeats) == value.rank(), "it has {} counts for {} axes", repeats.size(),
          value.rank());
  for (int axis = 0; axis < value.rank(); ++axis) {
    if (repeats[axis] == 1) continue;
    Shape shape = call.ShapeOf(value);
    const int before = ElementCount(std::span(shape).first(axis)),
              rest = ElementCount(shape) / before;
    shape[axis] = ToShape({int64_t{shape[axis]} * repeats[axis]})[0];
    Require(repeats[axis] > 0, "a count is {}", repeats[axis]);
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
    shape[axis] = ToShape({int64_t{shape[axis]} + before[axis] + after[axis]})[0];
  Builder& builder = call.builder();
  const TensorId id = call.Laid(value, value.order);
  TensorId element = call.Laid(filling, filling.order);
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
  const TensorId id = call.builder().Broadcast(call.Laid(value, PlainOrder(value.rank())), shape);
  return call.Wrap(id, PlainOrder(shape.size()), value.real);
}

void AddShapes(Handlers& handlers) {
  handlers.insert(
      {{"Concat", Join},
       {"Constant", Literal},
       {"ConstantOfShape", Filled},
       {"Dropout", Drop},
       {"Expand",
        [](Call& call) { call.Return(Expanded(call, call.In(0), ToShape(call.List("", 1)))); }},
       {"Flatten", Flatten},
       {"Gather", Pick},
       {"GatherElements", PickElements},
       {"GatherND", PickPlaces},
       {"Identity", [](Call& call) { call.Return(call.In(0)); }},
       {"Pad", Surround},
       {"Range", Count},
       {"Reshape", Reshaping},
       {"Shape", Measure},
       {"Slice", Slicing},
       {"Split", Split},
       {"Squeeze", Squeeze},
       {"Tile", Tile},
       {"Transpose", Permute},
       {"Unsqueeze", Unsqueeze}});
}

}  // namespace rocket::onnx
