// SPDX-License-Identifier: MIT
// What the host's operators share.
#pragma once

#include <span>

#include "userspace/base/function_ref.h"
#include "userspace/cpu/packed_weights.h"
#include "userspace/cpu/scratch.h"
#include "userspace/cpu/simd/simd.h"
#include "userspace/cpu/threads.h"
#include "userspace/ir/graph.h"

namespace rocket::cpu {

// Returns the loops that the operators use.
const simd::Loops& Simd();
// Tests call this to try the loops of another target.
void UseLoops(const simd::Loops& loops);

// An operator's tensors and their data. Each input and output is aligned for its type, but for a
// constant that its kernel only copies or packs.
struct Operands : OpData {
  std::span<const ByteSpan> results;
  PackedWeights* packed = nullptr;   // If it is null, weights are packed for this run alone.
  const Operator* before = nullptr;  // The operator that ran before this one, if that is known.

  template <typename T = float>
  const T* Input(size_t index = 0) const {
    return reinterpret_cast<const T*>(data[index].data());
  }
  template <typename T = float>
  T* Output() const {
    return reinterpret_cast<T*>(results[0].data());
  }
  // Whether every input and the output is float32.
  bool OfFloats() const;
};

// An element of a tensor of booleans, in which any byte but 0 is true.
struct Truth {
  uint8_t byte;

  operator uint8_t() const { return byte != 0; }  // NOLINT(google-explicit-constructor)
};

// Gives bytes the alignment of their elements, with a copy if it must.
class Aligned {
 public:
  Aligned(ByteView bytes, size_t alignment);

  ByteView bytes() const { return bytes_; }
  const float* floats() const { return reinterpret_cast<const float*>(bytes_.data()); }

 private:
  Scratch<uint8_t> copy_;
  ByteView bytes_;
};

simd::Clamp ClampOf(Activation activation);
simd::Steps StepsOf(DataType type, const Quantization& quantization);

// Stores real values in the elements of `tensor` from `first` on, as StoreReal() does.
void StoreReals(std::span<double> reals, Activation activation, const Tensor& tensor, ByteSpan data,
                size_t first);

// Gives `from` the type and the quantisation of `to`, as Convert does.
void ConvertElements(const Tensor& from, ByteView in, const Tensor& to, ByteSpan out);

// Whether multiplying all of an operator's inputs by a positive number does the same to its output.
enum class Scaling { kOther, kProportional };
inline Scaling ScalingWith(Activation activation) {
  const bool keeps = activation == Activation::kNone || activation == Activation::kRelu;
  return keeps ? Scaling::kProportional : Scaling::kOther;
}

// Runs a kernel for floats, with any eight-bit tensors converted on the way in and out. Returns
// false, and does nothing, if a tensor has another type.
bool InFloats(const Operands& operands, Scaling scaling, FunctionRef<const Operands&> kernel);

}  // namespace rocket::cpu
