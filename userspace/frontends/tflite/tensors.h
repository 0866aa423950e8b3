// SPDX-License-Identifier: MIT
// Reads the tensors of a TFLite file, and expands the compact forms of its weights.
#pragma once

#include "userspace/frontends/builder.h"
#include "userspace/frontends/tflite/tflite_generated.h"

namespace rocket::tflite {

class TensorReader {
 public:
  // The arguments must outlive it. What it reads is counted against the Builder's allowance.
  TensorReader(const SharedBytes& file, const SubgraphTable& subgraph, Builder& builder)
      : file_(file), subgraph_(subgraph), builder_(builder) {}

  const TensorTable& Table(int index) const;

  // A sparse constant comes back dense, one of two or four bits as int8, and one that is bfloat16
  // or quantised in blocks as float32. Any other is a view of the file.
  Tensor Read(int index) const;

 private:
  ByteView Contents(uint32_t buffer_index) const;
  Tensor ReadPlain(int index) const;
  Tensor WithBlockScales(const Tensor& stored, const BlockQuantization& blocks) const;

  const SharedBytes& file_;
  const SubgraphTable& subgraph_;
  Builder& builder_;
};

}  // namespace rocket::tflite
