// SPDX-License-Identifier: MIT
// Tensors: their types, shapes and quantisation, and access to their elements.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "userspace/base/bytes.h"
#include "userspace/base/rounding.h"
#include "userspace/base/shared_bytes.h"

namespace rocket {

// Constants, inputs and outputs may be float16. The importers compute with float32 in its place.
enum class DataType {
  kInt8,
  kUint8,
  kInt32,
  kFloat32,
  kInt64,
  kFloat64,
  kBool,
  kFloat16,
  kInt16,
  kUint16,
  kUint32,
  kUint64
};

const char* Name(DataType type);
size_t SizeOf(DataType type);
constexpr bool IsFloat(DataType type) {
  return type == DataType::kFloat32 || type == DataType::kFloat64 || type == DataType::kFloat16;
}
constexpr bool IsUnsigned(DataType type) {
  return type == DataType::kUint8 || type == DataType::kUint16 || type == DataType::kUint32 ||
         type == DataType::kUint64;
}
// Whether it is int8 or uint8. A boolean, though one byte, is not.
constexpr bool IsEightBit(DataType type) {
  return type == DataType::kInt8 || type == DataType::kUint8;
}

// Elements are stored in row-major order. Feature maps are [batch, height, width, channels].
using Shape = std::vector<int>;

// Returns text such as "1x224x224x3".
std::string Describe(const Shape& shape);

size_t ElementCount(std::span<const int> sizes);
// Fails if `size` does not fit an int. Whether it makes sense as a size is left to Validate().
int ToSize(int64_t size);
// Follows NumPy's rules, and fails unless the two shapes broadcast.
Shape BroadcastShape(const Shape& a, const Shape& b);
// For each axis, returns how many elements lie between one index and the next.
std::vector<int64_t> Strides(const Shape& shape);

// real = scale * (stored - zero_point). Weights may have one pair for each output channel. With no
// pair, the stored value is the real one.
struct Quantization {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  // This selects ONNX's rules: a value halfway between two steps goes to the even one, and not away
  // from zero, and the real values on either side of the rounding are those of float32.
  bool ties_to_even = false;

  float scale(int channel = 0) const {
    return scales.empty() ? 1 : scales[scales.size() == 1 ? 0 : channel];
  }
  int32_t zero_point(int channel = 0) const {
    return zero_points.empty() ? 0 : zero_points[zero_points.size() == 1 ? 0 : channel];
  }
  bool operator==(const Quantization&) const = default;
};

// A closed range of stored values.
struct Range {
  int min;
  int max;
  bool operator==(const Range&) const = default;
};

// Returns the range of an eight-bit type.
constexpr Range RangeOf(DataType type) {
  return type == DataType::kInt8 ? Range{-128, 127} : Range{0, 255};
}

// An index into the tensors of a Graph or a Program.
using TensorId = int;

struct Tensor {
  std::string name;
  DataType type;
  Shape shape;
  Quantization quantization;
  SharedBytes data;  // Only a constant has data.

  size_t elements() const { return ElementCount(shape); }
  size_t bytes() const { return elements() * SizeOf(type); }
  int rank() const { return static_cast<int>(shape.size()); }
  bool empty() const { return elements() == 0; }
  // An empty tensor counts as a constant, since all that it holds is known.
  bool constant() const { return !data.empty() || empty(); }
  bool quantised() const { return IsEightBit(type) && !quantization.scales.empty(); }
  // Whether its elements are integers that stand for themselves. Arithmetic on those wraps around.
  bool integral() const { return !IsFloat(type) && !quantised(); }
  // Returns the same tensor without its data.
  Tensor Like() const { return {name, type, shape, quantization}; }

  // These view a tensor of any rank as a feature map: [batch, width, channels] has one row, and
  // [rows, channels] has one column.
  int batch() const { return rank() >= 3 ? shape[0] : 1; }
  int height() const {
    return rank() >= 3   ? ElementCount({shape.begin() + 1, shape.end() - 2})
           : rank() == 2 ? shape[0]
                         : 1;
  }
  int width() const { return rank() >= 3 ? shape[rank() - 2] : 1; }
  int channels() const { return shape.empty() ? 1 : shape.back(); }
  int64_t pixels() const { return int64_t{height()} * width(); }
};

// Whether equal bytes mean equal values in both.
inline bool SameEncoding(const Tensor& a, const Tensor& b) {
  return a.type == b.type &&
         (!IsEightBit(a.type) || (a.quantization.scale() == b.quantization.scale() &&
                                  a.quantization.zero_point() == b.quantization.zero_point()));
}

// Reads element `index` of int8, uint8 or int32 data.
inline int32_t IntegerAt(DataType type, ByteView data, size_t index) {
  if (type == DataType::kInt32) return Load<int32_t>(data, index * 4);
  return type == DataType::kInt8 ? static_cast<int8_t>(data[index]) : data[index];
}

// Reads element `index` of data of any integer type, or of booleans. A uint64 keeps its bits.
int64_t Int64At(DataType type, ByteView data, size_t index);

// Holds every value of every integer type, so that signed and unsigned ones compare as they should.
using WideInteger = __int128;
inline WideInteger WideIntegerAt(DataType type, ByteView data, size_t index) {
  const int64_t bits = Int64At(type, data, index);
  return type == DataType::kUint64 ? WideInteger{static_cast<uint64_t>(bits)} : bits;
}

// Stores as many of the low bits as the type has. A boolean is true for any value but 0.
void StoreInt64(DataType type, ByteSpan data, size_t index, int64_t value);

// Reads the real value of element `index` of a tensor that has at most one scale.
double RealAt(const Tensor& tensor, ByteView data, size_t index);

// Returns the eight-bit value nearest to `real`. It divides in float32, as TFLite and ONNX do.
inline int Quantised(DataType type, const Quantization& quantization, double real,
                     int channel = 0) {
  const bool even = quantization.ties_to_even;
  const float steps = (even ? static_cast<float>(real) : real) / quantization.scale(channel);
  const int zero_point = quantization.zero_point(channel);
  return zero_point +
         RoundedSteps(steps, RangeOf(type).min - zero_point, RangeOf(type).max - zero_point, even);
}

// Stores a real value. Eight-bit types round to the nearest value, and wider integers towards zero.
// All integers saturate, and treat NaN as 0.
void StoreReal(const Tensor& tensor, ByteSpan data, size_t index, double real);

// Returns data for `tensor` whose element i is `value(i)`, which is called in order. A
// floating-point result is taken as a real value, and an integer is stored as it is.
template <typename Value>
Bytes Generate(const Tensor& tensor, Value value) {
  Bytes data(tensor.bytes());
  for (size_t i = 0, count = tensor.elements(); i < count; ++i) {
    if constexpr (std::is_floating_point_v<decltype(value(i))>) {
      StoreReal(tensor, data, i, value(i));
    } else {
      StoreInt64(tensor.type, data, i, value(i));
    }
  }
  return data;
}

// Returns the elements of an int32 or int64 constant, and fails for any other tensor.
std::vector<int64_t> Integers(const Tensor& constant);

}  // namespace rocket
