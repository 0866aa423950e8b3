// SPDX-License-Identifier: MIT
// The bytes that a convolution task fetches besides its input.
#include <algorithm>

#include "userspace/npu/rk3576/tasks.h"

namespace rocket::rk3576 {
namespace {

using npu::ChannelRange;
using npu::ConvLayer;

// The weights lie in runs of up to 64 channels, one run for each tap. Each pair of channels has two
// weights and then two further terms that the hardware adds to them, which carry the zero point.
// Negated, w - z is stored as (-1 - w) + (z + 1).
Bytes PackDepthwise(const ConvLayer& layer, ChannelRange range, bool negated) {
  const int end = range.first + RoundUp(range.count, kGroupChannels);
  Bytes packed;
  for (int first = range.first; first < end; first += 64) {
    for (int tap = 0; tap < layer.taps(); ++tap) {
      for (int pair = first; pair < std::min(first + 64, end); pair += 2) {
        for (const int channel : {pair, pair + 1}) {
          const int weight = layer.Weight(channel, tap, 0);
          packed.push_back(negated ? -1 - weight : weight);
        }
        for (const int channel : {pair, pair + 1}) {
          const int zero_point = layer.WeightZeroPoint(channel);
          packed.push_back(negated ? zero_point + 1 : -zero_point);
        }
      }
    }
  }
  return packed;
}

// For up to 32 kernels at a time, each kernel row holds each kernel's pixels in whole atoms, with
// four lanes to a pixel.
Bytes PackImage(const ConvLayer& layer, ChannelRange range) {
  const int width = layer.window().x.kernel;
  Bytes packed;
  for (int kernel0 = range.first; kernel0 < range.end(); kernel0 += 32) {
    for (int row = 0; row < layer.window().y.kernel; ++row) {
      for (int kernel = kernel0; kernel < std::min(kernel0 + 32, range.end()); ++kernel) {
        for (int i = 0; i < 4 * width; ++i) {
          packed.push_back(layer.Weight(kernel, row * width + i / 4, i % 4));
        }
        packed.resize(RoundUp(packed.size(), kAtomBytes));
      }
    }
  }
  return packed;
}

}  // namespace

Bytes PackWeights(const npu::TileWeights& tile) {
  const auto& [layer, range, stage] = tile;
  if (layer.packed_image()) return PackImage(layer, range);
  return layer.depthwise() ? PackDepthwise(layer, range, stage.negated) : PackDirect(layer, range);
}

// Each record holds eight channels: int32 biases, then for a direct task the int16 factors of the
// window's input sum, then int16 gains. The vendor's short form has the biases alone.
Bytes PackCoefficients(const npu::TileWeights& tile) {
  const auto& [layer, range, stage] = tile;
  const size_t record_bytes = stage.biases_only ? 32 : layer.depthwise() ? 48 : 64;
  const int lanes = RoundUp(range.count, 8);
  Bytes table(lanes / 8 * record_bytes);
  for (int i = 0; i < lanes; ++i) {
    const ByteSpan record = ByteSpan(table).subspan(i / 8 * record_bytes, record_bytes);
    // One gain of 0 may empty its whole record, so unused lanes get 1.
    const bool used = i < range.count;
    if (!stage.biases_only) {
      Store<int16_t>(record, record_bytes - 16 + i % 8 * 2, used ? stage.channels[i].gain : 1);
    }
    if (!used) continue;

    // Taking the zero point from each input is left to the bias, so padding must hold it too.
    const int channel = range.first + i;
    const int64_t bias = stage.channels[i].bias - layer.ZeroPointTerm(channel);
    Store<int32_t>(record, i % 8 * 4, stage.negated ? -bias : bias);
    if (record_bytes == 64) Store<int16_t>(record, 32 + i % 8 * 2, -layer.WeightZeroPoint(channel));
  }
  return table;
}

Bytes PackShiftWord(const npu::TileWeights& tile) {
  const auto& [layer, range, stage] = tile;
  Bytes block(64);
  Store<int32_t>(block, 0,
                 stage.biases_only ? -layer.WeightZeroPoint(0)
                                   : stage.negative_shift << 8 | stage.positive_shift);
  return block;
}

}  // namespace rocket::rk3576
