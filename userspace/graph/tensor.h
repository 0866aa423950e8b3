// SPDX-License-Identifier: MIT
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "userspace/base/bytes.h"

namespace rocket {

enum class DataType { kInt8, kUint8, kInt32, kFloat32 };

const char* Name(DataType type);
size_t SizeOf(DataType type);
constexpr bool IsEightBit(DataType type) {
  return type == DataType::kInt8 || type == DataType::kUint8;
}

// Row-major. Feature maps are [batch, height, width, channels].
using Shape = std::vector<int>;

// Such as "1x224x224x3".
std::string Describe(const Shape& shape);

// real = scale * (stored - zero_point). Weights may have one pair for each output channel.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;

  float scale(int channel = 0) const { return scales[scales.size() == 1 ? 0 : channel]; }
  int32_t zero_point(int channel = 0) const {
    return zero_points[zero_points.size() == 1 ? 0 : channel];
  }
  bool operator==(const Quantization&) const = default;
};

// A closed range of stored values.
struct Range {
  int min;
  int max;
  bool operator==(const Range&) const = default;
};

// Of an eight-bit type.
constexpr Range RangeOf(DataType type) {
  return type == DataType::kInt8 ? Range{-128, 127} : Range{0, 255};
}

struct Tensor {
  std::string name;
  DataType type;
  Shape shape;
  Quantization quantization;
  Bytes data;  // Empty unless the tensor is a constant.

  size_t elements() const;
  size_t bytes() const { return elements() * SizeOf(type); }

  // For feature maps.
  int batch() const { return shape[0]; }
  int height() const { return shape[1]; }
  int width() const { return shape[2]; }
  int channels() const { return shape.back(); }
};

// Element `index` of integer data.
inline int32_t IntegerAt(DataType type, ByteView data, size_t index) {
  if (type == DataType::kInt32) return Load<int32_t>(data, index * 4);
  return type == DataType::kInt8 ? static_cast<int8_t>(data[index]) : data[index];
}

// The real value of element `index` of a float or per-tensor quantised tensor.
double RealAt(const Tensor& tensor, ByteView data, size_t index);

}  // namespace rocket
