// SPDX-License-Identifier: MIT
#include "userspace/passes/rewrites.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "userspace/ir/cube.h"
#include "userspace/ir/reference.h"

namespace rocket {
namespace {

Bytes EveryByte() {
  Bytes bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  return bytes;
}

Tensor Shaped(const Tensor& tensor, int elements) {
  return {tensor.name, tensor.type, {elements}, tensor.quantization};
}

// Returns the result of `op` for each byte of its source. `values` has those of earlier tensors.
Bytes ValuesOf(const Graph& graph, const Operator& op, const std::map<TensorId, Bytes>& values) {
  const Bytes every_byte = EveryByte();
  Graph small;
  std::vector<ByteView> data;
  for (const TensorId id : op.inputs) {
    const Tensor& input = graph.tensors[id];
    small.inputs.push_back(small.Add(Shaped(input, input.constant() ? 1 : 256)));
    data.emplace_back(input.constant()      ? ByteView(input.data)
                      : values.contains(id) ? values.at(id)
                                            : every_byte);
  }
  small.Combine(op.kind, small.inputs, Shaped(graph.tensors[op.output()], 256));
  return reference::Evaluate(small.tensors, small.operators[0], data)[0];
}

// Gives `op` the padding of `producer`, if that is a Pad and the window of `op` can take it on.
void FoldPad(const Graph& graph, const Operator& producer, Operator& op) {
  const auto* pad = producer.As<Pad>();
  const Tensor& in = graph.tensors[producer.inputs[0]];
  const Tensor& padded = graph.tensors[producer.output()];
  const Tensor& out = graph.tensors[op.output()];
  if (pad == nullptr || producer.inputs.size() > 1 || (in.rank() != 3 && in.rank() != 4) ||
      !SameEncoding(in, padded))
    return;
  for (int axis = 0; axis < in.rank(); ++axis) {
    const bool spatial = axis > 0 && axis < in.rank() - 1;
    const int64_t after = int64_t{padded.shape[axis]} - in.shape[axis] - pad->before[axis];
    if (pad->step[axis] != 1 || pad->before[axis] < 0 || after < 0) return;
    if (!spatial && padded.shape[axis] != in.shape[axis]) return;
  }

  Operator folded = op;
  Window* window = nullptr;
  if (auto* conv = folded.kind.As<Convolution>(); conv != nullptr && pad->value == 0) {
    window = &conv->window;
  } else if (auto* most = folded.kind.As<MaxPool>(); most != nullptr && in.quantised()) {
    Bytes value(1);
    StoreReal(padded, value, 0, pad->value);
    if (IntegerAt(in.type, value, 0) == RangeOf(in.type).min) window = &most->window;
  } else if (auto* mean = folded.kind.As<AveragePool>(); mean != nullptr && pad->value == 0) {
    mean->counts_padding |= !IsPadded(mean->window, padded, out);
    if (mean->counts_padding) window = &mean->window;
  }
  if (window == nullptr) return;
  window->x.pad += pad->before[in.rank() - 2];
  if (in.rank() == 4) window->y.pad += pad->before[1];
  folded.inputs = producer.inputs;
  if (window->y.Touches(in.height(), out.height()) && window->x.Touches(in.width(), out.width())) {
    op = folded;
  }
}

// Calls `rewrite` on each operator, and then removes those that have lost all their readers. One
// that never had a reader still runs, so that its output can be looked at.
template <typename Rewrite>
void RewriteEach(Graph& graph, Rewrite rewrite) {
  std::vector<bool> needed(graph.tensors.size(), true);
  for (Operator& op : graph.operators) {
    for (const TensorId id : op.inputs) needed[id] = false;
    rewrite(op);
  }
  KeepNeeded(graph, std::move(needed));
}

}  // namespace

bool ChangesNothing(const Lookup& lookup, const Tensor& input, const Tensor& output) {
  for (int byte = 0; byte < 256; ++byte) {
    if (lookup.table[byte] != (byte ^ Int8Shift(input.type) ^ Int8Shift(output.type))) return false;
  }
  return true;
}

Bytes TableOf(const Operator::Kind& kind, const Tensor& input, const Tensor& output) {
  const Graph graph{{Shaped(input, 256), Shaped(output, 256)}};
  return ValuesOf(graph, {kind, {0}, {1}}, {});
}

std::vector<bool> Tabulate(Graph& graph) {
  const std::vector<TensorId> sources =
      ElementwiseSources(graph, [](const Tensor& tensor) { return IsEightBit(tensor.type); });
  std::vector<bool> exact(graph.tensors.size());
  std::map<TensorId, Bytes> values;
  RewriteEach(graph, [&](Operator& op) {
    const TensorId output = op.output();
    if (sources[output] < 0) return;
    for (const TensorId id : op.inputs) exact[id] = sources[id] >= 0;
    // Both formats define exactly how a float is quantised.
    exact[output] = op.As<Convert>() && IsFloat(graph.tensors[op.inputs[0]].type);
    const Bytes& table = values[output] = ValuesOf(graph, op, values);
    if (IsEightBit(graph.tensors[output].type)) op = {Lookup{table}, {sources[output]}, {output}};
  });
  return exact;
}

void FoldPadding(Graph& graph) {
  std::vector<const Operator*> producers(graph.tensors.size());
  RewriteEach(graph, [&](Operator& op) {
    producers[op.output()] = &op;
    if (const Operator* producer = producers[op.inputs[0]]) FoldPad(graph, *producer, op);
  });
}

}  // namespace rocket
