// SPDX-License-Identifier: MIT
#include "userspace/ir/cube.h"

#include <algorithm>

namespace rocket {

Ranges CubeLayout::RangesOf(const Tensor& tensor) const {
  Ranges ranges;
  for (int image = 0; image < tensor.batch(); ++image) {
    for (int64_t group = 0; group < Groups(tensor); ++group) {
      Extend(ranges,
             {static_cast<size_t>(Offset(image, group)), static_cast<size_t>(PlaneBytes(tensor))});
    }
  }
  return ranges;
}

bool WorksOnPixels(std::span<const Tensor> tensors, const Operator& op) {
  const Tensor& in = tensors[op.inputs[0]];
  const auto* softmax = op.As<Softmax>();
  const bool of_channels =
      softmax != nullptr && (softmax->axis == -1 || softmax->axis == in.rank() - 1);
  return (op.As<Norm>() || of_channels) && op.inputs.size() == 1 && in.quantised() &&
         tensors[op.output()].quantised();
}

bool WorksInCubes(std::span<const Tensor> tensors, const Operator& op) {
  if (WorksOnPixels(tensors, op)) return true;
  const Tensor& out = tensors[op.output()];
  const auto alike = [&](TensorId id) {
    const Tensor& tensor = tensors[id];
    return IsEightBit(tensor.type) && tensor.rank() == 4 && tensor.batch() == out.batch() &&
           tensor.channels() == out.channels();
  };
  if (!alike(op.output()) || !std::all_of(op.inputs.begin(), op.inputs.end(), alike)) return false;
  if (const auto* pad = op.As<Pad>()) {
    return op.inputs.size() == 1 && pad->before[0] == 0 && pad->before[3] == 0 &&
           pad->step[0] == 1 && pad->step[3] == 1;
  }
  if (const auto* slice = op.As<Slice>()) {
    return slice->size == out.shape && slice->step[0] == 1 && slice->step[3] == 1;
  }
  if (const auto* join = op.As<Concatenate>()) {
    return (join->axis == 1 || join->axis == 2) && op.inputs.size() <= kMaxInputsInCubes;
  }
  return op.As<Resize>() || op.As<Binary>() || op.As<MaxPool>() || op.As<AveragePool>();
}

Graph GroupGraph(std::span<const Tensor> tensors, const Operator& op) {
  const auto plane = [&](TensorId id) {
    const Tensor& tensor = tensors[id];
    return Tensor{
        tensor.name,
        DataType::kInt8,
        {1, tensor.height(), tensor.width(), kGroupChannels},
        {{tensor.quantization.scale()}, {Int8ZeroPoint(tensor)}, tensor.quantization.ties_to_even}};
  };
  Graph graph;
  for (const TensorId id : op.inputs) graph.inputs.push_back(graph.Add(plane(id)));
  graph.outputs = {graph.Combine(op.kind, graph.inputs, plane(op.output()))};
  if (auto* slice = graph.operators[0].kind.As<Slice>()) {
    slice->size = graph.tensors.back().shape;
  }
  return graph;
}

}  // namespace rocket
