// SPDX-License-Identifier: MIT
// LayerNorm and RMSNorm: their accuracy in both forms, and the routing of their passes.
#include "selftests/norm_case.h"
#include "selftests/rk3576/suites.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/chips.h"
#include "userspace/program/saved.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3576 {
namespace {

using testing::HasSubstr;

const CompileOptions kOnNpu{.norm_form = NormForm::kNpu};

NormError Measure(const NormCase& one, const Program& program) {
  const auto sim = OpenDevice("sim");
  PoisonedDevice device(*sim, 1);
  Session session(device, program);
  session.Run({one.input});
  return one.ErrorIn(session);
}

// The bounds are those of an independent integer simulation of the same primitives, which gives
// them to one decimal.
TEST(NpuNorm, IsWithinTheBoundsOfItsMethod) {
  const struct {
    bool centred;
    double spread;
    NormError bound;
  } rows[] = {{false, 2, {0.3, 1.2}}, {false, 4, {0.3, 1.9}}, {false, 8, {0.4, 3.9}},
              {true, 2, {0.5, 1.9}},  {true, 4, {0.7, 2.4}},  {true, 8, {1.2, 5.9}}};
  for (const auto& [centred, spread, bound] : rows) {
    for (const int channels : {64, 768}) {
      const NormCase one({centred, 40, channels, spread});
      const Program program = Compile(one.graph, kOnNpu);
      ASSERT_EQ(program.placements[0].why_cpu, "");
      const NormError error = Measure(one, program);
      fmt::print("{} of {}, {} to 1: {:.2f} / {:.2f}\n", program.placements[0].name, channels,
                 spread, error.rms, error.most);
      EXPECT_LT(error.rms, bound.rms + 0.05);
      EXPECT_LT(error.most, bound.most + 0.05);
    }
  }
}

TEST(NpuNorm, KeepsToItsToleranceForAnyShapeAlsoFromAFile) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const NormCase one({random.Flip(), random.Between(1, 150), random.Between(12, 130),
                        1 + 5 * random.Fraction(), true, seed % 4 == 0, seed});
    const Program program = DecodeProgram(EncodeProgram(Compile(one.graph, kOnNpu)), DecoderFor);
    ASSERT_EQ(program.placements[0].why_cpu, "");
    EXPECT_LE(Measure(one, program).most, program.placements[0].tolerance);

    const auto sim = OpenDevice("sim");
    PoisonedDevice device(*sim, seed);
    const Program reusing = Compile(one.graph, {.reuse_memory = true, .norm_form = NormForm::kNpu});
    EXPECT_TRUE(Session(device, reusing).Run({one.input}) ==
                Session(device, program).Run({one.input}));
  }
}

TEST(Norm, GivesBetaForConstantRowsAndIsNotMovedByALargeMean) {
  for (const NormForm form : {NormForm::kNpu, NormForm::kHost}) {
    NormCase one({.spread = 4, .affine = true});
    const Program program = Compile(one.graph, {.norm_form = form});
    const std::span<uint8_t> rows = one.input;
    std::ranges::fill(rows.first(64), 127);
    std::ranges::fill(rows.subspan(64, 64), 128);
    for (uint8_t& value : rows.last(64)) value += 90;
    EXPECT_LE(Measure(one, program).most, form == NormForm::kHost ? 0.501 : 2.4);
  }
}

TEST(HostNorm, IsExactAndWorksInTheCubesBetweenLayers) {
  for (const bool centred : {false, true}) {
    const NormCase one({centred, 70, 40, 12, true, true});
    const Program program = Compile(one.graph);
    EXPECT_THAT(program.placements[0].why_cpu, HasSubstr("spread"));
    EXPECT_LE(Measure(one, program).most, 0.501);

    BranchingNetwork net(1, DataType::kUint8);
    const TensorId x = net.Convolve(net.Input({2, 9, 9, 8}), {.channels = 40});
    const Norm norm{centred, 1e-5, std::vector<float>(40, 1.5), std::vector<float>(40, 0.2)};
    const Graph graph = net.Finish({net.Convolve(net.Map(Softmax{}, {net.Map(norm, {x})}), {})});
    const Program between = Compile(graph);
    EXPECT_TRUE(between.placements[1].in_cubes && between.placements[2].in_cubes);
    ExpectWithinOne(ScoreOnSim(graph, between));
  }
}

TEST(Norm, TheCompilerChoosesByAccuracyAndCost) {
  const auto why_cpu = [](int tokens, int channels, double spread,
                          NormForm form = NormForm::kAuto) {
    BranchingNetwork net(1, DataType::kInt8);
    const TensorId x = net.Convolve(net.Input({1, tokens, 1, 8}), {.channels = channels});
    const Norm norm{true,
                    0,
                    std::vector<float>(channels, 1),
                    std::vector<float>(channels),
                    {{1, static_cast<float>(spread), 4}}};
    return Compile(net.Finish({net.Convolve(net.Map(norm, {x}), {})}), {.norm_form = form})
        .placements[1]
        .why_cpu;
  };
  EXPECT_EQ(why_cpu(64, 64, 2), "");
  EXPECT_THAT(why_cpu(2000, 64, 5), HasSubstr("spread 5.0 to 1"));
  EXPECT_THAT(why_cpu(197, 768, 2), HasSubstr("quicker"));
  EXPECT_EQ(why_cpu(197, 768, 5, NormForm::kNpu), "");
  EXPECT_THAT(why_cpu(2000, 64, 2, NormForm::kHost), HasSubstr("asked for"));
  EXPECT_THAT(why_cpu(8, 1300, 2, NormForm::kNpu), HasSubstr("1215 channels"));
}

class Routing : public testing::Test {
 protected:
  static Task::Relocation& Address(Task& task, const hw::Field& field) {
    return *std::ranges::find_if(task.relocations, [&](const Task::Relocation& relocation) {
      return hw::Command::FromWord(task.words[relocation.word]).offset == field.offset;
    });
  }

  // Those that compute, which a table's load does not.
  std::vector<size_t> TasksOfPass(Pass pass) {
    std::vector<size_t> found;
    const std::vector<Task>& tasks = TasksOf(program_);
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (tasks[i].role && tasks[i].role->pass == pass && tasks[i].blocks == kConvolutionBlocks)
        found.push_back(i);
    }
    return found;
  }

  void ExpectRefusedAndWrong(const Program& changed, const std::string& why) const {
    EXPECT_ERROR(Verify(changed, DecoderFor), why);
    EXPECT_ERROR(DecodeProgram(EncodeProgram(changed), DecoderFor), "task");
    EXPECT_GT(Measure(one_, changed).most, 1.9);
  }

  // So many tokens that each pass has several tiles.
  NormCase one_{{.tokens = 1000, .affine = true}};
  Program program_ = Compile(one_.graph, kOnNpu);
  const ScratchUse& use_ = program_.scratch_uses.at(0);
};

TEST_F(Routing, EachTileOfTheLastPassAndNoOtherTaskWritesTheOutput) {
  EXPECT_GE(TasksOfPass(Pass::kLast).size(), 2u);
  EXPECT_LE(Measure(one_, program_).most, 1.9);
  std::vector<Pass> passes;
  for (Task& task : TasksOf(program_)) {
    passes.push_back(task.role.value().pass);
    const BufferRef target = Address(task, dpu::kOutputAddress).target;
    EXPECT_TRUE((passes.back() == Pass::kLast ? use_.output : use_.scratch).Holds(target, 1));
  }
  EXPECT_TRUE(std::ranges::is_sorted(passes));
}

TEST_F(Routing, AnIntermediatePassSentToTheInputOrTheOutputFails) {
  for (const Pass pass : {Pass::kStatistics, Pass::kTrailing}) {
    for (const auto& [extent, name] : {std::pair(use_.input, "input"), {use_.output, "output"}}) {
      Program changed = program_;
      Address(TasksOf(changed)[TasksOfPass(pass).back()], dpu::kOutputAddress).target =
          extent.start;
      // It must stay inside its buffer, to be run.
      changed.buffers[extent.start.buffer].size += use_.scratch.size;
      ExpectRefusedAndWrong(changed, fmt::format("pass to the operator's {}", name));
    }
  }
}

TEST_F(Routing, ALastTileLeftInTheScratchFails) {
  Program changed = program_;
  Address(TasksOf(changed)[TasksOfPass(Pass::kLast)[0]], dpu::kOutputAddress).target =
      use_.scratch.start;
  ExpectRefusedAndWrong(changed, "sends the last pass to the scratch");
}

TEST_F(Routing, GammaAppliedTwiceFails) {
  Program changed = program_;
  std::vector<Task>& tasks = TasksOf(changed);
  const hw::Field& coefficients = rdma::kCoefficientAddress;
  Address(tasks[TasksOfPass(Pass::kTrailing)[0]], coefficients).target =
      Address(tasks[TasksOfPass(Pass::kLast)[0]], coefficients).target;
  ExpectRefusedAndWrong(changed, "takes gamma and beta in a trailing pass");

  Graph squared = one_.graph;
  for (float& gamma : squared.operators[0].kind.Get<Norm>().gamma) gamma *= gamma;
  EXPECT_GT(Measure(one_, Compile(squared, kOnNpu)).most, 10);
}

TEST_F(Routing, AReadOfUnwrittenScratchIsRefused) {
  for (const Pass pass : {Pass::kStatistics, Pass::kTrailing}) {
    for (const size_t task : TasksOfPass(pass)) {
      Program changed = program_;
      TasksOf(changed).erase(TasksOf(changed).begin() + task);
      // A slab that an earlier pass has used is stale, and not unwritten.
      if (Examine(changed, DecoderFor).empty()) {
        EXPECT_GT(Measure(one_, changed).most, 1.9) << task;
      } else {
        EXPECT_ERROR(Verify(changed, DecoderFor), "of the scratch, which no pass has written");
      }
    }
  }
  TasksOf(program_).erase(TasksOf(program_).begin());
  EXPECT_ERROR(Verify(program_, DecoderFor), "of the scratch, which no pass has written");
}

}  // namespace
}  // namespace rocket::selftest::rk3576
