// SPDX-License-Identifier: MIT
// The host's share of the cost model. Its counts are those of our code for AArch64, and a test
// holds them to what the test machine counts.
#pragma once

#include "userspace/program/program.h"

namespace rocket::cost {

struct HostWork {
  double instructions = 0;
  double bytes = 0;       // This is what it reads or what it writes, whichever is more.
  bool threaded = false;  // It is split over the big cores if it is large.

  // Returns the modelled microseconds.
  double time() const;
  // Returns the work of the same call, if it does only this share of its elements.
  HostWork Part(double share) const;
};

HostWork CopyWork(int64_t bytes);
enum class Layout { kCube, kPackedImage, kWindows };
// Moves `tensor` into or out of a cube of so many bytes.
HostWork LayoutWork(const Tensor& tensor, int64_t cube_bytes, Layout layout = Layout::kCube);
HostWork OperatorWork(std::span<const Tensor> tensors, const Operator& op);
// Stands for another program's typical work on so many floats, and so many multiply-accumulates.
HostWork TypicalWork(int64_t elements, int64_t macs);

// These are for the two operands of a product, and for its sums.
HostWork StageLeftWork(const StagedMatmul& product);
HostWork StageRightWork(const StagedMatmul& product);
HostWork CollectWork(const StagedMatmul& product);

}  // namespace rocket::cost
