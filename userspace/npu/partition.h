// SPDX-License-Identifier: MIT
// A Partition is a network as the nodes that will run, each on the NPU or on the CPU, together with
// which of their tensors share a cube.
#pragma once

#include <optional>
#include <vector>

#include "userspace/npu/npu_operator.h"

namespace rocket::npu {

// At most one of `npu`, `cpu` and `matmul` is set. With none, the output is the inputs' own memory.
struct Node {
  size_t op;  // It does all or part of the work of the model's operator with this index.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;  // Only a node on the CPU can have several.
  NpuOperatorPtr npu;
  std::optional<CpuStep> cpu;
  std::optional<StagedMatmul> matmul;  // It has no addresses yet.

  TensorId output() const { return outputs[0]; }
  bool starts_on_host() const { return cpu || matmul; }
  bool uses_cubes() const { return !starts_on_host() || (cpu && cpu->in_cubes); }
  int64_t tasks() const { return npu ? npu->tasks() : matmul ? matmul->layout.tasks() : 0; }
};

// Where a tensor's cube will lie, if it gets one.
struct CubePlacement {
  TensorId parent = -1;  // If it has no cube of its own, it lies within this tensor's.
  int64_t group = 0;     // It starts at this group of its parent's cube.
  int64_t stride;        // Its groups are this many atoms apart.
  bool shared = false;   // This member and the next become those of its Cube.
  bool padded = true;
  bool overruns = false;               // Its writer cannot help writing past its last group.
  std::optional<Gathering> gathering;  // The host makes it from another tensor.
  bool interleaved = false;            // It is a packed image.
  NpuOperator* last_writer = nullptr;  // This writes its last group, and may write past that.
};

struct Partition {
  Partition() = default;
  explicit Partition(const Graph& graph);

  // Adds a tensor that is like `model`, but for its channels.
  TensorId Temporary(const Tensor& model, int channels);
  TensorId Temporary(const Tensor& model) { return Temporary(model, model.channels()); }

  // Returns the tensor that owns the memory of `id`, and the group at which `id` starts in it.
  std::pair<TensorId, int64_t> Locate(TensorId id) const;
  // Notes that tasks see the cube of `id` in another shape than its own.
  void Share(TensorId id) { cubes[Locate(id).first].shared = true; }
  // Has the host fill `cube` with a rearranged tensor, or as a packed image.
  void Gather(const std::optional<Gathering>& gathering, TensorId cube, bool interleaved);

  // Each of these appends a node.
  void Add(NpuOperatorPtr npu, std::vector<TensorId> inputs, TensorId output);
  void Add(CpuStep step);
  void Add(StagedMatmul matmul, std::vector<TensorId> inputs);
  // `output` is the cube of `input` from `group` on.
  void AddView(TensorId input, int64_t group, TensorId output);
  // `output` is the cubes of `parts`, one after another. JoinsInPlace() must hold for each part.
  void AddJoin(const std::vector<TensorId>& parts, TensorId output);

  // Tells which of `parts` can be written straight into a joined cube of that stride. The others
  // must be copied first.
  std::vector<bool> JoinsInPlace(const std::vector<TensorId>& parts, int64_t stride) const;

  std::vector<Tensor> tensors;  // These are the graph's without their data, then the temporaries.
  std::vector<CubePlacement> cubes;  // There is one for each tensor.
  std::vector<Node> nodes;
  size_t op = 0;  // New nodes belong to this operator.
};

}  // namespace rocket::npu
