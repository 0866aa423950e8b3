// SPDX-License-Identifier: MIT
#include "userspace/npu/partition.h"

#include <set>

namespace rocket::npu {

Partition::Partition(const Graph& graph) {
  for (const Tensor& tensor : graph.tensors) {
    tensors.push_back(tensor.Like());
    cubes.push_back({.stride = tensor.pixels()});
  }
}

TensorId Partition::Temporary(const Tensor& model, int channels) {
  Tensor tensor = model.Like();
  if (tensor.shape.empty()) tensor.shape = {1};
  tensor.shape.back() = channels;
  cubes.push_back({.stride = tensor.pixels()});
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

std::pair<TensorId, int64_t> Partition::Locate(TensorId id) const {
  int64_t group = 0;
  for (; cubes[id].parent >= 0; id = cubes[id].parent) group += cubes[id].group;
  return {id, group};
}

void Partition::Gather(const std::optional<Gathering>& gathering, TensorId cube, bool interleaved) {
  const Tensor& tensor = tensors[cube];
  cubes[cube] = {.stride = interleaved
                               ? DivideUp(CubeLayout{1, 0, true}.PlaneBytes(tensor), kAtomBytes)
                               : tensor.pixels(),
                 .gathering = gathering,
                 .interleaved = interleaved};
}

void Partition::Add(NpuOperatorPtr npu, std::vector<TensorId> inputs, TensorId output) {
  cubes[output] = {.stride = npu->output_group_stride(),
                   .padded = npu->writes_zero_points(),
                   .overruns = Groups(tensors[output]) % npu->group_multiple() != 0,
                   .last_writer = npu.get()};
  nodes.push_back({op, std::move(inputs), {output}, std::move(npu)});
}

void Partition::Add(CpuStep step) {
  for (const TensorId id : step.op.outputs)
    cubes[id] = {.stride = tensors[id].pixels(), .padded = !step.in_cubes};
  nodes.push_back({op, step.op.inputs, step.op.outputs, nullptr, std::move(step)});
}

void Partition::Add(StagedMatmul matmul, std::vector<TensorId> inputs) {
  const TensorId output = matmul.output;
  cubes[output] = {.stride = tensors[output].pixels()};
  nodes.push_back({op, std::move(inputs), {output}, nullptr, std::nullopt, std::move(matmul)});
}

void Partition::AddView(TensorId input, int64_t group, TensorId output) {
  const auto [owner, first] = Locate(input);
  cubes[owner].shared = true;
  cubes[output] = {owner, first + group, cubes[input].stride};
  nodes.push_back({op, {input}, {output}});
}

std::vector<bool> Partition::JoinsInPlace(const std::vector<TensorId>& parts,
                                          int64_t stride) const {
  std::vector<bool> in_place(parts.size());
  std::set<TensorId> taken;
  for (size_t first = 0; first < parts.size(); ++first) {
    // A cube moves as a whole, so a run of parts must be all of it, in order.
    const TensorId owner = Locate(parts[first]).first;
    size_t end = first;
    int64_t groups = 0;
    while (end < parts.size() && Locate(parts[end]) == std::pair(owner, groups)) {
      groups += Groups(tensors[parts[end++]]);
    }
    if (groups == Groups(tensors[owner]) && cubes[owner].stride == stride &&
        (!cubes[owner].overruns || end == parts.size()) && taken.insert(owner).second) {
      std::fill(in_place.begin() + first, in_place.begin() + end, true);
    }
  }
  return in_place;
}

void Partition::AddJoin(const std::vector<TensorId>& parts, TensorId output) {
  CubePlacement& cube = cubes[output] = {.stride = cubes[parts[0]].stride, .shared = true};
  int64_t group = 0;
  for (const TensorId part : parts) {
    if (const TensorId owner = Locate(part).first; owner != output) {
      if (cube.last_writer != nullptr) cube.last_writer->AvoidOverrun();
      cube.overruns = cubes[owner].overruns;
      cube.last_writer = cubes[owner].last_writer;
      cubes[owner].parent = output;
      cubes[owner].group = group;
    }
    group += Groups(tensors[part]);
  }
  nodes.push_back({op, parts, {output}});
}

}  // namespace rocket::npu
