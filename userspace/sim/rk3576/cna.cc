// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/cna.h"

#include <algorithm>
#include <numeric>

#include "userspace/sim/common/mac_array.h"
#include "userspace/sim/common/stall.h"
#include "userspace/sim/common/vector.h"
#include "userspace/sim/rk3576/shift.h"

namespace rocket::sim::rk3576 {

int8_t Cna::Lane::Convert(uint8_t byte) const {
  return std::clamp<int64_t>(RoundShift(byte * scale, shift, Ties::kToEven) + offset, -128, 127);
}

Bytes Cna::FetchImage() const {
  const size_t row = size_t{1} * x_.inputs * channels_ * element_bytes(),
               stride = row / x_.inputs * pitch();
  Bytes image = Fetch(task_.bus, "image", feature_address_, stride * y_.inputs);
  for (int y = 1; row < stride && y < y_.inputs; ++y)
    std::memmove(&image[y * row], &image[y * stride], row);
  image.resize(row * y_.inputs);
  for (size_t i = 0; !lanes_.empty() && i < image.size(); ++i)
    image[i] = lanes_[i % lanes_.size()].Convert(image[i]);
  return image;
}

// Returns the features as [row][column][channel].
Bytes Cna::FetchFeatures() const {
  const size_t pixels = x_.inputs * (y_.inputs - kept_rows_);
  const size_t pixel_bytes = channels_ * element_bytes();
  if (packed()) return FetchImage();

  Bytes features = KeptRows();
  const size_t kept_bytes = features.size();
  features.resize(kept_bytes + pixels * pixel_bytes);
  for (size_t first = 0; first < pixel_bytes; first += 16) {
    const Bytes plane =
        Fetch(task_.bus, "features", feature_address_ + first * group_stride_, pixels * 16);
    const size_t live = std::min<size_t>(16, pixel_bytes - first);
    for (size_t pixel = 0; pixel < pixels; ++pixel) {
      uint8_t* const to = &features[kept_bytes + pixel * pixel_bytes + first];
      live == 16 ? std::memcpy(to, &plane[pixel * 16], 16)
                 : std::memcpy(to, &plane[pixel * 16], live);
    }
  }
  return features;
}

// Returns where a weight is stored, counted in elements.
int64_t Cna::WeightIndex(int kernel, int tap, int channel) const {
  if (out_.is_float) {
    const int64_t stored = packed() ? 4 : RoundUp(channels_, 8), first = channel / 32 * 32;
    const int64_t held = std::min<int64_t>(32, stored - first);
    const int64_t together = std::min(16, kernels_ - kernel / 16 * 16);
    return (kernel / 16 * 16 * stored + first * together) * taps() +
           (tap * together + kernel % 16) * held + channel % 32;
  }
  const int64_t stored_channels = kind_ == kNarrowImage ? 4 : RoundUp(channels_, 16);
  if (kind_ == kDepthwise) {
    const int64_t held = std::min<int64_t>(64, stored_channels - channel / 64 * 64);
    return channel / 64 * 128 * taps() + tap * held * 2 + channel % 64 / 2 * 4 + channel % 2 +
           kernel * 2;
  }
  const int64_t group_kernels = std::min(32, kernels_ - kernel / 32 * 32);
  if (kind_ == kImage) {
    const int64_t row = RoundUp(4 * x_.kernel, 16);
    return (kernel / 32 * 32 * y_.kernel + tap / x_.kernel * group_kernels + kernel % 32) * row +
           tap % x_.kernel * 4 + channel;
  }
  const int64_t group_channels = std::min<int64_t>(32, stored_channels - channel / 32 * 32);
  return (kernel / 32 * stored_channels + channel / 32 * group_kernels) * 32 * taps() +
         (tap * group_kernels + kernel % 32) * group_channels + channel % 32;
}

// Returns int8 weights as [kernel][tap][channel]. A depthwise task has two kernels, whose results
// add.
std::vector<int16_t> Cna::FetchWeights() const {
  const Bytes stored = Fetch(task_.bus, "weights", weight_address_, weight_bytes_);
  std::vector<int16_t> weights(kernels_ * taps() * channels_);
  int16_t* next = weights.data();
  // This many channels lie side by side.
  const int run = kind_ == kDirect ? 32 : 1;
  for (int kernel = 0; kernel < kernels_; ++kernel) {
    for (int tap = 0; tap < taps(); ++tap) {
      for (int channel = 0; channel < channels_; channel += run) {
        const int64_t index = WeightIndex(kernel, tap, channel);
        next = std::copy_n(reinterpret_cast<const int8_t*>(&stored[index]),
                           std::min(run, channels_ - channel), next);
      }
    }
  }
  if (out_.depthwise && task_.Assumes("zero-point-byte", "plus-128")) {
    // The vendor's global average has 127 and 0x80 for every weight, and a bias to match 255.
    std::replace(weights.begin() + taps() * channels_, weights.end(), -128, 128);
  }
  return weights;
}

void Cna::Gather(const Bytes& features, int out_y, int out_x, int16_t* patch) const {
  for (int tap = 0; tap < taps(); ++tap, patch += channels_) {
    const int y = y_.Source(out_y, tap / x_.kernel), x = x_.Source(out_x, tap % x_.kernel);
    if (y >= 0 && x >= 0) {
      const uint8_t* pixel = &features[(y * x_.inputs + x) * channels_];
      std::copy_n(reinterpret_cast<const int8_t*>(pixel), channels_, patch);
    } else if (!packed()) {
      std::fill_n(patch, channels_, static_cast<int8_t>(pad_value_));
    } else {
      // H25: beside a packed image, an idle converter does not apply the pad value.
      for (int lane = 0; lane < channels_; ++lane) {
        patch[lane] = y >= 0 && lanes_.empty() ? 0 : static_cast<int8_t>(pad_value_ >> (8 * lane));
      }
    }
  }
}

void Cna::MultiplyDepthwise(const Bytes& features, std::span<int16_t> weights, Sums& sums) const {
  const size_t depth = taps() * channels_, pixels = sums.inputs.size();
  for (size_t i = 0; i < depth; ++i) weights[i] += weights[depth + i];
  InParallel(pixels, 4 * pixels * depth, [&](size_t first, size_t end) {
    std::vector<int16_t> patch(depth);
    for (size_t pixel = first; pixel < end; ++pixel) {
      Gather(features, pixel / out_.width, pixel % out_.width, patch.data());
      MultiplyChannels(patch.data(), weights.data(), taps(), channels_,
                       &sums.products[pixel * channels_]);
    }
  });
}

void Cna::MultiplyDirect(const Bytes& features, std::span<const int16_t> weights,
                         Sums& sums) const {
  const size_t depth = taps() * channels_, pixels = sums.inputs.size();
  const MacArray array(weights, out_.channels, depth,
                       task_.Assumes("arithmetic", "scalar") ? 0 : pixels);
  InParallel(pixels, pixels * depth * out_.channels, [&](size_t first, size_t end) {
    std::vector<int16_t> patches(MacArray::kPixels * depth);
    std::vector<float> scratch(patches.size());
    for (size_t pixel = first; pixel < end; pixel += MacArray::kPixels) {
      const size_t count = std::min(MacArray::kPixels, end - pixel);
      for (size_t i = 0; i < count; ++i) {
        int16_t* const patch = &patches[i * depth];
        Gather(features, (pixel + i) / out_.width, (pixel + i) % out_.width, patch);
        sums.inputs[pixel + i] = std::accumulate(patch, patch + depth, 0);
      }
      array.Multiply(patches.data(), count, scratch.data(), &sums.products[pixel * out_.channels]);
    }
  });
}

Sums Cna::Run() const {
  Bytes features = FetchFeatures();
  const size_t pixels = out_.width * out_.height;
  Sums sums{.inputs = std::vector<int32_t>(pixels)};
  if (out_.is_float) {
    sums.reals = MultiplyHalves(features);
  } else {
    std::vector<int16_t> weights = FetchWeights();
    sums.products.resize(pixels * out_.channels);
    out_.depthwise ? MultiplyDepthwise(features, weights, sums)
                   : MultiplyDirect(features, weights, sums);
  }
  task_.retained.rows = {
      .features = std::move(features),
      .rows = y_.inputs,
      .first_granule = first_granule_,
      .row_granules = row_granules_,
      .end_address = feature_address_ + 16 * x_.inputs * (y_.inputs - kept_rows_),
      .weight_address = weight_address_};
  return sums;
}

}  // namespace rocket::sim::rk3576
