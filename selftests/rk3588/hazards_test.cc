// SPDX-License-Identifier: MIT
// Each hazard of the RK3588 does in the sim what it does on a board, and the verifier names it.
#include "selftests/network_check.h"
#include "selftests/rk3588/suites.h"
#include "userspace/base/text.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/float_network.h"
#include "userspace/lab/rk3588/comparison.h"
#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3588 {
namespace {

using testing::HasSubstr;

class Rk3588Hazard : public testing::Test {
 protected:
  void Start(Graph graph) {
    graph_ = std::move(graph);
    program_ = Compile(
        graph_,
        {.channel_form = ChannelForm::kTrueCount, .least_float_work = 1, .target = {&kChip}});
    right_ = RunOnce(*OpenSimOf(kChip), graph_, program_, 0);
  }

  void Layer(const Shape& input, const LayerSpec& spec, int zero_point = 109) {
    Start(SyntheticNetwork(1, DataType::kUint8, input, zero_point).Convolve(spec).graph());
  }

  // Returns "right", "wrong", or how the job failed.
  std::string Outcome(int core = 0) const {
    try {
      return RunOnce(*OpenSimOf(kChip), graph_, program_, core) == right_ ? "right" : "wrong";
    } catch (const Error& error) {
      return error.what();
    }
  }

  std::string Findings() const {
    return Join(Transformed(Examine(program_, DecoderFor), &Finding::message), "; ");
  }

  void ExpectHazard(const char* number, const char* outcome) const {
    EXPECT_THAT(Findings(), HasSubstr(fmt::format("({})", number)));
    EXPECT_THAT(Outcome(), HasSubstr(outcome));
  }

  void Append(uint16_t target, uint16_t offset, uint32_t value) {
    TasksOf(program_)[0].words.push_back(hw::Command{target, offset, value}.word());
  }

  Graph graph_;
  Program program_;
  Bytes right_;
};

TEST_F(Rk3588Hazard, K1AMainFetchThatNothingTakes) {
  Start(SweepLayer(56, 117));
  PatchField(program_, rdma::kSourceOff, 0);
  ExpectHazard("K1", "timed out");
}

TEST_F(Rk3588Hazard, K2ACoresNumberInATask) {
  Start(SweepLayer(56, 117));
  Append(cna::kBlock.target, kCnaPointer, 0x0e);
  ExpectHazard("K2", "right");
  EXPECT_THAT(Outcome(2), HasSubstr("timed out"));
}

TEST_F(Rk3588Hazard, K3TheWrongAtomsInAPass) {
  Start(SweepLayer(56, 117));
  PatchField(program_, {&dpu::kPassAtoms, &dpu::kPassAtoms1, &dpu::kPassAtoms2}, 4);
  ExpectHazard("K3", "wrong");
}

TEST_F(Rk3588Hazard, K4TooFewBanksSpoilOnlyTheLastRows) {
  Layer({1, 40, 16, 64}, {});
  PatchField(program_, cna::kFeatureBanks, 1);
  PatchField(program_, cna::kWeightBanks, 11);
  ExpectHazard("K4", "wrong");
  const Bytes output = RunOnce(*OpenSimOf(kChip), graph_, program_, 0);
  EXPECT_EQ(std::ranges::mismatch(output, right_).in1 - output.begin(),
            std::ssize(output) / 40 * 32);
}

TEST_F(Rk3588Hazard, K5ADepthwisePadValueInOneByte) {
  Layer({1, 6, 6, 64}, {.channels = 64, .window = SquareWindow(3), .depthwise = true}, 200);
  PatchField(program_, cna::kPadValue, 200 - 128);
  ExpectHazard("K5", "wrong");
  const Bytes output = RunOnce(*OpenSimOf(kChip), graph_, program_, 0);
  for (size_t i = 0; i < output.size(); ++i)
    EXPECT_TRUE(output[i] == right_[i] || (i % 2 == 1 && i % 64 < 32));
}

TEST_F(Rk3588Hazard, K6ASurfaceStrideThatIsClampedAtZero) {
  Layer({1, 2, 5, 64}, {});
  ASSERT_LT(DecodeTasks(program_)[0][cna::kSurfaceStride], 0);
  PatchField(program_, cna::kSurfaceStride, 0);
  EXPECT_THAT(Findings(), HasSubstr("feature_address"));
  EXPECT_NE(Outcome(), "right");
}

TEST_F(Rk3588Hazard, K7PaddingChannelsWhoseWeightsAreNotTheZeroPoint) {
  Layer({1, 6, 6, 24}, {.window = SquareWindow(3), .weight_zero_point = 100}, 30);
  const ByteSpan weights = ConstantsToPatch(program_, cna::kWeightAddress);
  for (size_t row = 0; row < 9 * 32; ++row) std::ranges::fill(weights.subspan(32 * row + 24, 8), 0);
  EXPECT_EQ(Outcome(), "wrong");
}

TEST_F(Rk3588Hazard, K8OnlyChannelZeroIsReal) {
  Start(SweepLayer(56, 117));
  PatchField(program_, dpu::kRealChannels, 1);
  const Bytes output = RunOnce(*OpenSimOf(kChip), graph_, program_, 0);
  for (size_t i = 0; i < output.size(); ++i) ASSERT_EQ(output[i], i % 56 == 0 ? right_[i] : 128);
}

TEST_F(Rk3588Hazard, K9WeightsStreamThroughTooFewBanks) {
  Layer({1, 6, 6, 256}, {.channels = 192, .window = SquareWindow(3)});
  for (const int banks : {4, 3}) {
    EXPECT_EQ(Outcome(), "right");
    PatchField(program_, cna::kFeatureBanks, kBanks - banks);
    PatchField(program_, cna::kWeightBanks, banks);
  }
  ExpectHazard("K9", "timed out");
}

TEST_F(Rk3588Hazard, K10APoolThatIsTooWide) {
  Start(SyntheticNetwork(1, DataType::kUint8, {1, 8, 200, 16}, 109)
            .Pool(SquareWindow(2, 2), Padding::kValid)
            .graph());
  PatchField(program_, ppu::kStrideY, 1);
  PatchField(program_, {&ppu::kInputHeight, &ppu_rdma::kHeight}, 5);
  EXPECT_THAT(Findings(), HasSubstr("(K10)"));
  const auto sim = OpenSimOf(kChip);
  Session session(*sim, program_);
  session.Run(NoiseInputs(graph_, 1));
  EXPECT_THAT(session.jobs()[0].cause, HasSubstr("K10"));
}

TEST_F(Rk3588Hazard, K13OneShiftOfAPair) {
  Layer({1, 6, 6, 32}, {.output_zero_point = 128, .scale_spread = 2});
  PatchField(program_, dpu::kBsNegativeShift, 0);
  ExpectHazard("K13", "wrong");
}

TEST_F(Rk3588Hazard, K14ASizePastItsField) {
  Start(SweepLayer(56, 117));
  PatchRegister(program_, cna::kWidth, 2056 << 16 | 8);
  EXPECT_THAT(Outcome(), HasSubstr("K14"));
}

TEST_F(Rk3588Hazard, K15AFloatMultiplyWithItsConverterOn) {
  FloatNetwork net(1);
  const TensorId x = net.Convolve(net.Input({1, 4, 4, 16}), {16});
  const TensorId product = net.Map(Binary{Binary::Function::kMultiply}, {x, net.Convolve(x, {16})});
  Start(net.Finish({net.Convolve(product, {16})}));
  PatchField(program_, dpu::kEwNoConverter, 0);
  ExpectHazard("K15", "timed out");
}

TEST_F(Rk3588Hazard, K16AWeightOffsetWithRawSums) {
  Graph graph;
  const Quantization steps{{0.1}, {0}};
  graph.inputs = {graph.Add({"a", DataType::kInt8, {1, 5, 64}, steps}),
                  graph.Add({"b", DataType::kInt8, {1, 64, 96}, steps})};
  graph.outputs = {graph.Combine(MatMul{}, graph.inputs, {"c", DataType::kFloat32, {1, 5, 96}})};
  Start(graph);
  PatchField(program_, dpu::kNoWeightOffset, 0);
  ExpectHazard("K16", "wrong");
}

TEST_F(Rk3588Hazard, K17ARegisterThatNobodyNeeds) {
  Start(SweepLayer(56, 117));
  Append(core::kBlock.target, 0x300c, 0);
  EXPECT_THAT(Findings(), HasSubstr("no known register"));
  EXPECT_THAT(Outcome(), HasSubstr("timed out"));
}

// With three layers, the third task has the first one's group of registers.
TEST_F(Rk3588Hazard, AShortTaskInheritsFromTheTaskBeforeLast) {
  Start(SyntheticNetwork(1, DataType::kUint8, {1, 6, 6, 32}, 109)
            .Convolve({.window = SquareWindow(3)})
            .Convolve({})
            .Convolve({.window = SquareWindow(3)})
            .graph());
  const auto leave_out = [&](size_t task) {
    for (uint64_t& word : TasksOf(program_).at(task).words) {
      if (hw::Command::FromWord(word).offset == cna::kPadTop.offset) word = 0;
    }
  };
  leave_out(2);
  EXPECT_EQ(Outcome(), "right");
  leave_out(0);
  EXPECT_EQ(Outcome(), "wrong");
}

// The vendor's leaky ReLU in int8 has these words, with both shifts where an add follows.
TEST_F(Rk3588Hazard, MultiplyingOnlyNegativesStillShiftsThePositives) {
  Layer({1, 6, 6, 32}, {.output_zero_point = 128, .scale_spread = 2});
  PatchField(program_, dpu::kBnControl, 0x62);
  PatchField(program_, dpu::kBnFactor, 4);
  PatchField(program_, dpu::kBnShift, 1);
  PatchField(program_, dpu::kBnNegativeShift, 4);
  const Bytes output = RunOnce(*OpenSimOf(kChip), graph_, program_, 0);
  for (size_t i = 0; i < output.size(); ++i) {
    const int real = right_[i] - 128;
    if (real == -128 || real == 127) continue;
    EXPECT_NEAR(output[i] - 128, real / (real < 0 ? 4.0 : 2.0), 1) << i;
  }
}

TEST_F(Rk3588Hazard, AFieldThatNoRuleExplainsIsReported) {
  Start(SweepLayer(56, 117));
  EXPECT_EQ(evidence::rk3588::CompareConvolutions(program_).at(0).verdict(),
            evidence::Verdict::kEqual);
  PatchField(program_, cna::kRowGranules, 9);
  EXPECT_EQ(evidence::rk3588::CompareConvolutions(program_).at(0).verdict(),
            evidence::Verdict::kUnexplained);
}

}  // namespace
}  // namespace rocket::selftest::rk3588
