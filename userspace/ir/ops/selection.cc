// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/selection.h"

#include <array>
#include <set>
#include <utility>

#include "userspace/ir/ops/reduction.h"

namespace rocket {
namespace {

// It computes in float32, as ONNX Runtime does, so that an overlap at the threshold falls alike.
struct UprightBox {
  std::array<float, 2> low, high;

  UprightBox(const OpData& op, size_t index, bool centred) {
    for (size_t axis = 0; axis < 2; ++axis) {
      const float a = op.Real(4 * index + axis), b = op.Real(4 * index + axis + 2);
      low[axis] = centred ? a - b / 2 : std::min(a, b);
      high[axis] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool Overlaps(const UprightBox& other, float threshold) const {
    float shared = 1;
    for (size_t axis = 0; axis < 2; ++axis) {
      const float side =
          std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]);
      if (side <= 0) return false;
      shared *= side;
    }
    return shared / (Area() + other.Area() - shared) > threshold;
  }
};

}  // namespace

Bytes CountNonZero::Evaluate(const OpData& op) {
  int64_t count = 0;
  for (size_t i = 0, end = op.in().elements(); i < end; ++i) count += op.Real(i) != 0;
  return op.Each([&](size_t) { return count; });
}

void NonZero::Check(const OpTensors& op) {
  RequireIndices(op.out());
  RequireShape(op.out(), {op.out().height(), op.in().rank()});
}

Bytes NonZero::Evaluate(const OpData& op) {
  Bytes data(op.out().bytes());
  Coordinates at(op.in().rank());
  const size_t end = op.in().elements(), room = op.out().elements();
  for (size_t i = 0, written = 0; i < end && written < room; ++i) {
    for (size_t axis = 0; op.Real(i) != 0 && axis < at.size(); ++axis)
      StoreInt64(op.out().type, data, written++, at[axis]);
    NextCoordinates(at, op.in().shape);
  }
  return data;
}

std::vector<Shape> Unique::OutputShapes(const OpTensors& op) {
  Require(op.in().rank() == 2, "its input is no matrix");
  const Shape list{op.in().shape[0]};
  return {list, list, list, {}};
}

void Unique::Check(const OpTensors& op) {
  for (size_t i = 0; i < op.outputs.size(); ++i) RequireIndices(op.out(i));
}

std::vector<Bytes> Unique::Evaluate(const OpData& op) const {
  const size_t rows = op.in().shape[0], width = op.in().shape[1];
  const TopK ranking{};
  const auto below = [&](size_t a, size_t b) {
    for (size_t i = 0; i < width; ++i) {
      if (ranking.Below(op, a * width + i, b * width + i)) return true;
      if (ranking.Below(op, b * width + i, a * width + i)) return false;
    }
    return false;
  };
  std::set<size_t, decltype(below)> distinct(below);
  std::vector<size_t> first_of(rows), position(rows), counts(rows);
  for (size_t row = 0; row < rows; ++row) first_of[row] = *distinct.insert(row).first;
  std::vector<size_t> firsts(distinct.begin(), distinct.end());
  if (!sorted) std::ranges::sort(firsts);
  for (size_t i = 0; i < firsts.size(); ++i) position[firsts[i]] = i;
  for (const size_t first : first_of) ++counts[position[first]];
  firsts.resize(rows);
  return {op.ForOutput(0).Each([&](size_t i) { return firsts[i]; }),
          op.ForOutput(1).Each([&](size_t i) { return position[first_of[i]]; }),
          op.ForOutput(2).Each([&](size_t i) { return counts[i]; }),
          op.ForOutput(3).Each([&](size_t) { return distinct.size(); })};
}

std::vector<Shape> SuppressBoxes::OutputShapes(const OpTensors& op) const {
  const Tensor& scores = op.in(1);
  Require(scores.rank() == 3, "its scores have shape {}", Describe(scores.shape));
  RequireShape(op.in(), {scores.batch(), scores.channels(), 4});
  Require(max_per_class >= 0, "it keeps {} boxes of a class", max_per_class);
  const int64_t lists = int64_t{scores.batch()} * scores.width();
  return {{ToSize(lists * std::min(max_per_class, scores.channels())), 3}, {}};
}

void SuppressBoxes::Check(const OpTensors& op) const {
  Require(iou_threshold >= 0 && iou_threshold <= 1, "its limit of overlap is {}, not 0 to 1",
          iou_threshold);
  RequireIndices(op.out(0));
  RequireIndices(op.out(1));
  RequireWorkInLimit(1.0 * op.out().height() * op.in(1).channels());
}

std::vector<Bytes> SuppressBoxes::Evaluate(const OpData& op) const {
  const size_t boxes = op.in(1).channels(), classes = op.in(1).width();
  std::vector<size_t> rows;
  for (size_t list = 0; list < op.in(1).batch() * classes; ++list) {
    const size_t image = list / classes;
    // The best sorts first, and the lower index among equals. NaN, which has no place, comes last.
    std::vector<std::pair<double, size_t>> ranked;
    for (size_t box = 0; box < boxes; ++box) {
      const double score = op.Real(list * boxes + box, 1);
      if (!has_score_threshold || score > score_threshold)
        ranked.emplace_back(std::isnan(score) ? HUGE_VAL : -score, box);
    }
    std::ranges::sort(ranked);
    std::vector<UprightBox> kept;
    for (size_t i = 0; i < ranked.size() && std::ssize(kept) < max_per_class; ++i) {
      const UprightBox box(op, image * boxes + ranked[i].second, centred);
      const auto hides = [&](const UprightBox& one) { return one.Overlaps(box, iou_threshold); };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
      rows.insert(rows.end(), {image, list % classes, ranked[i].second});
    }
  }
  return {op.Each([&](size_t i) { return i < rows.size() ? rows[i] : 0; }),
          op.ForOutput(1).Each([&](size_t) { return rows.size() / 3; })};
}

}  // namespace rocket
