// SPDX-License-Identifier: MIT
#include "userspace/frontends/rknn/attributes.h"

namespace rocket::rknn {
namespace {

// The parser recurses for each level, and a level takes at least seven bytes.
constexpr size_t kMaxBytes = 8192;

}  // namespace

Attributes::Attributes(ByteView bson) : all_(Json::object()) {
  Require(bson.size() <= kMaxBytes, "its attributes are past the limit of {} bytes", kMaxBytes);
  if (!bson.empty()) all_ = Json::from_bson(bson.begin(), bson.end(), false, false);
  Require(all_.is_object(), "its attributes are damaged");
}

std::map<std::string_view, onnx::Attribute> Attributes::ForOnnx() const {
  std::map<std::string_view, onnx::Attribute> attributes;
  for (const auto& [name, entry] : all_.get_ref<const Json::object_t&>()) {
    Require(entry.contains("value"), "its attribute {} has no value", ImportName(name));
    const Json& value = entry["value"];
    onnx::Attribute& attribute = attributes[name];
    // A single value counts as a list of one.
    for (const Json& one : value) {
      if (one.is_string()) attribute.text = one.get_ref<const std::string&>();
      if (one.is_number_integer()) attribute.integers.push_back(one);
      if (one.is_number()) attribute.floats.push_back(one);
    }
  }
  return attributes;
}

}  // namespace rocket::rknn
