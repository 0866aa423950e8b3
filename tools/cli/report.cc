// SPDX-License-Identifier: MIT
#include "tools/cli/report.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <memory>

#include "userspace/base/text.h"

namespace rocket::cli {

void Print(const Table& table) {
  std::vector<size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:{}}  ", row[i], widths[i]);
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", Printable(line));
  }
}

void PrintJson(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

Progress ProgressLine(const char* what) {
  if (isatty(STDERR_FILENO) == 0) return {};
  const std::shared_ptr<void> eraser(nullptr, [](void*) { std::fputs("\r\x1b[K", stderr); });
  using Clock = std::chrono::steady_clock;
  return [what, eraser, shown = Clock::now()](size_t done, size_t total) mutable {
    if (Clock::now() - shown < std::chrono::milliseconds(200) && done < total) return;
    shown = Clock::now();
    fmt::print(stderr, "\r{}: {}%", what, 100 * done / total);
  };
}

std::string TensorText(const Tensor& tensor) {
  return fmt::format("'{}', {} {}", Printable(tensor.name), Name(tensor.type),
                     Describe(tensor.shape));
}

Json TensorJson(const Tensor& tensor) {
  Json json{{"name", tensor.name}, {"type", Name(tensor.type)}, {"shape", tensor.shape}};
  if (IsEightBit(tensor.type) && !tensor.quantization.scales.empty()) {
    json["scale"] = tensor.quantization.scale();
    json["zero_point"] = tensor.quantization.zero_point();
  }
  return json;
}

}  // namespace rocket::cli
