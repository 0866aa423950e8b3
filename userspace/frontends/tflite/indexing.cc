// SPDX-License-Identifier: MIT
// TFLite's operators that pick or replace elements by their indices.
#include <algorithm>
#include <bit>
#include <functional>

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/ops/indexing.h"

namespace rocket::tflite {
namespace {

// Returns entry `axis` of a list of indices that may be known only at run time, as an int64.
TensorId IndexAt(Call& call, size_t input, int axis) {
  RequireIndices(call.In(input));
  const TensorId entry = call.Step(Slice{{axis}, {1}, {1}}, {call.Id(input)});
  return call.Step(Cast{}, {entry}, DataType::kInt64);
}

TensorId Clamped(Call& call, TensorId indices, int most) {
  const TensorId above =
      call.Step(Binary{Binary::Function::kMaximum}, {indices, call.Scalar(DataType::kInt64, 0)});
  return call.Step(Binary{Binary::Function::kMinimum},
                   {above, call.Scalar(DataType::kInt64, most)});
}

// The slice's place is known only at run time, but its size is fixed.
void EmitMovingSlice(Call& call, const Shape& size) {
  TensorId part = call.Stored(0);
  for (int axis = 0; axis < std::ssize(size); ++axis) {
    if (size[axis] == call.In(0).shape[axis]) continue;
    const TensorId picks = call.Step(Binary{Binary::Function::kAdd},
                                     {call.Iota({size[axis]}), IndexAt(call, 1, axis)});
    part = call.Step(Gather{axis, 1}, {part, picks});
  }
  call.Emit(Reshape{}, {part}, size);
}

void ImportSlice(Call& call) {
  const int rank = call.In(0).rank();
  const Shape size = ToShape(call.IntegersOf(2, rank));
  if (!call.IsConstant(1) && std::ranges::count(size, -1) == 0) return EmitMovingSlice(call, size);
  Slice slice{ToShape(call.IntegersOf(1, rank)), Shape(rank, 1), size};
  for (int axis = 0; axis < rank; ++axis) {
    if (slice.size[axis] != -1 || slice.begin[axis] < 0) continue;
    slice.size[axis] = call.In(0).shape[axis] - slice.begin[axis];
  }
  call.Emit(slice, {call.Stored(0)});
}

// Each entry of the lists is one index expression of Python: a range, an index, `...` or `None`.
void ImportStridedSlice(Call& call) {
  const TfliteOptions& options = call.options();
  const Shape shape = call.In(0).shape, begin = call.Sizes(1);
  const int entries = begin.size(), rank = shape.size();
  Require(begin.size() <= 2 * kMaxRank, "it has {} index expressions", entries);
  const std::vector<int64_t> end = call.IntegersOf(2, entries), step = call.IntegersOf(3, entries);
  const unsigned listed = (1u << entries) - 1, ellipsis = options.ellipsis_mask & listed;
  const int axes = entries - std::popcount((ellipsis | options.new_axis_mask) & listed);
  Require(std::popcount(ellipsis) <= 1, "it has more than one ellipsis");
  Require(axes <= rank, "it slices {} of {} axes", axes, rank);
  Slice slice = WholeOf(shape);
  Shape out;
  int axis = 0;
  for (int i = 0; i < entries; ++i) {
    const auto has = [&](int mask) { return (mask >> i & 1) != 0; };
    if (has(ellipsis)) {
      for (int skipped = axes; skipped < rank; ++skipped) out.push_back(shape[axis++]);
    } else if (has(options.new_axis_mask)) {
      out.push_back(1);
    } else {
      const int64_t far = step[i] > 0 ? INT32_MAX : INT32_MIN;
      const int64_t first = has(options.begin_mask) ? -far : begin[i];
      SliceAxis(slice, axis, shape[axis], first, far, step[i]);
      const int64_t last = std::clamp<int64_t>(end[i], INT32_MIN, INT32_MAX) +
                           (options.ends_are_offsets ? slice.begin[axis] : 0);
      if (!has(options.end_mask)) SliceAxis(slice, axis, shape[axis], first, last, step[i]);
      if (has(options.shrink_mask)) {
        slice.size[axis] = 1;
      } else {
        out.push_back(slice.size[axis]);
      }
      ++axis;
    }
  }
  out.insert(out.end(), shape.begin() + axis, shape.end());
  call.Emit(slice, {call.Stored(0)}, out);
}

// `runs` is the shape of the runs of indices.
void EmitGather(Call& call, TensorId values, size_t indices, const Gather& gather,
                const Shape& runs) {
  const Shape shape = gather.ShapeFor(call[values].shape, runs);
  call.Return(call.builder().Append(gather, {values, call.Id(indices)}, call.Out(shape)));
}

void ImportGather(Call& call) {
  const Shape runs = call.In(1).shape;
  const int given = call.Own<GatherOptions>().batch_dimensions();
  const int shared = given < 0 ? given + std::ssize(runs) : given;
  Require(shared >= 0 && shared <= std::ssize(runs), "its indices have no {} batch axes", given);
  EmitGather(call, call.Stored(0), 1,
             {ResolveAxis(call.options().axis, call.In(0).rank()), 1, shared},
             {runs.begin() + shared, runs.end()});
}

void ImportGatherNd(Call& call) {
  const Shape shape = call.In(1).shape;
  Require(!shape.empty(), "its indices are a scalar");
  EmitGather(call, call.Stored(0), 1, {0, shape.back()}, {shape.begin(), shape.end() - 1});
}

void ImportEmbeddingLookup(Call& call) {
  if (call.Out({}).type != DataType::kFloat32 || !call.In(1).quantised())
    return EmitGather(call, call.Stored(1), 0, {0, 1}, call.In(0).shape);
  const Tensor table = call.DynamicRangeWeights(1);
  if (!table.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", table.name);
  const bool by_row = table.quantization.scales.size() > 1;
  EmitGather(call, call.builder().Add(by_row ? Dequantised(table, call.ScaleAxis(1)) : table), 0,
             {0, 1}, call.In(0).shape);
}

// Position i of a sequence of length n takes element n - 1 - i, or stays if that is negative.
void ImportReverseSequence(Call& call) {
  const auto& own = call.Own<ReverseSequenceOptions>();
  const Shape shape = call.In(0).shape;
  const int rank = shape.size(), time = ResolveAxis(own.time_axis(), rank);
  const int batch = ResolveAxis(own.batch_axis(), rank);
  Require(time != batch, "its two axes are the same");
  RequireIndices(call.In(1));
  Builder& builder = call.builder();
  const auto along = [&](int axis) {
    Shape sizes(rank, 1);
    sizes[axis] = shape[axis];
    return sizes;
  };
  const TensorId lengths =
      builder.Reshaped(call.Step(Cast{}, {call.Id(1)}, DataType::kInt64), along(batch));
  const TensorId places = call.Iota(along(time));
  const TensorId mirrored = call.Step(
      Binary{Binary::Function::kSubtract},
      {lengths, call.Constant(DataType::kInt64, along(time), [](size_t i) { return i + 1; })});
  const TensorId inside =
      call.Step(Binary{Binary::Function::kLess}, {places, lengths}, DataType::kBool);
  const TensorId picks = call.Step(Where{}, {inside, mirrored, places}, DataType::kInt64);
  call.Emit(GatherElements{time}, {call.Stored(0), builder.Broadcast(picks, shape)});
}

// The updates are added to zeros, so those for one place add up.
void ImportScatter(Call& call) {
  Builder& builder = call.builder();
  if (call.In(1).quantised()) Fail(ErrorKind::kUnsupported, "it is quantised");
  const TensorId zeros =
      builder.Broadcast(call.Scalar(call.In(1).type, 0), ToShape(call.IntegersOf(2)));
  if (call.In(1).empty()) return call.Emit(Reshape{}, {zeros}, Shape(call[zeros].shape));
  call.Emit(Scatter{Scatter::Function::kAdd}, {zeros, call.Id(0), call.Id(1)});
}

// The update is stretched to the whole's size, and then chosen where it lies. It is moved back
// inside if it would stick out.
void ImportUpdateSlice(Call& call) {
  const Shape whole = call.In(0).shape, part = call.In(1).shape;
  Require(whole.size() == part.size() && std::ranges::equal(part, whole, std::less_equal()),
          "an update of {} does not fit into {}", Describe(part), Describe(whole));
  if (call.In(1).empty()) return call.Emit(Reshape{}, {call.Stored(0)}, whole);
  TensorId update = call.Stored(1), covered = call.Scalar(DataType::kBool, 1);
  for (int axis = 0; axis < std::ssize(whole); ++axis) {
    if (part[axis] == whole[axis]) continue;
    Shape along(whole.size(), 1);
    along[axis] = whole[axis];
    const TensorId first = Clamped(call, IndexAt(call, 2, axis), whole[axis] - part[axis]);
    const TensorId offsets =
        call.Step(Binary{Binary::Function::kSubtract}, {call.Iota(along), first});
    const TensorId picks = Clamped(call, offsets, part[axis] - 1);
    const TensorId inside =
        call.Step(Binary{Binary::Function::kEqual}, {offsets, picks}, DataType::kBool);
    covered = call.Step(Binary{Binary::Function::kMinimum}, {covered, inside});
    if (part[axis] > 1) update = call.Step(Gather{axis, 1}, {update, picks});
  }
  call.EmitAnyType(Where{}, {covered, update, call.Stored(0)});
}

void ImportWhere(Call& call) {
  const TensorId places = call.builder().NonZeroIndices(call.Id(0));
  call.Emit(Reshape{}, {places}, Shape(call[places].shape));
}

void ImportOneHot(Call& call) {
  Shape shape = call.In(0).shape, along(shape.size() + 1, 1);
  const int axis = ResolveAxis(call.options().axis, along.size());
  along[axis] = ToSize(call.IntegersOf(1, 1)[0]);
  shape.insert(shape.begin() + axis, 1);
  RequireIndices(call.In(0));
  Builder& builder = call.builder();
  const TensorId places = call.Constant(call.In(0).type, along, [](size_t i) { return i; });
  const TensorId hot = call.Step(Binary{Binary::Function::kEqual},
                                 {builder.Reshaped(call.Id(0), shape), places}, DataType::kBool);
  call.EmitAnyType(
      Where{}, {hot, builder.Reshaped(call.Stored(2), {}), builder.Reshaped(call.Stored(3), {})});
}

}  // namespace

void AddIndexing(Handlers& handlers) {
  // clang-format off
  handlers.builtin.insert({
      {Builtin::DYNAMIC_UPDATE_SLICE, {6, 3, ImportUpdateSlice}},
      {Builtin::EMBEDDING_LOOKUP, {6, 2, ImportEmbeddingLookup}},
      {Builtin::GATHER, {8, 2, ImportGather}},
      {Builtin::GATHER_ND, {6, 2, ImportGatherNd}},
      {Builtin::ONE_HOT, {1, 4, ImportOneHot}},
      {Builtin::REVERSE_SEQUENCE, {1, 2, ImportReverseSequence}},
      {Builtin::SCATTER_ND, {1, 3, ImportScatter}},
      {Builtin::SLICE, {8, 3, ImportSlice}},
      {Builtin::STRIDED_SLICE, {8, 4, ImportStridedSlice}},
      {Builtin::WHERE, {2, 1, ImportWhere}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
