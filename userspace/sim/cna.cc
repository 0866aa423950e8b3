// SPDX-License-Identifier: MIT
#include "userspace/sim/cna.h"

#include <algorithm>
#include <numeric>

#include "userspace/sim/stall.h"

namespace rocket::sim {

// As [row][column][channel].
Bytes Cna::FetchFeatures(Bus& bus) const {
  const size_t pixels = width_ * height_;
  if (kind_ == kPackedImage) return Fetch(bus, "image", feature_address_, pixels * channels_);

  Bytes features(pixels * channels_);
  for (int first = 0; first < channels_; first += 16) {
    const Bytes plane =
        Fetch(bus, "features", feature_address_ + first * group_stride_, pixels * 16);
    const int lanes = std::min(16, channels_ - first);
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      std::copy_n(&plane[pixel * 16], lanes, &features[pixel * channels_ + first]);
    }
  }
  return features;
}

int64_t Cna::WeightOffset(int kernel, int tap, int channel) const {
  const int64_t stored_channels = RoundUp(channels_, 16);
  if (kind_ == kDepthwise) {
    const int64_t held = std::min<int64_t>(64, stored_channels - channel / 64 * 64);
    return channel / 64 * 128 * taps() + tap * held * 2 + channel % 64 / 2 * 4 + channel % 2 +
           kernel * 2;
  }
  if (kind_ == kPackedImage) {
    const int64_t row = RoundUp(4 * kernel_width_, 16);
    return ((kernel / 32 * kernel_height_ + tap / kernel_width_) * 32 + kernel % 32) * row +
           tap % kernel_width_ * 4 + channel;
  }
  const int64_t group_kernels = std::min(32, kernels_ - kernel / 32 * 32);
  const int64_t group_channels = std::min<int64_t>(32, stored_channels - channel / 32 * 32);
  return (kernel / 32 * stored_channels + channel / 32 * group_kernels) * 32 * taps() +
         (tap * group_kernels + kernel % 32) * group_channels + channel % 32;
}

// As [kernel][tap][channel]. A depthwise task has two kernels, whose results add.
std::vector<int16_t> Cna::FetchWeights(Bus& bus) const {
  const Bytes stored = Fetch(bus, "weights", weight_address_, weight_bytes_);
  std::vector<int16_t> weights;
  weights.reserve(kernels_ * taps() * channels_);
  for (int kernel = 0; kernel < kernels_; ++kernel) {
    for (int tap = 0; tap < taps(); ++tap) {
      for (int channel = 0; channel < channels_; ++channel) {
        weights.push_back(static_cast<int8_t>(stored[WeightOffset(kernel, tap, channel)]));
      }
    }
  }
  return weights;
}

// Slices of 32 kernels stream through the weight area, each from the bank where the last one ended.
int Cna::ChannelsThatFit() const {
  if (out_.depthwise) return out_.channels;
  constexpr int64_t kBankBytes = 65536;
  const int64_t slice = weight_bytes_ / kernels_ * 32;
  int first = 0;
  while (first < out_.channels && first / 32 * slice % kBankBytes + slice <= weight_area_) {
    first += 32;
  }
  return std::min(first, out_.channels);
}

void Cna::Gather(const Bytes& features, int out_y, int out_x, int16_t* patch) const {
  for (int tap = 0; tap < taps(); ++tap, patch += channels_) {
    const int y = out_y * stride_y_ - pad_top_ + tap / kernel_width_;
    const int x = out_x * stride_x_ - pad_left_ + tap % kernel_width_;
    const bool row_inside = y >= 0 && y < height_;
    if (row_inside && x >= 0 && x < width_) {
      const auto* pixel = reinterpret_cast<const int8_t*>(&features[(y * width_ + x) * channels_]);
      std::copy_n(pixel, channels_, patch);
    } else if (kind_ != kPackedImage) {
      std::fill_n(patch, channels_, static_cast<int8_t>(pad_value_));
    } else {
      // Beside a packed image, the pad value is not applied.
      for (int lane = 0; lane < channels_; ++lane) {
        patch[lane] = row_inside ? 0 : static_cast<int8_t>(pad_value_ >> (8 * lane));
      }
    }
  }
}

Sums Cna::Run(Bus& bus) const {
  const Bytes features = FetchFeatures(bus);
  const std::vector<int16_t> weights = FetchWeights(bus);
  const size_t pixels = out_.width * out_.height;
  Sums sums{std::vector<int32_t>(pixels * out_.channels), std::vector<int32_t>(pixels),
            ChannelsThatFit()};

  std::vector<int16_t> patch(taps() * channels_);
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    Gather(features, pixel / out_.width, pixel % out_.width, patch.data());
    int32_t* const products = &sums.products[pixel * out_.channels];
    if (out_.depthwise) {
      const size_t channels = channels_;
      for (size_t first = 0; first < patch.size(); first += channels) {
        for (size_t c = 0; c < channels; ++c) {
          products[c] +=
              patch[first + c] * (weights[first + c] + weights[patch.size() + first + c]);
        }
      }
      continue;
    }
    sums.inputs[pixel] = std::accumulate(patch.begin(), patch.end(), 0);
    for (int kernel = 0; kernel < sums.channels_done; ++kernel) {
      products[kernel] =
          std::inner_product(patch.begin(), patch.end(), &weights[kernel * patch.size()], 0);
    }
  }
  return sums;
}

}  // namespace rocket::sim
