// SPDX-License-Identifier: MIT
#include "userspace/cpu/operands.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "userspace/cpu/kernels.h"

namespace rocket::cpu {
namespace {

const simd::Loops* chosen_loops = nullptr;

bool EveryTensor(const OpTensors& op, auto holds) {
  const auto of_id = [&](TensorId id) { return holds(op.tensors[id]); };
  return std::ranges::all_of(op.inputs, of_id) && of_id(op.outputs[0]);
}

// Returns the real value that the floats of InFloats() count in. Where it is the first input's
// step, sums are exact, and a mean that lies halfway between two steps is rounded as defined.
// ONNX's rules ask for real values.
float UnitOf(const OpTensors& op, Scaling scaling) {
  const float step = op.in().quantization.scale();
  const bool in_steps =
      scaling == Scaling::kProportional && EveryTensor(op, [&](const Tensor& t) {
        const float ratio = t.quantization.scale() / step;
        return t.quantised() && !t.quantization.ties_to_even && ratio > 0x1p-20f && ratio < 0x1p20f;
      });
  return in_steps ? step : 1;
}

Tensor CountingIn(float unit, const Tensor& tensor) {
  Tensor scaled{"", tensor.type, tensor.shape, tensor.quantization};
  for (float& scale : scaled.quantization.scales) scale /= unit;
  return scaled;
}

}  // namespace

const simd::Loops& Simd() { return chosen_loops != nullptr ? *chosen_loops : simd::Best(); }

void UseLoops(const simd::Loops& loops) { chosen_loops = &loops; }

bool Operands::OfFloats() const {
  return EveryTensor(*this, [](const Tensor& tensor) { return tensor.type == DataType::kFloat32; });
}

Aligned::Aligned(ByteView bytes, size_t alignment) : bytes_(bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignment == 0) return;
  copy_ = Scratch<uint8_t>(bytes.size());
  CopyBytes(bytes, copy_.get());
  bytes_ = {copy_.get(), bytes.size()};
}

simd::Clamp ClampOf(Activation activation) {
  return {static_cast<float>(Activate(activation, -HUGE_VAL)),
          static_cast<float>(Activate(activation, HUGE_VAL))};
}

simd::Steps StepsOf(DataType type, const Quantization& quantization) {
  return {quantization.scale(), quantization.zero_point(), RangeOf(type).min,
          quantization.ties_to_even};
}

void StoreReals(std::span<double> reals, Activation activation, const Tensor& tensor, ByteSpan data,
                size_t first) {
  if (activation != Activation::kNone) {
    const simd::Clamp clamp = ClampOf(activation);
    for (double& real : reals) real = std::clamp<double>(real, clamp.low, clamp.high);
  }
  if (IsEightBit(tensor.type)) {
    Simd().quantise_doubles(reals.data(), reals.size(), StepsOf(tensor.type, tensor.quantization),
                            data.data() + first);
  } else if (tensor.type == DataType::kFloat32) {
    for (size_t i = 0; i < reals.size(); ++i) Store<float>(data, 4 * (first + i), reals[i]);
  } else {
    for (size_t i = 0; i < reals.size(); ++i) StoreReal(tensor, data, first + i, reals[i]);
  }
}

void ConvertElements(const Tensor& from, ByteView in, const Tensor& to, ByteSpan out) {
  const size_t count = in.size() / SizeOf(from.type);
  Bytes table;
  if (IsEightBit(from.type) && IsEightBit(to.type) && count > 256) {
    Bytes all(256);
    std::iota(all.begin(), all.end(), 0);
    table.resize(all.size());
    ConvertElements(from, all, to, table);
  }
  ParallelFor(count, 1, [&](Share share) {
    const uint8_t* const source = in.data() + share.first * SizeOf(from.type);
    uint8_t* const target = out.data() + share.first * SizeOf(to.type);
    const size_t length = share.end - share.first;
    if (!table.empty()) return kKernels.look_up(table.data(), source, target, length);
    if (from.type == DataType::kFloat32 && IsEightBit(to.type))
      return Simd().quantise(source, length, StepsOf(to.type, to.quantization), target);
    if (IsEightBit(from.type) && to.type == DataType::kFloat32)
      return Simd().dequantise(source, length, StepsOf(from.type, from.quantization), target);
    for (size_t i = share.first; i < share.end; ++i) StoreReal(to, out, i, RealAt(from, in, i));
  });
}

bool InFloats(const Operands& operands, Scaling scaling, FunctionRef<const Operands&> kernel) {
  if (operands.OfFloats()) return kernel(operands), true;
  const auto converts = [](const Tensor& tensor) {
    return tensor.type == DataType::kFloat32 || IsEightBit(tensor.type);
  };
  if (!EveryTensor(operands, converts)) return false;
  const float unit = UnitOf(operands, scaling);
  std::vector<Tensor> tensors;
  // The C library keeps one large block for the next run, where it would return several to the
  // kernel.
  size_t room = 0;
  EveryTensor(operands, [&](const Tensor& tensor) {
    room += tensor.type == DataType::kFloat32 ? 0 : tensor.elements();
    return true;
  });
  const Scratch<float> copies(room);
  uint8_t* next = copies.bytes();
  // Adds a tensor of floats in the place of `tensor`, and returns new memory if it needs any.
  const auto stand_in = [&](const Tensor& tensor) {
    tensors.push_back({"", DataType::kFloat32, tensor.shape});
    if (tensor.type == DataType::kFloat32) return ByteSpan();
    return ByteSpan(std::exchange(next, next + tensors.back().bytes()), tensors.back().bytes());
  };
  std::vector<ByteView> data(operands.data.begin(), operands.data.end());
  for (size_t i = 0; i < data.size(); ++i) {
    const ByteSpan floats = stand_in(operands.in(i));
    if (floats.empty()) continue;
    ConvertElements(CountingIn(unit, operands.in(i)), data[i], tensors.back(), floats);
    data[i] = floats;
  }
  const ByteSpan floats = stand_in(operands.out());
  const ByteSpan result = floats.empty() ? operands.results[0] : floats;
  std::vector<TensorId> ids(tensors.size());
  std::iota(ids.begin(), ids.end(), 0);
  const std::span<const TensorId> all = ids;
  kernel(Operands{{{tensors, all.first(data.size()), all.last(1)}, data}, {&result, 1}});
  if (!floats.empty())
    ConvertElements(tensors.back(), floats, CountingIn(unit, operands.out()), operands.results[0]);
  return true;
}

}  // namespace rocket::cpu
