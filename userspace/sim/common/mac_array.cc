// SPDX-License-Identifier: MIT
#include "userspace/sim/common/mac_array.h"

#include <cstring>
#include <numeric>

#include "userspace/base/bytes.h"
#include "userspace/sim/common/vector.h"

namespace rocket::sim {
namespace {

using Floats = float __attribute__((vector_size(32)));
using Integers = int32_t __attribute__((vector_size(32)));

constexpr size_t kKernels = 16, kPixels = MacArray::kPixels;
// Longer rows are quicker without reordering. A float holds the sum of up to 1024 products exactly.
constexpr size_t kMostDepth = 256;

ROCKET_WIDE void MultiplyColumns(const float* patches, const float* columns, size_t depth,
                                 size_t kernels, size_t count, int32_t* products) {
  for (size_t kernel = 0; kernel < kernels; kernel += kKernels, columns += depth * kKernels) {
    Floats sums[kPixels][2] = {};
    for (size_t k = 0; k < depth; ++k) {
      Floats low, high;
      std::memcpy(&low, columns + k * kKernels, sizeof(low));
      std::memcpy(&high, columns + k * kKernels + 8, sizeof(high));
      for (size_t pixel = 0; pixel < kPixels; ++pixel) {
        sums[pixel][0] += low * patches[pixel * depth + k];
        sums[pixel][1] += high * patches[pixel * depth + k];
      }
    }
    Integers totals[kPixels][2];
    for (size_t pixel = 0; pixel < kPixels; ++pixel) {
      for (const int half : {0, 1})
        totals[pixel][half] = __builtin_convertvector(sums[pixel][half], Integers);
    }
    for (size_t pixel = 0; pixel < count; ++pixel) {
      int32_t* const to = products + pixel * kernels + kernel;
      if (kernel + kKernels <= kernels) {
        std::memcpy(to, totals[pixel], 4 * kKernels);
      } else {
        std::memcpy(to, totals[pixel], 4 * (kernels - kernel));
      }
    }
  }
}

ROCKET_WIDE void MultiplyRows(const int16_t* patch, const int16_t* weights, size_t depth,
                              size_t kernels, int32_t* products) {
  for (size_t kernel = 0; kernel < kernels; ++kernel)
    products[kernel] = std::inner_product(patch, patch + depth, weights + kernel * depth, 0);
}

}  // namespace

MacArray::MacArray(std::span<const int16_t> weights, size_t kernels, size_t depth, size_t pixels)
    : weights_(weights), kernels_(kernels), depth_(depth) {
  if (pixels < 4 * kPixels || depth > kMostDepth) return;
  columns_.resize(RoundUp(kernels, kKernels) * depth);
  for (size_t kernel = 0; kernel < kernels; ++kernel) {
    float* const column = &columns_[kernel / kKernels * kKernels * depth + kernel % kKernels];
    for (size_t k = 0; k < depth; ++k) column[k * kKernels] = weights[kernel * depth + k];
  }
}

void MacArray::Multiply(const int16_t* patches, size_t count, float* scratch,
                        int32_t* products) const {
  if (columns_.empty()) {
    for (size_t i = 0; i < count; ++i)
      MultiplyRows(patches + i * depth_, weights_.data(), depth_, kernels_,
                   products + i * kernels_);
    return;
  }
  std::copy_n(patches, count * depth_, scratch);
  MultiplyColumns(scratch, columns_.data(), depth_, kernels_, count, products);
}

ROCKET_WIDE void MultiplyChannels(const int16_t* patch, const int16_t* weights, size_t taps,
                                  size_t channels, int32_t* products) {
  for (size_t first = 0; first < taps * channels; first += channels) {
    for (size_t c = 0; c < channels; ++c) products[c] += patch[first + c] * weights[first + c];
  }
}

}  // namespace rocket::sim
