// SPDX-License-Identifier: MIT
#include "tools/cli/classes.h"

#include <algorithm>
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

// Some lists put the index in front of each name.
void DropIndices(Labels& labels) {
  Labels names;
  for (const std::string& label : labels) {
    const std::string index = std::to_string(names.size());
    const size_t name = label.find_first_not_of(": \t", index.size());
    if (!label.starts_with(index) || name == index.size() || name == std::string::npos) return;
    names.push_back(label.substr(name));
  }
  labels = names;
}

}  // namespace

Labels ReadLabels(const std::string& path, const Graph& graph) {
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

  size_t classes = 0;
  for (const TensorId id : graph.outputs) {
    if (!IsVector(graph.tensors[id])) continue;
    classes = graph.tensors[id].elements();
    if (classes == labels.size()) return labels;
  }
  Require(classes > 0, "--labels needs a model whose output is one vector of scores");
  Fail(ErrorKind::kInput, "{} names {} classes, but the model has {}", path, labels.size(),
       classes);
}

std::vector<RankedClass> TopClasses(const Tensor& tensor, ByteView data, const Labels& labels) {
  if (!IsVector(tensor)) return {};
  const bool has_real_values =
      tensor.type == DataType::kFloat32 || !tensor.quantization.scales.empty();
  const auto score = [&](size_t i) {
    return has_real_values ? RealAt(tensor, data, i) : IntegerAt(tensor.type, data, i);
  };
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
