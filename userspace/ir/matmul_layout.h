// SPDX-License-Identifier: MIT
// Where the operands and raw sums of a matrix product lie in the NPU's memory.
//
// A task multiplies one tile. The depth is cut into slices, whose sums the host scales and adds.
// Each tile has memory of its own, so that the tasks are exactly those that boards have run.
#pragma once

#include <algorithm>

#include "userspace/base/ranges.h"
#include "userspace/hw/chip.h"
#include "userspace/ir/graph.h"

namespace rocket {

const char* Name(Precision precision);

// A staged row of one slice stands for real = scale * (stored - zero_point).
struct RowScale {
  float scale;
  float zero_point;
  float sum;  // This adds up the stored values.
};

// These are ordered by part of a layout, and then by row.
using RowScales = std::vector<RowScale>;

struct MatmulLayout {
  // A kernel's weights lie in runs of this depth, and each slice is a multiple of it.
  static constexpr int kRun = 32;

  // Returns the layout with the fewest tiles, or the one with slices of `slice` if that is not 0.
  static MatmulLayout For(const hw::Chip& chip, Precision precision, const MatmulShape& shape,
                          int slice = 0);
  // Returns the same layout with narrower tiles, of which each of so many cores gets as many.
  MatmulLayout SpreadOver(const hw::Chip& chip, int cores) const;
  // Fails unless the NPU can run its tiles, and they fit `max_bytes`.
  void Validate(const hw::Chip& chip, int64_t max_bytes) const;

  int slices() const { return DivideUp(shape.depth, tile_depth); }
  int column_tiles() const { return DivideUp(shape.columns, tile_columns); }
  int64_t tasks() const {
    return int64_t{shape.batch} * slices() * column_tiles() * DivideUp(shape.rows, tile_rows);
  }
  // These return how many rows the tile that holds `row` has, and which is its first.
  int Height(int row) const { return std::min(tile_rows, shape.rows - Top(row)); }
  int Top(int row) const { return row / tile_rows * tile_rows; }

  // A part is one slice of one matrix of the batch, counted slice by slice.
  int64_t parts() const { return int64_t{shape.batch} * slices(); }
  int64_t left_row_bytes() const {
    return int64_t{tile_depth} * (precision == Precision::kInt8 ? 1 : 2);
  }
  int64_t run_bytes() const {
    return precision == Precision::kInt8 ? 32 : packs_nibbles() ? 16 : 64;
  }
  bool packs_nibbles() const { return precision == Precision::kInt4 && !plain; }
  bool row_major() const { return precision == Precision::kFp16 || plain; }
  int64_t kernel_bytes() const { return tile_depth / kRun * run_bytes(); }

  // These return where a tile starts, in bytes.
  int64_t LeftTile(int64_t part, int top) const {
    return (part * shape.rows + top) * left_row_bytes();
  }
  int64_t RightTile(int64_t part, int tile) const {
    return (part * column_tiles() + tile) * tile_columns * kernel_bytes();
  }
  int64_t ResultTile(int64_t part, int tile, int top) const {
    return ((part * column_tiles() + tile) * shape.rows + top) * tile_columns * 4;
  }
  int64_t left_bytes() const { return LeftTile(parts(), 0); }
  int64_t right_bytes() const { return RightTile(parts(), 0); }
  int64_t result_bytes() const { return ResultTile(parts(), 0, 0); }

  // Each of these calls `visit(offset in memory, offset in the row, bytes)` for the pieces of one
  // row. A row of the right operand is a column's weights, and one of the result holds 32-bit sums.
  template <typename Visit>
  void ForLeftRow(int64_t part, int row, Visit visit) const {
    const int64_t height = Height(row), tile = LeftTile(part, Top(row)), m = row - Top(row);
    if (row_major() || height == 1) {
      return visit(tile + m * left_row_bytes(), 0, left_row_bytes());
    }
    for (int64_t at = 0; at < left_row_bytes(); at += 16)
      visit(tile + at * height + 16 * m, at, 16);
  }

  template <typename Visit>
  void ForRightRow(int64_t part, int column, Visit visit) const {
    const int64_t block = precision == Precision::kInt8 ? 32 : 16;
    const int64_t first =
        RightTile(part, 0) + column / block * block * kernel_bytes() + column % block * run_bytes();
    for (int64_t at = 0; at < kernel_bytes(); at += run_bytes())
      visit(first + at * block, at, run_bytes());
  }

  // Where one row's int32 sums lie in one tile. Each block of 32 columns has two halves of four
  // atoms.
  struct SumsOfRow {
    size_t halves[2];  // These are the first block's.
    size_t atom_step;
    size_t block_step;
  };
  SumsOfRow Int32Row(int64_t part, int tile, int row) const {
    const size_t height = Height(row), m = row - Top(row), start = ResultTile(part, tile, Top(row));
    if (row_major()) {
      const size_t first = start + m * tile_columns * 4;
      return {{first, first + 64}, 16, 128};
    }
    // The halves alternate along the rows.
    const auto place = [&](size_t slot) {
      return start + 16 * (slot / height * 4 * height + slot % height);
    };
    return {{place(2 * m), place(2 * m + 1)}, 16 * height, 128 * height};
  }

  template <typename Visit>
  void ForResultRow(int64_t part, int row, Visit visit) const {
    const int64_t height = Height(row), m = row - Top(row);
    for (int index = 0; index < column_tiles(); ++index) {
      const int64_t tile = ResultTile(part, index, Top(row)),
                    first = int64_t{4} * index * tile_columns;
      const int64_t size = std::min(int64_t{4} * tile_columns, int64_t{4} * shape.columns - first);
      if (row_major() || height == 1) {
        visit(tile + m * tile_columns * 4, first, size);
        continue;
      }
      const SumsOfRow sums = Int32Row(part, index, row);
      for (int64_t atom = 0; 16 * atom < size; ++atom) {
        const int64_t place = precision == Precision::kInt4
                                  ? tile + 16 * (atom * height + m)
                                  : sums.halves[atom / 4 % 2] + atom % 4 * sums.atom_step +
                                        atom / 8 * sums.block_step;
        visit(place, first + 16 * atom, std::min<int64_t>(16, size - 16 * atom));
      }
    }
  }

  // These return what the host touches for the rows from `first` to before `end` of each matrix.
  Ranges LeftRanges(int first, int end) const;
  Ranges ResultRanges(int first, int end) const;

  Precision precision;
  MatmulShape shape;
  int tile_rows;
  int tile_depth;
  int tile_columns;
  bool plain = false;  // It is the chip's Habits::plain_products, and so is not saved.
};

}  // namespace rocket
