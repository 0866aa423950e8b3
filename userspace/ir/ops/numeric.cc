// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/numeric.h"

#include <complex>
#include <numbers>
#include <random>

#include "userspace/base/random.h"

namespace rocket {
namespace {

// `read(index)` gives an element of the input as a number.
Bytes Accumulated(const OpData& op, const Cumulative& kind, auto read) {
  using Number = decltype(read(0));
  const size_t step = Strides(op.in().shape)[kind.axis], length = op.in().shape[kind.axis];
  std::vector<Number> results(op.in().elements());
  for (size_t row = 0; row < results.size() / length; ++row) {
    auto total = static_cast<Number>(Reduce::Start(kind.function));
    for (size_t i = 0; i < length; ++i) {
      const size_t at =
          (row / step * length + (kind.reverse ? length - 1 - i : i)) * step + row % step;
      const Number next = Reduce::Step(kind.function, total, read(at));
      results[at] = kind.exclusive ? total : next;
      total = next;
    }
  }
  return op.Each([&](size_t i) { return results[i]; });
}

uint64_t FreshSeed() {
  std::random_device device;
  return uint64_t{device()} << 32 | device();
}

using Complex = std::complex<double>;

int SmallestFactor(int number) {
  for (int factor = 2; factor <= number / factor; ++factor) {
    if (number % factor == 0) return factor;
  }
  return number;
}

// Cooley and Tukey's transform, for any length. It splits the signal by each prime factor in turn.
class FastFourier {
 public:
  FastFourier(int length, bool inverse) : roots_(length) {
    for (int i = 0; i < length; ++i) {
      // The nearest quarter turn is taken exactly, so that a part that should be 0 is 0.
      constexpr Complex kQuarters[] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
      const int64_t quarters = (8 * int64_t{i} + length) / (2 * int64_t{length});
      const double rest = std::numbers::pi / 2 * (4 * int64_t{i} - quarters * length) / length;
      const Complex root = kQuarters[quarters % 4] * std::polar(1.0, rest);
      roots_[i] = inverse ? root : std::conj(root);
    }
  }

  // Transforms every `step`th element of `from` into `to`.
  void Run(const Complex* from, size_t step, std::span<Complex> to) {
    if (to.size() == 1) {
      to[0] = *from;
      return;
    }
    const size_t parts = SmallestFactor(to.size()), size = to.size() / parts;
    for (size_t part = 0; part < parts; ++part)
      Run(from + part * step, step * parts, to.subspan(part * size, size));
    column_.resize(parts);
    for (size_t first = 0; first < size; ++first) {
      for (size_t part = 0; part < parts; ++part) column_[part] = to[part * size + first];
      for (size_t bin = first; bin < to.size(); bin += size) {
        to[bin] = column_[0];
        for (size_t part = 1; part < parts; ++part)
          to[bin] += column_[part] * roots_[part * bin % to.size() * step];
      }
    }
  }

 private:
  std::vector<Complex> roots_;
  std::vector<Complex> column_;
};

}  // namespace

void Cumulative::Check(const OpTensors& op) const {
  op.RequireAxis(axis);
  Require(function == Reduce::Function::kSum || function == Reduce::Function::kProduct ||
              (function == Reduce::Function::kLogSumExp && !op.OfIntegers()),
          "it must be a sum, a product, or a log-sum-exp of reals");
}

Bytes Cumulative::Evaluate(const OpData& op) const {
  if (op.OfIntegers()) return Accumulated(op, *this, [&](size_t i) { return op.Wide(i); });
  return Accumulated(op, *this, [&](size_t i) { return op.Real(i); });
}

std::vector<Shape> Determinant::OutputShapes(const OpTensors& op) {
  const Shape& shape = op.in().shape;
  Require(shape.size() >= 2 && shape.end()[-2] == shape.back(), "'{}' holds no square matrices",
          op.in().name);
  RequireWorkInLimit(1.0 * op.in().elements() * shape.back());
  return {{shape.begin(), shape.end() - 2}};
}

// This is Gaussian elimination, with the largest element of each column as its pivot.
Bytes Determinant::Evaluate(const OpData& op) {
  const size_t size = op.in().channels();
  std::vector<std::vector<double>> rows(size, std::vector<double>(size));
  return op.Each([&](size_t matrix) {
    for (size_t i = 0; i < size * size; ++i)
      rows[i / size][i % size] = op.Real(matrix * size * size + i);
    double result = 1;
    for (size_t k = 0; k < size && result != 0; ++k) {
      const auto pivot = std::ranges::max_element(
          rows.begin() + k, rows.end(), {}, [&](const auto& row) { return std::abs(row[k]); });
      if (pivot != rows.begin() + k) result = -result;
      pivot->swap(rows[k]);
      result *= rows[k][k];
      for (size_t row = k + 1; row < size; ++row) {
        const double factor = rows[row][k] / rows[k][k];
        for (size_t i = k; i < size; ++i) rows[row][i] -= factor * rows[k][i];
      }
    }
    return result;
  });
}

Bytes RandomValues::Evaluate(const OpData& op) const {
  Random random(seed ? *seed : FreshSeed());
  const double a = op.Real(0), b = op.Real(1);
  return op.Each([&](size_t) {
    // A float holds these 24 bits, so the fraction does not round up to 1.
    if (!normal) return a + (b - a) * (random.Next() >> 40) * 0x1p-24;
    // This is Box and Muller's transform.
    const double radius = std::sqrt(-2 * std::log(1 - random.Fraction()));
    return a + b * radius * std::cos(2 * std::numbers::pi * random.Fraction());
  });
}

std::vector<Shape> Frames::OutputShapes(const OpTensors& op) const {
  const Shape& shape = op.in().shape;
  Require(shape.size() == 3, "its signal needs three dimensions");
  Require(step > 0 && length > 0 && length <= shape[1],
          "it cannot cut {} samples into frames of {} with a step of {}", shape[1], length, step);
  return {{shape[0], (shape[1] - length) / step + 1, length, shape[2]}};
}

Bytes Frames::Evaluate(const OpData& op) const {
  const size_t samples = op.in().shape[1], parts = op.in().shape[2];
  return op.Copied(op.out().shape, [&](const Coordinates& at) {
    return OpData::Source{(at[0] * samples + at[1] * step + at[2]) * parts + at[3]};
  });
}

std::vector<Shape> Fourier::OutputShapes(const OpTensors& op) const {
  constexpr int kMaxLength = 1 << 24;
  Shape shape = op.in().shape;
  op.RequireAxis(axis);
  Require(axis + 1 < op.in().rank() && (shape.back() == 1 || shape.back() == 2),
          "the last axis of '{}' must hold only real and imaginary parts", op.in().name);
  Require(length > 0 && length <= kMaxLength, "its length is {}, and must be 1 to {}", length,
          kMaxLength);
  Require(!one_sided || shape.back() == 1 + inverse,
          "a one-sided transform is between a real signal and a complex spectrum");
  double work = 0;
  for (int rest = length; rest > 1; rest /= SmallestFactor(rest)) work += SmallestFactor(rest);
  shape[axis] = shape.back() = 1;
  RequireWorkInLimit(work * length * ElementCount(shape));
  shape[axis] = one_sided && !inverse ? length / 2 + 1 : length;
  shape.back() = one_sided && inverse ? 1 : 2;
  return {shape};
}

Bytes Fourier::Evaluate(const OpData& op) const {
  const Tensor &in = op.in(), &out = op.out();
  const size_t given = in.shape[axis], wanted = out.shape[axis];
  const size_t step = Strides(in.shape)[axis] / in.channels();
  const bool mirrors = one_sided && inverse;
  const size_t used = std::min<size_t>(given, mirrors ? length / 2 + 1 : length);
  FastFourier transform(length, inverse);
  std::vector<Complex> from(length), to(length);
  Bytes result(out.bytes());
  for (size_t row = 0; row < in.elements() / in.channels() / given; ++row) {
    for (size_t i = 0; i < used; ++i) {
      const size_t at = ((row / step * given + i) * step + row % step) * in.channels();
      from[i] = {op.Real(at), in.channels() == 2 ? op.Real(at + 1) : 0};
      if (mirrors && i > 0) from[length - i] = std::conj(from[i]);
    }
    transform.Run(from.data(), 1, to);
    for (size_t i = 0; i < wanted; ++i) {
      const size_t at = ((row / step * wanted + i) * step + row % step) * out.channels();
      const Complex value = to[i] / (inverse ? length : 1.0);
      StoreReal(out, result, at, value.real());
      if (!mirrors) StoreReal(out, result, at + 1, value.imag());
    }
  }
  return result;
}

}  // namespace rocket
