// SPDX-License-Identifier: MIT
// Quantising and dequantising with steps that no Tensor carries.
#include <utility>

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// Calls `run(first, count, scale, zero point)` for runs of values that share their steps.
void ForRunsOfSteps(const QuantisationBlocks& blocks, const Operands& operands, auto run) {
  Shape outer = operands.in().shape;
  size_t count = 1;
  // The last axes, along which the steps stay the same, make one run.
  for (size_t axis = outer.size(); axis-- > 0 && operands.in(1).shape[axis] == 1;)
    count *= std::exchange(outer[axis], 1);
  Coordinates at(outer.size());
  for (size_t first = 0, all = operands.in().elements(); first < all; first += count) {
    const size_t block = blocks.IndexAt(operands, at);
    run(first, count, operands.Real(block, 1), operands.Integer(block, 2));
    NextCoordinates(at, outer);
  }
}

// Calls `visit` with a value of the C++ type for `type`, if that is an integer of 8 or 16 bits.
bool WithNarrowInteger(DataType type, auto visit) {
  if (type == DataType::kInt8) visit(int8_t{});
  if (type == DataType::kUint8) visit(uint8_t{});
  if (type == DataType::kInt16) visit(int16_t{});
  if (type == DataType::kUint16) visit(uint16_t{});
  return IsEightBit(type) || type == DataType::kInt16 || type == DataType::kUint16;
}

}  // namespace

bool Compute(const QuantizeLinear& quantise, const Operands& operands) {
  const int reach = 1 << 16;
  if (operands.in().type != DataType::kFloat32 || SizeOf(operands.in(2).type) > 2 ||
      quantise.min < -reach || quantise.max > reach) {
    return false;
  }
  return WithNarrowInteger(operands.out().type, [&]<typename Stored>(Stored /*tag*/) {
    const float* const in = operands.Input();
    auto* const out = operands.Output<Stored>();
    ForRunsOfSteps(quantise.blocks, operands,
                   [&](size_t first, size_t count, float scale, int zero) {
                     const int least = quantise.min - zero, most = quantise.max - zero;
                     for (size_t i = first; i < first + count; ++i)
                       out[i] = zero + RoundedSteps(in[i] / scale, least, most, true);
                   });
  });
}

bool Compute(const DequantizeLinear& dequantise, const Operands& operands) {
  if (operands.out().type != DataType::kFloat32 || SizeOf(operands.in(2).type) > 2 ||
      operands.in(1).type != DataType::kFloat32) {
    return false;
  }
  return WithNarrowInteger(operands.in().type, [&]<typename Stored>(Stored /*tag*/) {
    const auto* const in = operands.Input<Stored>();
    float* const out = operands.Output();
    ForRunsOfSteps(dequantise.blocks, operands,
                   [&](size_t first, size_t count, float scale, int zero) {
                     for (size_t i = first; i < first + count; ++i) out[i] = (in[i] - zero) * scale;
                   });
  });
}

bool Compute(const DynamicQuantizeLinear& /*quantise*/, const Operands& operands) {
  if (operands.in().type != DataType::kFloat32) return false;
  const size_t count = operands.in().elements();
  const double least = Simd().fold_row(simd::Fold::kMinimum, operands.Input(), count);
  const double most = Simd().fold_row(simd::Fold::kMaximum, operands.Input(), count);
  if (!std::isfinite(most - least)) return false;
  const DynamicSteps steps = DynamicSteps::Spanning(std::min(least, 0.0), std::max(most, 0.0));
  Simd().quantise(operands.data[0].data(), count, {steps.scale, steps.zero_point, 0, true},
                  operands.results[0].data());
  Store(operands.results[1], 0, steps.scale);
  operands.results[2][0] = steps.zero_point;
  return true;
}

}  // namespace rocket::cpu
