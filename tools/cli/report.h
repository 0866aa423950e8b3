// SPDX-License-Identifier: MIT
// What the commands print, as text or JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "userspace/graph/tensor.h"

namespace rocket::cli {

// Hides rocket::Json: what is printed keeps its keys in order.
using Json = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

// With aligned columns. Text from files belongs in the last one, whose width does not matter.
void Print(const Table& table);
void PrintJson(const Json& json);

// Its name, type and shape.
std::string TensorText(const Tensor& tensor);
Json TensorJson(const Tensor& tensor);

}  // namespace rocket::cli
