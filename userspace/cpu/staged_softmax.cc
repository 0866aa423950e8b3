// SPDX-License-Identifier: MIT
// Attention's scores are the largest tensor of a transformer. Here each row of them goes from the
// sums of one product to the rows of the next while it is in the cache.
#include <numbers>

#include "userspace/cpu/operands.h"
#include "userspace/cpu/staged_matmul.h"

namespace rocket::cpu {

void StageSoftmax(const Scores& scores, const MatmulLayout& layout, const WriteView& staged,
                  RowScales& scales) {
  const MatmulLayout& first = scores.layout;
  const size_t rows = layout.shape.rows, keys = layout.shape.depth;
  const std::vector<float> key_scales = Transformed(scores.right, &RowScale::scale);
  scales.resize(layout.parts() * rows);
  ParallelFor(layout.shape.batch * rows, 6.0 * keys, [&](Share share) {
    const ReadView sums = scores.sums;
    const WriteView out = staged;
    std::vector<float> values(keys);
    Bytes raw(4 * keys), halves(size_t{2} * layout.slices() * layout.tile_depth);
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t matrix = index / rows, row = index % rows;
      float largest = 0;
      for (int slice = 0; slice < first.slices(); ++slice) {
        const size_t part = matrix * first.slices() + slice;
        const uint8_t* source = raw.data();
        first.ForResultRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
          if (size < raw.size()) return void(CopyBytes(sums.At(offset, size), &raw[in_row]));
          source = sums.At(offset, size).data();
        });
        const float factor =
            scores.left[part * rows + row].scale * scores.beta * std::numbers::log2e_v<float>;
        largest = Simd().scale_scores(source, &key_scales[part * keys], factor, keys, slice > 0,
                                      values.data());
      }
      // The shares are not divided by their total, which goes into the row's scale instead. One NaN
      // among the scores makes every share NaN, which the NPU must not see.
      float scale = NAN;
      if (std::isfinite(largest)) {
        scale = 1 / Simd().power_halves(values.data(), largest, keys, halves.data());
      } else {
        std::ranges::fill(halves, 0);
      }
      for (int slice = 0; slice < layout.slices(); ++slice) {
        const size_t part = matrix * layout.slices() + slice;
        scales[part * rows + row] = {scale};
        layout.ForLeftRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
          std::memcpy(out.At(offset, size).data(),
                      &halves[size_t{2} * slice * layout.tile_depth + in_row], size);
        });
      }
    }
  });
}

}  // namespace rocket::cpu
