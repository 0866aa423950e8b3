// SPDX-License-Identifier: MIT
#pragma once

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Has a convolution that is already among the nodes do the work of its output's only reader: a
// table or an add. That saves writing a tensor and reading it back.
class Absorber {
 public:
  // `operators` are those that are to run.
  Absorber(const Graph& graph, std::span<const std::optional<Operator>> operators,
           const CompileOptions& options, Work& work);

  struct Outcome {
    std::optional<size_t> convolution;  // The operator that is now folded into this one.
    bool exact = false;                 // A table stays apart, and must give the same bytes.
  };

  Outcome Try(const Operator& op);

  bool HasOneReader(TensorId id) const { return readers_[id] == 1; }

 private:
  std::optional<size_t> SoleWriter(TensorId id) const;
  size_t Redirect(size_t node, std::optional<TensorId> other, TensorId output);

  const Graph& graph_;
  const CompileOptions& options_;
  Work& work_;
  std::vector<int> readers_;
};

}  // namespace rocket::npu
