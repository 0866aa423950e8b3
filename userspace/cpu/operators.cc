// SPDX-License-Identifier: MIT
#include "userspace/cpu/operators.h"

#include "userspace/cpu/compute.h"
#include "userspace/ir/reference.h"

namespace rocket::cpu {
namespace {

void Deliver(const std::vector<Bytes>& results, std::span<const ByteSpan> outputs) {
  for (size_t i = 0; i < results.size(); ++i) CopyBytes(results[i], outputs[i].data());
}

std::vector<Bytes> EvaluateWith(PackedWeights* packed, std::span<const Tensor> tensors,
                                const Operator& op, std::span<const ByteView> inputs) {
  std::vector<Bytes> results(op.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) results[i].resize(tensors[op.outputs[i]].bytes());
  Run(tensors, op, inputs, std::vector<ByteSpan>(results.begin(), results.end()), packed);
  return results;
}

// An Evaluator is a plain function, so the operators of a subgraph find their weights here.
thread_local PackedWeights* subgraph_weights = nullptr;

// Calls `run` with the Evaluator for the subgraphs of an operator, and delivers what it returns.
bool RunSubgraphs(const Operands& operands, auto run) {
  struct Restore {
    PackedWeights* before;
    ~Restore() { subgraph_weights = before; }
  } const restore{std::exchange(subgraph_weights, operands.packed)};
  const Evaluator evaluate = [](std::span<const Tensor> tensors, const Operator& op,
                                std::span<const ByteView> inputs) {
    return EvaluateWith(subgraph_weights, tensors, op, inputs);
  };
  Deliver(run(evaluate), operands.results);
  return true;
}

// Weights lie in their file at any alignment. These kernels take them so, and save a large copy.
bool TakesAnyAlignment(const Operator& op, size_t input) {
  return op.As<MatMul>() ? input == 1 : op.traits().only_moves && !op.As<MaxPool>();
}

bool IsAligned(const void* data, DataType type) {
  return reinterpret_cast<uintptr_t>(data) % SizeOf(type) == 0;
}

}  // namespace

bool Compute(const If& choice, const Operands& operands) {
  return RunSubgraphs(operands, [&](Evaluator evaluate) {
    return RunGraph(choice.Chosen(operands.data[0]), operands.data.subspan(1), evaluate);
  });
}

bool Compute(const Loop& loop, const Operands& operands) {
  return RunSubgraphs(operands, [&](Evaluator evaluate) { return loop.Run(operands, evaluate); });
}

void Run(std::span<const Tensor> tensors, const Operator& op, std::span<const ByteView> inputs,
         std::span<const ByteSpan> outputs, PackedWeights* packed, const Operator* before) {
  if (!IsAligned(outputs[0].data(), tensors[op.output()].type))
    return Deliver(EvaluateWith(packed, tensors, op, inputs), outputs);
  std::vector<Aligned> copies;
  std::vector<ByteView> moved;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DataType type = tensors[op.inputs[i]].type;
    if (IsAligned(inputs[i].data(), type) || TakesAnyAlignment(op, i)) continue;
    if (moved.empty()) moved.assign(inputs.begin(), inputs.end());
    moved[i] = copies.emplace_back(inputs[i], SizeOf(type)).bytes();
  }
  const Operands operands{
      {op.In(tensors), moved.empty() ? inputs : moved}, outputs, packed, before};
  const auto compute = [&](const auto& kind) { return Compute(kind, operands); };
  // No kernel need think of a size of 0.
  const auto empty = [&](TensorId id) { return tensors[id].empty(); };
  const bool sized = std::ranges::none_of(op.inputs, empty) && !empty(op.output());
  if (!sized || !VisitAmong(FastOps(), compute, op.kind, [] { return false; }))
    Deliver(reference::Evaluate(tensors, op, inputs), outputs);
}

std::vector<Bytes> Evaluate(std::span<const Tensor> tensors, const Operator& op,
                            std::span<const ByteView> inputs) {
  return EvaluateWith(nullptr, tensors, op, inputs);
}

}  // namespace rocket::cpu
