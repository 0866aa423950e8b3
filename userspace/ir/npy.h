// SPDX-License-Identifier: MIT
// NumPy's file format for one array.
#pragma once

#include "userspace/ir/tensor.h"

namespace rocket {

bool IsNpy(ByteView file);

struct NpyHeader {
  std::string code;  // This is the type without its byte order, such as "f4".
  bool big_endian;
  bool column_major;
  Shape shape;
  size_t size;  // The header's length in bytes. The data follows it.
};

// `file` may end after the header.
NpyHeader ReadNpyHeader(ByteView file);

// The array must have the tensor's shape, leading ones aside. Another type is converted if that
// changes no value but by a float's rounding. A quantised tensor takes only its own type.
Bytes DecodeNpy(ByteView file, const Tensor& tensor);

Bytes EncodeNpy(const Tensor& tensor, ByteView data);

}  // namespace rocket
