// SPDX-License-Identifier: MIT
// The moves with which the vendor reshapes and transposes. Both chips' DPUs can deal the atoms that
// they read over several planes, and transpose blocks of them first.
#pragma once

#include "userspace/sim/common/bus.h"

namespace rocket::sim {

// Atom k goes to plane k mod `planes`. The planes are filled row by row, and when they are full a
// new pass starts. All distances are in atoms.
struct Dealing {
  int64_t planes, plane_stride;
  int64_t width, height, row_gap;
  int64_t pass_stride;
};

void Deal(Bus& bus, int64_t address, ByteView atoms, const Dealing& dealing);

// Each square block of atoms is transposed, as elements of one or two bytes.
void TransposeBlocks(ByteSpan atoms, size_t element_bytes);

// Returns the greatest of the fp16 values, as its bits.
uint16_t GreatestHalf(ByteView halves);

}  // namespace rocket::sim
