// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Fuses an activation or an add into the convolution that computes its input, if nothing else reads
// that input. This saves writing a tensor and reading it back.
class LayerFuser {
 public:
  LayerFuser(const Graph& graph, const CompileOptions& options, Partition& partition);

  struct Outcome {
    std::optional<size_t> convolution;  // This operator's tasks now do the work of both.
    bool exact = false;  // It stays apart, and must give the bytes that it would if fused.
  };

  Outcome TryToFuse(const Operator& op);
  // Does the same for an operator that runs in fp16, and returns the one that now does its work.
  std::optional<size_t> TryToFuseHalves(const Operator& op);

  bool HasOneReader(TensorId id) const { return readers_[id] == 1; }

 private:
  std::optional<size_t> ConvolutionOf(TensorId id) const;
  std::optional<size_t> OnlyNodeOf(TensorId id) const;
  size_t Redirect(size_t node, std::optional<TensorId> other, TensorId output);

  const Graph& graph_;
  const CompileOptions& options_;
  Partition& partition_;
  std::vector<int> readers_;
  std::vector<bool> convolved_;  // For each tensor, this tells whether a convolution computes it.
};

}  // namespace rocket::npu
