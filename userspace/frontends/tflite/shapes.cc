// SPDX-License-Identifier: MIT
// TFLite's operators that reshape, join, split and make tensors.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "userspace/frontends/tflite/call.h"

namespace rocket::tflite {
namespace {

void ImportReshape(Call& call) {
  // Old files have the shape among the options, where a lone 0 means a scalar.
  const bool listed =
      call.IsListed(1) && call.In(1).rank() == 1 && call.In(1).type == DataType::kInt32;
  const Shape shape = listed                             ? ToShape(call.IntegersOf(1))
                      : call.options().sizes == Shape{0} ? Shape()
                                                         : call.options().sizes;
  call.Emit(Reshape{}, {call.Stored(0)}, WithOpenSizeFilled(shape, call.In(0).elements()));
}

void ImportSqueeze(Call& call) {
  call.Emit(Reshape{}, {call.Stored(0)},
            Squeezed(call.In(0).shape, {call.options().sizes.begin(), call.options().sizes.end()}));
}

Shape WithNewAxis(Shape shape, int64_t axis) {
  shape.insert(shape.begin() + ResolveAxis(axis, shape.size() + 1), 1);
  return shape;
}

void ImportExpandDims(Call& call) {
  call.Emit(Reshape{}, {call.Stored(0)}, WithNewAxis(call.In(0).shape, call.IntegersOf(1, 1)[0]));
}

void ImportConcatenation(Call& call) {
  if (call.options().activation != Activation::kNone) {
    Fail(ErrorKind::kUnsupported, "a fused activation is not supported");
  }
  const bool packs = call.code() == Builtin::PACK;
  const int axis = ResolveAxis(call.options().axis, call.In(0).rank() + packs);
  std::vector<TensorId> parts;
  for (size_t i = 0; i < call.node().inputs.size(); ++i) {
    call.RequireOutputType(call.Id(i));
    parts.push_back(packs ? call.builder().Reshaped(call.Id(i), WithNewAxis(call.In(i).shape, axis))
                          : call.Id(i));
  }
  // Empty parts matter only for the shape of an empty result.
  const auto empty = [&](TensorId id) { return call[id].empty(); };
  if (!packs && !std::ranges::all_of(parts, empty)) std::erase_if(parts, empty);
  call.Emit(Concatenate{axis}, parts);
}

// Without `sizes`, it splits the input into equal parts.
void ImportSplit(Call& call, size_t input, int64_t signed_axis, Shape sizes = {}) {
  const Tensor whole = call.In(input);
  const int axis = ResolveAxis(signed_axis, whole.rank()), length = whole.shape[axis];
  const int count = call.node().outputs.size();
  if (sizes.empty() && count > 0) sizes.assign(count, length / count);
  Require(std::ssize(sizes) == count, "it has {} sizes for {} outputs", sizes.size(), count);
  if (const auto open = std::ranges::find(sizes, -1); open != sizes.end())
    *open = ToSize(length - 1 - std::accumulate(sizes.begin(), sizes.end(), int64_t{0}));
  Slice slice = WholeOf(whole.shape);
  for (const int size : sizes) {
    slice.size[axis] = size;
    call.Emit(slice, {call.Stored(input)},
              call.code() == Builtin::UNPACK ? Squeezed(slice.size, {axis}) : slice.size);
    slice.begin[axis] += size;
  }
  Require(slice.begin[axis] == length, "its outputs do not add up to its input");
}

void ImportShape(Call& call) {
  const Shape shape = call.In(0).shape;
  const TensorId sizes = call.builder().Add(
      IntegerConstant(call.Out({}).name, {call.In(0).rank()}, {shape.begin(), shape.end()}));
  call.EmitAnyType(Cast{}, {sizes});
}

void ImportRank(Call& call) {
  call.EmitAnyType(Cast{}, {call.Scalar(DataType::kInt64, call.In(0).rank())});
}

void ImportBroadcastArgs(Call& call) {
  const Shape shape = BroadcastShape(ToShape(call.IntegersOf(0)), ToShape(call.IntegersOf(1)));
  call.EmitAnyType(Cast{}, {call.Constant(DataType::kInt64, {static_cast<int>(shape.size())},
                                          [&](size_t i) { return shape[i]; })});
}

// This serves BROADCAST_TO and FILL, which take the same two inputs in opposite orders.
void ImportBroadcast(Call& call, size_t values) {
  const Shape from = call.In(values).shape, shape = ToShape(call.IntegersOf(1 - values));
  Require(BroadcastShape(from, shape) == shape, "{} cannot be broadcast to {}", Describe(from),
          Describe(shape));
  call.Emit(Reshape{}, {call.builder().Broadcast(call.Stored(values), shape)}, shape);
}

void ImportZerosLike(Call& call) {
  Builder& builder = call.builder();
  call.Return(builder.Add(builder.Filled(call.Out(call.In(0).shape), [](size_t) { return 0; })));
}

// LiteRT adds the step again and again in the values' own type, so float errors build up.
template <typename Number>
void EmitRange(Call& call, Number first, Number limit, Number step) {
  const double count = std::ceil(static_cast<double>((limit - first) / step));
  Require(count >= 0 && count <= INT32_MAX, "its step does not lead to its limit");
  call.Return(call.Constant(call.Out({}).type, {static_cast<int>(count)},
                            [&](size_t i) { return i == 0 ? first : first += step; }));
}

void ImportRange(Call& call) {
  const bool floats = IsFloat(call.Out({}).type);
  double numbers[3];
  for (size_t i = 0; i < 3; ++i) {
    call.RequireOutputType(call.Id(i));
    numbers[i] = call.NumberOf(i);
    Require(floats || std::abs(numbers[i]) < 0x1p52, "its input {} is past the limit", i);
  }
  if (floats) return EmitRange<float>(call, numbers[0], numbers[1], numbers[2]);
  EmitRange(call, numbers[0], numbers[1], numbers[2]);
}

void ImportTile(Call& call) {
  Shape shape = call.In(0).shape;
  const Shape repeats = ToShape(call.IntegersOf(1, shape.size()));
  Builder& builder = call.builder();
  TensorId tiled = call.Stored(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (repeats[axis] == 1) continue;
    const Shape matrix = Flattened(shape, axis);
    tiled = builder.Broadcast(builder.Reshaped(tiled, {matrix[0], 1, matrix[1]}),
                              {matrix[0], repeats[axis], matrix[1]});
    shape[axis] = ToSize(int64_t{shape[axis]} * repeats[axis]);
  }
  call.Emit(Reshape{}, {tiled}, shape);
}

}  // namespace

void AddShapes(Handlers& handlers) {
  // clang-format off
  handlers.builtin.insert({
      {Builtin::BROADCAST_ARGS, {1, 2, ImportBroadcastArgs}},
      {Builtin::BROADCAST_TO, {5, 2, [](Call& call) { ImportBroadcast(call, 0); }}},
      {Builtin::CONCATENATION, {7, Handler::kAny, ImportConcatenation}},
      {Builtin::EXPAND_DIMS, {1, 2, ImportExpandDims}},
      {Builtin::FILL, {5, 2, [](Call& call) { ImportBroadcast(call, 1); }}},
      {Builtin::PACK, {5, Handler::kAny, ImportConcatenation}},
      {Builtin::RANGE, {2, 3, ImportRange}},
      {Builtin::RANK, {1, 1, ImportRank}},
      {Builtin::RESHAPE, {1, 2, ImportReshape}},
      {Builtin::SHAPE, {1, 1, ImportShape}},
      {Builtin::SPLIT, {5, 2, [](Call& call) { ImportSplit(call, 1, call.IntegersOf(0, 1)[0]); }}},
      {Builtin::SPLIT_V, {3, 3, [](Call& call) { ImportSplit(call, 0, call.IntegersOf(2, 1)[0], call.Sizes(1)); }}},
      {Builtin::SQUEEZE, {2, 1, ImportSqueeze}},
      {Builtin::TILE, {3, 2, ImportTile}},
      {Builtin::UNPACK, {6, 1, [](Call& call) { ImportSplit(call, 0, call.options().axis); }}},
      {Builtin::ZEROS_LIKE, {1, 1, ImportZerosLike}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
