// SPDX-License-Identifier: MIT
#include "userspace/sim/common/dealing.h"

#include <algorithm>

#include "userspace/base/half.h"
#include "userspace/sim/common/stall.h"

namespace rocket::sim {

void Deal(Bus& bus, int64_t address, ByteView atoms, const Dealing& dealing) {
  const auto& [planes, plane_stride, width, height, row_gap, pass_stride] = dealing;
  const int64_t count = std::ssize(atoms) / 16;
  if (count % (planes * width * height) != 0)
    Stall("a move's {} atoms do not fill its last pass, which is not modelled", count);
  Bytes row(16 * width);
  for (int64_t line = 0; line < count / planes / width; ++line) {
    const int64_t start = line / height * pass_stride + line % height * (width + row_gap);
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t x = 0; x < width; ++x)
        std::copy_n(&atoms[16 * ((line * width + x) * planes + plane)], 16, &row[16 * x]);
      WriteOutput(bus, address + 16 * (start + plane * plane_stride), row);
    }
  }
}

void TransposeBlocks(ByteSpan atoms, size_t element_bytes) {
  const size_t side = 16 / element_bytes;
  if (atoms.size() % (16 * side) != 0) Stall("a transpose ends within a block of {} atoms", side);
  for (size_t block = 0; block < atoms.size(); block += 16 * side) {
    const auto at = [&](size_t row, size_t column) {
      return &atoms[block + 16 * row + element_bytes * column];
    };
    for (size_t i = 0; i < side; ++i) {
      for (size_t j = 0; j < i; ++j) std::swap_ranges(at(i, j), at(i, j) + element_bytes, at(j, i));
    }
  }
}

uint16_t GreatestHalf(ByteView halves) {
  auto greatest = Load<uint16_t>(halves, 0);
  for (size_t at = 2; at < halves.size(); at += 2) {
    const auto bits = Load<uint16_t>(halves, at);
    if (FromHalf(bits) > FromHalf(greatest)) greatest = bits;
  }
  return greatest;
}

}  // namespace rocket::sim
