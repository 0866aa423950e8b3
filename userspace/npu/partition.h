// SPDX-License-Identifier: MIT
// A network as the pieces of work that will run, and which of their tensors share memory.
#pragma once

#include <optional>
#include <vector>

#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

// With no `plan`, `cpu` or `product`, its output is its inputs' memory.
struct Node {
  size_t op;  // The graph's operator that it is part of.
  std::vector<TensorId> inputs;
  TensorId output;
  Plan plan;
  std::optional<CpuStep> cpu;
  std::optional<StagedMatmul>
      product;  // It has no addresses yet, and names `right` even if constant.

  bool starts_on_host() const { return cpu || product; }
  bool uses_cubes() const { return !starts_on_host() || (cpu && cpu->in_cubes); }
  size_t tasks() const { return plan ? plan->tasks() : product ? product->layout.tasks() : 0; }
};

// Where a tensor's cube lies, if it gets one.
struct Home {
  TensorId within = -1;  // The tensor whose cube holds it, if it has none of its own.
  int64_t group = 0;     // Its first, in that.
  int64_t stride;
  bool shared = false;  // As in Cube.
  bool padded = true;
  bool spills = false;                 // Its writer cannot keep to its groups.
  std::optional<Gathering> gathering;  // It has no value of its own on the host.
  bool interleaved = false;
  NpuOperator* last_writer = nullptr;  // Of its last group. It may write past that.
};

struct Work {
  explicit Work(const Graph& graph);

  // A new tensor, like `model` but for its channels.
  TensorId Temporary(const Tensor& model, int channels);
  TensorId Temporary(const Tensor& model) { return Temporary(model, model.channels()); }

  // The tensor that has the memory, and the group in it.
  std::pair<TensorId, int64_t> Locate(TensorId id) const;

  void Gather(const Gathering& gathering, TensorId cube, bool interleaved);

  // Each of these appends a node.
  void Run(Plan plan, std::vector<TensorId> inputs, TensorId output);
  void Run(CpuStep step);
  void Run(StagedMatmul product, std::vector<TensorId> inputs);
  // `output` is `input`'s cube from `group` on.
  void View(TensorId input, int64_t group, TensorId output);
  // `output` is the cubes of `parts`, one after another. Each part is among JoinsInPlace().
  void Join(const std::vector<TensorId>& parts, TensorId output);

  // Which of `parts` can lie where they are to go, in a cube of that stride. The others need
  // copying first.
  std::vector<bool> JoinsInPlace(const std::vector<TensorId>& parts, int64_t stride) const;

  std::vector<Tensor> tensors;  // The graph's, without their data, and then the temporary ones.
  std::vector<Home> homes;
  std::vector<Node> nodes;
  size_t op = 0;  // For new nodes.
};

}  // namespace rocket::npu
