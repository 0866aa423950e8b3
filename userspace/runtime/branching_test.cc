// SPDX-License-Identifier: MIT
// Networks that fork and join: their routes, their memory, and their saved form.
#include "userspace/ir/branching.h"

#include <set>
#include <thread>

#include "userspace/ir/validate.h"
#include "userspace/npu/chips.h"
#include "userspace/program/estimate.h"
#include "userspace/program/host_memory.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

const CompileOptions kReuse{.reuse_memory = true};

int Cases() {
  const char* const asked = std::getenv("ROCKET_RANDOM_CASES");
  return asked != nullptr ? std::stoi(asked) : 150;
}

std::vector<Bytes> RunPoisoned(Program program, const std::vector<Bytes>& inputs, uint64_t seed) {
  const auto sim = OpenDevice("sim");
  PoisonedDevice device(*sim, seed);
  Session session(device, std::move(program), seed % 2);
  // A second run finds what the first has left.
  session.Run(NoiseInputs(Select(session.program().tensors, session.program().inputs), ~seed));
  return session.Run(inputs);
}

size_t Tasks(const Program& program) {
  size_t tasks = 0;
  for (const Placement& placement : program.placements) tasks += placement.tasks;
  return tasks;
}

TEST(RandomNetworks, AreWithinOneAndTheSameWithReusedMemoryAndFromAFile) {
  std::set<std::string> routes;
  for (int seed = 0; seed < Cases(); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomNetwork(seed, 2 + seed % 20);
    Validate(graph);
    CompileOptions options{static_cast<ChannelForm>(std::min(seed % 5, 2))};
    if (seed % 4 == 3) options.KeepPlain();
    options.target.completes_pooling = seed % 7 != 0;
    if (seed % 11 == 0) options.Forbid({Form::kChainedTable});
    const Program whole = Compile(graph, options);
    ExpectWithinOne(ScoreOnSim(graph, whole));
    for (const Placement& placement : whole.placements) {
      if (!placement.folded) routes.insert(placement.route);
    }

    options.reuse_memory = true;
    options.cores = static_cast<Cores>(seed % 3);
    const Bytes file = EncodeProgram(Compile(graph, options));
    const Program loaded = DecodeProgram(ToBytes(file), DecoderFor);
    EXPECT_TRUE(EncodeProgram(loaded) == file);
    const std::vector<Bytes> inputs = NoiseInputs(graph, seed);
    EXPECT_TRUE(RunPoisoned(loaded, inputs, seed + 1) == RunPoisoned(whole, inputs, seed));
  }
  EXPECT_GE(routes.size(), 13u);
}

// The operators between the two are fused only where memory is reused.
TEST(Fusion, OfADistantAddDoesNotDependOnThatOfOthers) {
  for (int pairs = 29; pairs < 35; ++pairs) {
    BranchingNetwork net(pairs, DataType::kInt8);
    TensorId latest = net.Input({1, 6, 6, 32});
    const TensorId early = net.Convolve(latest, {});
    for (int i = 0; i < pairs; ++i)
      latest = net.Map(Unary{Unary::Function::kHardSwish}, {net.Convolve(latest, {})});
    const Graph graph = net.Finish({net.Map(Binary{Binary::Function::kAdd}, {early, latest})});
    const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
    EXPECT_TRUE(RunPoisoned(Compile(graph, kReuse), inputs, 1) ==
                RunPoisoned(Compile(graph), inputs, 1))
        << pairs;
  }
}

TEST(Joins, HaveAResizeRequantiseBeforeItEnlarges) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId small = net.Convolve(net.Input({1, 8, 8, 32}), {});
  const Resize twice{false, {0, 0.5}, {0, 0.5}};
  const TensorId other = net.Input({1, 16, 16, 32}),
                 large = net.Move(twice, small, net.shape(other));
  const Graph graph = Simplify(net.Finish({net.Convolve(net.Join({other, large}), {})}));
  const Operator& join = graph.operators[2];
  EXPECT_TRUE(SameEncoding(graph.tensors[large], graph.tensors[join.output()]));
  EXPECT_FALSE(SameEncoding(graph.tensors[small], graph.tensors[join.output()]));
  ExpectWithinOne(ScoreOnSim(graph, Compile(graph)));
}

TEST(Joins, OnTheHostFindTheirPartsInPlaceWhereEachIsOneRun) {
  for (const int axis : {1, 2}) {
    Graph graph;
    const Tensor part{"part", DataType::kFloat32, {1, 3, 5}};
    const auto join = [&](const std::vector<TensorId>& parts) {
      Tensor joined = part;
      joined.shape[axis] = 0;
      for (const TensorId id : parts) joined.shape[axis] += graph.tensors[id].shape[axis];
      return graph.Combine(Concatenate{axis}, parts, joined);
    };
    const TensorId x = graph.inputs.emplace_back(graph.Add(part));
    const TensorId negated = graph.Apply(Unary{Unary::Function::kNegate}, x, part);
    const TensorId inner = join({x, negated, negated});
    graph.outputs = {join({negated, inner}), inner};
    const Program program = Compile(graph, kReuse);
    const std::vector<int64_t> offsets = PlanHostMemory(program).offsets;
    EXPECT_EQ(offsets[negated] == offsets[graph.outputs[0]] + 2 * 60, axis == 1);
    const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
    EXPECT_EQ(RunPoisoned(program, inputs, 1),
              RunGraph(graph, std::vector<ByteView>{inputs[0]}, reference::Evaluate));
  }
}

// Returns how many pairs of jobs run at once, and expects the bytes of one core, but sooner.
size_t PairsOnTwoCores(const Graph& graph) {
  const Program one = Compile(graph),
                two = Compile(graph, {.reuse_memory = true, .cores = Cores::kLayers});
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  EXPECT_TRUE(RunPoisoned(two, inputs, 2) == RunPoisoned(one, inputs, 1));
  EXPECT_LE(cost::Estimate(two, DecoderFor, 500).time, cost::Estimate(one, DecoderFor, 500).time);
  return std::ranges::count_if(two.steps, [](const Step& step) {
    return std::holds_alternative<NpuStep>(step) && std::get<NpuStep>(step).beside;
  });
}

TEST(TwoCores, JoinOnlyWhereOneReadsWhatTheOtherWrote) {
  const auto pairs = [](int side, int channels, int second_kernel) {
    BranchingNetwork net(1, DataType::kInt8);
    const TensorId first = net.Convolve(net.Input({1, side, side, channels}),
                                        {.channels = channels, .window = SquareWindow(3, 1)});
    return PairsOnTwoCores(net.Finish(
        {net.Convolve(first, {.channels = channels, .window = SquareWindow(second_kernel, 1)})}));
  };
  EXPECT_EQ(pairs(48, 128, 1), 1u);
  EXPECT_EQ(pairs(48, 128, 3), 2u);
  EXPECT_EQ(pairs(4, 16, 3), 0u);
  // So few rows are not worth fetching all the weights twice, so the cores split the channels.
  EXPECT_EQ(pairs(7, 512, 3), 2u);
}

TEST(TwoCores, ShareLayersWithTablesAndResidualAdds) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 48, 48, 128});
  const TensorId bent = net.Map(Unary{Unary::Function::kHardSwish},
                                {net.Convolve(x, {.channels = 128, .window = SquareWindow(3, 1)})});
  const TensorId sum =
      net.Map(Binary{Binary::Function::kAdd}, {net.Convolve(bent, {.channels = 128}), x});
  EXPECT_GT(PairsOnTwoCores(net.Finish({sum})), 0u);
}

// Cut by rows, each of these small layers would need a join of its own.
TEST(TwoCores, TakeABranchEach) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Input({1, 12, 12, 64});
  std::vector<TensorId> ends{x, x};
  for (int depth = 0; depth < 6; ++depth) {
    for (TensorId& end : ends)
      end = net.Convolve(end, {.channels = 64, .window = SquareWindow(3, 1)});
  }
  EXPECT_EQ(PairsOnTwoCores(net.Finish(ends)), 1u);
}

TEST(TwoCores, GiveOneCoresBytesForRandomBlocksOfLargeLayers) {
  size_t pairs = 0;
  for (int seed = 0; seed < 16; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    BranchingNetwork net(seed, DataType::kInt8);
    const int channels = 16 * random.Between(2, 5);
    std::vector ids{net.Input({random.Between(1, 2), random.Between(20, 41), 48, channels})};
    const auto any = [&] { return ids[std::max<int>(ids.size() - random.Between(1, 3), 0)]; };
    while (ids.size() < 12) {
      const int kind = random.Between(0, 5), side = random.Flip() ? 1 : 3;
      const TensorId first = any(), second = any();
      const LayerSpec layer{
          .channels = channels, .window = SquareWindow(side, 1), .depthwise = kind == 0};
      ids.push_back(kind == 5 ? net.Map(Binary{Binary::Function::kAdd}, {first, second})
                    : kind == 4
                        ? net.Map(Unary{Unary::Function::kHardSwish}, {first})
                        : net.Convolve(kind == 3 ? net.Join({first, second}) : first, layer));
    }
    pairs += PairsOnTwoCores(net.Finish({ids.back(), ids[ids.size() / 2]}));
  }
  EXPECT_GT(pairs, 16u);
}

// Compile() fails if a task uses a Form that is forbidden, so each stand-in must have been taken.
TEST(RandomNetworks, AreWithinOneWithoutAnyOneForm) {
  for (const FormDef& def : AllForms()) {
    for (int seed = 0; seed < 4; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", def.name, seed));
      const Graph graph = RandomNetwork(4 * static_cast<int>(def.form) + seed, 12);
      ExpectWithinOne(ScoreOnSim(graph, Compile(graph, CompileOptions().Forbid({def.form}))));
    }
  }
}

TEST(Routes, JoiningAndSplittingWholeGroupsCopiesNothing) {
  BranchingNetwork net(1, DataType::kInt8);
  const TensorId x = net.Convolve(net.Input({1, 6, 6, 8}), {.channels = 64});
  const TensorId halves[] = {net.Channels(x, 0, 32), net.Channels(x, 32, 32)};
  const TensorId joined = net.Join({halves[0], halves[1], net.Convolve(halves[1], {})});
  const Graph graph = net.Finish({net.Convolve(joined, {})});
  const Program program = Compile(graph);
  EXPECT_EQ(Tasks(program), 3u);
  EXPECT_EQ(program.steps.size(), 3u);
  ExpectWithinOne(ScoreOnSim(graph, program));
}

TEST(Routes, PaddingAndSiluCostNoStepOfTheirOwn) {
  BranchingNetwork net(1, DataType::kUint8);
  const TensorId padded =
      net.Move(Pad{{0, 1, 1, 0}, Shape(4, 1)}, net.Input({1, 6, 6, 8}), {1, 8, 8, 8});
  const TensorId x = net.Convolve(padded, {.window = SquareWindow(3), .padding = Padding::kValid});
  const TensorId gate = net.Map(Unary{Unary::Function::kSigmoid}, {x});
  const Graph graph = net.Finish({net.Map(Binary{Binary::Function::kMultiply}, {x, gate})});
  const Program program = Compile(graph);
  EXPECT_EQ(program.placements[0].route, "as part of operator 1");
  EXPECT_EQ(program.placements[2].route, "as part of operator 3");
  EXPECT_EQ(program.placements[3].route, "through a lookup table");
  ExpectWithinOne(ScoreOnSim(graph, program));
}

Graph Residual(int blocks) {
  BranchingNetwork net(1, DataType::kInt8);
  TensorId x = net.Convolve(net.Input({1, 16, 16, 32}), {});
  for (int i = 0; i < blocks; ++i)
    x = net.Map(Binary{Binary::Function::kAdd}, {x, net.Convolve(x, {})});
  return net.Finish({x});
}

int64_t ActivationBytes(const Program& program) {
  int64_t bytes = 0;
  for (const BufferPlan& buffer : program.buffers)
    bytes += buffer.constants.empty() ? buffer.size : 0;
  return bytes;
}

TEST(Memory, DoesNotGrowWithDepthAndNeedsNoFill) {
  const Program program = Compile(Residual(40), kReuse);
  // A block's input, its branch and their sum, and a fourth plane to spare.
  EXPECT_LE(ActivationBytes(program), 4 * 16 * 16 * 32);
  EXPECT_GT(ActivationBytes(Compile(Residual(40))), 40 * 16 * 16 * 32);
  EXPECT_TRUE(program.fills.empty());
  EXPECT_ERROR(Session(*OpenDevice("sim"), program).ReadTensor(3), "is reused");
}

TEST(Memory, SessionsShareTheWeightsAndNothingElse) {
  class Counting : public ForwardingDevice {
   public:
    using ForwardingDevice::ForwardingDevice;
    std::unique_ptr<Buffer> CreateBuffer(size_t size) override {
      bytes += size;
      return ForwardingDevice::CreateBuffer(size);
    }
    size_t bytes = 0;
  };
  const auto sim = OpenDevice("sim");
  Counting device(*sim);
  const Graph graph =
      SyntheticNetwork(1, DataType::kInt8, {1, 2, 2, 512}, 3).Convolve({.channels = 512}).graph();
  const auto loaded = std::make_shared<LoadedProgram>(device, Compile(graph, kReuse));
  const size_t weights = std::exchange(device.bytes, 0);
  EXPECT_GE(weights, 512u * 512);
  std::vector<std::unique_ptr<Session>> sessions(4);
  for (auto& session : sessions) session = std::make_unique<Session>(loaded);
  EXPECT_LT(device.bytes, weights / 4);

  std::vector<std::jthread> threads;
  for (size_t i = 0; i < sessions.size(); ++i) {
    const std::vector<Bytes> inputs = NoiseInputs(graph, i),
                             alone = RunPoisoned(Compile(graph), inputs, i);
    threads.emplace_back([=, session = sessions[i].get()] {
      for (int run = 0; run < 20; ++run) EXPECT_TRUE(session->Run(inputs) == alone);
    });
  }
}

}  // namespace
}  // namespace rocket
