// SPDX-License-Identifier: MIT
// The steps of lowering that are the same in int8 and in fp16.
#pragma once

#include <string>

#include "userspace/npu/partition.h"

namespace rocket::npu {

// Each function appends nodes that lead from one tensor of the partition to another, or declines.
// One that returns text says in it how the nodes work.
class NodeBuilder {
 public:
  NodeBuilder(const CompileOptions& options, Partition& partition)
      : options_(options), partition_(partition) {}

  // This returns a copy, since new tensors move the others.
  Tensor At(TensorId id) const { return partition_.tensors[id]; }
  TensorId Temporary(const Tensor& model) { return partition_.Temporary(model); }

  // `op` belongs to `graph`, and stands for work from `input` to `output`.
  std::string Convolve(const Graph& graph, Operator op, TensorId input, TensorId output,
                       const LayerSetup& setup);
  // This is for a graph of one convolution that lowering has made up.
  void Convolve(const Graph& layer, TensorId input, TensorId output, LayerSetup setup = {});
  // Plans a convolution of one group, as it is or on another plane of the same pixels.
  NpuOperatorPtr Plan(const Graph& graph, const Operator& op, const LayerSetup& setup) const;

  // Copies `input` into the encoding of `output`, whose groups are `stride` apart.
  void Rescale(TensorId input, TensorId output, int64_t stride,
               Activation activation = Activation::kNone);
  TensorId Copy(TensorId input, int64_t stride);
  // Returns `id`, or else a copy whose groups are `stride` apart.
  TensorId WithStride(TensorId id, int64_t stride) {
    return partition_.cubes[id].stride == stride ? id : Copy(id, stride);
  }
  int64_t SharedStride(const std::vector<TensorId>& ids) const;

  std::string View(TensorId input, TensorId output);
  // Takes every `step`th channel from `begin` on.
  std::string PickChannels(TensorId input, int begin, int step, TensorId output);
  std::string JoinChannels(const std::vector<TensorId>& inputs, TensorId output);
  std::string Pool(const MaxPool& pool, TensorId input, TensorId output);
  // Repeats each pixel, by the whole factors that the two tensors' sizes have.
  std::string Repeat(TensorId input, TensorId output);

 private:
  void ConvolveDensely(const Graph& graph, const Operator& op, TensorId input, TensorId output,
                       const LayerSetup& setup);

  const CompileOptions& options_;
  Partition& partition_;
  const Target& target_ = options_.target;
  const hw::Limits& limits_ = target_.chip->limits;
};

// Tells whether moving a cube's values as they are is all that it takes.
bool KeepsValues(const Tensor& from, const Tensor& to, Activation activation);

}  // namespace rocket::npu
