// SPDX-License-Identifier: MIT
// Operators that work on all the elements along an axis.
#include "userspace/cpu/rows.h"

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// The results are divided by `divisor`.
void FoldAxis(simd::Fold fold, const AxisView& view, double divisor, const float* in, float* out) {
  view.ForEachBand(0.25, [&](size_t outer, size_t first, size_t count) {
    const float* const from = in + outer * view.length * view.inner + first;
    float* const to = out + outer * view.inner + first;
    if (view.inner == 1) {
      *to = Simd().fold_row(fold, from, view.length) / divisor;
      return;
    }
    Simd().fold_columns(fold, from, view.inner, view.length, count, to);
    for (size_t i = 0; divisor != 1 && i < count; ++i) to[i] /= divisor;
  });
}

// The largest element's term is exactly 1. Leaving it out of the sum keeps the small ones' digits.
float LogSumExpOf(const float* in, size_t length, float* terms) {
  const float largest = Simd().fold_row(simd::Fold::kMaximum, in, length);
  if (!std::isfinite(largest)) return largest;
  const size_t place = std::find(in, in + length - 1, largest) - in;
  Simd().combine(simd::Arithmetic::kSubtract, {in}, {&largest, 0, true}, 1, length, {}, terms, 0);
  Simd().map(simd::Function::kExp, 0, 0, terms, length, terms);
  terms[place] = 0;
  return largest + std::log1p(static_cast<float>(Simd().fold_row(simd::Fold::kSum, terms, length)));
}

void LogSumExpAxis(const AxisView& view, const float* in, float* out) {
  ParallelFor(view.outer * view.inner, 2.0 * view.length + 100, [&](Share share) {
    std::vector<float> terms(view.length);
    for (size_t row = share.first; row < share.end; ++row) {
      const float* const first =
          in + row / view.inner * view.length * view.inner + row % view.inner;
      for (size_t i = 0; view.inner > 1 && i < view.length; ++i) terms[i] = first[i * view.inner];
      out[row] = LogSumExpOf(view.inner > 1 ? terms.data() : first, view.length, terms.data());
    }
  });
}

// Each run of neighbouring axes is folded in turn, starting with the last.
void ReduceFloats(const Reduce& reduce, const Operands& operands) {
  using enum Reduce::Function;
  const simd::Fold fold = reduce.function == kMaximum   ? simd::Fold::kMaximum
                          : reduce.function == kMinimum ? simd::Fold::kMinimum
                                                        : simd::Fold::kSum;
  Shape shape = operands.in().shape;
  const size_t count = operands.in().elements() / operands.out().elements();
  const float* in = operands.Input();
  Scratch<float> held;
  for (size_t left = reduce.axes.size(); left > 0;) {
    const int end = reduce.axes[--left] + 1;
    int first = end - 1;
    for (; left > 0 && reduce.axes[left - 1] == first - 1; --left) --first;
    const AxisView view(shape, first, end);
    Scratch<float> folded(left > 0 ? view.outer * view.inner : 0);
    float* const out = left > 0 ? folded.get() : operands.Output();
    if (reduce.function == kLogSumExp) {
      LogSumExpAxis(view, in, out);
    } else {
      FoldAxis(fold, view, left == 0 && reduce.function == kMean ? count : 1, in, out);
    }
    std::fill(shape.begin() + first, shape.begin() + end, 1);
    held = std::move(folded);
    in = held.get();
  }
}

void SoftmaxOfColumns(float beta, const AxisView& view, const Operands& operands) {
  using enum simd::Arithmetic;
  view.ForEachBand(3, [&](size_t outer, size_t first, size_t count) {
    const size_t start = outer * view.length * view.inner + first, pitch = view.inner;
    float* const out = operands.Output() + start;
    float summary[AxisView::kBand];
    const auto apply = [&](simd::Arithmetic arithmetic, const float* x, simd::Rows y) {
      Simd().combine(arithmetic, {x, pitch}, y, view.length, count, {}, out, pitch);
    };
    apply(kMultiply, operands.Input() + start, {&beta, 0, true});
    Simd().fold_columns(simd::Fold::kMaximum, out, pitch, view.length, count, summary);
    apply(kSubtract, out, {summary});
    const size_t runs = count == pitch ? 1 : view.length;
    for (size_t run = 0; run < runs; ++run) {
      float* const values = out + run * pitch;
      Simd().map(simd::Function::kExp, 0, 0, values, count * view.length / runs, values);
    }
    Simd().fold_columns(simd::Fold::kSum, out, pitch, view.length, count, summary);
    apply(kDivide, out, {summary});
  });
}

void SoftmaxOfRows(float beta, const Operands& operands) {
  const size_t length = operands.in().channels();
  ParallelFor(operands.in().elements() / length, 2.0 * length, [&](Share share) {
    RowMask mask(operands, 1, operands.in().shape);
    for (size_t row = share.first; row < share.end; ++row) {
      Simd().softmax(operands.Input() + row * length, beta, mask.Row(row), length,
                     operands.Output() + row * length);
    }
  });
}

// Computes a row whose variance is too large or too small for floats.
void NormaliseByReference(const Norm& norm, const float* in, float* out) {
  const Tensor row[] = {{"", DataType::kFloat32, {static_cast<int>(norm.gamma.size())}}};
  const TensorId id[] = {0};
  const ByteView data[] = {{reinterpret_cast<const uint8_t*>(in), row[0].bytes()}};
  const Bytes result = norm.Evaluate({{row, id, id}, data});
  std::memcpy(out, result.data(), result.size());
}

}  // namespace

RowMask::RowMask(const Operands& operands, size_t input, Shape shape) : shape_(std::move(shape)) {
  if (input >= operands.inputs.size()) return;
  values_ = operands.Input(input);
  steps_ = BroadcastSteps(operands.in(input).shape, shape_);
}

const float* RowMask::Row(size_t row) {
  if (values_ == nullptr) return nullptr;
  const float* start = values_;
  for (size_t axis = shape_.size() - 1; axis-- > 0; row /= shape_[axis])
    start += row % shape_[axis] * steps_[axis];
  if (steps_.back() != 0) return start;
  repeated_.assign(shape_.back(), *start);
  return repeated_.data();
}

bool Compute(const Softmax& softmax, const Operands& operands) {
  const int axis = softmax.axis < 0 ? operands.in().rank() - 1 : softmax.axis;
  const AxisView view(operands.in().shape, axis, axis + 1);
  const bool last = axis == operands.in().rank() - 1;
  if (!last && operands.inputs.size() > 1) return false;
  return InFloats(operands, Scaling::kOther, [&](const Operands& floats) {
    last ? SoftmaxOfRows(softmax.beta, floats) : SoftmaxOfColumns(softmax.beta, view, floats);
  });
}

bool Compute(const Norm& norm, const Operands& operands) {
  return InFloats(operands, Scaling::kOther, [&](const Operands& floats) {
    const size_t length = norm.gamma.size();
    ParallelFor(floats.in().elements() / length, length, [&](Share share) {
      for (size_t row = share.first; row < share.end; ++row) {
        const float* const in = floats.Input() + row * length;
        float* const out = floats.Output() + row * length;
        if (!Simd().normalise(in, length, norm.centred, norm.epsilon, norm.gamma.data(),
                              norm.beta.data(), out))
          NormaliseByReference(norm, in, out);
      }
    });
  });
}

bool Compute(const Reduce& reduce, const Operands& operands) {
  using enum Reduce::Function;
  if (operands.OfIntegers() || reduce.axes.empty() || reduce.function == kProduct) return false;
  return InFloats(operands,
                  reduce.function == kLogSumExp ? Scaling::kOther : Scaling::kProportional,
                  [&](const Operands& floats) { ReduceFloats(reduce, floats); });
}

}  // namespace rocket::cpu
