// SPDX-License-Identifier: MIT
// Small cases worked out on paper. tools/tests compares larger ones with LiteRT.
#include "userspace/ir/reference.h"

#include "userspace/base/testing.h"
#include "userspace/ir/score.h"

namespace rocket::reference {
namespace {

using testing::ElementsAre;

Tensor Uint8(Shape shape, float scale, int zero_point, Bytes data = {}) {
  return {"t", DataType::kUint8, std::move(shape), {{scale}, {zero_point}}, std::move(data)};
}

Bytes Once(Graph graph, const decltype(Operator::kind)& kind, const Tensor& input, Tensor output) {
  graph.Apply(kind, graph.Add(input), std::move(output));
  return Evaluate(graph, graph.operators[0], input.data);
}

TEST(Reference, ConvolutionKeepsResultsBelowTheZeroPoint) {
  // Inputs 2, -4, 6 under the kernel (1, -2), padded on the left, plus 3; the gain is a quarter.
  Graph graph;
  const Convolution conv{
      .weights = graph.Add(Uint8({1, 1, 2, 1}, 0.5, 100, {101, 98})),
      .bias = graph.Add({"b", DataType::kInt32, {1}, {}, ToBytes(std::vector<int32_t>{3})}),
      .window = {.x = {.kernel = 2, .pad = 1}}};
  EXPECT_THAT(
      Once(graph, conv, Uint8({1, 1, 3, 1}, 1, 10, {12, 6, 16}), Uint8({1, 1, 3, 1}, 2, 50)),
      ElementsAre(50, 53, 47));
}

TEST(Reference, AverageLeavesPaddingOut) {
  const AveragePool pool{{.x = {.kernel = 3, .pad = 1}}};
  EXPECT_THAT(Once({}, pool, Uint8({1, 1, 3, 1}, 1, 7, {10, 20, 61}), Uint8({1, 1, 3, 1}, 1, 7)),
              ElementsAre(15, 30, 41));
}

TEST(Reference, SoftmaxOfOddsOneToThree) {
  EXPECT_THAT(Once({}, Softmax{}, Uint8({2}, 1.0986123f, 0, {4, 5}), Uint8({2}, 1 / 256.f, 0)),
              ElementsAre(64, 192));
}

TEST(Score, CountsChannelsNotElements) {
  Score score(Uint8({2, 5}, 1, 0));
  score.Add(Bytes{1, 3, 9, 9, 5, 6, 7, 8, 9, 0}, Bytes{1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
  EXPECT_EQ(score.Summary(), "2/5 channels within 1, 1/5 bit-exact, largest difference 10");
  EXPECT_EQ(score.FailedChannels(), "2-4");
  EXPECT_DOUBLE_EQ(score.IdenticalShare(), 0.6);
  EXPECT_FALSE(score.passed());
}

TEST(Score, AConstantOrPinnedReferenceIsUninformative) {
  Score score(Uint8({1, 3}, 1, 50));
  for (const Bytes& run : {Bytes{7, 50, 49}, Bytes{7, 50, 50}, Bytes{7, 90, 51}}) {
    score.Add(run, run);
  }
  EXPECT_EQ(score.UninformativeChannels(), 2);
}

}  // namespace
}  // namespace rocket::reference
