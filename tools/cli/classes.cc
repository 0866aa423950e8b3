// SPDX-License-Identifier: MIT
#include "tools/cli/classes.h"

#include <strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <sstream>

#include "userspace/base/error.h"
#include "userspace/base/file.h"

namespace rocket::cli {
namespace {

constexpr size_t kClassesShown = 5;

bool IsVector(const Tensor& tensor) {
  return !tensor.shape.empty() && tensor.elements() == static_cast<size_t>(tensor.channels());
}

// Some lists put the index in front of each name, and COCO's then skips some.
void DropIndices(Labels& labels) {
  Labels names;
  for (const std::string& label : labels) {
    size_t index = 0;
    const size_t digits =
        std::from_chars(label.data(), label.data() + label.size(), index).ptr - label.data();
    const size_t name = label.find_first_not_of(": \t", digits);
    if (digits == 0 || name == digits || name == std::string::npos || index < names.size() ||
        index > (names.empty() ? 0 : 2 * labels.size())) {
      return;
    }
    names.resize(index);
    names.push_back(label.substr(name));
  }
  labels = names;
}

bool IsBackground(std::string label) {
  std::erase(label, '_');
  return label == "???" || strcasecmp(label.c_str(), "background") == 0;
}

}  // namespace

std::vector<size_t> ClassCounts(const std::vector<Tensor>& outputs) {
  std::vector<size_t> counts;
  for (const Tensor& output : outputs) {
    if (IsVector(output)) counts.push_back(output.elements());
  }
  return counts;
}

Labels ReadLabels(const std::string& path, const std::vector<size_t>& counts) {
  const Bytes file = ReadFile(path);
  std::string text(file.begin(), file.end());
  Require(text.find('\0') == std::string::npos, "{} is not UTF-8 text", path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  text.erase(text.find_last_not_of(" \t\r\n") + 1);

  Labels labels;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    labels.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
  }
  DropIndices(labels);

  Require(!counts.empty(),
          "--labels needs a detector, or a model whose output is one vector of scores");
  if (std::ranges::count(counts, labels.size()) > 0) return labels;
  Require(!labels.empty() && IsBackground(labels[0]) &&
              std::ranges::count(counts, labels.size() - 1) > 0,
          "{} names {} classes, but the model has {}", path, labels.size(), counts.back());
  return {labels.begin() + 1, labels.end()};
}

std::vector<RankedClass> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels) {
  if (!IsVector(tensor)) return {};
  const auto score = [&](size_t i) { return RealAt(tensor, data, i); };
  const auto rank = [&](size_t i) {
    return std::pair(std::isnan(score(i)) ? HUGE_VAL : -score(i), i);
  };
  std::vector<size_t> order(tensor.elements());
  std::iota(order.begin(), order.end(), 0);
  const auto last = order.begin() + std::min(order.size(), kClassesShown);
  std::partial_sort(order.begin(), last, order.end(),
                    [&](size_t a, size_t b) { return rank(a) < rank(b); });

  std::vector<RankedClass> top;
  for (const size_t i : std::span(order.begin(), last)) {
    top.push_back({i, score(i), labels.size() == order.size() ? labels[i] : ""});
  }
  return top;
}

}  // namespace rocket::cli
