// SPDX-License-Identifier: MIT
// The operators that make each row of their output from a few rows of their input, in float32.
#include <utility>

#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

// Makes each pixel of the output from the rows that `kind` lists.
bool SumWeightedRows(const auto& kind, const Operands& operands) {
  if (operands.in().type != DataType::kFloat32 || operands.out().type != DataType::kFloat32)
    return false;
  const size_t size = operands.in().channels();
  const float* const in = operands.Input();
  float* next = operands.Output();
  kind.ForEachRow(operands, [&](std::span<const WeightedRow> terms) {
    float* const out = std::exchange(next, next + size);
    std::fill_n(out, size, 0);
    for (const WeightedRow& term : terms) {
      const float* const row = in + term.row * size;
      const float weight = term.weight;
      for (size_t i = 0; i < size; ++i) out[i] += weight * row[i];
    }
  });
  return true;
}

// Each result starts as `start`, and becomes `fold(result, element, tap)` for each of its taps. One
// that has no taps is `fill`.
void FoldTaps(const AxisTaps& taps, const Operands& operands, float start, float fill, auto fold) {
  const size_t size = taps.RowSize(operands), outputs = taps.ends.size();
  const size_t pitch = operands.in().shape[taps.axis] * size;
  ParallelFor(operands.in().elements() / pitch, 1.0 * taps.sources.size() * size, [&](Share share) {
    for (size_t outer = share.first; outer < share.end; ++outer) {
      const float* const in = operands.Input() + outer * pitch;
      float* out = operands.Output() + outer * outputs * size;
      int tap = 0;
      for (const int end : taps.ends) {
        float result = tap == end ? fill : start;
        // Along the last axis, a result stays in a register.
        for (; size == 1 && tap < end; ++tap) result = fold(result, in[taps.sources[tap]], tap);
        std::fill_n(out, size, result);
        for (; tap < end; ++tap) {
          const float* const row = in + taps.sources[tap] * size;
          for (size_t i = 0; i < size; ++i) out[i] = fold(out[i], row[i], tap);
        }
        out += size;
      }
    }
  });
}

}  // namespace

bool Compute(const Resample& resample, const Operands& operands) {
  const std::vector<float> weights(resample.weights.begin(), resample.weights.end());
  return InFloats(operands, Scaling::kOther, [&](const Operands& floats) {
    FoldTaps(resample.taps, floats, 0, resample.fill,
             [&](float sum, float x, int tap) { return sum + weights[tap] * x; });
  });
}

bool Compute(const AxisMaxPool& pool, const Operands& operands) {
  return pool.index_step == 0 &&
         InFloats(operands, Scaling::kProportional, [&](const Operands& floats) {
           FoldTaps(pool.taps, floats, -HUGE_VALF, 0, [](float largest, float x, int) {
             return x > largest || std::isnan(x) ? x : largest;
           });
         });
}

bool Compute(const GridSample& sample, const Operands& operands) {
  return SumWeightedRows(sample, operands);
}

bool Compute(const RoiAlign& align, const Operands& operands) {
  return !align.largest && SumWeightedRows(align, operands);
}

}  // namespace rocket::cpu
