// SPDX-License-Identifier: MIT
#include "userspace/npu/partition.h"

#include <set>

namespace rocket::npu {

Work::Work(const Graph& graph) {
  for (const Tensor& tensor : graph.tensors) {
    tensors.push_back(tensor.Like());
    homes.push_back({.stride = tensor.pixels()});
  }
}

TensorId Work::Temporary(const Tensor& model, int channels) {
  Tensor tensor = model.Like();
  if (tensor.shape.empty()) tensor.shape = {1};
  tensor.shape.back() = channels;
  homes.push_back({.stride = tensor.pixels()});
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

std::pair<TensorId, int64_t> Work::Locate(TensorId id) const {
  int64_t group = 0;
  for (; homes[id].within >= 0; id = homes[id].within) group += homes[id].group;
  return {id, group};
}

void Work::Gather(const Gathering& gathering, TensorId cube, bool interleaved) {
  const Tensor& tensor = tensors[cube];
  homes[cube] = {.stride = interleaved ? DivideUp(tensor.pixels() * tensor.channels(), kAtomBytes)
                                       : tensor.pixels(),
                 .gathering = gathering,
                 .interleaved = interleaved};
}

void Work::Run(Plan plan, std::vector<TensorId> inputs, TensorId output) {
  homes[output] = {.stride = plan->output_group_stride(),
                   .padded = plan->writes_zero_points(),
                   .last_writer = plan.get()};
  nodes.push_back({op, std::move(inputs), output, std::move(plan)});
}

void Work::Run(CpuStep step) {
  const TensorId output = step.op.output();
  homes[output] = {.stride = tensors[output].pixels(), .padded = !step.in_cubes};
  nodes.push_back({op, step.op.inputs, output, nullptr, std::move(step)});
}

void Work::Run(StagedMatmul product, std::vector<TensorId> inputs) {
  const TensorId output = product.output;
  homes[output] = {.stride = tensors[output].pixels()};
  nodes.push_back({op, std::move(inputs), output, nullptr, std::nullopt, std::move(product)});
}

void Work::View(TensorId input, int64_t group, TensorId output) {
  const auto [owner, first] = Locate(input);
  homes[owner].shared = true;
  homes[output] = {owner, first + group, homes[input].stride};
  nodes.push_back({op, {input}, output});
}

std::vector<bool> Work::JoinsInPlace(const std::vector<TensorId>& parts, int64_t stride) const {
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
    if (groups == Groups(tensors[owner]) && homes[owner].stride == stride && !homes[owner].spills &&
        taken.insert(owner).second) {
      std::fill(in_place.begin() + first, in_place.begin() + end, true);
    }
  }
  return in_place;
}

void Work::Join(const std::vector<TensorId>& parts, TensorId output) {
  Home& home = homes[output] = {.stride = homes[parts[0]].stride, .shared = true};
  int64_t group = 0;
  for (const TensorId part : parts) {
    if (const TensorId owner = Locate(part).first; owner != output) {
      if (home.last_writer != nullptr) home.last_writer->KeepToItsGroups();
      home.last_writer = homes[owner].last_writer;
      homes[owner].within = output;
      homes[owner].group = group;
    }
    group += Groups(tensors[part]);
  }
  nodes.push_back({op, parts, output});
}

}  // namespace rocket::npu
