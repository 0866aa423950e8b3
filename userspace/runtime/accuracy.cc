// SPDX-License-Identifier: MIT
#include "userspace/runtime/accuracy.h"

#include "userspace/base/random.h"
#include "userspace/reference/reference.h"

namespace rocket {

std::vector<LayerScore> ScoreLayers(const Graph& graph, Session& session,
                                    const std::vector<std::vector<Bytes>>& runs) {
  std::vector<LayerScore> layers;
  for (size_t i = 0; i < graph.operators.size(); ++i) {
    const Tensor& output = graph.tensors[graph.operators[i].output];
    if (IsEightBit(output.type)) layers.push_back({i, reference::Score(output)});
  }
  for (const std::vector<Bytes>& inputs : runs) {
    session.Run(inputs);
    // A network's input is taken as it was given, so that a fault in packing it shows too.
    const auto value = [&](TensorId id) {
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (graph.inputs[i] == id) return inputs[i];
      }
      return session.ReadTensor(id);
    };
    for (LayerScore& layer : layers) {
      const Operator& op = graph.operators[layer.op];
      layer.score.Add(value(op.output), reference::Evaluate(graph, op, value(op.inputs[0])));
    }
  }
  return layers;
}

std::vector<Bytes> NoiseInputs(const Graph& graph, uint64_t seed) {
  // Not the sequence that the same seed gave a synthetic network's weights.
  Random random(~seed);
  std::vector<Bytes> inputs;
  for (const TensorId id : graph.inputs) {
    const Tensor& tensor = graph.tensors[id];
    Bytes& bytes = inputs.emplace_back(random.Noise(tensor.bytes()));
    for (size_t at = 0; tensor.type == DataType::kFloat32 && at < bytes.size(); at += 4) {
      Store<float>(bytes, at, random.Fraction());
    }
  }
  return inputs;
}

}  // namespace rocket
