// SPDX-License-Identifier: MIT
// What the compiler and the runtime do for speed must not change a result.
#include <set>

#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/branching.h"
#include "userspace/lab/evidence/patch.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/fixed_tiling.h"
#include "userspace/npu/rk3576/decoder.h"
#include "userspace/program/estimate.h"
#include "userspace/program/saved.h"
#include "userspace/program/verify.h"
#include "userspace/runtime/pipeline.h"
#include "userspace/runtime/random_layers.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

const CompileOptions kReuse{.reuse_memory = true};

std::vector<Bytes> RunOn(const std::string& name, Program program, uint64_t seed = 1) {
  const auto sim = OpenDevice(name);
  PoisonedDevice device(*sim, seed);
  Session session(device, std::move(program));
  return session.Run(NoiseInputs(Select(session.program().tensors, session.program().inputs), 1));
}

TEST(FirstLayers, AreWithinOneInEachFormAlsoFromAFile) {
  std::set<std::string> routes;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = AnyFirstLayer(seed);
    // The cost model always finds something quicker than the direct form.
    const bool tuned = seed % 10 != 0;
    const Program program =
        DecodeProgram(EncodeProgram(Compile(graph, {.tuned = tuned})), DecoderFor);
    routes.insert(program.placements[0].route);
    ExpectWithinOne(ScoreOnSim(graph, program));
    EXPECT_TRUE(RunOn("sim", Compile(graph, {.reuse_memory = true, .tuned = tuned})) ==
                RunOn("sim", program, 2));
  }
  EXPECT_THAT(routes, testing::IsSupersetOf({"directly", "on the packed image",
                                             "with each window laid out as channels",
                                             "with each window's columns laid out as channels"}));
}

TEST(FirstLayers, TakeTheirBytesFromBeforeAChangeOfType) {
  for (const int zero_point : {0, 127, 128}) {
    Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 32, 32, 3}, zero_point)
                      .Convolve({.window = SquareWindow(3, 2)})
                      .graph();
    Tensor given = graph.tensors[graph.inputs[0]];
    given.type = DataType::kUint8;
    given.quantization.zero_points = {zero_point};
    const TensorId converted = std::exchange(graph.inputs[0], graph.Add(given));
    graph.operators.insert(graph.operators.begin(), {Convert{}, graph.inputs, {converted}});
    const Program program = Compile(graph);
    EXPECT_TRUE(program.placements[0].folded);
    ExpectWithinOne(ScoreOnSim(graph, program));
  }
}

TEST(Fusion, KeepsAnAddWithinOneAndATableExact) {
  int adds = 0, rounded = 0, tables = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    BranchingNetwork net(seed, random.Flip() ? DataType::kInt8 : DataType::kUint8);
    const auto activation = [&] {
      return random.Between(0, 4) > 0 ? Activation::kNone : Activation::kRelu6;
    };
    const LayerSpec layer{.channels = random.Between(1, 80),
                          .window = SquareWindow(random.Between(1, 3)),
                          .scale_spread = 1 + 9.0 * random.Flip(),
                          .activation = activation()};
    const TensorId x = net.Input({random.Between(1, 2), 5, 7, layer.channels});
    const TensorId other = net.Input(net.shape(x)), own = net.Convolve(x, layer);
    const TensorId sum = net.Map(Binary{Binary::Function::kAdd, activation()}, {own, other});
    const TensorId bent = net.Map(Unary{Unary::Function::kHardSwish}, {net.Convolve(sum, layer)});
    Graph graph = net.Finish({net.Join({bent, x}), sum});
    // The convolution saturates often or never, and the sum hides that or does not.
    const auto scale = [&](TensorId id) -> float& {
      return graph.tensors[id].quantization.scales[0];
    };
    scale(own) *= std::exp2(random.Between(-2, 4));
    graph.tensors[sum].quantization.zero_points = graph.tensors[own].quantization.zero_points;
    scale(sum) = scale(own) * std::exp2(1.5 * random.Fraction() - 1.2);
    scale(other) = scale(own) * std::exp2(1 - 6 * random.Fraction());
    CompileOptions options{static_cast<ChannelForm>(seed % 3)};
    if (seed % 2 == 0) options.Forbid({Form::kRoundedAdd});
    const Program whole = Compile(graph, options);
    ExpectWithinOne(ScoreOnSim(graph, whole));
    options.reuse_memory = true;
    const Program fused = Compile(graph, options);
    EXPECT_TRUE(RunOn("sim", fused) == RunOn("sim", whole, 2));
    for (const TaskFields& task : DecodeTasks(fused)) {
      if (!task.Target(hw::rk3576::dpu_rdma::kEwAddress) || seed % 2 == 1) continue;
      EXPECT_EQ(task.Whole(hw::rk3576::dpu::kBnBypass), 0x903u);
      EXPECT_THAT((std::array{task[hw::rk3576::dpu::kClampMin], task[hw::rk3576::dpu::kEwMin],
                              task[hw::rk3576::dpu::kOutputMin]}),
                  testing::Each(INT32_MIN));
      EXPECT_THAT((std::array{task[hw::rk3576::dpu::kClampMax], task[hw::rk3576::dpu::kEwMax],
                              task[hw::rk3576::dpu::kOutputMax]}),
                  testing::Each(INT32_MAX));
    }
    adds += whole.placements[0].folded;
    rounded += fused.placements[0].folded && !whole.placements[0].folded;
    tables += fused.placements[2].folded;
  }
  EXPECT_GT(adds, 15);
  EXPECT_GT(rounded, 25);
  EXPECT_GT(tables, 120);
}

TEST(Tilings, AreNeverSlowerThanPlainOnesAndGiveTheSameBytesOnTwoCores) {
  int halved = 0, reusing = 0;
  for (uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const int channels = random.Between(16, 150);
    const bool depthwise = seed % 3 == 0;
    const Graph graph =
        SyntheticNetwork(
            seed, DataType::kInt8,
            {random.Between(1, 2), random.Between(20, 70), random.Between(60, 200), channels}, 100)
            .Convolve({.channels = depthwise ? channels : random.Between(8, seed % 2 ? 70 : 16),
                       .window = seed % 2 ? SquareWindow(random.Between(1, 5), random.Between(1, 2))
                                          : Window{{random.Between(3, 7)}, {1, 5}},
                       .depthwise = depthwise,
                       .scale_spread = 4})
            .graph();
    const Program one = Compile(graph, kReuse),
                  plain = Compile(graph, CompileOptions(kReuse).KeepPlain());
    EXPECT_LE(cost::Estimate(one, DecoderFor, hw::DefaultChip().rates.default_mhz).time,
              cost::Estimate(plain, DecoderFor, hw::DefaultChip().rates.default_mhz).time + 0.5);
    reusing += std::ranges::any_of(DecodeTasks(one), [](const TaskFields& task) {
      return task[hw::rk3576::cna::kKeepRows] != 0;
    });
    const std::vector<Bytes> expected = RunOn("sim", one);
    EXPECT_TRUE(RunOn("sim:arithmetic=scalar", one) == expected);
    const Program halves = DecodeProgram(
        EncodeProgram(Compile(graph, {.reuse_memory = true, .cores = Cores::kLayers})), DecoderFor);
    EXPECT_LE(cost::Estimate(halves, DecoderFor, hw::DefaultChip().rates.default_mhz).time,
              cost::Estimate(one, DecoderFor, hw::DefaultChip().rates.default_mhz).time * 1.05);
    halved += halves.steps.size() > one.steps.size();
    EXPECT_TRUE(RunOn("sim", halves) == expected);

    const auto sim = OpenDevice("sim");
    Session second(*sim, Compile(graph, {.reuse_memory = true, .cores = Cores::kFrames}), 1);
    EXPECT_TRUE(second.Run(NoiseInputs(graph, 1)) == expected);
  }
  EXPECT_GT(halved, 5);
  EXPECT_GT(reusing, 2);
}

// The limits are those of the vendor's programs.
TEST(KeptRows, HaveTheVendorsAreaAndWeightsThatStayInTheBuffer) {
  namespace cna = hw::rk3576::cna;
  int keeping = 0;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    for (const TaskFields& task : DecodeTasks(Compile(AnyBlock(seed), kReuse))) {
      if (!task[cna::kContinuesReuse] && !task[cna::kKeepRows]) continue;
      keeping += task[cna::kKeepRows];
      EXPECT_EQ(task[cna::kContinuesReuse], 1);
      EXPECT_EQ(task[cna::kFeatureGranules], 5120);
      EXPECT_LE(task[cna::kWeightBytes], 20736);
    }
  }
  EXPECT_GT(keeping, 20);
}

TEST(KeptRows, BesideWeightsThatStreamAreSuspectButRunFromAFile) {
  const Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 6, 8, 128}, 100)
                          .Convolve({.channels = 192, .window = SquareWindow(3)})
                          .graph();
  const Program old = CompileWithPlan(graph, {}, {48, 48, false, true, {{0, {{0}, {3}}}}});
  EXPECT_ERROR(Verify(old, DecoderFor), "more weights than the buffer holds");
  const Program loaded = DecodeProgram(EncodeProgram(old), DecoderFor);
  EXPECT_THAT(loaded.warnings, testing::ElementsAre(testing::HasSubstr("compile the model again")));
  ExpectWithinOne(ScoreOnSim(graph, loaded));
}

TEST(Plain, UsesNoClampsAndChainsNoTable) {
  int tables = 0;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    BranchingNetwork net(seed, AnyType(random));
    const TensorId x = net.Input({1, 5, 7, 24});
    const TensorId y = net.Convolve(
        x, {.channels = 24, .depthwise = random.Flip(), .activation = AnyActivation(random)});
    const Graph graph =
        net.Finish({net.Map(Binary{Binary::Function::kAdd, AnyActivation(random)}, {x, y})});
    const Program program = Compile(graph, CompileOptions().KeepPlain());
    EXPECT_TRUE(program.placements[0].on_npu());
    ExpectWithinOne(ScoreOnSim(graph, program));
    for (const TaskFields& task : DecodeTasks(program)) {
      EXPECT_EQ(task.Whole(hw::rk3576::dpu::kBnBypass), 0x903u);
      if (task.table_entries().empty()) continue;
      ++tables;
      for (const Step& step : program.steps) {
        const auto* npu = std::get_if<NpuStep>(&step);
        EXPECT_TRUE(npu == nullptr || !npu->chained);
      }
    }
  }
  EXPECT_GT(tables, 20);
}

TEST(Halves, RunOnBothCoresAndMustLieApart) {
  const Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 32, 32, 128}, 100)
                          .Convolve({.channels = 128, .window = SquareWindow(3)})
                          .graph();
  Program program = Compile(graph, {.cores = Cores::kLayers});
  const auto sim = OpenDevice("sim");
  Session session(*sim, program);
  session.Run(NoiseInputs(graph, 1));
  EXPECT_THAT(session.jobs(), testing::ElementsAre(testing::Field(&JobResult::core, 0),
                                                   testing::Field(&JobResult::core, 1)));
  std::get<NpuStep>(program.steps[2]).tasks.push_back(TasksOf(program)[0]);
  EXPECT_ERROR(Verify(program, DecoderFor), "cannot run beside");
}

TEST(Estimate, CountsWhatAWorkedExampleMoves) {
  const Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 48}, 100)
                          .Convolve({.channels = 64, .window = SquareWindow(3), .scale_spread = 2})
                          .graph();
  const cost::Traffic traffic = cost::Estimate(Compile(graph), DecoderFor, 786).traffic;
  EXPECT_EQ(traffic.direct_macs, 64 * 9 * 64 * 64);
  EXPECT_EQ(traffic.weight_bytes, 9 * 48 * 64 + 8 * 64 + 4);
  EXPECT_EQ(traffic.read_bytes, 64 * 48);
  EXPECT_EQ(traffic.written_bytes, 64 * 64);
}

TEST(Pipeline, KeepsOrderAndNamesEachMisuse) {
  const Graph graph = RandomNetwork(5, 12);
  const auto sim = OpenDevice("sim");
  Model model(graph, kReuse);
  model.Load(*sim);
  EXPECT_ERROR(Pipeline(model, 0), "1 to 16 frames");
  Pipeline pipeline(model, 3);
  const auto push = [&](uint64_t seed) {
    const std::vector<Bytes> inputs = NoiseInputs(graph, seed);
    pipeline.Push(std::vector<ByteView>(inputs.begin(), inputs.end()));
  };
  EXPECT_ERROR(pipeline.Pop([](std::span<const ByteView>) {}), "is empty");
  EXPECT_ERROR(pipeline.Push({}), "sizes");
  for (const uint64_t seed : {0, 1, 2}) push(seed);
  EXPECT_ERROR(push(3), "is full");
  for (uint64_t seed = 0; seed < 10; push(3 + seed++)) {
    pipeline.Pop([&](std::span<const ByteView> outputs) {
      EXPECT_TRUE(ToBytes(outputs[0]) == Session(model).Run(NoiseInputs(graph, seed))[0]) << seed;
    });
  }
}

}  // namespace
}  // namespace rocket
