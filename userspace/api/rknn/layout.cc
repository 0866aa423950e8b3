// SPDX-License-Identifier: MIT
#include "userspace/api/rknn/layout.h"

#include <algorithm>

namespace rocket::rknn_api {
namespace {

// Returns the index of a row's first element of one channel.
size_t RowStart(const Sizes& sizes, const Layout& layout, size_t image, size_t channel,
                size_t row) {
  const size_t plane = image * layout.Groups(sizes) + channel / layout.group;
  return (plane * layout.rows + row) * layout.pitch * layout.group + channel % layout.group;
}

template <size_t kBytes>
void CopyStrided(const uint8_t* in, size_t in_step, uint8_t* out, size_t out_step, size_t count) {
  for (size_t i = 0; i < count; ++i)
    std::memcpy(out + i * out_step * kBytes, in + i * in_step * kBytes, kBytes);
}

}  // namespace

void Rearrange(const Sizes& sizes, size_t element_bytes, const Layout& from, ByteView in,
               const Layout& to, ByteSpan out) {
  constexpr decltype(&CopyStrided<1>) kCopiers[] = {CopyStrided<1>, CopyStrided<2>, CopyStrided<4>,
                                                    CopyStrided<8>};
  const auto copy = kCopiers[std::countr_zero(element_bytes)];
  const bool whole_rows = from.group == to.group && sizes.channels % to.group == 0;
  for (size_t image = 0; image < sizes.batch && sizes.elements() > 0; ++image) {
    for (size_t row = 0; row < sizes.height; ++row) {
      for (size_t channel = 0; channel < sizes.channels; channel += whole_rows ? to.group : 1) {
        const uint8_t* const source =
            &in[RowStart(sizes, from, image, channel, row) * element_bytes];
        uint8_t* const target = &out[RowStart(sizes, to, image, channel, row) * element_bytes];
        if (whole_rows) {
          std::copy_n(source, sizes.width * to.group * element_bytes, target);
        } else {
          copy(source, from.group, target, to.group, sizes.width);
        }
      }
    }
  }
}

}  // namespace rocket::rknn_api
