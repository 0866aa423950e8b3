// SPDX-License-Identifier: MIT
#include "userspace/ir/ops/detection.h"

namespace rocket {
namespace {

struct ScoredBox {
  float top, left, bottom, right;
  int class_index;
  float score;
  size_t first_score;  // The index of its score for class 0.

  float area() const { return (bottom - top) * (right - left); }
};

float IntersectionOverUnion(const ScoredBox& a, const ScoredBox& b) {
  if (a.area() <= 0 || b.area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f);
  return shared / (a.area() + b.area() - shared);
}

// The earlier of two equal scores stays first.
void SortByScore(std::vector<ScoredBox>& boxes) {
  std::ranges::stable_sort(boxes, std::greater(), &ScoredBox::score);
}

// Decodes each box that scores well enough in one of the classes from `first` to before `end`.
std::vector<ScoredBox> DecodeBoxes(const Detect& detect, const OpData& op, int first, int end) {
  std::vector<ScoredBox> found;
  for (size_t box = 0; box < static_cast<size_t>(op.in().width()); ++box) {
    const size_t row = (box + 1) * op.in(1).channels() - detect.classes;
    const auto score = [&](int class_index) -> float { return op.Real(row + class_index, 1); };
    int best = first;
    float best_score = score(first);
    for (int c = first + 1; c < end; ++c) {
      if (score(c) > best_score) best_score = score(best = c);
    }
    if (!(best_score >= detect.score_threshold)) continue;
    const auto anchor = [&](int i) -> float { return op.Real(box * 4 + i, 2); };
    const auto code = [&](int i) -> double {
      return static_cast<float>(op.Real(box * op.in().channels() + i)) / detect.code_scales[i];
    };
    const float y = code(0) * anchor(2) + anchor(0), x = code(1) * anchor(3) + anchor(1);
    const float up = std::exp(code(2)) * anchor(2) / 2, across = std::exp(code(3)) * anchor(3) / 2;
    found.push_back({y - up, x - across, y + up, x + across, best, best_score, row});
  }
  return found;
}

// Keeps the best `limit` boxes that do not overlap a better one too much.
std::vector<ScoredBox> SuppressOverlaps(std::vector<ScoredBox> candidates, float iou_threshold,
                                        size_t limit) {
  SortByScore(candidates);
  std::vector<ScoredBox> kept;
  for (const ScoredBox& box : candidates) {
    if (kept.size() == limit) break;
    const auto hides = [&](const ScoredBox& better) {
      return IntersectionOverUnion(better, box) > iou_threshold;
    };
    if (std::ranges::none_of(kept, hides)) kept.push_back(box);
  }
  return kept;
}

// Returns a copy of `box` for each of its best classes, best first.
std::vector<ScoredBox> BestClasses(const Detect& detect, const OpData& op, const ScoredBox& box) {
  std::vector<ScoredBox> copies(detect.classes, box);
  for (int c = 0; c < detect.classes; ++c) {
    const float score = op.Real(box.first_score + c, 1);
    copies[c].class_index = c;
    copies[c].score = std::isnan(score) ? -HUGE_VALF : score;
  }
  SortByScore(copies);
  copies.resize(std::min(detect.classes, detect.classes_per_box));
  return copies;
}

}  // namespace

Bytes Detect::Evaluate(const OpData& op) const {
  const size_t limit = max_detections;
  std::vector<ScoredBox> kept;
  if (max_per_class == 0)
    kept = SuppressOverlaps(DecodeBoxes(*this, op, 0, classes), iou_threshold, limit);
  for (int c = 0; max_per_class > 0 && c < classes; ++c) {
    const std::vector<ScoredBox> more = SuppressOverlaps(
        DecodeBoxes(*this, op, c, c + 1), iou_threshold, std::min(max_per_class, max_detections));
    kept.insert(kept.end(), more.begin(), more.end());
    SortByScore(kept);
    kept.resize(std::min(kept.size(), limit));
  }

  const size_t count = places();
  std::vector<float> result(6 * count + 1);
  const auto write = [&](size_t place, const ScoredBox& box) {
    const float sides[] = {box.top, box.left, box.bottom, box.right};
    std::copy_n(sides, 4, &result[4 * place]);
    result[4 * count + place] = box.class_index;
    result[5 * count + place] = box.score;
  };
  for (size_t i = 0; i < kept.size(); ++i) {
    if (max_per_class > 0) {
      write(i, kept[i]);
      continue;
    }
    size_t place = i * classes_per_box;
    for (const ScoredBox& box : BestClasses(*this, op, kept[i])) write(place++, box);
  }
  result.back() = kept.size();
  return ToBytes(result);
}

std::vector<Shape> ReadAnchors::OutputShapes(const OpTensors& op) const {
  Require(first >= 0 && results > 0 && bins.size() <= kMostBins,
          "it reads no channels, or too many bins");
  int64_t anchors = 0;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const Tensor& level = op.in(i);
    Require(level.rank() == 4 && level.batch() == 1 && first + channels() <= level.channels() &&
                (level.quantised() || level.type == DataType::kFloat32),
            "'{}' is no level with the channels {} to {}", level.name, first,
            first + channels() - 1);
    anchors += level.pixels();
  }
  return {{1, results, ToSize(anchors)}};
}

Bytes ReadAnchors::Evaluate(const OpData& op) const {
  const size_t anchors = op.out().elements() / results;
  return op.Each([&](size_t i) {
    size_t input = 0;
    int64_t pixel = i % anchors;
    while (pixel >= op.in(input).pixels()) pixel -= op.in(input++).pixels();
    const size_t start =
        pixel * op.in(input).channels() + first + i / anchors * (channels() / results);
    if (bins.empty()) return 1 / (1 + std::exp(-op.Real(start, input)));
    double largest = -HUGE_VAL, total = 0, sum = 0;
    for (size_t bin = 0; bin < bins.size(); ++bin)
      largest = std::max(largest, op.Real(start + bin, input));
    for (size_t bin = 0; bin < bins.size(); ++bin) {
      const double power = std::exp(op.Real(start + bin, input) - largest);
      total += power;
      sum += power * bins[bin];
    }
    return sum / total;
  });
}

}  // namespace rocket
