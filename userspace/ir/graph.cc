// SPDX-License-Identifier: MIT
#include "userspace/ir/graph.h"

#include <algorithm>

namespace rocket {
namespace {

// Whether the tensor is a constant whose elements are all equal.
bool IsUniform(const Tensor& tensor) {
  return tensor.constant() && std::equal(tensor.data.begin() + SizeOf(tensor.type),
                                         tensor.data.end(), tensor.data.begin());
}

}  // namespace

DeclaredInput Declare(const Tensor& input) {
  return {input.name, Transformed(input.shape, [](int size) { return Dimension{size}; })};
}

TensorId Graph::Add(Tensor tensor) {
  tensors.push_back(std::move(tensor));
  return static_cast<TensorId>(tensors.size() - 1);
}

TensorId Graph::Apply(const Operator::Kind& kind, TensorId input, Tensor output) {
  return Combine(kind, {input}, std::move(output));
}

TensorId Graph::Combine(const Operator::Kind& kind, std::vector<TensorId> operands, Tensor output) {
  operators.push_back({kind, std::move(operands), {Add(std::move(output))}});
  return operators.back().output();
}

std::vector<Tensor> Select(std::span<const Tensor> tensors, std::span<const TensorId> ids) {
  return Transformed(ids, [&](TensorId id) { return tensors[id].Like(); });
}

const char* NameIn(std::span<const Tensor> tensors, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  if (conv == nullptr || (tensors[op.output()].rank() == 4 && !conv->matrix)) return Name(op);
  if (conv->window.x.kernel > 1) return "1-D convolution";
  return conv->depthwise || conv->groups > 1 ? Name(op) : "fully connected";
}

bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op) {
  const auto* conv = op.As<Convolution>();
  if (conv == nullptr || conv->depthwise || conv->groups > 1) return false;
  const Tensor &in = tensors[op.inputs[0]], &out = tensors[op.output()];
  const auto plain = [](const WindowAxis& axis) { return axis.kernel == 1 && axis.stride == 1; };
  return (conv->matrix || out.rank() != 4) && plain(conv->window.y) && plain(conv->window.x) &&
         in.pixels() == out.pixels();
}

int64_t MultiplyAccumulates(const Graph& graph) {
  int64_t count = 0;
  for (const Operator& op : graph.operators) count += MultiplyAccumulates(graph.tensors, op);
  return count;
}

std::vector<int> CountReaders(const Graph& graph) {
  std::vector<int> readers(graph.tensors.size());
  for (const TensorId id : graph.outputs) ++readers[id];
  for (const Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) ++readers[id];
  }
  return readers;
}

std::vector<TensorId> ElementwiseSources(const Graph& graph, bool (*may_be_source)(const Tensor&)) {
  std::vector<TensorId> sources(graph.tensors.size(), -1);
  for (const Operator& op : graph.operators) {
    if (!op.traits().elementwise) continue;
    // An integer division fails on a divisor of zero, which only some of the source's values give.
    const auto* binary = op.As<Binary>();
    if (binary != nullptr && graph.tensors[op.output()].integral() && binary->Divides()) continue;
    TensorId shared = -1;
    bool single = true;
    for (const TensorId id : op.inputs) {
      const Tensor& input = graph.tensors[id];
      if (IsUniform(input)) continue;
      const TensorId source = sources[id] >= 0 ? sources[id] : id;
      single &= !input.constant() && may_be_source(graph.tensors[source]) &&
                input.shape == graph.tensors[op.output()].shape && (shared < 0 || shared == source);
      shared = source;
    }
    if (single) sources[op.output()] = shared;
  }
  return sources;
}

std::vector<bool> KeepNeeded(Graph& graph, std::vector<bool> needed) {
  const auto is_needed = [&](TensorId id) -> bool { return needed[id]; };
  for (const TensorId id : graph.outputs) needed[id] = true;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    if (std::ranges::none_of(op->outputs, is_needed)) continue;
    for (const TensorId id : op->outputs) needed[id] = true;
    for (const TensorId id : TensorsRead(*op)) needed[id] = true;
  }
  std::erase_if(graph.operators, [&](const Operator& op) { return !needed[op.output()]; });
  return needed;
}

void Prune(Graph& graph) {
  std::vector<bool> needed = KeepNeeded(graph, std::vector<bool>(graph.tensors.size()));
  for (const TensorId id : graph.inputs) needed[id] = true;
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) graph.tensors[id] = {"unused", DataType::kFloat32};
  }
}

std::vector<Bytes> RunGraph(const Graph& graph, std::span<const ByteView> inputs,
                            Evaluator evaluate,
                            const std::function<void(TensorId, ByteView)>& visit) {
  std::vector<int> reads_left = CountReaders(graph);
  std::vector<SharedBytes> values = Transformed(graph.tensors, &Tensor::data);
  const auto write = [&](TensorId id, SharedBytes data) {
    if (visit) visit(id, data);
    values[id] = std::move(data);
  };
  for (size_t i = 0; i < inputs.size(); ++i) write(graph.inputs[i], {nullptr, inputs[i]});
  for (const Operator& op : graph.operators) {
    const auto operands = Transformed(op.inputs, [&](TensorId id) { return ByteView(values[id]); });
    std::vector<Bytes> results = evaluate(graph.tensors, op, operands);
    for (size_t i = 0; i < results.size(); ++i) write(op.outputs[i], std::move(results[i]));
    for (const TensorId id : op.inputs) {
      if (--reads_left[id] == 0) values[id] = {};
    }
  }
  return Transformed(graph.outputs, [&](TensorId id) { return ToBytes(values[id]); });
}

}  // namespace rocket
