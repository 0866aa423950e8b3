// SPDX-License-Identifier: MIT
#include <gtest/gtest.h>

#include "userspace/cpu/operator_check.h"
#include "userspace/cpu/panels.h"

namespace rocket::cpu {
namespace {

TEST(FastOperators, AgreeWithTheReference) { CheckOperators(250); }

TEST(FastOperators, AgreeWithTheReferenceOnTheBaseline) {
  UseLoops(simd::Baseline());
  CheckOperators(60);
  UseLoops(simd::Best());
}

Tensor Numbers(const Shape& shape, uint64_t seed) {
  Random random(seed);
  Tensor tensor{"numbers", DataType::kFloat32, shape};
  tensor.data = Generate(tensor, [&](size_t) { return random.Fraction() - 0.5; });
  return tensor;
}

// The reference would hold all the scores, so it is given only the last queries.
TEST(FastOperators, AttendCausallyOverManyTokens) {
  constexpr int kTokens = 2048, kSize = 8, kChecked = 30;
  const auto attend = [&](int queries, Evaluator evaluate) {
    const Tensor all = Numbers({kTokens, kSize}, 1);
    Tensor last{"queries", DataType::kFloat32, {queries, kSize}};
    last.data = all.data.Share(ByteView(all.data).last(last.bytes()));
    Tensor mask{"mask", DataType::kFloat32, {queries, kTokens}};
    mask.data = Generate(mask, [&](size_t i) {
      return i % kTokens > i / kTokens + kTokens - queries ? -HUGE_VAL : 0;
    });
    const std::vector tensors{last, Numbers(all.shape, 2), Numbers(all.shape, 3), mask,
                              last.Like()};
    const ByteView inputs[] = {last.data, tensors[1].data, tensors[2].data, mask.data};
    return evaluate(tensors, {Attention{8, true}, {0, 1, 2, 3}, {4}}, inputs)[0];
  };
  const Bytes got = attend(kTokens, Evaluate), wanted = attend(kChecked, reference::Evaluate);
  RequireClose({"", DataType::kFloat32, {kChecked, kSize}}, ByteView(got).last(wanted.size()),
               wanted, 1e-6);
  // The first token sees only itself.
  EXPECT_EQ(Load<float>(got, 0), Load<float>(Numbers({1}, 3).data, 0));
}

TEST(FastOperators, RoundMeansOfStepsAsDefined) {
  Tensor in{"in", DataType::kInt8, {1, 32, 32, 5}, {{0.0123f}, {7}}}, out = in;
  out.shape = {1, 16, 16, 5};
  in.data = Random(1).Noise(in.bytes());
  const WindowAxis two{.kernel = 2, .stride = 2};
  const Operator pool{AveragePool{{two, two}}, {0}, {1}};
  const std::vector tensors{in, out};
  const ByteView inputs[] = {in.data};
  EXPECT_EQ(Evaluate(tensors, pool, inputs), reference::Evaluate(tensors, pool, inputs));
}

TEST(PackedWeights, AreSharedUntilTheirLastHolderEnds) {
  const Tensor weights = Numbers({20, 30}, 1);
  const PanelShape shape{1, 20, 1, 30, true};
  std::optional<PackedWeights> first(std::in_place), second(std::in_place);
  const std::weak_ptr<const Panels> packed = PackOperand(weights, weights.data, shape, &*first);
  EXPECT_EQ(PackOperand(weights, weights.data, shape, &*second), packed.lock());
  EXPECT_NE(PackOperand(weights, weights.data, {1, 30, 1, 20, false}, &*second), packed.lock());
  first.reset();
  EXPECT_FALSE(packed.expired());
  second.reset();
  EXPECT_TRUE(packed.expired());
}

}  // namespace
}  // namespace rocket::cpu
