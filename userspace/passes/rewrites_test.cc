// SPDX-License-Identifier: MIT
#include "userspace/passes/rewrites.h"

#include "userspace/base/testing.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/validate.h"

namespace rocket {
namespace {

std::vector<Bytes> OutputsOf(const Graph& graph, uint64_t seed) {
  Random random(seed);
  std::vector<Bytes> inputs(graph.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    inputs[i] = random.Noise(graph.tensors[graph.inputs[i]].bytes());
  return RunGraph(graph, std::vector<ByteView>(inputs.begin(), inputs.end()), reference::Evaluate);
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
