// SPDX-License-Identifier: MIT
// Attention's scores are the largest tensor of a transformer. Here each row of them goes from the
// sums of one product to the rows of the next while it is in the cache.
#include "userspace/cpu/kernels.h"
#include "userspace/cpu/operands.h"
#include "userspace/cpu/staged_matmul.h"

namespace rocket::cpu {

void StageSoftmax(const Scores& scores, const MatmulLayout& layout, const WriteView& staged,
                  RowScales& scales) {
  // No share is above 1, so they are all lifted by this. Those below 2^-28 then become 0.
  constexpr float kLift = 0x1p14f;
  const MatmulLayout& first = scores.layout;
  const size_t rows = layout.shape.rows, keys = layout.shape.depth;
  const std::vector<float> key_scales = Transformed(scores.right, &RowScale::scale);
  scales.resize(layout.parts() * rows);
  ParallelFor(layout.shape.batch * rows, 6.0 * keys, [&](Share share) {
    const ReadView sums = scores.sums;
    const WriteView out = staged;
    std::vector<float> storage(size_t{1} * layout.slices() * layout.tile_depth);
    float* const values = storage.data();
    for (size_t index = share.first; index < share.end; ++index) {
      const size_t matrix = index / rows, row = index % rows;
      for (int slice = 0; slice < first.slices(); ++slice) {
        const size_t part = matrix * first.slices() + slice;
        const float row_scale = scores.left[part * rows + row].scale;
        first.ForResultRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
          const ByteView raw = sums.At(offset, size);
          const float* const factors = &key_scales[part * keys + in_row / 4];
          float* const to = values + in_row / 4;
          for (size_t i = 0; i < size / 4; ++i)
            to[i] = Load<float>(raw, 4 * i) * row_scale * factors[i] + (slice > 0 ? to[i] : 0);
        });
      }
      Simd().softmax(values, scores.beta, nullptr, keys, values);
      // One NaN among the scores makes every share NaN, which the NPU must not see.
      const bool finite = !std::isnan(values[0]);
      if (!finite) std::fill_n(values, keys, 0);
      for (size_t i = 0; i < keys; ++i) values[i] *= kLift;
      for (int slice = 0; slice < layout.slices(); ++slice) {
        const size_t part = matrix * layout.slices() + slice;
        scales[part * rows + row] = {finite ? 1 / kLift : NAN};
        layout.ForLeftRow(part, row, [&](size_t offset, size_t in_row, size_t size) {
          kKernels.to_halves(values + size_t{1} * slice * layout.tile_depth + in_row / 2,
                             out.At(offset, size).data(), size / 2);
        });
      }
    }
  });
}

}  // namespace rocket::cpu
