// SPDX-License-Identifier: MIT
// Reads a detector's levels a block of anchors at a time, so that no large tensor lies between them
// and the scores or the boxes.
#include <array>

#include "userspace/cpu/compute.h"
#include "userspace/ir/cube.h"

namespace rocket::cpu {
namespace {

// The anchors from one level that are worked on together.
struct AnchorBlock {
  static constexpr size_t kMost = 128;

  const uint8_t* values;  // This is the first channel that is read, of the first anchor.
  size_t pitch;           // This counts elements, as does the next.
  size_t out_pitch;
  size_t count;
  float* out;
};

using ByteTable = std::array<float, 256>;

void ScoresOfBytes(const AnchorBlock block, size_t channels, const ByteTable& scores) {
  for (size_t channel = 0; channel < channels; ++channel) {
    float* const out = block.out + channel * block.out_pitch;
    const uint8_t* const in = block.values + channel;
#pragma GCC unroll 8
    for (size_t i = 0; i < block.count; ++i) out[i] = scores[in[i * block.pitch]];
  }
}

// With steps up to this size, e to the power of any 128 of them fits a double. So a softmax need
// not look for its largest value first.
constexpr double kLargestStep = 5;
using Powers = std::array<double, 256>;
using DoublePair [[gnu::vector_size(16)]] = double;

void MeansOfBytes(const AnchorBlock block, size_t sides, std::span<const float> bins,
                  const Powers& powers) {
  // One multiplication adds a bin both to the total and to the weighted sum.
  std::array<DoublePair, ReadAnchors::kMostBins> weights{};
  for (size_t bin = 0; bin < bins.size(); ++bin) weights[bin] = DoublePair{1, bins[bin]};
  for (size_t side = 0; side < sides; ++side) {
    const uint8_t* in = block.values + side * bins.size();
    float* const out = block.out + side * block.out_pitch;
    for (size_t i = 0; i < block.count; ++i, in += block.pitch) {
      DoublePair sums{};
      size_t bin = 0;
      for (; bin + 8 <= bins.size(); bin += 8) {
#pragma GCC unroll 8
        for (size_t k = 0; k < 8; ++k) sums += weights[bin + k] * powers[in[bin + k]];
      }
      for (; bin < bins.size(); ++bin) sums += weights[bin] * powers[in[bin]];
      out[i] = sums[1] / sums[0];
    }
  }
}

void ScoresOfFloats(const AnchorBlock& block, size_t channels) {
  Simd().transpose(block.values, block.pitch, block.count, channels,
                   reinterpret_cast<uint8_t*>(block.out), block.out_pitch);
  for (size_t channel = 0; channel < channels; ++channel) {
    float* const row = block.out + channel * block.out_pitch;
    Simd().map(simd::Function::kSigmoid, 0, 0, row, block.count, row);
  }
}

void MeansOfFloats(const AnchorBlock& block, size_t sides, std::span<const float> bins) {
  using enum simd::Arithmetic;
  const size_t count = block.count, rows = bins.size();
  float planes[ReadAnchors::kMostBins * AnchorBlock::kMost], summary[AnchorBlock::kMost];
  for (size_t side = 0; side < sides; ++side) {
    float* const out = block.out + side * block.out_pitch;
    Simd().transpose(block.values + 4 * side * rows, block.pitch, count, rows,
                     reinterpret_cast<uint8_t*>(planes), count);
    Simd().fold_columns(simd::Fold::kMaximum, planes, count, rows, count, summary);
    Simd().combine(kSubtract, {planes, count}, {summary}, rows, count, {}, planes, count);
    Simd().map(simd::Function::kExp, 0, 0, planes, rows * count, planes);
    Simd().fold_columns(simd::Fold::kSum, planes, count, rows, count, summary);
    Simd().combine(kMultiply, {planes, count}, {bins.data(), 1, true}, rows, count, {}, planes,
                   count);
    Simd().fold_columns(simd::Fold::kSum, planes, count, rows, count, out);
    Simd().combine(kDivide, {out}, {summary}, 1, count, {}, out, 0);
  }
}

}  // namespace

bool Compute(const ReadAnchors& read, const Operands& operands) {
  const size_t rows = read.results, anchors = operands.out().elements() / rows;
  float* out = operands.Output();
  for (size_t input = 0; input < operands.inputs.size(); ++input) {
    const Tensor& level = operands.in(input);
    const size_t pixels = level.pixels(), pitch = level.channels();
    ByteTable table{};
    Powers powers{};
    for (int i = 0; level.quantised() && i < 256; ++i) {
      const uint8_t byte = i;
      const double step = level.quantization.scale();
      if (read.bins.empty()) {
        table[i] = 1 / (1 + std::exp(-RealAt(level, {&byte, 1}, 0)));
      } else {
        if (step > kLargestStep) return false;
        powers[i] = std::exp(step * (IntegerAt(level.type, {&byte, 1}, 0) - Int8Shift(level.type)));
      }
    }
    ParallelFor(DivideUp(pixels, AnchorBlock::kMost), 4.0 * AnchorBlock::kMost * read.channels(),
                [&](Share share) {
                  for (size_t index = share.first; index < share.end; ++index) {
                    const size_t first = index * AnchorBlock::kMost;
                    const AnchorBlock block{
                        &operands.data[input][(first * pitch + read.first) * SizeOf(level.type)],
                        pitch, anchors, std::min(AnchorBlock::kMost, pixels - first), out + first};
                    if (!level.quantised()) {
                      read.bins.empty() ? ScoresOfFloats(block, rows)
                                        : MeansOfFloats(block, rows, read.bins);
                    } else if (read.bins.empty()) {
                      ScoresOfBytes(block, rows, table);
                    } else {
                      MeansOfBytes(block, rows, read.bins, powers);
                    }
                  }
                });
    out += pixels;
  }
  return true;
}

}  // namespace rocket::cpu
