// SPDX-License-Identifier: MIT
#include "tools/cli/classes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rocket::cli {
namespace {

constexpr size_t kClassesShown = 5;
// Logits stay far below this, and coordinates in pixels seldom do.
constexpr double kLargestLogit = 100;

bool CouldHoldScores(const Tensor& tensor) {
  return !tensor.integral() && !tensor.shape.empty() && !tensor.empty() &&
         tensor.elements() == static_cast<size_t>(tensor.channels());
}

bool NameHas(const Tensor& tensor, std::initializer_list<const char*> words) {
  std::string name = tensor.name;
  for (char& letter : name) letter = std::tolower(static_cast<unsigned char>(letter));
  return std::ranges::any_of(words, [&](const char* word) { return name.find(word) != name.npos; });
}

// A model does not say what a vector means. Landmarks, embeddings and class ids in floats have the
// same type and shape as scores.
bool SeemsToHoldScores(const Tensor& tensor, ByteView data, bool alone) {
  if (tensor.elements() == 1) return false;
  double sum = 0, least = HUGE_VAL, largest = 0;
  bool whole = !tensor.quantised();
  for (size_t i = 0; i < tensor.elements(); ++i) {
    const double value = RealAt(tensor, data, i);
    if (!std::isfinite(value)) continue;
    sum += value;
    least = std::min(least, value);
    largest = std::max(largest, std::abs(value));
    whole &= value == std::floor(value);
  }
  if (NameHas(tensor, {"logit", "prob", "softmax"})) return true;
  if (NameHas(tensor, {"landmark", "keypoint", "box", "embed", "feature"})) return false;
  // Quantised probabilities lose what is below half a step.
  const bool adds_up_to_one = least >= 0 && sum < 1.05 && sum > (tensor.quantised() ? 0.5 : 0.99);
  return adds_up_to_one || (alone && !whole && largest < kLargestLogit);
}

}  // namespace

std::vector<size_t> ClassCounts(const std::vector<Tensor>& outputs) {
  std::vector<size_t> counts;
  for (const Tensor& output : outputs) {
    if (CouldHoldScores(output)) counts.push_back(output.elements());
  }
  return counts;
}

std::vector<size_t> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels,
                               bool alone) {
  if (!CouldHoldScores(tensor)) return {};
  if (labels.size() != tensor.elements() && !SeemsToHoldScores(tensor, data, alone)) return {};
  const auto rank = [&](size_t i) {
    const double score = RealAt(tensor, data, i);
    return std::pair(std::isnan(score) ? HUGE_VAL : -score, i);
  };
  std::vector<size_t> order(tensor.elements());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + std::min(order.size(), kClassesShown);
  std::ranges::partial_sort(order, last, {}, rank);
  return {order.begin(), last};
}

}  // namespace rocket::cli
