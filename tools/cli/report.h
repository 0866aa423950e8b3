// SPDX-License-Identifier: MIT
// Helps the commands to print text and JSON.
#pragma once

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

// Returns a callback that shows progress on one line of stderr, or an empty one unless that is a
// terminal. The line is erased when the callback is destroyed.
Progress ProgressLine(const char* what);

// Returns the tensor's name, type and shape.
std::string TensorText(const Tensor& tensor);
Json TensorJson(const Tensor& tensor);

}  // namespace rocket::cli
