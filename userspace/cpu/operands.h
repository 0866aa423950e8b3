// SPDX-License-Identifier: MIT
// What the host's operators share.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "userspace/ir/graph.h"

namespace rocket::cpu {

struct Operands {
  std::span<const Tensor> tensors;
  const Operator& op;
  std::span<const ByteView> inputs;
  std::span<const ByteSpan> outputs;
  ByteSpan output = outputs[0];

  const Tensor& in(size_t index = 0) const { return tensors[op.inputs[index]]; }
  const Tensor& out() const { return tensors[op.output()]; }
};

// Reads an input's real values.
class Reader {
 public:
  explicit Reader(const Operands& operands, size_t index = 0)
      : tensor_(operands.in(index)), data_(operands.inputs[index]) {
    for (size_t i = 0; IsEightBit(tensor_.type) && i < reals_.size(); ++i) {
      const uint8_t byte = i;
      reals_[i] = RealAt(tensor_, {&byte, 1}, 0);
    }
  }

  double operator[](size_t index) const {
    if (IsEightBit(tensor_.type)) return reals_[data_[index]];
    if (tensor_.type == DataType::kFloat32) return Load<float>(data_, index * 4);
    return RealAt(tensor_, data_, index);
  }

 private:
  const Tensor& tensor_;
  ByteView data_;
  std::array<double, 256> reals_;
};

// Stores real values in the output.
class Writer {
 public:
  explicit Writer(const Operands& operands, Activation activation = Activation::kNone)
      : Writer(operands.out(), operands.output, activation) {}
  Writer(const Tensor& tensor, ByteSpan data, Activation activation)
      : tensor_(tensor),
        data_(data),
        min_(Activate(activation, -HUGE_VAL)),
        max_(Activate(activation, HUGE_VAL)) {}

  void operator()(size_t index, double real) const {
    real = std::clamp(real, min_, max_);
    if (tensor_.type == DataType::kFloat32) return Store<float>(data_, index * 4, real);
    if (!IsEightBit(tensor_.type)) return StoreReal(tensor_, data_, index, real);
    data_[index] = Quantised(tensor_.type, tensor_.quantization, real);
  }

 private:
  const Tensor& tensor_;
  ByteSpan data_;
  double min_, max_;
};

// A dot product. It keeps several partial sums, so that the compiler can vectorise it for floats.
template <typename Sum, typename Value>
Sum Dot(const Value* a, const Value* b, size_t count) {
  std::array<Sum, 16> lanes{};
  size_t i = 0;
  for (; std::is_floating_point_v<Sum> && i + lanes.size() <= count; i += lanes.size()) {
    for (size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] += a[i + lane] * b[i + lane];
  }
  Sum sum = 0;
  for (; i < count; ++i) sum += a[i] * b[i];
  for (const Sum lane : lanes) sum += lane;
  return sum;
}

// Finds where an input's elements lie when it is broadcast to `shape`.
class Broadcaster {
 public:
  Broadcaster(const Tensor& input, const Shape& shape);

  // `row` counts along all but the last axis.
  size_t RowStart(size_t row) const;
  size_t step() const { return strides_.back(); }

 private:
  const Shape& shape_;
  std::vector<int64_t> strides_;
};

// These are the fast kernels that have files of their own.
void Compute(const MatMul& product, const Operands& operands);
void Compute(const Norm& norm, const Operands& operands);
void Compute(const Softmax& softmax, const Operands& operands);
void Compute(const Convolution& conv, const Operands& operands);
void Compute(const AveragePool& pool, const Operands& operands);
void Compute(const MaxPool& pool, const Operands& operands);

// Runs an operator that only moves elements. Returns false if it is of another kind.
bool Move(const Operands& operands);

}  // namespace rocket::cpu
