// SPDX-License-Identifier: MIT
// The bytes that a convolution task fetches besides its input.
#include "userspace/base/half.h"
#include "userspace/npu/rk3588/tasks.h"
#include "userspace/npu/weight_layout.h"

namespace rocket::rk3588 {
namespace {

// The weights lie in runs of up to 64 channels, one run for each tap.
Bytes PackDepthwise(const npu::ConvLayer& layer, npu::ChannelRange range, int filler) {
  const int end = range.first + npu::HeldGroups(layer, range.count) * kGroupChannels;
  Bytes packed;
  for (int first = range.first; first < end; first += layer.pass_channels()) {
    for (int tap = 0; tap < layer.taps(); ++tap) {
      for (int channel = first; channel < std::min(first + layer.pass_channels(), end); ++channel)
        packed.push_back(layer.IsPadding(channel) ? filler : layer.Weight(channel, tap, 0));
    }
  }
  return packed;
}

}  // namespace

std::optional<int> SharedZeroPoint(const npu::TileWeights& tile) {
  const auto& [layer, range, stage] = tile;
  if (stage.biases_only) return layer.WeightZeroPoint(range.first);
  if (stage.positive_shift != 0 || stage.negative_shift != 0) return std::nullopt;
  const int zero_point = layer.WeightZeroPoint(range.first);
  for (int i = 0; i < range.count; ++i) {
    const int channel = range.first + i;
    if (stage.channels[i].gain != 1 ||
        (!layer.IsPadding(channel) && layer.WeightZeroPoint(channel) != zero_point))
      return std::nullopt;
  }
  return zero_point;
}

// Weights that equal the zero point add nothing, so padding channels get those (K7).
Bytes PackWeights(const npu::TileWeights& tile) {
  const int filler = SharedZeroPoint(tile).value_or(0);
  return tile.layer.depthwise() ? PackDepthwise(tile.layer, tile.channels, filler)
                                : PackDirect(tile.layer, tile.channels, filler);
}

// Each record holds eight channels: int32 biases, and perhaps int16 factors of the window's input
// sum and int16 gains. They are fetched for every channel of a pass.
Bytes PackCoefficients(const npu::TileWeights& tile) {
  const auto& [layer, range, stage] = tile;
  const bool shared = SharedZeroPoint(tile).has_value();
  const size_t record_bytes = shared ? 32 : 64;
  Bytes table(RoundUp(range.count, layer.pass_channels()) / 8 * record_bytes);
  for (int i = 0; i < range.count; ++i) {
    const ByteSpan record = ByteSpan(table).subspan(i / 8 * record_bytes, record_bytes);
    const int channel = range.first + i, lane = i % 8;
    Store<int32_t>(record, 4 * lane, stage.channels[i].bias - layer.ZeroPointTerm(channel));
    if (shared) continue;
    Store<int16_t>(record, 32 + 2 * lane, -layer.WeightZeroPoint(channel));
    Store<int16_t>(record, 48 + 2 * lane, stage.channels[i].gain);
  }
  return table;
}

Bytes PackHalfWeights(const npu::ConvLayer& layer) {
  const int lanes = GroupChannels(layer.input());
  const int sources = layer.depthwise() ? npu::HeldGroups(layer, layer.input_channels()) * lanes
                                        : RoundUp(layer.input_channels(), lanes);
  return PackHalves(layer.WithRoundedWeights(), sources);
}

// Each record holds eight channels: fp32 biases, and then fp16 slopes if each has its own.
Bytes PackHalfCoefficients(const npu::ConvLayer& layer, const npu::HalfStage& stage) {
  const bool slopes = stage.slopes.size() > 1;
  const size_t record_bytes = slopes ? 48 : 32;
  Bytes table(RoundUp(layer.output_channels(), layer.pass_channels()) / 8 * record_bytes);
  for (int channel = 0; channel < layer.output().channels(); ++channel) {
    const size_t record = channel / 8 * record_bytes, lane = channel % 8;
    Store(table, record + 4 * lane, layer.RealBias(channel));
    if (slopes) Store(table, record + 32 + 2 * lane, ToHalf(stage.slopes[channel]));
  }
  return table;
}

}  // namespace rocket::rk3588
