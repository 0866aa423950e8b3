// SPDX-License-Identifier: MIT
// A network, independent of any file format and of the NPU.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/ir/operators.h"

namespace rocket {

// One size of an input, as the model's file declares it.
struct Dimension {
  std::optional<int> size;  // For an open size this is the default, if it has one.
  bool open = false;        // The user may choose the size.
  std::string symbol;       // Inputs whose open sizes have the same name must agree on them.
};

struct DeclaredInput {
  std::string name;
  std::optional<std::vector<Dimension>> shape;  // A file may leave even the rank open.
};

// Declares the tensor as an input whose sizes are all fixed.
DeclaredInput Declare(const Tensor& input);

struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Operator> operators;  // A tensor is written before it is read.
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
  // The tensors have the sizes that the graph was made for. This says which others its source
  // allows, with an entry for each input. If it is empty, every size is fixed.
  std::vector<DeclaredInput> declared;

  TensorId Add(Tensor tensor);
  // Each appends an operator, and returns its output.
  TensorId Apply(const Operator::Kind& kind, TensorId input, Tensor output);
  TensorId Combine(const Operator::Kind& kind, std::vector<TensorId> operands, Tensor output);
};

// Returns the listed tensors, without their data.
std::vector<Tensor> Select(std::span<const Tensor> tensors, std::span<const TensorId> ids);

// Like Name(), but it also recognises a fully connected layer and a 1-D convolution.
const char* NameIn(std::span<const Tensor> tensors, const Operator& op);

// Whether the operator is a fully connected layer, as opposed to a convolution over an image.
bool IsFullyConnected(std::span<const Tensor> tensors, const Operator& op);

// Adds up those of all its operators.
int64_t MultiplyAccumulates(const Graph& graph);

// Returns how often each tensor is an operator's input or the graph's output.
std::vector<int> CountReaders(const Graph& graph);

// Finds the tensors that are an elementwise function of one other tensor and of uniform constants,
// so that a lookup table could compute them. Each such tensor's entry is the earliest other tensor
// that passes `may_be_source`, and every other entry is -1.
std::vector<TensorId> ElementwiseSources(const Graph& graph, bool (*may_be_source)(const Tensor&));

// Removes the operators that no output depends on, and the data of constants that none reads.
void Prune(Graph& graph);

// Removes the operators that neither an output nor a `needed` tensor depends on. Returns `needed`,
// with every tensor added that the remaining operators use.
std::vector<bool> KeepNeeded(Graph& graph, std::vector<bool> needed);

// Takes the data of each of an operator's inputs, and returns that of each of its outputs.
using Evaluator = std::vector<Bytes> (*)(std::span<const Tensor> tensors, const Operator& op,
                                         std::span<const ByteView> inputs);

// Runs the operators in order, and returns the data of the graph's outputs. `visit` is shown each
// input and each result.
std::vector<Bytes> RunGraph(const Graph& graph, std::span<const ByteView> inputs,
                            Evaluator evaluate,
                            const std::function<void(TensorId, ByteView)>& visit = {});

}  // namespace rocket
