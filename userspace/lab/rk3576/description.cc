// SPDX-License-Identifier: MIT
#include "userspace/lab/rk3576/description.h"

#include "userspace/ir/validate.h"

namespace rocket::evidence::rk3576 {

Window WindowOf(const Json& op) {
  const auto axis = [&](int i) {
    const auto get = [&](const char* key, int least) {
      return static_cast<int>(Number(op.at(key).at(i), key, least, kMaxWindowValue));
    };
    const bool dilates = op.contains("dilation") && !op["dilation"].empty();
    return WindowAxis{get("kernel", 1), get("stride", 1), dilates ? get("dilation", 1) : 1,
                      get("pad", 0)};
  };
  return {axis(0), axis(1)};
}

Tensor FeatureMap(const char* name, const Json& channels, const Json& height, const Json& width,
                  const Json& scale, const Json& zero_point) {
  const auto size = [](const Json& value) {
    return static_cast<int>(Number(value, "a size", 1, 1 << 20));
  };
  Tensor tensor{
      name,
      DataType::kInt8,
      {1, size(height), size(width), size(channels)},
      {{scale.get<float>()}, {static_cast<int>(Number(zero_point, "a zero point", -128, 127))}}};
  Validate(tensor);
  return tensor;
}

void Unsupported(const std::string& what) {
  Fail(ErrorKind::kUnsupported, "there is no counterpart to compare: {}", Printable(what));
}

}  // namespace rocket::evidence::rk3576
