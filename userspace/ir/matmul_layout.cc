// SPDX-License-Identifier: MIT
#include "userspace/ir/matmul_layout.h"

namespace rocket {
namespace {

int MaxTileRows(const hw::Chip& chip, const MatmulLayout& layout) {
  const int rows =
      chip.buffer.matmul_area / DivideUp(layout.left_row_bytes(), chip.buffer.granule_bytes);
  return layout.packs_nibbles() ? std::min(rows / 2 * 2, chip.limits.int4_rows)
                                : std::min(rows, chip.limits.rows);
}

int ColumnUnit(Precision precision) { return precision == Precision::kInt8 ? 32 : 16; }

int MaxTileColumns(const hw::Limits& limits, const MatmulLayout& layout) {
  if (layout.precision != Precision::kInt8) return limits.matmul_columns;
  return std::min({limits.matmul_columns, limits.direct_channels,
                   limits.weight_bytes / layout.tile_depth / 32 * 32});
}

// Returns the size of the fewest equal tiles that cover `size`.
int Balanced(int size, int most, int unit) {
  return RoundUp(DivideUp(size, DivideUp(size, most)), unit);
}

// Returns the bytes that some rows take. `for_row(part, row, visit)` is the reader's own layout
// function.
template <typename ForRow>
Ranges Touched(const MatmulLayout& layout, int first, int end, ForRow for_row) {
  Ranges pieces, ranges;
  for (int64_t part = 0; part < layout.parts(); ++part) {
    for (int row = first; row < end; ++row) {
      for_row(part, row, [&](size_t offset, size_t /*in_row*/, size_t size) {
        pieces.push_back({offset, size});
      });
    }
  }
  std::ranges::sort(pieces, {}, &ByteRange::offset);
  for (const ByteRange& piece : pieces) Extend(ranges, piece);
  return ranges;
}

}  // namespace

const char* Name(Precision precision) {
  constexpr const char* kNames[] = {"fp16", "int8", "int4"};
  return kNames[static_cast<int>(precision)];
}

MatmulLayout MatmulLayout::For(const hw::Chip& chip, Precision precision, const MatmulShape& shape,
                               int slice) {
  MatmulLayout layout{.precision = precision, .shape = shape, .plain = chip.habits.plain_products};
  layout.tile_depth = slice > 0 ? std::min<int>(slice, RoundUp(shape.depth, kRun))
                                : Balanced(shape.depth, chip.limits.matmul_depth, kRun);
  layout.tile_rows = MaxTileRows(chip, layout);
  layout.tile_columns =
      std::max(Balanced(shape.columns, MaxTileColumns(chip.limits, layout), ColumnUnit(precision)),
               chip.limits.matmul_least_columns);
  return layout;
}

MatmulLayout MatmulLayout::SpreadOver(const hw::Chip& chip, int cores) const {
  MatmulLayout spread = *this;
  const int64_t width = DivideUp(shape.columns, RoundUp(column_tiles(), cores));
  spread.tile_columns =
      std::max<int>(RoundUp(width, ColumnUnit(precision)), chip.limits.matmul_least_columns);
  return spread;
}

void MatmulLayout::Validate(const hw::Chip& chip, int64_t max_bytes) const {
  Require(std::min({shape.batch, shape.rows, shape.depth, shape.columns}) > 0,
          "a size of the product is not positive");
  Require(tile_depth > 0 && tile_depth <= chip.limits.matmul_depth && tile_depth % kRun == 0 &&
              tile_rows > 0 && tile_rows <= MaxTileRows(chip, *this) &&
              tile_columns >= chip.limits.matmul_least_columns &&
              tile_columns <= MaxTileColumns(chip.limits, *this) &&
              tile_columns % ColumnUnit(precision) == 0,
          "the NPU cannot run tiles of {}x{}x{}", tile_rows, tile_depth, tile_columns);
  const double columns = 1.0 * column_tiles() * tile_columns;
  const double bytes =
      parts() * (shape.rows * (left_row_bytes() + 4 * columns) + columns * kernel_bytes());
  if (bytes > max_bytes) {
    Fail(ErrorKind::kUnsupported, "the product needs more than the limit of {} MiB of NPU memory",
         max_bytes >> 20);
  }
}

Ranges MatmulLayout::LeftRanges(int first, int end) const {
  if (end - first == shape.rows) return {{0, static_cast<size_t>(left_bytes())}};
  return Touched(*this, first, end,
                 [this](int64_t part, int row, auto visit) { ForLeftRow(part, row, visit); });
}

Ranges MatmulLayout::ResultRanges(int first, int end) const {
  if (end - first == shape.rows && shape.columns % tile_columns == 0) {
    return {{0, static_cast<size_t>(result_bytes())}};
  }
  return Touched(*this, first, end,
                 [this](int64_t part, int row, auto visit) { ForResultRow(part, row, visit); });
}

}  // namespace rocket
