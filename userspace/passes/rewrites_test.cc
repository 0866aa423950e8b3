// SPDX-License-Identifier: MIT
#include "userspace/passes/rewrites.h"

#include "userspace/base/testing.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

std::vector<Bytes> OutputsOf(const Graph& graph, uint64_t seed) {
  std::vector<Bytes> values;
  values.reserve(graph.tensors.size());
  for (const Tensor& tensor : graph.tensors) values.push_back(ToBytes(ByteView(tensor.data)));
  Random random(seed);
  for (const TensorId id : graph.inputs) values[id] = random.Noise(graph.tensors[id].bytes());
  for (const Operator& op : graph.operators) {
    std::vector<ByteView> operands;
    operands.reserve(op.inputs.size());
    for (const TensorId id : op.inputs) operands.emplace_back(values[id]);
    values[op.output()] = reference::Evaluate(graph.tensors, op, operands)[0];
  }
  std::vector<Bytes> outputs;
  outputs.reserve(graph.outputs.size());
  for (const TensorId id : graph.outputs) outputs.push_back(values[id]);
  return outputs;
}

TEST(Tabulate, MakesOneTableOfAFormula) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 8, 8, 16});
  const TensorId gate = net.Map(Unary{Unary::Function::kSigmoid}, {x});
  const Graph original = net.Finish({net.Map(Binary{Binary::Function::kMultiply}, {x, gate})});
  Graph graph = original;
  EXPECT_TRUE(Tabulate(graph)[gate]);
  ASSERT_EQ(graph.operators.size(), 1u);
  EXPECT_NE(graph.operators[0].As<Lookup>(), nullptr);
  EXPECT_EQ(OutputsOf(graph, 1), OutputsOf(original, 1));
}

TEST(FoldPadding, FoldsOnlyZerosIntoAConvolution) {
  for (const float value : {0.0f, 1.0f}) {
    BranchingNetwork net(1, DataType::kInt8);
    const TensorId padded =
        net.Move(Pad{{0, 1, 1, 0}, {1, 1, 1, 1}, value}, net.Input({1, 8, 8, 4}), {1, 10, 10, 4});
    const Graph original =
        net.Finish({net.Convolve(padded, {.window = SquareWindow(3), .padding = Padding::kValid})});
    Graph graph = original;
    FoldPadding(graph);
    EXPECT_EQ(graph.operators.size(), value == 0 ? 1u : 2u);
    EXPECT_EQ(OutputsOf(graph, 1), OutputsOf(original, 1));
  }
}

TEST(Rewrites, ChangeNoResultOfARandomNetwork) {
  for (int seed = 0; seed < 40; ++seed) {
    const Graph original = RandomNetwork(seed, 10);
    Graph graph = original;
    Tabulate(graph);
    FoldPadding(graph);
    Validate(graph);
    EXPECT_TRUE(OutputsOf(graph, seed) == OutputsOf(original, seed)) << seed;
  }
}

}  // namespace
}  // namespace rocket
