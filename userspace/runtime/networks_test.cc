// SPDX-License-Identifier: MIT
// Compiler, runtime and sim together, on seeded random networks.
#include "userspace/frontends/tflite/tflite.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/chips.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

constexpr ChannelForm kForms[] = {ChannelForm::kPadded, ChannelForm::kTrueCount};

// The ends of the range are where the arithmetic has its special cases.
int AnyZeroPoint(Random& random) {
  return random.Between(0, 3) == 0 ? 255 * random.Flip() : random.Between(0, 255);
}

SyntheticNetwork AnyInput(Random& random, Shape shape) {
  return {random.Next(), random.Flip() ? DataType::kInt8 : DataType::kUint8, std::move(shape),
          AnyZeroPoint(random)};
}

LayerSpec AnyLayer(Random& random, const Graph& graph) {
  const Tensor& input = graph.tensors[graph.outputs[0]];
  LayerSpec spec{.window = {{random.Between(1, 5), random.Between(1, 3)},
                            {random.Between(1, 5), random.Between(1, 3)}},
                 .depthwise = random.Between(0, 2) == 0,
                 .weight_zero_point = AnyZeroPoint(random),
                 .output_zero_point = AnyZeroPoint(random),
                 .scale_spread = random.Flip() ? 1.0 : random.Between(2, 100),
                 .activation = static_cast<Activation>(random.Between(0, 3))};
  spec.channels = spec.depthwise ? input.channels() : random.Between(1, 100);
  const bool fits = spec.window.y.kernel <= input.height() && spec.window.x.kernel <= input.width();
  if (fits && random.Flip()) spec.padding = Padding::kValid;
  return spec;
}

// Returns the number of tasks.
size_t ExpectRightOnNpu(const Graph& graph, const CompileOptions& options) {
  const Program program = Compile(graph, options);
  size_t tasks = 0;
  for (const Placement& placement : program.placements) {
    EXPECT_TRUE(placement.on_npu()) << placement.why_cpu;
    tasks += placement.tasks;
  }
  ExpectWithinOne(ScoreOnSim(graph, program));
  return tasks;
}

TEST(Networks, ChainsOfAnyConvolutionsMatchTheReference) {
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network = AnyInput(random, {random.Between(1, 2), random.Between(1, 14),
                                                 random.Between(1, 14), random.Between(1, 70)});
    for (int i = 0; i < 3; ++i) network.Convolve(AnyLayer(random, network.graph()));
    ExpectRightOnNpu(network.graph(), {kForms[seed % 2]});
  }
}

TEST(Networks, TheLastLaneGivesTheSameResults) {
  for (int seed = 0; seed < 50; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network =
        AnyInput(random, {1, random.Between(1, 14), 9, random.Between(1, 70)});
    network.Convolve(AnyLayer(random, network.graph()));
    Program program = Compile(network.graph());
    for (Step& step : program.steps) {
      auto* npu = std::get_if<NpuStep>(&step);
      for (Task& task : npu != nullptr ? std::span(npu->tasks) : std::span<Task>())
        DecoderFor(*program.chip).MoveToLane(task, program.chip->cores - 1);
    }
    ExpectWithinOne(ScoreOnSim(network.graph(), program));
  }
}

TEST(Networks, ADeviceRefusesAProgramForAnotherChip) {
  hw::Chip other = hw::DefaultChip();
  other.name = "RK0000";
  const Program program{.chip = &other};
  EXPECT_ERROR(Session(*OpenDevice("sim"), program),
               "the tasks are for the RK0000, but sim is an RK");
}

TEST(Networks, AnAverageBecomesAConvolutionWhereTheDriverCannotEndIt) {
  class Mainline : public ForwardingDevice {
   public:
    explicit Mainline(Device& inner) : ForwardingDevice(inner), info_(inner.info()) {
      info_.completes_pooling = false;
    }
    const DeviceInfo& info() const override { return info_; }

   private:
    DeviceInfo info_;
  };
  const auto sim = OpenDevice("sim");
  Mainline device(*sim);
  const Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 4, 4, 16}, 0)
                          .Pool(SquareWindow(2, 2), Padding::kValid)
                          .graph();
  EXPECT_ERROR(Session(device, Compile(graph)), "would time a pooling task out");
  EXPECT_EQ(Compile(graph, OptionsFor(device)).placements[0].route, "as a depthwise convolution");
  EXPECT_EQ(Compile(graph, OptionsFor(*sim)).placements[0].route, "directly");
}

TEST(Networks, TheFloorFormWithItsLiftMatchesTheReference) {
  for (int seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network = AnyInput(random, {1, 6, 7, random.Between(1, 70)});
    for (int i = 0; i < 2; ++i) network.Convolve(AnyLayer(random, network.graph()));
    ExpectRightOnNpu(network.graph(), {kForms[seed % 2], OutputForm::kFloorWithLift});
  }
}

TEST(Networks, RowWindowsMatchTheReference) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network = AnyInput(
        random, {1, random.Between(50, 70), random.Between(500, 700), random.Between(1, 5)});
    LayerSpec spec = AnyLayer(random, network.graph());
    spec.window.x.stride = 7;
    spec.window.y.stride = random.Between(1, 7);
    if (!spec.depthwise) spec.channels = random.Between(1, 40);
    EXPECT_GT(ExpectRightOnNpu(network.Convolve(spec).graph(),
                               CompileOptions{kForms[seed % 2]}.KeepPlain()),
              1u);
  }
}

TEST(Networks, LayersAtTheHardwaresLimitsMatchTheReference) {
  const std::pair<Shape, LayerSpec> cases[] = {
      {{1, 2, 2, 6144}, {.channels = 70}},
      {{1, 4, 4, 540}, {.channels = 130, .window = SquareWindow(3), .scale_spread = 30}},
      {{1, 2, 1, 8}, {.channels = 4200}},
      {{1, 1, 1, 4096}, {.channels = 1700}},
      {{1, 2, 8192, 3}, {.channels = 3}},
      {{1, 13000, 1, 3}, {.channels = 3, .window = {{3, 1}}}},
      {{1, 40, 5, 3}, {.channels = 5, .window = {{32, 7}, {2, 1}}}},
      {{1, 3, 40, 3}, {.channels = 5, .window = {{1, 1}, {32, 7}}}},
      {{1, 2, 2, 8300}, {.channels = 8300, .window = SquareWindow(5), .depthwise = true}},
      {{1, 5, 700, 300}, {.channels = 300, .window = SquareWindow(3, 2), .depthwise = true}}};
  Random random(1);
  for (const auto& [shape, spec] : cases) {
    SCOPED_TRACE(Describe(shape));
    const Graph graph = AnyInput(random, shape).Convolve(spec).graph();
    for (const ChannelForm form : kForms) ExpectRightOnNpu(graph, {form});
  }
}

TEST(Networks, PoolsMatchTheReferenceOnEitherSide) {
  int on_npu = 0;
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Window window{{random.Between(1, 9), random.Between(1, 5)},
                        {random.Between(1, 9), random.Between(1, 5)}};
    SyntheticNetwork network = AnyInput(random, {random.Between(1, 2), random.Between(9, 20),
                                                 random.Between(9, 20), random.Between(1, 50)});
    network.Pool(window, seed % 4 ? Padding::kValid : Padding::kSame);
    const Graph graph = network.Convolve({.channels = 3, .weight_zero_point = 90}).graph();
    CompileOptions options{kForms[random.Flip()]};
    if (seed % 8 == 0) options.Forbid({Form::kFp16ToInt8});
    const Program program = Compile(graph, options);
    on_npu += program.placements[0].on_npu();
    ExpectWithinOne(ScoreOnSim(graph, program));
  }
  EXPECT_GE(on_npu, 150);
  EXPECT_LT(on_npu, 200);
}

TEST(Networks, DeclinedConvolutionsAreExactOnTheCpu) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network = AnyInput(random, {2, 12, 11, 5}).Convolve({.channels = 6});
    LayerSpec spec = AnyLayer(random, network.graph());
    spec.padding = Padding::kSame;
    spec.window.y = {random.Between(2, 4), random.Between(8, 9), random.Between(1, 3)};
    if (spec.depthwise) spec.channels *= random.Between(1, 3);
    const Graph graph = network.Convolve(spec).Convolve({}).graph();
    const Program program = Compile(graph);
    ASSERT_TRUE(program.placements[1].declined);
    const auto layers = ScoreOnSim(graph, program);
    ExpectWithinOne(layers);
    EXPECT_EQ(layers[1].score.LargestDifference(), 0);
  }
}

// Scales and biases far from what training gives may go to the CPU, but never go wrong.
TEST(Networks, ExtremeScalesAndBiasesStayWithinOne) {
  int on_npu = 0;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    SyntheticNetwork network = AnyInput(random, {1, 5, 5, random.Between(1, 8)});
    Graph graph = network.Convolve(AnyLayer(random, network.graph())).graph();
    const int shared = random.Between(-30, 24);
    for (float& scale : graph.tensors[1].quantization.scales) {
      scale = std::ldexp(scale, shared - random.Flip() * random.Between(0, 20));
    }
    Store<int32_t>(graph.tensors[2].data.Edit(), 0,
                   static_cast<int32_t>(random.Next()) >> seed % 24);
    const Program program = Compile(graph);
    on_npu += program.placements[0].on_npu();
    ExpectWithinOne(ScoreOnSim(graph, program));
  }
  EXPECT_GT(on_npu, 100);
}

TEST(Networks, BranchesAndSeveralInputsShareOneSubmit) {
  Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 5, 5, 32}, 9).Convolve({}).graph();
  const Operator first = graph.operators[0];
  graph.inputs.push_back(graph.Add(graph.tensors[0]));
  for (const TensorId source : {graph.inputs[1], first.output(), graph.inputs[0]}) {
    graph.outputs.push_back(graph.Apply(first.kind, source, graph.tensors[first.output()]));
  }
  const auto device = OpenDevice("sim");
  Session session(*device, Compile(graph));
  ExpectWithinOne(ScoreLayers(graph, session, {NoiseInputs(graph, 1)}));
  EXPECT_EQ(session.jobs().size(), 1u);
  const std::vector<Bytes> outputs = session.Run(NoiseInputs(graph, 2));
  EXPECT_EQ(outputs[3], outputs[0]);
  EXPECT_EQ(outputs[2], session.ReadTensor(graph.outputs[2]));
}

TEST(Networks, ADamagedModelFileIsRefusedOrRuns) {
  const Bytes file = WriteTflite(SyntheticNetwork(1, DataType::kInt8, {1, 6, 6, 2}, 20)
                                     .Convolve({.channels = 3, .scale_spread = 3})
                                     .Convolve({3, SquareWindow(3), Padding::kSame, true})
                                     .Pool(SquareWindow(2, 2), Padding::kValid)
                                     .graph());
  Random random(1);
  int ran = 0;
  for (int i = 0; i < 4000; ++i) {
    SCOPED_TRACE(i);
    Bytes damaged = file;
    damaged[random.Between(0, damaged.size() - 1)] ^= random.Between(1, 255);
    try {
      const Graph graph = ImportTflite(std::move(damaged));
      // Every other shape follows from the input's, so a damaged one makes a sound, huge network.
      if (graph.inputs.size() == 1 && graph.tensors[graph.inputs[0]].elements() > 10000) continue;
      ExpectWithinOne(ScoreOnSim(graph, Compile(graph)));
      ++ran;
    } catch (const Error& error) {
      EXPECT_THAT(error.kind(), testing::AnyOf(ErrorKind::kInput, ErrorKind::kUnsupported))
          << error.what();
    }
  }
  EXPECT_GT(ran, 100);
}

TEST(Session, NamesAWrongInput) {
  const Graph graph = SyntheticNetwork(1, DataType::kUint8, {1, 2, 2, 3}, 0).Convolve({}).graph();
  const auto device = OpenDevice("sim");
  Session session(*device, Compile(graph));
  EXPECT_ERROR(session.Run({}), "takes 1 input(s), not 0");
  EXPECT_ERROR(session.Run({Bytes(5)}), "'input' is uint8 1x2x2x3, which is 12 bytes, not 5");
  EXPECT_ERROR(Session(*device, Compile(graph), 2), "sim has no core 2");
}

}  // namespace
}  // namespace rocket
