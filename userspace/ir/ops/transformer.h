// SPDX-License-Identifier: MIT
// The operators that transformers are made of: matrix products, softmax, norms and attention.
#pragma once

#include <optional>

#include "userspace/ir/ops/op_def.h"

namespace rocket {

// The number of rows of the matrices in a tensor's last two axes.
inline int MatrixRows(const Tensor& tensor) {
  return tensor.rank() < 2 ? 1 : tensor.shape[tensor.rank() - 2];
}

// Describes `batch` products of [rows, depth] and [depth, columns].
struct MatmulShape {
  int batch;
  int rows;
  int depth;
  int columns;
};

// This serves a MatMul, and a fully connected layer, whose weights are a transposed second input.
inline MatmulShape MatmulShapeOf(const Tensor& left, const Tensor& right, bool transposed) {
  const int depth = left.channels(), columns = transposed ? MatrixRows(right) : right.channels();
  const int batch = ElementCount(std::span(right.shape).first(std::max(right.rank() - 2, 0)));
  return {batch, static_cast<int>(left.batch() * left.pixels() / std::max(batch, 1)), depth,
          columns};
}

// How the NPU holds a matmul's second operand. The first is int8 with int8, and otherwise fp16.
enum class Precision { kFp16, kInt8, kInt4 };

// Multiplies [..., M, K] by [..., K, N] to give [..., M, N]. The second input holds a matrix for
// each of the first's, or just one.
struct MatMul {
  // The caller packs the second operand into the NPU's memory ahead of the runs, in this form.
  struct Packing {
    Precision precision;
    int group;  // So many values along K share a scale. With 0, as many as a task can take do.
  };

  bool transposed = false;         // The second input is [..., N, K].
  std::optional<Packing> packing;  // Only the matmul API sets it, and it is never saved.

  static constexpr const char* kSavedName = "matmul";
  static void Attributes(auto& self, auto f) { f("transposed", self.transposed); }
  static OpTraits Traits() {
    return {.name = "matmul",
            .min_inputs = 2,
            .fuses_reshape = true,
            .expensive = true,
            .reads_empty = true};
  }
  static int64_t MultiplyAccumulates(const OpTensors& op) {
    return op.out().elements() * op.in().channels();
  }

  std::vector<Shape> OutputShapes(const OpTensors& op) const {
    const Tensor &left = op.in(), &right = op.in(1);
    Require(left.rank() >= 1 && right.rank() >= 2, "its inputs are no matrices");
    const MatmulShape product = MatmulShapeOf(left, right, transposed);
    Require(product.depth == (transposed ? right.channels() : MatrixRows(right)) &&
                (product.batch == 1 ||
                 (left.rank() == right.rank() &&
                  std::equal(right.shape.begin(), right.shape.end() - 2, left.shape.begin()))),
            "{} and {} cannot be multiplied", Describe(left.shape), Describe(right.shape));
    Shape shape = left.shape;
    shape.insert(shape.begin(), std::max(right.rank() - left.rank(), 0), 1);
    shape.back() = product.columns;
    return {shape};
  }

  static void Check(const OpTensors& op) {
    for (const Tensor* tensor : {&op.in(), &op.in(1), &op.out()}) RequireReal(*tensor);
    RequireWorkInLimit(MultiplyAccumulates(op));
  }

  Bytes Evaluate(const OpData& op) const {
    const MatmulShape shape = MatmulShapeOf(op.in(), op.in(1), transposed);
    const size_t depth = shape.depth, columns = shape.columns;
    return op.Each([&](size_t i) {
      const size_t row = i / columns, column = i % columns;
      const size_t first = row / shape.rows * depth * columns;
      double sum = 0;
      for (size_t k = 0; k < depth; ++k) {
        sum += op.Real(row * depth + k) *
               op.Real(first + (transposed ? column * depth + k : k * columns + column), 1);
      }
      return sum;
    });
  }
};

// The softmax of `beta` times the input. A second input is a mask, which is broadcast and added to
// that product.
struct Softmax {
  float beta = 1;
  int axis = -1;  // -1 is the last.

  static constexpr const char* kSavedName = "softmax";
  static void Attributes(auto& self, auto f) { f("beta", self.beta), f("axis", self.axis); }
  static OpTraits Traits() { return {.name = "softmax", .max_inputs = 2}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }

  void Check(const OpTensors& op) const {
    RequireReal(op.in());
    RequireReal(op.out());
    Require(op.in().rank() > 0, "the input is a scalar");
    if (axis != -1) op.RequireAxis(axis);
    Require(std::isfinite(beta), "beta is not a finite number");
    if (op.inputs.size() > 1) RequireShape(op.in(), BroadcastShape(op.in().shape, op.in(1).shape));
  }

  Bytes Evaluate(const OpData& op) const {
    const Shape& shape = op.in().shape;
    const int along = axis < 0 ? op.in().rank() - 1 : axis;
    const size_t step = Strides(shape)[along], end = shape[along] * step;
    std::vector<double> values(op.in().elements());
    Coordinates at(shape.size());
    for (size_t i = 0; i < values.size(); ++i, NextCoordinates(at, shape)) {
      values[i] = beta * op.Real(i);
      if (op.inputs.size() > 1) values[i] += op.Real(op.Broadcast(1, at));
    }
    for (size_t first = 0; first < values.size(); ++first) {
      if (first % end >= step) continue;
      double* const row = &values[first];
      double largest = -HUGE_VAL, total = 0;
      for (size_t i = 0; i < end; i += step) largest = std::max(largest, row[i]);
      for (size_t i = 0; i < end; i += step) total += std::exp(row[i] - largest);
      for (size_t i = 0; i < end; i += step) row[i] = std::exp(row[i] - largest) / total;
    }
    return op.Each([&](size_t i) { return values[i]; });
  }
};

// LayerNorm along the last axis, or RMSNorm if it is not `centred`.
struct Norm {
  // What calibration saw of the rows, in real values and after any centring. It is not saved.
  struct Spread {
    float min_deviation;  // Constant rows do not count.
    float max_deviation;
    float max_distance;  // How far one element lay from its row's centre.
  };

  bool centred;
  float epsilon;
  std::vector<float> gamma;  // Both lists have a value for each channel.
  std::vector<float> beta;
  std::optional<Spread> spread;

  static constexpr const char* kSavedName = "norm";
  static void Attributes(auto& self, auto f) {
    f("centred", self.centred), f("epsilon", self.epsilon);
    f("gamma", self.gamma), f("beta", self.beta);
  }
  OpTraits Traits() const { return {.name = centred ? "layer norm" : "rms norm"}; }
  static std::vector<Shape> OutputShapes(const OpTensors& op) { return {op.in().shape}; }

  void Check(const OpTensors& op) const {
    RequireReal(op.in());
    RequireReal(op.out());
    Require(std::ssize(gamma) == op.in().channels() && beta.size() == gamma.size(),
            "its gamma and beta must each have {} values", op.in().channels());
    Require(std::isfinite(epsilon) && epsilon >= 0, "its epsilon is {}", epsilon);
    Require(
        !spread || (spread->min_deviation > 0 && spread->max_deviation >= spread->min_deviation &&
                    std::isfinite(spread->max_deviation + spread->max_distance)),
        "the spread of its rows makes no sense");
  }

  Bytes Evaluate(const OpData& op) const {
    const size_t channels = op.in().channels();
    double mean = 0, variance = 0;
    return op.Each([&](size_t i) {
      const size_t channel = i % channels;
      if (channel == 0) {
        mean = variance = 0;
        for (size_t c = 0; centred && c < channels; ++c) mean += op.Real(i + c);
        mean /= channels;
        for (size_t c = 0; c < channels; ++c)
          variance += std::pow(op.Real(i + c) - mean, 2) / channels;
      }
      return (op.Real(i) - mean) / std::sqrt(variance + epsilon) * gamma[channel] + beta[channel];
    });
  }
};

// softmax(scale * queries * keys + mask) * values. The inputs are the queries, the keys, the values
// and an optional mask.
struct Attention {
  float scale;
  bool keys_transposed;  // The keys are [..., tokens, size].

  static constexpr const char* kSavedName = "attention";
  static void Attributes(auto& self, auto f) {
    f("scale", self.scale), f("keys_transposed", self.keys_transposed);
  }
  static OpTraits Traits() {
    return {.name = "attention", .min_inputs = 3, .max_inputs = 4, .expensive = true};
  }
  static int64_t MultiplyAccumulates(const OpTensors& op) {
    return (op.in().elements() + op.out().elements()) * MatrixRows(op.in(2));
  }

  // Returns the three steps that define it, as a graph whose inputs are the operator's.
  Graph Steps(const OpTensors& op) const;
  void Check(const OpTensors& op) const;
  Bytes Evaluate(const OpData& op) const;
};

using TransformerOps = OpList<MatMul, Softmax, Norm, Attention>;

}  // namespace rocket
