// SPDX-License-Identifier: MIT
// Operators that only move elements.
#include "userspace/cpu/kernels.h"
#include "userspace/cpu/operands.h"
#include "userspace/ir/ops/indexing.h"

namespace rocket::cpu {
namespace {

constexpr int64_t kOutside = -1;

// Copies runs of one input's elements to the output, converting them if it must.
class Copier {
 public:
  Copier(const Operands& operands, size_t input)
      : from_(operands.inputs[input]),
        to_(operands.output),
        size_(SameEncoding(operands.in(input), operands.out()) ? SizeOf(operands.out().type) : 0),
        read_(operands, input),
        write_(operands) {}

  void Copy(size_t from, size_t to, size_t count) const {
    if (size_ == 1 && count == 1) {
      to_[to] = from_[from];
    } else if (size_ > 0) {
      std::memcpy(&to_[to * size_], &from_[from * size_], count * size_);
    } else {
      for (size_t i = 0; i < count; ++i) write_(to + i, read_[from + i]);
    }
  }

  // `element` is in the output's encoding.
  void Fill(size_t to, size_t count, ByteView element) const {
    for (size_t i = to; i < to + count; ++i)
      std::memcpy(&to_[i * element.size()], element.data(), element.size());
  }

 private:
  ByteView from_;
  ByteSpan to_;
  size_t size_;  // The bytes of an element, or 0 if the elements need converting.
  Reader read_;
  Writer write_;
};

// Runs the operators in which each output axis selects along one input axis.
class Remap {
 public:
  // `pick(axis, i)` is the input's index for the output's `i`, or kOutside. `strides` are the
  // input's, for each output axis.
  template <typename Pick>
  Remap(const Operands& operands, const Shape& shape, const std::vector<int64_t>& strides,
        Pick pick, ByteView outside = {})
      : copier_(operands, 0), strides_(Strides(shape)), offsets_(shape.size()), outside_(outside) {
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      for (int64_t i = 0; i < shape[axis]; ++i) {
        const int64_t index = pick(axis, i);
        offsets_[axis].push_back(index == kOutside ? kOutside : index * strides[axis]);
        if (offsets_[axis].back() != i * strides_[axis]) whole_from_ = axis + 1;
      }
    }
  }

  void Run(size_t axis = 0, int64_t from = 0, int64_t to = 0) const {
    const size_t run = axis < offsets_.size() ? strides_[axis] : 1;
    if (axis >= whole_from_) {
      return copier_.Copy(from, to, axis < offsets_.size() ? run * offsets_[axis].size() : 1);
    }
    for (const int64_t offset : offsets_[axis]) {
      if (offset == kOutside) {
        copier_.Fill(to, run, outside_);
      } else if (axis + 1 == whole_from_) {
        copier_.Copy(from + offset, to, run);
      } else {
        Run(axis + 1, from + offset, to);
      }
      to += run;
    }
  }

 private:
  Copier copier_;
  std::vector<int64_t> strides_;
  std::vector<std::vector<int64_t>> offsets_;
  size_t whole_from_ = 0;  // This axis and the later ones are one run in the input too.
  ByteView outside_;
};

void RunConcatenate(const Concatenate& join, const Operands& operands) {
  const Tensor& out = operands.out();
  const size_t rows = ElementCount(std::span(out.shape).first(join.axis));
  size_t column = 0;
  for (size_t input = 0; input < operands.inputs.size(); ++input) {
    const Copier copier(operands, input);
    const size_t run = operands.in(input).elements() / rows, pitch = out.elements() / rows;
    for (size_t row = 0; row < rows; ++row) copier.Copy(row * run, row * pitch + column, run);
    column += run;
  }
}

// Copies a whole block at a time, such as one row of an embedding.
void RunGather(const Gather& gather, const Operands& operands) {
  const OpData data{operands.op.In(operands.tensors), operands.inputs};
  const size_t size = gather.BlockSize(operands.in());
  const Copier copier(operands, 0);
  for (size_t block = 0, blocks = operands.out().elements() / size; block < blocks; ++block)
    copier.Copy(gather.SourceBlock(data, block) * size, block * size, size);
}

// Whether the operator turns one three-channel image from NCHW to NHWC.
bool InterleavesImage(const Operands& operands) {
  const auto* transpose = operands.op.As<Transpose>();
  const Tensor& in = operands.in();
  return transpose != nullptr && std::ranges::equal(transpose->order, std::array{0, 2, 3, 1}) &&
         in.shape[0] == 1 && in.shape[1] == 3 && IsEightBit(in.type) &&
         SameEncoding(in, operands.out());
}

}  // namespace

bool Move(const Operands& operands) {
  const Operator& op = operands.op;
  const Shape& in = operands.in().shape;
  const Shape& out = operands.out().shape;
  if (op.As<Reshape>()) {
    std::copy(operands.inputs[0].begin(), operands.inputs[0].end(), operands.output.begin());
  } else if (InterleavesImage(operands)) {
    kKernels.interleave(operands.inputs[0].data(), operands.output.data(),
                        operands.output.size() / 3);
  } else if (const auto* join = op.As<Concatenate>()) {
    RunConcatenate(*join, operands);
  } else if (const auto* gather = op.As<Gather>()) {
    RunGather(*gather, operands);
  } else if (const auto* slice = op.As<Slice>()) {
    Remap(operands, slice->size, Strides(in), [&](int axis, int64_t i) {
      return slice->begin[axis] + i * slice->step[axis];
    }).Run();
  } else if (const auto* pad = op.As<Pad>()) {
    const auto pick = [&](int axis, int64_t i) {
      const int64_t at = i - pad->before[axis], step = pad->step[axis];
      return at < 0 || at % step != 0 || at / step >= in[axis] ? kOutside : at / step;
    };
    uint8_t storage[8];
    const ByteSpan value(storage, SizeOf(operands.out().type));
    if (op.inputs.size() > 1) {
      Copier({operands.tensors, op, operands.inputs, {&value, 1}}, 1).Copy(0, 0, 1);
    } else {
      StoreReal(operands.out(), value, 0, pad->value);
    }
    Remap(operands, out, Strides(in), pick, value).Run();
  } else if (const auto* border = op.As<BorderPad>()) {
    Remap(operands, out, Strides(in), [&](int axis, int64_t i) {
      return border->SourceIndex(axis, i, in[axis]);
    }).Run();
  } else if (const auto* transpose = op.As<Transpose>()) {
    const std::vector<int64_t> strides = Strides(in);
    std::vector<int64_t> ordered(strides.size());
    std::ranges::transform(transpose->order, ordered.begin(),
                           [&](int axis) { return strides[axis]; });
    Remap(operands, out, ordered, [](int, int64_t i) { return i; }).Run();
  } else if (const auto* resize = op.As<Resize>(); resize != nullptr && !resize->linear) {
    Remap(operands, out, Strides(in), [&](int axis, int64_t i) -> int64_t {
      return axis == 1 || axis == 2 ? (axis == 1 ? resize->y : resize->x).Position(i, in[axis]) : i;
    }).Run();
  } else {
    return false;
  }
  return true;
}

}  // namespace rocket::cpu
