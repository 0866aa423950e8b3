// SPDX-License-Identifier: MIT
#include "userspace/graph/tensor.h"

#include "userspace/base/text.h"

namespace rocket {

const char* Name(DataType type) {
  constexpr const char* kNames[] = {"int8", "uint8", "int32", "float32"};
  return kNames[static_cast<int>(type)];
}

size_t SizeOf(DataType type) { return IsEightBit(type) ? 1 : 4; }

std::string Describe(const Shape& shape) {
  std::vector<std::string> sizes;
  for (const int size : shape) sizes.push_back(std::to_string(size));
  return shape.empty() ? "scalar" : Join(sizes, "x");
}

size_t Tensor::elements() const {
  size_t count = 1;
  for (const int size : shape) count *= size;
  return count;
}

double RealAt(const Tensor& tensor, ByteView data, size_t index) {
  if (tensor.type == DataType::kFloat32) return Load<float>(data, index * 4);
  const double stored = IntegerAt(tensor.type, data, index);
  const Quantization& quantization = tensor.quantization;
  if (quantization.scales.empty()) return stored;
  return quantization.scale() * (stored - quantization.zero_point());
}

}  // namespace rocket
