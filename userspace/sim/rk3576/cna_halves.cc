// SPDX-License-Identifier: MIT
// The sums of an fp16 convolution. The order in which a board adds is unknown, so the sim adds tap
// by tap in fp32. A product of two fp16 values is exact in fp32, so every host gets the same sums.
#include <algorithm>
#include <array>

#include "userspace/sim/common/half_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/common/vector.h"
#include "userspace/sim/rk3576/cna.h"

namespace rocket::sim::rk3576 {

// Returns the weights as [slice of 16 kernels][tap][channel][kernel], or those of a depthwise task
// as [tap][channel]. The channels of the latter fill whole groups.
std::vector<float> Cna::FetchHalfWeights() const {
  const std::vector<float> stored =
      Widened(Fetch(task_.bus, "weights", weight_address_, weight_bytes_));
  const size_t together = out_.depthwise ? 1 : kHalfKernels;
  const size_t channels = out_.depthwise ? RoundUp(channels_, 8) : channels_;
  std::vector<float> weights(RoundUp(kernels_, together) * taps() * channels);
  for (int kernel = 0; kernel < kernels_; ++kernel) {
    for (int tap = 0; tap < taps(); ++tap) {
      float* to =
          &weights[(kernel / together * taps() + tap) * channels * together + kernel % together];
      // Up to 32 channels lie side by side.
      for (int first = 0; first < channels_; first += 32) {
        const float* const from = &stored[WeightIndex(kernel, tap, first)];
        for (int i = 0; i < std::min(32, channels_ - first); ++i)
          to[(first + i) * together] = from[i];
      }
    }
  }
  return weights;
}

// Returns the output's pixels in an order in which neighbours use the same taps. In a transposed
// convolution, those are the pixels that lie a whole stride apart.
std::vector<int> Cna::PixelOrder() const {
  std::vector<int> order;
  order.reserve(size_t{1} * out_.width * out_.height);
  for (int phase = 0; phase < x_.upsample * y_.upsample; ++phase) {
    for (int y = phase / x_.upsample; y < out_.height; y += y_.upsample) {
      for (int x = phase % x_.upsample; x < out_.width; x += x_.upsample)
        order.push_back(y * out_.width + x);
    }
  }
  return order;
}

std::vector<float> Cna::MultiplyHalves(const Bytes& stored) const {
  std::vector<float> features = Widened(stored);
  // Zeros for the padding follow, and let a last group of channels be read whole.
  const size_t zeros_at = features.size();
  features.resize(zeros_at + RoundUp(channels_, 8));
  const std::vector<float> weights = FetchHalfWeights();
  // A tap that reads only padding adds nothing, unless its weight is infinite or NaN.
  const bool skips_padding = AllFinite(weights);
  const std::vector<int> order = PixelOrder();
  const size_t pixels = order.size(), depth = size_t{1} * taps() * channels_;
  std::vector<float> sums(RoundUp(out_.channels, kHalfKernels) * pixels);

  const auto describe = [&](size_t first, HalfWindows& windows) {
    std::array<int, kHalfPixels> rows, columns;
    for (size_t i = 0; i < kHalfPixels; ++i) {
      const int pixel = order[std::min(first + i, pixels - 1)];
      windows.sums[i] = &sums[size_t{8} * pixel];
      rows[i] = pixel / out_.width;
      columns[i] = pixel % out_.width;
    }
    windows.taps.clear();
    for (int tap_y = 0; tap_y < y_.kernel; ++tap_y) {
      for (int tap_x = 0; tap_x < x_.kernel; ++tap_x) {
        HalfWindows::Tap tap{static_cast<size_t>(tap_y * x_.kernel + tap_x)};
        bool needed = !skips_padding;
        for (size_t i = 0; i < kHalfPixels; ++i) {
          const int y = y_.Source(rows[i], tap_y), x = x_.Source(columns[i], tap_x);
          const bool inside = y >= 0 && x >= 0;
          tap.features[i] =
              &features[inside ? size_t{1} * (y * x_.inputs + x) * channels_ : zeros_at];
          needed |= inside;
        }
        if (needed) windows.taps.push_back(tap);
      }
    }
  };
  // A slice of the weights serves this many sets of pixels while it is in the host's cache.
  constexpr size_t kBatch = 16;
  const size_t sets = DivideUp(pixels, kHalfPixels);
  const size_t macs = pixels * depth * (out_.depthwise ? 4 : out_.channels);
  InParallel(sets, macs, [&](size_t first, size_t end) {
    std::vector<HalfWindows> batch(kBatch);
    for (; first < end; first += kBatch) {
      batch.resize(std::min(kBatch, end - first));
      for (size_t i = 0; i < batch.size(); ++i) describe((first + i) * kHalfPixels, batch[i]);
      out_.depthwise
          ? MultiplyHalfChannels(batch, weights.data(), DivideUp(channels_, 8), 8 * pixels)
          : MultiplyHalfKernels(batch, weights, taps(), channels_, 8 * pixels);
    }
  });
  return sums;
}

}  // namespace rocket::sim::rk3576
