// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/lowered.h"

namespace rocket {
namespace {

void RequireOnlyFloat32(const OpTensors& op) {
  Require(op.in().type == DataType::kFloat32 && op.out().type == DataType::kFloat32,
          "its tensors must be float32");
}

}  // namespace

void PiecewiseLinear::Check(const OpTensors& op) const {
  RequireOnlyFloat32(op);
  Require(values.size() >= 3 && values.size() % 2 == 1 && density > 0 && unit > 0,
          "its knots make no sense");
}

double PiecewiseLinear::operator()(double x) const {
  const size_t last = values.size() - 1;
  const double at = (x - centre) * density + 0.5 * last;
  if (std::isnan(at)) return at;
  // A slope of 0 keeps an infinite input from giving NaN.
  if (at <= 0) return values[0] + (slope_below == 0 ? 0 : at / density * slope_below);
  if (at >= last)
    return values[last] + (slope_above == 0 ? 0 : (at - last) / density * slope_above);
  const auto knot = static_cast<size_t>(at);
  return values[knot] + (at - knot) * (values[knot + 1] - values[knot]);
}

Bytes PiecewiseLinear::Evaluate(const OpData& op) const {
  return op.Each([&](size_t i) { return (*this)(op.Real(i)); });
}

void Patches::Check(const OpTensors& op) const {
  RequireOnlyFloat32(op);
  window.Check(op);
  Require(op.out().channels() == int64_t{window.y.kernel} * window.x.kernel * op.in().channels(),
          "its output does not hold one window in each pixel");
}

Bytes Patches::Evaluate(const OpData& op) const {
  Bytes result(op.out().bytes());
  const size_t run = op.in().channels() * sizeof(float);
  const size_t pitch = op.out().channels() * sizeof(float);
  for (size_t pixel = 0; pixel * pitch < result.size(); ++pixel) {
    window.ForEachTap(op, pixel, [&](size_t tap, size_t first) {
      std::copy_n(&op.data[0][first * sizeof(float)], run, &result[pixel * pitch + tap * run]);
    });
  }
  return result;
}

}  // namespace rocket
