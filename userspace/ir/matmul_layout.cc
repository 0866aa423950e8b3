// SPDX-License-Identifier: MIT
#include "userspace/ir/matmul_layout.h"

namespace rocket {
namespace {

// In granules of 64 bytes.
constexpr int kFeatureArea = 4096;
constexpr int kLeastColumns = 64;

int MostRows(const MatmulLayout& layout) {
  const int rows = kFeatureArea / DivideUp(layout.left_row_bytes(), 64);
  // Boards have run int4 with one row, and with each even count to 64.
  return layout.precision == Precision::kInt4 ? std::min(rows / 2 * 2, 64) : rows;
}

int ColumnUnit(Precision precision) { return precision == Precision::kInt8 ? 32 : 16; }

int MostColumns(const MatmulLayout& layout) {
  // Wider fp16 tiles run, but have been measured to be slower.
  if (layout.precision != Precision::kInt8) return 4096;
  return std::min(2048, (6 << 20) / layout.tile_depth / 32 * 32);
}

// The size of the fewest equal tiles.
int Balanced(int size, int most, int unit) {
  return RoundUp(DivideUp(size, DivideUp(size, most)), unit);
}

// `for_row(part, row, visit)` is the reader's own layout function.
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

MatmulLayout MatmulLayout::For(Precision precision, const MatmulShape& shape, int slice) {
  MatmulLayout layout{precision, shape};
  layout.tile_depth = slice > 0 ? std::min<int>(slice, RoundUp(shape.depth, kRun))
                                : Balanced(shape.depth, kMostDepth, kRun);
  layout.tile_rows = MostRows(layout);
  layout.tile_columns =
      std::max(Balanced(shape.columns, MostColumns(layout), ColumnUnit(precision)), kLeastColumns);
  return layout;
}

void MatmulLayout::Validate(int64_t most_bytes) const {
  Require(std::min({shape.batch, shape.rows, shape.depth, shape.columns}) > 0,
          "a size of the product is not positive");
  Require(tile_depth > 0 && tile_depth <= kMostDepth && tile_depth % kRun == 0 && tile_rows > 0 &&
              tile_rows <= MostRows(*this) && tile_columns >= kLeastColumns &&
              tile_columns <= MostColumns(*this) && tile_columns % ColumnUnit(precision) == 0,
          "the NPU cannot run tiles of {}x{}x{}", tile_rows, tile_depth, tile_columns);
  const double columns = 1.0 * column_tiles() * tile_columns;
  const double bytes =
      parts() * (shape.rows * (left_row_bytes() + 4 * columns) + columns * kernel_bytes());
  if (bytes > most_bytes) {
    Fail(ErrorKind::kUnsupported, "the product needs more than the limit of {} MiB of NPU memory",
         most_bytes >> 20);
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
