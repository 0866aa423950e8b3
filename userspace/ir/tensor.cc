// SPDX-License-Identifier: MIT
#include "userspace/ir/tensor.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"
#include "userspace/base/half.h"

namespace rocket {

const char* Name(DataType type) {
  constexpr const char* kNames[] = {"int8", "uint8",   "int32", "float32", "int64",  "float64",
                                    "bool", "float16", "int16", "uint16",  "uint32", "uint64"};
  return kNames[static_cast<int>(type)];
}

size_t SizeOf(DataType type) {
  constexpr size_t kSizes[] = {1, 1, 4, 4, 8, 8, 1, 2, 2, 2, 4, 8};
  return kSizes[static_cast<int>(type)];
}

std::string Describe(const Shape& shape) {
  // Many checks call this even when they pass, so it does without the slower fmt::join.
  std::string text;
  for (const int size : shape) text.append(text.empty() ? "" : "x").append(std::to_string(size));
  return shape.empty() ? "scalar" : text;
}

size_t ElementCount(std::span<const int> sizes) {
  size_t count = 1;
  for (const int size : sizes) count *= size;
  return count;
}

int ToSize(int64_t size) {
  Require(size >= -INT32_MAX && size <= INT32_MAX, "a size of {} is past the limit", size);
  return static_cast<int>(size);
}

Shape BroadcastShape(const Shape& a, const Shape& b) {
  Shape result = a.size() > b.size() ? a : b;
  const Shape& other = a.size() > b.size() ? b : a;
  for (size_t i = 0; i < other.size(); ++i) {
    int& size = result[result.size() - other.size() + i];
    Require(size == other[i] || size == 1 || other[i] == 1, "{} and {} do not broadcast",
            Describe(a), Describe(b));
    if (size == 1) size = other[i];
  }
  return result;
}

std::vector<int64_t> Strides(const Shape& shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

int64_t Int64At(DataType type, ByteView data, size_t index) {
  switch (type) {
    case DataType::kInt64:
    case DataType::kUint64:
      return Load<int64_t>(data, index * 8);
    case DataType::kUint32:
      return Load<uint32_t>(data, index * 4);
    case DataType::kInt16:
      return Load<int16_t>(data, index * 2);
    case DataType::kUint16:
      return Load<uint16_t>(data, index * 2);
    case DataType::kBool:
      return data[index] != 0;
    default:
      return IntegerAt(type, data, index);
  }
}

void StoreInt64(DataType type, ByteSpan data, size_t index, int64_t value) {
  const size_t size = SizeOf(type);
  if (size == 8) return Store<int64_t>(data, index * 8, value);
  if (size == 4) return Store<int32_t>(data, index * 4, value);
  if (size == 2) return Store<int16_t>(data, index * 2, value);
  data[index] = type == DataType::kBool ? value != 0 : value;
}

double RealAt(const Tensor& tensor, ByteView data, size_t index) {
  if (tensor.type == DataType::kFloat32) return Load<float>(data, index * 4);
  if (tensor.type == DataType::kFloat64) return Load<double>(data, index * 8);
  if (tensor.type == DataType::kFloat16) return FromHalf(Load<uint16_t>(data, index * 2));
  if (tensor.type == DataType::kUint64) return Load<uint64_t>(data, index * 8);
  const double stored = Int64At(tensor.type, data, index);
  if (!IsEightBit(tensor.type) && tensor.type != DataType::kInt16) return stored;
  const Quantization& quantization = tensor.quantization;
  const double real = quantization.scale() * (stored - quantization.zero_point());
  return quantization.ties_to_even ? static_cast<float>(real) : real;
}

void StoreReal(const Tensor& tensor, ByteSpan data, size_t index, double real) {
  const DataType type = tensor.type;
  if (type == DataType::kFloat32) return Store<float>(data, index * 4, real);
  if (type == DataType::kFloat64) return Store<double>(data, index * 8, real);
  if (type == DataType::kFloat16) return Store(data, index * 2, ToHalf(real));
  if (type == DataType::kBool) return StoreInt64(type, data, index, real != 0);
  if (IsEightBit(type))
    return StoreInt64(type, data, index, Quantised(type, tensor.quantization, real));
  if (type == DataType::kInt16 && !tensor.quantization.scales.empty()) {
    const float steps = real / tensor.quantization.scale();
    real = std::round(steps) + tensor.quantization.zero_point();
  }
  // A long double holds every integer of 64 bits exactly.
  const long double end = std::ldexp(1.0L, 8 * SizeOf(type) - !IsUnsigned(type));
  const long double held =
      std::isnan(real) ? 0 : std::clamp<long double>(real, IsUnsigned(type) ? 0 : -end, end - 1);
  StoreInt64(type, data, index,
             held < 0 ? static_cast<int64_t>(held) : static_cast<uint64_t>(held));
}

std::vector<int64_t> Integers(const Tensor& constant) {
  if (!constant.constant()) Fail(ErrorKind::kUnsupported, "'{}' must be a constant", constant.name);
  Require(constant.type == DataType::kInt32 || constant.type == DataType::kInt64,
          "'{}' is {}, not int32 or int64", constant.name, Name(constant.type));
  std::vector<int64_t> values(constant.elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = Int64At(constant.type, constant.data, i);
  return values;
}

}  // namespace rocket
