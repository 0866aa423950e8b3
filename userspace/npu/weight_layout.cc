// SPDX-License-Identifier: MIT
#include "userspace/npu/weight_layout.h"

#include "userspace/base/half.h"

namespace rocket::npu {

Bytes PackDirect(const ConvLayer& layer, ChannelRange range, int filler) {
  const int end = range.first + RoundUp(range.count, 2);
  const int sources = RoundUp(layer.input_channels(), kGroupChannels);
  Bytes packed(int64_t{end - range.first} * sources * layer.taps(), filler);
  ByteSpan rest = packed;
  for (int kernel0 = range.first; kernel0 < end; kernel0 += 32) {
    for (int source0 = 0; source0 < sources; source0 += 32) {
      const int count = std::min(32, sources - source0);
      for (int tap = 0; tap < layer.taps(); ++tap) {
        for (int kernel = kernel0; kernel < std::min(kernel0 + 32, end); ++kernel) {
          if (!layer.IsPadding(kernel)) layer.Weights(kernel, tap, source0, rest.first(count));
          rest = rest.subspan(count);
        }
      }
    }
  }
  return packed;
}

Bytes PackHalves(const ConvLayer& layer, int sources) {
  const int kernels = layer.depthwise() ? 1 : layer.output_channels(), taps = layer.taps();
  Bytes packed(int64_t{2} * kernels * sources * taps);
  size_t next = 0;
  float buffer[32];
  for (int kernel0 = 0; kernel0 < kernels; kernel0 += 16) {
    for (int source0 = 0; source0 < sources; source0 += 32) {
      const size_t room = std::min(32, sources - source0);
      for (int tap = 0; tap < taps; ++tap) {
        for (int kernel = kernel0; kernel < std::min(kernel0 + 16, kernels); ++kernel) {
          const auto real = layer.RealWeights(kernel, tap, source0, std::span(buffer, room));
          NarrowToHalves(real.data(), real.size(), &packed[next]);
          next += 2 * room;
        }
      }
    }
  }
  return packed;
}

}  // namespace rocket::npu
