// SPDX-License-Identifier: MIT
// Operators that work on all the elements along an axis.
#include "userspace/cpu/rows.h"

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// Sees a tensor as [outer, length, inner].
struct AxisView {
  AxisView(std::span<const int> shape, size_t first, size_t end)
      : outer(ElementCount(shape.first(first))),
        length(ElementCount(shape.subspan(first, end - first))),
        inner(ElementCount(shape.subspan(end))) {}

  // Calls `visit(outer index, first inner index, count)` for bands that cover the tensor.
  void ForEachBand(double cycles, auto visit) const {
    const size_t bands = DivideUp(inner, kBand);
    ParallelFor(outer * bands, cycles * length * std::min(inner, kBand), [&](Share share) {
      for (size_t i = share.first; i < share.end; ++i)
        visit(i / bands, i % bands * kBand, std::min(kBand, inner - i % bands * kBand));
    });
  }

  static constexpr size_t kBand = 256;
  size_t outer, length, inner;
};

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

// Each run of neighbouring axes is folded in turn, starting with the last.
void ReduceFloats(simd::Fold fold, const Reduce& reduce, const Operands& operands) {
  Shape shape = operands.in().shape;
  const double count = operands.in().elements() / operands.out().elements();
  const float* in = operands.Input();
  Scratch<float> held;
  for (size_t left = reduce.axes.size(); left > 0;) {
    const int end = reduce.axes[--left] + 1;
    int first = end - 1;
    for (; left > 0 && reduce.axes[left - 1] == first - 1; --left) --first;
    const AxisView view(shape, first, end);
    Scratch<float> folded(left > 0 ? view.outer * view.inner : 0);
    FoldAxis(fold, view, left == 0 && reduce.function == Reduce::Function::kMean ? count : 1, in,
             left > 0 ? folded.get() : operands.Output());
    std::fill(shape.begin() + first, shape.begin() + end, 1);
    held = std::move(folded);
    in = held.get();
  }
}

// The largest element's term is exactly 1. Leaving it out of the sum keeps the small ones' digits.
void LogSumExpOfRows(const Operands& operands) {
  const size_t length = operands.in().channels();
  ParallelFor(operands.out().elements(), 2.0 * length, [&](Share share) {
    std::vector<float> terms(length);
    for (size_t row = share.first; row < share.end; ++row) {
      const float* const in = operands.Input() + row * length;
      const float largest = Simd().fold_row(simd::Fold::kMaximum, in, length);
      operands.Output()[row] = largest;
      if (!std::isfinite(largest)) continue;
      Simd().combine(simd::Arithmetic::kSubtract, {in}, {&largest, 0, true}, 1, length, {},
                     terms.data(), 0);
      Simd().map(simd::Function::kExp, 0, 0, terms.data(), length, terms.data());
      terms[std::find(in, in + length - 1, largest) - in] = 0;
      operands.Output()[row] += std::log1p(Simd().fold_row(simd::Fold::kSum, terms.data(), length));
    }
  });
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

template <typename T>
bool ArgMaxAs(const ArgMax& arg_max, const Operands& operands) {
  const AxisView view(operands.in().shape, arg_max.axis, arg_max.axis + 1);
  view.ForEachBand(1, [&, arg_max](size_t outer, size_t first, size_t count) {
    for (size_t inner = first; inner < first + count; ++inner) {
      const T* const in = operands.Input<T>() + outer * view.length * view.inner + inner;
      size_t place = 0;
      T best = *in;
      for (size_t i = 1; i < view.length; ++i) {
        if (arg_max.Beats(in[i * view.inner], best)) best = in[(place = i) * view.inner];
      }
      StoreInt64(operands.out().type, operands.results[0], outer * view.inner + inner, place);
    }
  });
  return true;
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
  if (reduce.function == kLogSumExp && reduce.axes == std::vector{operands.in().rank() - 1})
    return InFloats(operands, Scaling::kOther,
                    [](const Operands& floats) { LogSumExpOfRows(floats); });
  const bool sums = reduce.function == kMean || reduce.function == kSum;
  if (operands.OfIntegers() || reduce.axes.empty() ||
      !(sums || reduce.function == kMaximum || reduce.function == kMinimum))
    return false;
  const simd::Fold fold = sums                          ? simd::Fold::kSum
                          : reduce.function == kMaximum ? simd::Fold::kMaximum
                                                        : simd::Fold::kMinimum;
  return InFloats(operands, Scaling::kProportional,
                  [&](const Operands& floats) { ReduceFloats(fold, reduce, floats); });
}

// Quantised values rank as their stored numbers do.
bool Compute(const ArgMax& arg_max, const Operands& operands) {
  const DataType type = operands.in().type;
  if (type == DataType::kFloat32) return ArgMaxAs<float>(arg_max, operands);
  if (type == DataType::kInt8) return ArgMaxAs<int8_t>(arg_max, operands);
  return type == DataType::kUint8 && ArgMaxAs<uint8_t>(arg_max, operands);
}

}  // namespace rocket::cpu
