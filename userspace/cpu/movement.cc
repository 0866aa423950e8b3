// SPDX-License-Identifier: MIT
// Operators that only move elements. They take their inputs at any alignment.
#include "userspace/cpu/compute.h"
#include "userspace/cpu/kernels.h"
#include "userspace/cpu/walk.h"

namespace rocket::cpu {
namespace {

// Calls `visit` with a size in bytes, which is a constant if it is that of an element.
void WithSize(size_t size, auto visit) {
  if (size == 1) return visit(std::integral_constant<size_t, 1>());
  if (size == 4) return visit(std::integral_constant<size_t, 4>());
  if (size == 8) return visit(std::integral_constant<size_t, 8>());
  visit(size);
}

void CopyPiece(const Walk::Piece& piece, int64_t size, const uint8_t* in, uint8_t* out) {
  in += piece.start[1] * size;
  out += piece.start[0] * size;
  const int64_t in_pitch = piece.row_step[1], out_pitch = piece.row_step[0];
  const int64_t in_step = piece.column_step[1], out_step = piece.column_step[0];
  const int64_t rows = piece.rows, columns = piece.columns;
  if (in_step == 1 && out_step == 1) {
    return WithSize(columns * size, [=](auto bytes) {
      for (int64_t row = 0; row < rows; ++row)
        std::memcpy(out + row * out_pitch * size, in + row * in_pitch * size, bytes);
    });
  }
  if ((size == 4 || size == 1) && in_pitch == 1 && out_step == 1 && in_step > 1) {
    return (size == 4 ? Simd().transpose : Simd().transpose_bytes)(in, in_step, columns, rows, out,
                                                                   out_pitch);
  }
  WithSize(size, [=](auto bytes) {
    for (int64_t row = 0; row < rows; ++row) {
      const uint8_t* const from = in + row * in_pitch * size;
      uint8_t* const to = out + row * out_pitch * size;
      if (in_step == 0 && out_step == 1) {
        uint8_t repeated[8];
        std::memcpy(repeated, from, bytes);
        for (int64_t i = 0; i < columns; ++i) std::memcpy(to + i * bytes, repeated, bytes);
      } else {
        for (int64_t i = 0; i < columns; ++i)
          std::memcpy(to + i * out_step * size, from + i * in_step * size, bytes);
      }
    }
  });
}

// Copies the elements of `shape`, which have `size` bytes each.
void CopyStrided(const Shape& shape, size_t size, const uint8_t* in, AxisSteps in_steps,
                 uint8_t* out, AxisSteps out_steps) {
  Walk(shape, {std::move(out_steps), std::move(in_steps)})
      .ForEachPiece(0.5, [&](const Walk::Piece& piece) { CopyPiece(piece, size, in, out); });
}

void FillWith(ByteView element, ByteSpan out) {
  std::ranges::copy(element, out.begin());
  for (size_t done = element.size(); done < out.size();) {
    const size_t more = std::min({done, out.size() - done, size_t{4096}});
    std::memcpy(&out[done], out.data(), more);
    done += more;
  }
}

// Changes the encoding of elements that an operator moves. Plain integers wrap around.
void Recode(const Operands& operands, size_t input, ByteView in, ByteSpan out) {
  const Tensor &from = operands.in(input), &to = operands.out();
  if (!operands.OfIntegers()) return ConvertElements(from, in, to, out);
  for (size_t i = 0; i < out.size() / SizeOf(to.type); ++i)
    StoreInt64(to.type, out, i, Int64At(from.type, in, i));
}

// Returns an input in the output's encoding. If that takes a copy, `storage` holds it.
ByteView AsOutput(const Operands& operands, size_t input, Bytes& storage) {
  if (SameEncoding(operands.in(input), operands.out())) return operands.data[input];
  storage.resize(operands.in(input).elements() * SizeOf(operands.out().type));
  Recode(operands, input, operands.data[input], storage);
  return storage;
}

// Calls `move(element size, out)` to select from the first input, and then gives what it selected
// the output's encoding.
bool SelectFromInput(const Operands& operands, auto move) {
  const size_t size = SizeOf(operands.in().type);
  if (SameEncoding(operands.in(), operands.out()))
    return move(size, operands.Output<uint8_t>()), true;
  Bytes selected(operands.out().elements() * size);
  move(size, selected.data());
  Recode(operands, 0, selected, operands.results[0]);
  return true;
}

// Runs an operator in which each output axis selects along the same axis of the input.
// `pick(axis, i)` is the input's index for the output's `i`.
bool PickAlongAxes(const Operands& operands, auto pick) {
  const Shape &from = operands.in().shape, &to = operands.out().shape;
  const AxisSteps strides = Strides(from);
  std::vector<std::vector<int64_t>> offsets(to.size());
  size_t axes = 0;  // The axes after so many are copied as they are.
  for (size_t axis = 0; axis < to.size(); ++axis) {
    offsets[axis].resize(to[axis]);
    for (int i = 0; i < to[axis]; ++i) {
      offsets[axis][i] = pick(axis, i) * strides[axis];
      if (offsets[axis][i] != i * strides[axis] || to[axis] != from[axis]) axes = axis + 1;
    }
  }
  return SelectFromInput(operands, [&](size_t size, uint8_t* out) {
    if (axes == 0) return void(CopyBytes(operands.data[0], out));
    const std::span<const int64_t> last = offsets[axes - 1];
    const size_t block = strides[axes - 1] * size, line = last.size() * block;
    // The blocks around the middle often follow one another in the input too.
    size_t first = last.size() / 2, end = first + 1;
    while (first > 0 && last[first - 1] + strides[axes - 1] == last[first]) --first;
    while (end < last.size() && last[end - 1] + strides[axes - 1] == last[end]) ++end;
    ParallelFor(ElementCount(std::span(to).first(axes - 1)), line, [&](Share share) {
      for (size_t index = share.first; index < share.end; ++index) {
        const uint8_t* in = operands.Input<uint8_t>();
        for (size_t axis = axes - 1, rest = index; axis-- > 0; rest /= to[axis])
          in += offsets[axis][rest % to[axis]] * size;
        std::memcpy(out + index * line + first * block, in + last[first] * size,
                    (end - first) * block);
        WithSize(block, [=](auto bytes) {
          for (size_t i = 0; i < first; ++i)
            std::memcpy(out + index * line + i * bytes, in + last[i] * size, bytes);
          for (size_t i = end; i < last.size(); ++i)
            std::memcpy(out + index * line + i * bytes, in + last[i] * size, bytes);
        });
      }
    });
  });
}

}  // namespace

bool Compute(const Reshape& /*reshape*/, const Operands& operands) {
  if (operands.data[0].data() != operands.results[0].data())
    CopyBytes(operands.data[0], operands.results[0].data());
  return true;
}

bool Compute(const Transpose& transpose, const Operands& operands) {
  const Shape &from = operands.in().shape, &to = operands.out().shape;
  return SelectFromInput(operands, [&](size_t size, uint8_t* out) {
    const uint8_t* const in = operands.Input<uint8_t>();
    if (size == 1 && std::ranges::equal(transpose.order, std::array{0, 2, 3, 1}) && from[0] == 1 &&
        from[1] == 3)
      return kKernels.interleave(in, out, operands.out().elements() / 3);
    const AxisSteps strides = Strides(from);
    CopyStrided(to, size, in, Transformed(transpose.order, [&](int axis) { return strides[axis]; }),
                out, Strides(to));
  });
}

bool Compute(const Slice& slice, const Operands& operands) {
  AxisSteps steps = Strides(operands.in().shape);
  int64_t first = 0;
  for (size_t axis = 0; axis < steps.size(); ++axis) {
    first += slice.begin[axis] * steps[axis];
    steps[axis] *= slice.step[axis];
  }
  return SelectFromInput(operands, [&](size_t size, uint8_t* out) {
    CopyStrided(slice.size, size, operands.Input<uint8_t>() + first * size, steps, out,
                Strides(slice.size));
  });
}

bool Compute(const Concatenate& join, const Operands& operands) {
  const size_t size = SizeOf(operands.out().type);
  const AxisSteps steps = Strides(operands.out().shape);
  uint8_t* out = operands.Output<uint8_t>();
  Bytes storage;
  for (size_t input = 0; input < operands.inputs.size(); ++input) {
    const Shape& shape = operands.in(input).shape;
    // The host's memory plan may have had it written where it belongs.
    if (operands.data[input].data() != out)
      CopyStrided(shape, size, AsOutput(operands, input, storage).data(), Strides(shape), out,
                  steps);
    out += shape[join.axis] * steps[join.axis] * size;
  }
  return true;
}

bool Compute(const Pad& pad, const Operands& operands) {
  const Tensor &in = operands.in(), &out = operands.out();
  const size_t size = SizeOf(out.type);
  Bytes storage(size);
  if (operands.inputs.size() == 1) StoreReal(out, storage, 0, pad.value);
  FillWith(operands.inputs.size() == 1 ? storage : AsOutput(operands, 1, storage),
           operands.results[0]);
  // Only a part of the input may have a place in the output.
  Shape kept = in.shape;
  const AxisSteps in_steps = Strides(in.shape);
  AxisSteps out_steps = Strides(out.shape);
  int64_t from = 0, to = 0;
  for (size_t axis = 0; axis < kept.size(); ++axis) {
    const int64_t before = pad.before[axis], step = pad.step[axis];
    const int64_t first = DivideUp(std::max<int64_t>(-before, 0), step);
    const int64_t end = std::min<int64_t>(kept[axis], DivideUp(out.shape[axis] - before, step));
    if (end <= first) return true;
    kept[axis] = end - first;
    from += first * in_steps[axis];
    to += (before + first * step) * out_steps[axis];
    out_steps[axis] *= step;
  }
  CopyStrided(kept, size, AsOutput(operands, 0, storage).data() + from * size, in_steps,
              operands.Output<uint8_t>() + to * size, out_steps);
  return true;
}

bool Compute(const BorderPad& pad, const Operands& operands) {
  return PickAlongAxes(operands, [&](int axis, int i) {
    return pad.SourceIndex(axis, i, operands.in().shape[axis]);
  });
}

void ResizeToNearest(const Resize& resize, const Operands& operands) {
  PickAlongAxes(operands, [&](int axis, int i) -> int {
    if (axis != 1 && axis != 2) return i;
    return (axis == 1 ? resize.y : resize.x).Position(i, operands.in().shape[axis]);
  });
}

// Copies a whole block at a time, such as one row of an embedding.
bool Compute(const Gather& gather, const Operands& operands) {
  const std::span<const int> shape = operands.in().shape;
  const size_t length = gather.BlockSize(operands.in());
  const size_t batches = ElementCount(shape.first(gather.batch_axes));
  const size_t outers = ElementCount(shape.first(gather.axis));
  const size_t blocks = ElementCount(shape.subspan(gather.axis, gather.depth));
  const size_t runs = operands.in(1).elements() / gather.depth / batches;
  // Each batch's indices are read and checked once, however many times they apply.
  std::vector<size_t> picks(batches * runs);
  for (size_t i = 0; i < picks.size(); ++i) {
    for (int d = 0; d < gather.depth; ++d) {
      const int size = shape[gather.axis + d];
      picks[i] = picks[i] * size + operands.Index(i * gather.depth + d, 1, size);
    }
  }
  return SelectFromInput(operands, [&](size_t size, uint8_t* out) {
    WithSize(length * size, [&](auto bytes) {
      for (size_t outer = 0; outer < outers; ++outer) {
        const uint8_t* const in = operands.Input<uint8_t>() + outer * blocks * bytes;
        for (const size_t pick :
             std::span(picks).subspan(outer / (outers / batches) * runs, runs)) {
          std::memcpy(out, in + pick * bytes, bytes);
          out += bytes;
        }
      }
    });
  });
}

}  // namespace rocket::cpu
