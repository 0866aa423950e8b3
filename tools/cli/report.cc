// SPDX-License-Identifier: MIT
#include "tools/cli/report.h"

#include <fmt/core.h>
#include <unistd.h>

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

ProgressLine::~ProgressLine() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
}

Progress ProgressLine::Reporter() {
  if (isatty(STDERR_FILENO) == 0) return {};
  return [this](size_t done, size_t total) {
    const auto now = std::chrono::steady_clock::now();
    if (now - latest_ < std::chrono::milliseconds(200) && done < total) return;
    latest_ = now;
    shown_ = true;
    fmt::print(stderr, "\r{}: {}%", what_, 100 * done / total);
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
