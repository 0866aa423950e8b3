// SPDX-License-Identifier: MIT
#include "userspace/ir/detect.h"

#include <algorithm>
#include <cmath>

namespace rocket::reference {
namespace {

float Area(const Detection& box) { return (box.bottom - box.top) * (box.right - box.left); }

float Overlap(const Detection& a, const Detection& b) {
  if (Area(a) <= 0 || Area(b) <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f);
  return shared / (Area(a) + Area(b) - shared);
}

void Rank(std::vector<Detection>& boxes) {
  std::stable_sort(boxes.begin(), boxes.end(),
                   [](const Detection& a, const Detection& b) { return a.score > b.score; });
}

}  // namespace

std::vector<Detection> Suppress(std::vector<Detection> candidates, float iou_threshold,
                                size_t most) {
  Rank(candidates);
  std::vector<Detection> kept;
  for (const Detection& box : candidates) {
    if (kept.size() == most) break;
    const auto hides = [&](const Detection& better) {
      return Overlap(better, box) > iou_threshold;
    };
    if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(box);
  }
  return kept;
}

std::vector<float> Detections(const Detect& detect, Operand codes, Operand scores,
                              Operand anchors) {
  const size_t columns = scores.tensor.channels();
  const size_t most = detect.max_detections;
  // Each box, as the best of the classes from `first` to before `end`.
  const auto candidates = [&](int first, int end) {
    std::vector<Detection> found;
    for (size_t box = 0; box < static_cast<size_t>(codes.tensor.width()); ++box) {
      const size_t row = (box + 1) * columns - detect.classes;
      int best = first;
      float score = scores[row + best];
      for (int c = first + 1; c < end; ++c) {
        if (scores[row + c] > score) score = scores[row + (best = c)];
      }
      if (!(score >= detect.score_threshold)) continue;
      const auto code = [&](int i) -> double {
        return codes[box * codes.tensor.channels() + i] / detect.code_scales[i];
      };
      const float y = code(0) * anchors[box * 4 + 2] + anchors[box * 4];
      const float x = code(1) * anchors[box * 4 + 3] + anchors[box * 4 + 1];
      const float up = std::exp(code(2)) * anchors[box * 4 + 2] / 2;
      const float across = std::exp(code(3)) * anchors[box * 4 + 3] / 2;
      found.push_back({y - up, x - across, y + up, x + across, best, score});
    }
    return found;
  };

  std::vector<Detection> kept;
  if (detect.max_per_class == 0) {
    kept = Suppress(candidates(0, detect.classes), detect.iou_threshold, most);
  }
  for (int c = 0; detect.max_per_class > 0 && c < detect.classes; ++c) {
    for (const Detection& box : Suppress(candidates(c, c + 1), detect.iou_threshold,
                                         std::min(detect.max_per_class, detect.max_detections))) {
      kept.push_back(box);
    }
    Rank(kept);
    kept.resize(std::min(kept.size(), most));
  }

  std::vector<float> result(6 * most + 1);
  for (size_t i = 0; i < kept.size(); ++i) {
    const float sides[] = {kept[i].top, kept[i].left, kept[i].bottom, kept[i].right};
    std::copy_n(sides, 4, &result[4 * i]);
    result[4 * most + i] = kept[i].class_index;
    result[5 * most + i] = kept[i].score;
  }
  result.back() = kept.size();
  return result;
}

}  // namespace rocket::reference
