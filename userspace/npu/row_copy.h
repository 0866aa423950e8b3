// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/options.h"
#include "userspace/program/program.h"

namespace rocket {

// Rows of bytes that lie `stride` apart. Both sizes are multiples of an atom.
struct StridedRows {
  int64_t rows, row_bytes, stride;
};

// Compiles a Program that copies such rows to places `output_stride` apart, which must be a
// multiple of four atoms. With `flips` it inverts the top bit of each byte. The NPU has no usable
// row pitch (hazard H33), but its groups may lie any distance apart. So each row counts as one
// group.
Program CompileRowCopy(const StridedRows& rows, int64_t output_stride, bool flips,
                       const Target& target);

}  // namespace rocket
