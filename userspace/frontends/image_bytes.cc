// SPDX-License-Identifier: MIT
#include "userspace/frontends/image_bytes.h"

#include <algorithm>
#include <utility>

namespace rocket {
namespace {

// Takes the transpose to NHWC out of the operators that read `input`, which is in NCHW, and tells
// whether that was all that they needed it for.
bool SkipTranspose(Graph& graph, TensorId input) {
  const std::vector<int> readers = CountReaders(graph);
  std::vector<TensorId> planar;
  for (TensorId id = input; readers[id] == 1;) {
    planar.push_back(id);
    const auto op = std::ranges::find_if(graph.operators, [&](const Operator& one) {
      return std::ranges::count(one.inputs, id) > 0;
    });
    if (op == graph.operators.end()) break;
    id = op->output();
    if (op->As<Convert>()) continue;
    if (!op->As<Transpose>() || op->As<Transpose>()->order != std::vector{0, 2, 3, 1} ||
        graph.tensors[id].rank() != 4 || graph.tensors[id].channels() != 3)
      break;
    for (const TensorId one : planar) graph.tensors[one].shape = graph.tensors[id].shape;
    op->kind = Convert{};
    return true;
  }
  return false;
}

}  // namespace

void TakeImageBytes(Graph& graph, Normalization normalization) {
  const auto is_image = [](const Tensor& one) {
    return one.type == DataType::kFloat32 && one.rank() == 4 &&
           (one.shape[1] == 3 || one.shape[3] == 3);
  };
  Require(graph.inputs.size() == 1 && is_image(graph.tensors[graph.inputs[0]]),
          "only a model whose one input is a float image of three channels can take its pixels");
  Require(normalization != Normalization::kWholeRange,
          "to take pixels, it must be told how to normalise them");
  const TensorId floats = graph.inputs[0];
  const bool planar = graph.tensors[floats].shape[3] != 3 && !SkipTranspose(graph, floats);
  Tensor real = graph.tensors[floats].Like();
  if (planar) std::rotate(real.shape.begin() + 1, real.shape.begin() + 2, real.shape.end());
  const std::vector<Operator> rest = std::exchange(graph.operators, {});
  graph.inputs = {graph.Add({real.name, DataType::kUint8, real.shape, {{1}, {0}}})};
  graph.declared.clear();
  graph.tensors[floats].name = real.name += "/normalised";

  const PixelScaling scaling = ScalingOf(normalization);
  const auto constant = [&](const std::array<float, 3>& values) {
    // One value for all channels lets the whole formula become a table.
    const int count = std::ranges::count(values, values[0]) == 3 ? 1 : 3;
    return graph.Add({"normalisation",
                      DataType::kFloat32,
                      {count},
                      {},
                      ToBytes(std::span(values).first(count))});
  };
  TensorId id = graph.inputs[0];
  if (scaling.means != std::array<float, 3>{})
    id = graph.Combine(Binary{Binary::Function::kSubtract}, {id, constant(scaling.means)}, real);
  id = graph.Combine(Binary{Binary::Function::kDivide}, {id, constant(scaling.deviations)}, real);
  if (planar) {
    graph.operators.push_back({Transpose{{0, 3, 1, 2}}, {id}, {floats}});
  } else {
    graph.operators.back().outputs = {floats};
  }
  graph.operators.insert(graph.operators.end(), rest.begin(), rest.end());
}

}  // namespace rocket
