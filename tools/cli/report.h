// SPDX-License-Identifier: MIT
// What the commands print, as text or JSON.
#pragma once

#include <chrono>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "userspace/base/progress.h"
#include "userspace/ir/tensor.h"

namespace rocket::cli {

// This hides rocket::Json, so that printed objects keep their keys in order.
using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

// Prints aligned columns. Put text from files in the last one, whose width does not matter.
void Print(const Table& table);
void PrintJson(const Json& json);

// Shows progress on one line of stderr, if that is a terminal, and erases it at the end.
class ProgressLine {
 public:
  explicit ProgressLine(std::string what) : what_(std::move(what)) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // The callback is valid for as long as this object exists.
  Progress Reporter();

 private:
  std::string what_;
  std::chrono::steady_clock::time_point latest_ = std::chrono::steady_clock::now();
  bool shown_ = false;
};

// Returns the tensor's name, type and shape.
std::string TensorText(const Tensor& tensor);
Json TensorJson(const Tensor& tensor);

}  // namespace rocket::cli
