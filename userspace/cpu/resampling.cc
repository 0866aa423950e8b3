// SPDX-License-Identifier: MIT
// The operators that make each row of their output from a few rows of their input, in float32.
#include "userspace/cpu/compute.h"

namespace rocket::cpu {
namespace {

bool MapsFloats(const Operands& operands) {
  return operands.in().type == DataType::kFloat32 && operands.out().type == DataType::kFloat32;
}

// Rows have `size` elements, and one without terms is `fill`.
bool SumWeightedRows(const auto& kind, const Operands& operands, size_t size, float fill = 0) {
  if (!MapsFloats(operands)) return false;
  const float* const in = operands.Input();
  float* next = operands.Output();
  kind.ForEachRow(operands, [&](std::span<const WeightedRow> terms) {
    float* const out = std::exchange(next, next + size);
    std::fill_n(out, size, terms.empty() ? fill : 0);
    for (const WeightedRow& term : terms) {
      const float* const row = in + term.row * size;
      const float weight = term.weight;
      for (size_t i = 0; i < size; ++i) out[i] += weight * row[i];
    }
  });
  return true;
}

}  // namespace

bool Compute(const Resample& resample, const Operands& operands) {
  return SumWeightedRows(resample, operands, resample.taps.RowSize(operands), resample.fill);
}

bool Compute(const GridSample& sample, const Operands& operands) {
  return SumWeightedRows(sample, operands, operands.in().channels());
}

bool Compute(const RoiAlign& align, const Operands& operands) {
  return !align.largest && SumWeightedRows(align, operands, operands.in().channels());
}

bool Compute(const AxisMaxPool& pool, const Operands& operands) {
  if (pool.index_step != 0 || !MapsFloats(operands)) return false;
  const AxisTaps& taps = pool.taps;
  const size_t size = taps.RowSize(operands), length = operands.in().shape[taps.axis];
  ParallelFor(operands.out().elements() / size, size, [&](Share share) {
    for (size_t row = share.first; row < share.end; ++row) {
      const size_t output = row % taps.ends.size(), first = row / taps.ends.size() * length;
      float* const out = operands.Output() + row * size;
      std::fill_n(out, size, -HUGE_VALF);
      for (int tap = taps.First(output); tap < taps.ends[output]; ++tap) {
        const float* const in = operands.Input() + (first + taps.sources[tap]) * size;
        for (size_t i = 0; i < size; ++i)
          out[i] = in[i] > out[i] || std::isnan(in[i]) ? in[i] : out[i];
      }
    }
  });
  return true;
}

}  // namespace rocket::cpu
