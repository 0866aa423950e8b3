// SPDX-License-Identifier: MIT
// What the compiler emits. runtime/ tests what that computes.
#include <cmath>

#include "userspace/base/testing.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/output_stage.h"

namespace rocket {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

SyntheticNetwork Input(Shape shape) { return {1, DataType::kUint8, std::move(shape), 100}; }

const std::vector<Task>& Tasks(const Program& program) {
  return std::get<NpuStep>(program.steps.at(1)).tasks;
}

// The whole register that holds `field`, in each task.
std::vector<uint32_t> Registers(const Program& program, const hw::Field& field) {
  std::vector<uint32_t> values;
  for (const Task& task : Tasks(program)) {
    for (const uint64_t word : task.words) {
      const auto command = hw::Command::FromWord(word);
      if (command.offset == field.offset) values.push_back(command.value);
    }
  }
  return values;
}

uint32_t BsOwCfg(int channels, ChannelForm form, bool depthwise = false) {
  const Graph graph = Input({1, 8, 8, depthwise ? channels : 64})
                          .Convolve({.channels = channels, .depthwise = depthwise})
                          .graph();
  return Registers(Compile(graph, {form}), hw::rk3576::dpu::kLastPassGroups).at(0);
}

TEST(BsOwCfg, FollowsTheParityOfTheGroups) {
  for (const int channels : {20, 32, 50, 56, 60, 64, 88, 90, 114, 120}) {
    EXPECT_EQ(BsOwCfg(channels, ChannelForm::kTrueCount), 0x80011111) << channels;
  }
  for (const int channels : {8, 16, 40, 48, 100, 1001}) {
    EXPECT_EQ(BsOwCfg(channels, ChannelForm::kTrueCount), 0x80011011) << channels;
    EXPECT_EQ(BsOwCfg(channels, ChannelForm::kPadded), 0x80011111) << channels;
  }
  EXPECT_EQ(BsOwCfg(8, ChannelForm::kTrueCount, true), 0x13033u);
  EXPECT_EQ(BsOwCfg(112, ChannelForm::kTrueCount, true), 0x13233u);
}

TEST(ShiftWord, IsEqualByDefaultAndTheReportedOneOnRequest) {
  const auto word = [](double spread, OutputForm form) {
    const Graph graph = Input({1, 4, 4, 8}).Convolve({.scale_spread = spread}).graph();
    const Program program = Compile(graph, {.output_form = form});
    const BufferRef at = Tasks(program)[0].relocations.back().target;
    return Load<uint32_t>(program.buffers[at.buffer].constants, at.offset);
  };
  EXPECT_EQ(word(1, OutputForm::kEqualShifts), 0u);
  EXPECT_EQ(word(9, OutputForm::kEqualShifts) % 0x101, 0u);
  EXPECT_EQ(word(1, OutputForm::kFloor), 0x1004u);
  EXPECT_EQ(word(1, OutputForm::kFloorWithLift), 0x1004u);
}

TEST(Multiplier, RoundsToNearestAndCarries) {
  using npu::Multiplier;
  EXPECT_THAT(Multiplier::Nearest(1), testing::FieldsAre(0x4000, 14));
  EXPECT_THAT(Multiplier::Nearest(0.005), testing::FieldsAre(0x51ec, 22));
  EXPECT_THAT(Multiplier::Nearest(0.999995), testing::FieldsAre(0x4000, 14));
  Random random(1);
  for (int i = 0; i < 10000; ++i) {
    const double real = std::exp2(random.Fraction() * 40 - 30);
    const Multiplier nearest = Multiplier::Nearest(real);
    ASSERT_TRUE(nearest.value >= 0x4000 && nearest.value < 0x8000) << real;
    ASSERT_LE(std::abs(nearest.real() - real), std::ldexp(0.5, -nearest.shift)) << real;
  }
}

TEST(Tiling, SplitsChannelsWhereABoardStalls) {
  // A slice of 162 KiB completes one pass on a board, and one of 144 KiB at least four.
  const auto channels = [](int inputs) {
    return Registers(Compile(Input({1, 2, 2, inputs}).Convolve({.channels = 128}).graph()),
                     hw::rk3576::core::kChannels);
  };
  EXPECT_THAT(channels(162 * 32), ElementsAre(31, 31, 31, 31));
  EXPECT_THAT(channels(152 * 32), ElementsAre(63, 63));
  EXPECT_THAT(channels(144 * 32), ElementsAre(127));
}

TEST(Tiling, TakesTheLargerFeatureAreaOnlyWhereItIsNeeded) {
  const Program program = Compile(Input({1, 150, 112, 32}).Convolve({}).graph());
  EXPECT_THAT(Registers(program, hw::rk3576::cna::kFeatureGranules),
              ElementsAre(0x14000000, 0x10000000));
}

TEST(Schedule, AWholeNetworkIsOneChain) {
  const Program program = Compile(Input({1, 16, 16, 3})
                                      .Convolve({.window = SquareWindow(3, 2)})
                                      .Convolve({.window = SquareWindow(3), .depthwise = true})
                                      .Pool(SquareWindow(8), Padding::kValid)
                                      .Convolve({.channels = 10})
                                      .graph());
  ASSERT_EQ(program.steps.size(), 3u);
  ASSERT_EQ(Tasks(program).size(), 4u);
  EXPECT_EQ(Tasks(program)[0].words.size(), 139u);
  EXPECT_EQ(Tasks(program)[2].words.size(), 31u);
}

TEST(Placement, SaysWhyAnOperatorIsOnTheCpu) {
  const auto why = [](const SyntheticNetwork& network) {
    return Compile(network.graph()).placements.at(0).why_cpu;
  };
  const Shape small = {1, 40, 40, 16};
  EXPECT_THAT(why(Input(small).Convolve({.window = SquareWindow(1, 8)})), HasSubstr("stride of 8"));
  EXPECT_THAT(why(Input(small).Convolve({.window = SquareWindow(33)})), HasSubstr("side of 33"));
  EXPECT_THAT(why(Input(small).Convolve({.window = {{3, 1, 16}}})), HasSubstr("side of 33"));
  EXPECT_THAT(why(Input({1, 2, 8193, 16}).Convolve({.window = {{2}, {1}}})),
              HasSubstr("width of 8193"));
  EXPECT_THAT(why(Input({1, 1, 1, 6145}).Convolve({})), HasSubstr("convolution buffer"));
  EXPECT_THAT(why(Input(small).Pool({{33}, {2}}, Padding::kValid)), HasSubstr("side of 33"));
}

TEST(Limits, AHugeNetworkIsRefusedBeforeItIsBuilt) {
  EXPECT_ERROR(Compile(Input({300000, 1, 1, 1}).Convolve({}).graph()), "limit of 262144 tasks");
  EXPECT_ERROR(Compile(Input({1, 9000, 8000, 1}).Convolve({.channels = 1}).graph()),
               "limit of 2048 MiB");
}

}  // namespace
}  // namespace rocket
