// SPDX-License-Identifier: MIT
#include "userspace/runtime/accuracy.h"

#include "userspace/base/random.h"
#include "userspace/ir/reference.h"

namespace rocket {

std::vector<LayerScore> ScoreLayers(const Graph& graph, Session& session,
                                    const std::vector<std::vector<Bytes>>& runs,
                                    const Progress& progress) {
  const std::vector<Placement>& placements = session.program().placements;
  const size_t count = graph.operators.size();
  // Another compiler's program has no placements.
  const auto folded = [&](size_t i) { return i < placements.size() && placements[i].folded; };
  std::vector<LayerScore> layers;
  std::vector<size_t> last_reader(graph.tensors.size());
  for (size_t i = 0; i < count; ++i) {
    const Tensor& output = graph.tensors[graph.operators[i].output()];
    if (IsEightBit(output.type) && !folded(i)) {
      layers.push_back(
          {i, reference::Score(output, i < placements.size() ? placements[i].tolerance : 1)});
    }
    for (const TensorId id : graph.operators[i].inputs) last_reader[id] = i;
  }

  size_t done = 0;
  for (const std::vector<Bytes>& inputs : runs) {
    session.Run(inputs);
    // A network's input is taken as it was given, so that a fault in packing it shows too.
    std::map<TensorId, Bytes> known;
    for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs[i]] = inputs[i];
    const auto value = [&](TensorId id) -> ByteView {
      if (graph.tensors[id].constant()) return graph.tensors[id].data;
      return known.contains(id) ? known[id] : known[id] = session.ReadTensor(id);
    };
    const auto exact = [&](const Operator& op) {
      return reference::Evaluate(graph.tensors, op, Transformed(op.inputs, value))[0];
    };
    auto layer = layers.begin();
    for (size_t i = 0; i < count; ++i) {
      const Operator& op = graph.operators[i];
      if (folded(i)) known[op.output()] = exact(op);
      if (layer != layers.end() && layer->op == i)
        layer++->score.Add(value(op.output()), exact(op));
      for (const TensorId id : op.inputs) {
        if (last_reader[id] == i) known.erase(id);
      }
      if (progress) progress(++done, count * runs.size());
    }
  }
  return layers;
}

std::vector<Bytes> NoiseInputs(std::span<const Tensor> tensors, uint64_t seed) {
  // The seed is inverted so that the inputs differ from a synthetic network's weights.
  Random random(~seed);
  std::vector<Bytes> inputs;
  for (const Tensor& tensor : tensors) {
    Bytes& bytes = inputs.emplace_back(random.Noise(tensor.bytes()));
    for (size_t i = 0, count = IsEightBit(tensor.type) ? 0 : tensor.elements(); i < count; ++i) {
      const double fraction = random.Fraction();
      StoreReal(tensor, bytes, i, IsFloat(tensor.type) ? fraction : std::floor(2 * fraction));
    }
  }
  return inputs;
}

}  // namespace rocket
