// SPDX-License-Identifier: MIT
// TFLite's operators that pad a tensor or put its elements in another order.
#include <algorithm>
#include <span>
#include <utility>

#include "userspace/frontends/tflite/call.h"
#include "userspace/ir/ops/indexing.h"

namespace rocket::tflite {
namespace {

// Reads the padding at both ends of each axis. Returns that at the starts, and the padded shape.
std::pair<Shape, Shape> ReadPadding(Call& call) {
  Shape before, shape = call.In(0).shape;
  const std::vector<int64_t> amounts = call.IntegersOf(1, 2 * shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Shape pair = ToShape({amounts[2 * axis], amounts[2 * axis + 1]});
    before.push_back(pair[0]);
    shape[axis] = ToSize(int64_t{pair[0]} + shape[axis] + pair[1]);
  }
  return {before, shape};
}

void ImportPad(Call& call) {
  const auto [before, shape] = ReadPadding(call);
  const Pad pad{before, Shape(shape.size(), 1)};
  if (!call.Has(2)) return call.Emit(pad, {call.Stored(0)}, shape);
  const TensorId input = call.Stored(0), value = call.Stored(2);
  call.Return(call.builder().AppendPad(pad, input, value, call.Out(shape)));
}

void ImportTranspose(Call& call) {
  Transpose transpose;
  for (const int64_t axis : call.IntegersOf(1, call.In(0).rank())) {
    transpose.order.push_back(ResolveAxis(axis, call.In(0).rank()));
  }
  call.Emit(transpose, {call.Stored(0)});
}

void ImportSpaceAndDepth(Call& call) {
  const Shape in = call.In(0).shape;
  const int block = call.options().block_size;
  Require(in.size() == 4, "its input needs four dimensions");
  Require(block > 0 && block <= kMaxWindowValue, "its block size is {}", block);
  const bool to_depth = call.code() == Builtin::SPACE_TO_DEPTH;
  const Shape apart = to_depth ? Shape{in[0], in[1] / block, block, in[2] / block, block, in[3]}
                               : Shape{in[0], in[1], in[2], block, block, in[3] / block / block};
  const TensorId blocks = call.builder().Reshaped(call.Stored(0), apart);
  call.Emit(Reshape{}, {call.builder().Transposed(blocks, {0, 1, 3, 2, 4, 5})},
            to_depth ? Shape{in[0], apart[1], apart[3], block * block * in[3]}
                     : Shape{in[0], in[1] * block, in[2] * block, apart[5]});
}

void ImportMirrorPad(Call& call) {
  const auto [before, shape] = ReadPadding(call);
  const bool repeats = call.Own<MirrorOptions>().repeats_edge() != 0;
  call.Emit(BorderPad{repeats ? BorderPad::Mode::kSymmetric : BorderPad::Mode::kReflect, before},
            {call.Stored(0)}, shape);
}

void ImportReverse(Call& call) {
  Slice slice = WholeOf(call.In(0).shape);
  for (const int64_t listed : call.IntegersOf(1)) {
    const int axis = ResolveAxis(listed, call.In(0).rank());
    slice.begin[axis] = slice.size[axis] - 1;
    slice.step[axis] = -1;
  }
  call.Emit(slice, {call.Stored(0)});
}

// The sizes of the blocks along each axis between the batch and the channels, and the padding or
// cropping at both ends of those axes.
struct Blocks {
  Shape sizes;
  Shape before;
  Shape after;
};

Blocks ReadBlocks(Call& call) {
  const int axes = call.In(0).rank() - 2;
  Require(axes == 1 || axes == 2, "its input needs three or four dimensions");
  Blocks blocks{ToShape(call.IntegersOf(1, axes))};
  const Shape ends = ToShape(call.IntegersOf(2, 2 * axes));
  for (int axis = 0; axis < axes; ++axis) {
    Require(blocks.sizes[axis] > 0 && blocks.sizes[axis] <= kMaxWindowValue, "its block size is {}",
            blocks.sizes[axis]);
    blocks.before.push_back(ends[2 * axis]);
    blocks.after.push_back(ends[2 * axis + 1]);
  }
  Require(std::ranges::min(ends) >= 0, "its padding or cropping is negative");
  // A sequence is taken as an image of one row.
  if (axes == 1) blocks = {{1, blocks.sizes[0]}, {0, blocks.before[0]}, {0, blocks.after[0]}};
  return blocks;
}

Shape AsImage(const Tensor& tensor) {
  return {tensor.batch(), tensor.height(), tensor.width(), tensor.channels()};
}

// Gives an image's shape the rank of the operator's input.
Shape AsGiven(const Call& call, Shape image) {
  if (call.In(0).rank() == 3) image.erase(image.begin() + 1);
  return image;
}

void ImportSpaceToBatch(Call& call) {
  const auto [block, before, after] = ReadBlocks(call);
  Builder& builder = call.builder();
  Shape in = AsImage(call.In(0));
  const TensorId source = builder.Reshaped(call.Stored(0), in);
  for (const int i : {0, 1}) in[i + 1] = ToSize(int64_t{before[i]} + in[i + 1] + after[i]);
  const TensorId padded =
      builder.Append(Pad{{0, before[0], before[1], 0}, Shape(4, 1)}, {source}, call.Out(in));
  const int rows = in[1] / block[0], columns = in[2] / block[1];
  const TensorId apart =
      builder.Reshaped(padded, {in[0], rows, block[0], columns, block[1], in[3]});
  const Shape out = {ToSize(int64_t{in[0]} * block[0] * block[1]), rows, columns, in[3]};
  const TensorId result = builder.Append(Reshape{}, {builder.Transposed(apart, {2, 4, 0, 1, 3, 5})},
                                         call.Out(AsGiven(call, out)));
  call.scope().batchings[result] = {source, block, before};
  call.Return(result);
}

// Returns the operator that wrote `id` a short while ago, or null.
const Operator* RecentWriter(const Graph& graph, TensorId id) {
  constexpr size_t kRecent = 256;
  const std::span recent =
      std::span(graph.operators).last(std::min(graph.operators.size(), kRecent));
  const auto found = std::ranges::find(recent, id, &Operator::output);
  return found == recent.end() ? nullptr : &*found;
}

// Converters give a 1-D convolution an axis of one row, and take it away again. This undoes either.
TensorId BeforeReshape(const Graph& graph, TensorId id) {
  const Operator* const writer = RecentWriter(graph, id);
  if (writer == nullptr || !writer->As<Reshape>()) return id;
  const Tensor &from = graph.tensors[writer->inputs[0]], &to = graph.tensors[id];
  return from.rank() <= 4 && AsImage(from) == AsImage(to) && SameEncoding(from, to)
             ? writer->inputs[0]
             : id;
}

// TensorFlow spells a dilated convolution as a plain one over the blocks of its input. Returns
// whether the input comes from such a one, which has then been emitted in its place.
bool EmitDilated(Call& call, const Blocks& blocks, const Shape& out) {
  const Graph& graph = call.builder().graph();
  const Operator* const writer = RecentWriter(graph, BeforeReshape(graph, call.Id(0)));
  if (writer == nullptr || !writer->As<Convolution>()) return false;
  const auto& batchings = call.scope().batchings;
  const auto found = batchings.find(BeforeReshape(graph, writer->inputs[0]));
  if (found == batchings.end() || found->second.block != blocks.sizes) return false;
  const auto [source, block, padding] = found->second;
  Convolution conv = *writer->As<Convolution>();
  if (IsPadded(conv.window, call[writer->inputs[0]], call[writer->output()]) ||
      !SameEncoding(call.In(0), call.Out({})) || ElementCount(out) == 0)
    return false;
  for (const int i : {0, 1}) {
    WindowAxis& axis = i == 0 ? conv.window.y : conv.window.x;
    if (axis.stride != 1 || axis.dilation != 1) return false;
    axis.dilation = block[i];
    axis.pad = padding[i] - blocks.before[i];
    if (!axis.Touches(call[source].shape[i + 1], out[i + 1])) return false;
  }
  const TensorId result = call.builder().Append(conv, {source}, call.Out(out));
  call.Return(call.builder().Reshaped(result, AsGiven(call, out)));
  return true;
}

void ImportBatchToSpace(Call& call) {
  const Blocks blocks = ReadBlocks(call);
  const Shape in = AsImage(call.In(0)), &block = blocks.sizes;
  Require(in[0] % (block[0] * block[1]) == 0, "a batch of {} does not fill its blocks", in[0]);
  const Shape whole = {in[0] / (block[0] * block[1]), ToSize(int64_t{in[1]} * block[0]),
                       ToSize(int64_t{in[2]} * block[1]), in[3]};
  Slice crop{{0, blocks.before[0], blocks.before[1], 0}, Shape(4, 1), whole};
  for (const int i : {0, 1})
    crop.size[i + 1] = ToSize(int64_t{whole[i + 1]} - blocks.before[i] - blocks.after[i]);
  Validate(call.Out(crop.size));
  if (EmitDilated(call, blocks, crop.size)) return;
  Builder& builder = call.builder();
  const TensorId apart =
      builder.Reshaped(call.Stored(0), {block[0], block[1], whole[0], in[1], in[2], in[3]});
  call.Emit(crop, {builder.Reshaped(builder.Transposed(apart, {2, 3, 0, 4, 1, 5}), whole)},
            AsGiven(call, crop.size));
}

}  // namespace

void AddRearranging(Handlers& handlers) {
  // clang-format off
  handlers.builtin.insert({
      {Builtin::BATCH_TO_SPACE_ND, {4, 3, ImportBatchToSpace}},
      {Builtin::DEPTH_TO_SPACE, {2, 1, ImportSpaceAndDepth}},
      {Builtin::MIRROR_PAD, {3, 2, ImportMirrorPad}},
      {Builtin::PAD, {6, 3, ImportPad}},
      {Builtin::PADV2, {6, 3, ImportPad}},
      {Builtin::REVERSE_V2, {4, 2, ImportReverse}},
      {Builtin::SPACE_TO_BATCH_ND, {4, 3, ImportSpaceToBatch}},
      {Builtin::SPACE_TO_DEPTH, {2, 1, ImportSpaceAndDepth}},
      {Builtin::TRANSPOSE, {9, 2, ImportTranspose}},
  });
  // clang-format on
}

}  // namespace rocket::tflite
