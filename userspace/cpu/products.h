// SPDX-License-Identifier: MIT
// What convolutions and matrix products share: how the work is cut into blocks, and how sums of
// integers become the output.
#pragma once

#include <optional>

#include "userspace/cpu/operands.h"
#include "userspace/cpu/panels.h"

namespace rocket::cpu {

// A product of eight-bit values is below 2^16, so this many fit a sum of 32 bits.
inline constexpr size_t kMaxIntegerDepth = size_t{1} << 15;

// With so few rows, packing the right operand would cost more than it saves.
inline bool MultipliesUnpacked(size_t rows, size_t depth) { return rows <= 2 && depth >= 64; }

// Multiplies `rows` rows of floats by a matrix of [columns, depth], which lies at any alignment.
void MultiplyUnpacked(const float* left, size_t rows, const uint8_t* right, size_t columns,
                      size_t depth, float* out);

// Returns eight-bit values less their zero point. One more value follows them.
Scratch<int16_t> Centred(const Tensor& tensor, ByteView data);

// Turns sums of integers into the elements of an output.
struct SumScaler {
  std::vector<double> units;  // Both lists have a value for each of the output's channels.
  std::vector<double> biases;
  simd::Clamp clamp;
  const Operands& operands;

  static bool Takes(const Tensor& out) {
    return out.type == DataType::kFloat32 || IsEightBit(out.type);
  }

  // Stores the elements from `first` on, which are of the channels from `channel` on.
  void Store(const int32_t* sums, size_t count, size_t channel, size_t first) const;
};

// A product whose left operand is found by a callback.
template <typename Value>
struct BlockProduct {
  // Asks for the starts of each run of each of some rows. A run that lies nowhere in one piece may
  // be put together in `spare`, which has room for all the rows.
  struct Request {
    size_t first_row;
    size_t rows;
    const Value** starts;
    Value* spare;
  };

  const Panels& right;
  size_t rows;  // Each matrix of the right operand has so many.
  // With groups, each matrix takes the same rows, at an offset of one run length for each matrix
  // before it, and they write side by side. Otherwise each has rows of its own.
  bool grouped;
  bool needs_spare;
  FunctionRef<const Request&> find_rows;
};

void Multiply(const BlockProduct<float>& product, const float* biases, simd::Clamp clamp,
              float* out);
void Multiply(const BlockProduct<int16_t>& product, const SumScaler& scaler);

}  // namespace rocket::cpu
