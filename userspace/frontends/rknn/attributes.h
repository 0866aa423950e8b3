// SPDX-License-Identifier: MIT
// An operator's attributes, which have ONNX's names and are stored as BSON.
#pragma once

#include "userspace/base/json.h"
#include "userspace/frontends/onnx/file.h"

namespace rocket::rknn {

class Attributes {
 public:
  explicit Attributes(ByteView bson);

  // The result points into this object.
  std::map<std::string_view, onnx::Attribute> ForOnnx() const;

 private:
  Json all_;
};

}  // namespace rocket::rknn
