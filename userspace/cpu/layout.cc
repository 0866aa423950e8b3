// SPDX-License-Identifier: MIT
#include "userspace/cpu/layout.h"

#include <algorithm>

namespace rocket::cpu {
namespace {

// Calls `visit(offset in the cube, offset in the tensor, live lanes)` for each atom.
template <typename Visit>
void ForEachAtom(const Tensor& tensor, const CubeLayout& layout, Visit visit) {
  const int64_t pixels = int64_t{tensor.height()} * tensor.width();
  const int channels = tensor.channels();
  for (int image = 0; image < tensor.batch(); ++image) {
    for (int first = 0; first < channels; first += kGroupChannels) {
      const int lanes = std::min(kGroupChannels, channels - first);
      for (int64_t pixel = 0; pixel < pixels; ++pixel) {
        visit(layout.interleaved ? layout.Offset(image, 0) + pixel * channels
                                 : layout.Offset(image, first / kGroupChannels, pixel),
              (image * pixels + pixel) * channels + first, lanes);
      }
    }
  }
}

}  // namespace

void Pack(const Tensor& tensor, ByteView nhwc, const CubeLayout& layout, ByteSpan cube) {
  const uint8_t shift = Int8Shift(tensor.type);
  const uint8_t zero_point = Int8ZeroPoint(tensor);
  ForEachAtom(tensor, layout, [&](int64_t atom, int64_t source, int lanes) {
    if (!layout.interleaved) std::fill_n(&cube[atom], kAtomBytes, zero_point);
    for (int lane = 0; lane < lanes; ++lane) cube[atom + lane] = nhwc[source + lane] - shift;
  });
}

void Unpack(const Tensor& tensor, ByteView cube, const CubeLayout& layout, ByteSpan nhwc) {
  const uint8_t shift = Int8Shift(tensor.type);
  ForEachAtom(tensor, layout, [&](int64_t atom, int64_t target, int lanes) {
    for (int lane = 0; lane < lanes; ++lane) nhwc[target + lane] = cube[atom + lane] + shift;
  });
}

}  // namespace rocket::cpu
