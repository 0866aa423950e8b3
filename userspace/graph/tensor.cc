// SPDX-License-Identifier: MIT
#include "userspace/graph/tensor.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/base/text.h"

namespace rocket {

const char* Name(DataType type) {
  constexpr const char* kNames[] = {"int8", "uint8", "int32", "float32", "int64"};
  return kNames[static_cast<int>(type)];
}

size_t SizeOf(DataType type) { return IsEightBit(type) ? 1 : type == DataType::kInt64 ? 8 : 4; }

std::string Describe(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int size : shape) sizes.push_back(std::to_string(size));
  return shape.empty() ? "scalar" : Join(sizes, "x");
}

size_t Product(std::span<const int> sizes) {
  size_t count = 1;
  for (const int size : sizes) count *= size;
  return count;
}

std::vector<int64_t> Strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

double RealAt(const Tensor& tensor, ByteView data, size_t index) {
  if (tensor.type == DataType::kFloat32) return Load<float>(data, index * 4);
  if (tensor.type == DataType::kInt64) return Load<int64_t>(data, index * 8);
  const double stored = IntegerAt(tensor.type, data, index);
  if (tensor.type == DataType::kInt32) return stored;
  return tensor.quantization.scale() * (stored - tensor.quantization.zero_point());
}

void StoreReal(const Tensor& tensor, ByteSpan data, size_t index, double real) {
  if (tensor.type == DataType::kFloat32) return Store<float>(data, index * 4, real);
  if (std::isnan(real)) real = 0;
  if (tensor.type == DataType::kInt32) {
    return Store<int32_t>(data, index * 4, std::clamp<double>(real, INT32_MIN, INT32_MAX));
  }
  if (tensor.type == DataType::kInt64) {
    return Store<int64_t>(data, index * 8, std::clamp(real, -0x1p63, std::nextafter(0x1p63, 0)));
  }
  const Range range = RangeOf(tensor.type);
  const double level =
      std::round(real / tensor.quantization.scale()) + tensor.quantization.zero_point();
  data[index] = static_cast<int>(std::clamp<double>(level, range.min, range.max));
}

std::vector<int64_t> Integers(const Tensor& constant) {
  if (!constant.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", constant.name);
  const bool wide = constant.type == DataType::kInt64;
  Require(wide || constant.type == DataType::kInt32, "'{}' is {}, not int32 or int64",
          constant.name, Name(constant.type));
  std::vector<int64_t> values(constant.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = wide ? Load<int64_t>(constant.data, i * 8) : Load<int32_t>(constant.data, i * 4);
  }
  return values;
}

}  // namespace rocket
