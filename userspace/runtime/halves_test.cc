// SPDX-License-Identifier: MIT
// Float networks in fp16, against the exact reference.
#include <fmt/ranges.h>

#include "userspace/base/half.h"
#include "userspace/ir/float_network.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/half_weights.h"
#include "userspace/npu/segments.h"
#include "userspace/passes/curves.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/float_reference.h"
#include "userspace/runtime/model_session.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

const CompileOptions kAnyWork{.reuse_memory = true, .least_float_work = 1};

double ErrorOnSim(const Graph& graph, const Program& program) {
  const auto sim = OpenDevice("sim");
  PoisonedDevice device(*sim, 1);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  Session session(device, program);
  const Bytes output = session.Run(inputs)[0];
  EXPECT_FALSE(session.overflowed());
  EXPECT_TRUE(session.Run(inputs)[0] == output);
  return WorstShare(graph, inputs, output);
}

size_t SubmitsOf(const Program& program) {
  return std::ranges::count_if(program.steps,
                               [](const Step& step) { return std::get_if<NpuStep>(&step); });
}

TEST(Halves, RandomNetworksRunInOneSubmit) {
  for (int seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    const Graph graph = RandomFloatNetwork(seed, seed % 7);
    CompileOptions options = kAnyWork;
    options.reuse_memory = seed % 3 > 0;
    if (seed % 10 == 1) options.cores = Cores::kFrames;
    const Program program = Compile(graph, options);
    for (const Placement& placement : program.placements)
      EXPECT_TRUE(placement.half) << placement.name << ": " << placement.why_cpu;
    EXPECT_TRUE(SubmitsOf(program) == 1 || options.cores == Cores::kFrames);
    EXPECT_LT(ErrorOnSim(graph, program), 0.006);
  }
}

TEST(Halves, HaveStandInsForEachForm) {
  for (int seed = 0; seed < 80; ++seed) {
    Random random(seed);
    FormSet dropped;
    for (const FormDef& def : AllForms()) dropped.Add(def.form, random.Between(0, 4) == 0);
    SCOPED_TRACE(fmt::format("seed {} without {}", seed, fmt::join(dropped.Names(), ", ")));
    const Graph graph = RandomFloatNetwork(seed, 4);
    EXPECT_LT(ErrorOnSim(graph, Compile(graph, CompileOptions(kAnyWork).Forbid(dropped))), 0.006);
  }
}

TEST(Halves, LargeLayersAreTiled) {
  using Build = TensorId (*)(FloatNetwork&);
  const Build builds[] = {
      [](FloatNetwork& net) {  // Rows, with an operand that is added.
        const TensorId x = net.Convolve(net.Input({1, 90, 200, 3}), {24, SquareWindow(3)});
        return net.Map(Binary{Binary::Function::kAdd}, {x, net.Convolve(x, {24, {{3}, {1}}})});
      },
      [](FloatNetwork& net) {  // Output channels.
        return net.Convolve(net.Input({1, 2, 2, 16}), {2100});
      },
      [](FloatNetwork& net) {
        return net.Convolve(net.Input({1, 30, 150, 104}),
                            {.channels = 104, .window = SquareWindow(3, 2), .depthwise = true});
      },
      [](FloatNetwork& net) {  // The rows of a transposed convolution.
        return net.Spread(net.Convolve(net.Input({1, 70, 70, 1}), {40}), 2, 4, 2);
      },
      [](FloatNetwork& net) {  // The columns of a pool.
        return net.Pool(MaxPool{SquareWindow(3, 2)}, net.Convolve(net.Input({1, 6, 301, 2}), {12}),
                        Padding::kSame);
      },
      [](FloatNetwork& net) {  // A long signal, of a prime length.
        const TensorId x = net.Convolve(net.Input({1, 1, 20011, 8}), {8, {{}, {3, 1, 3}}});
        return net.Map(Binary{Binary::Function::kMultiply}, {x, net.Convolve(x, {8})});
      },
      [](FloatNetwork& net) {  // Only an upright plane has room for this dilation.
        return net.Convolve(net.Input({1, 1, 1000, 8}), {8, {{}, {7, 1, 12}}});
      },
      [](FloatNetwork& net) {
        return net.Map(Reduce{Reduce::Function::kMean, {1, 2}},
                       {net.Convolve(net.Input({1, 61, 600, 1}), {16})});
      }};
  for (const Build& build : builds) {
    SCOPED_TRACE(&build - builds);
    FloatNetwork net(1);
    const Graph graph = net.Finish({build(net)});
    const Program program = Compile(graph, kAnyWork);
    EXPECT_TRUE(std::ranges::all_of(program.placements, &Placement::half));
    EXPECT_LT(ErrorOnSim(graph, program), 0.003);
  }
}

TEST(Halves, NormsHoldForRowsOfAnySize) {
  for (const bool centred : {false, true}) {
    for (const float size : {0.0f, 0.002f, 1.0f, 3000.0f}) {
      SCOPED_TRACE(fmt::format("centred {}, size {}", centred, size));
      FloatNetwork net(1);
      const TensorId x = net.Convolve(net.Input({2, 5, 3, 8}), {96});
      const TensorId scaled =
          net.Map(Binary{Binary::Function::kMultiply}, {x, net.Constant({96}, size / 8, size)});
      Norm norm{centred, 1e-5, std::vector<float>(96), std::vector<float>(96)};
      for (std::vector<float>* values : {&norm.gamma, &norm.beta})
        std::ranges::generate(*values, [&] { return 2 * net.random().Fraction() - 1; });
      const Graph graph = net.Finish({net.Convolve(net.Map(norm, {scaled}), {8})});
      const Program program = Compile(graph, kAnyWork);
      EXPECT_EQ(SubmitsOf(program), 1);
      EXPECT_LT(ErrorOnSim(graph, program), 0.003);
    }
  }
}

TEST(Halves, TheMatrixProgramStandsInWithTheAccuracyOfFloat32) {
  FloatNetwork net(1);
  const Graph graph = net.Finish({net.Convolve(
      net.Input({2, 21, 19, 24}),
      {.channels = 40, .window = {{3, 2}, {3, 1, 2}}, .activation = Activation::kRelu6})});
  const Program program = Compile(graph, CompileOptions().KeepPlain());
  EXPECT_EQ(program.NpuShare(), 1);
  EXPECT_THAT(FormsOf(program).Names(), testing::ElementsAre("matmul-fp16"));
  EXPECT_LT(ErrorOnSim(graph, program), 2e-6);
}

TEST(Halves, AnOperandOfLowerRankIsBroadcastAlongTheRows) {
  FloatNetwork net(1);
  const TensorId x = net.Convolve(net.Input({3, 3, 5, 8}), {8});
  const TensorId product = net.Map(Binary{Binary::Function::kMultiply}, {x, net.Input({3, 1, 8})});
  const Graph graph = net.Finish({net.Convolve(product, {8})});
  EXPECT_LT(ErrorOnSim(graph, Compile(graph, kAnyWork)), 0.003);
}

TEST(Halves, LittleWorkStaysInFloat32) {
  const Graph graph = RandomFloatNetwork(0, 0);
  ASSERT_LT(MultiplyAccumulates(graph), CompileOptions().least_float_work);
  EXPECT_EQ(SubmitsOf(Compile(graph)), 0);
}

// The vendor's table for swish is off by 0.017 below its span.
TEST(Halves, TablesHoldOverTheWholeRange) {
  using enum Unary::Function;
  for (const auto function : {kSigmoid, kTanh, kGelu, kHardSwish, kMish, kSoftplus}) {
    for (const bool times_x : {false, true}) {
      if (times_x && function != kSigmoid) continue;
      FloatNetwork net(1);
      const TensorId x = net.Convolve(net.Input({1, 1, 4096, 1}), {1});
      TensorId y = net.Map(Unary{function}, {x});
      if (times_x) y = net.Map(Binary{Binary::Function::kMultiply}, {x, y});
      Graph graph = net.Finish({net.Convolve(y, {1})});
      for (const Operator* op : {&graph.operators.front(), &graph.operators.back()}) {
        graph.tensors[op->As<Convolution>()->weights].data = ToBytes(std::vector{1.0f});
        graph.tensors[*op->As<Convolution>()->bias].data = ToBytes(std::vector{0.0f});
      }
      std::vector<float> points(4096);
      for (int i = 0; i < 4096; ++i) points[i] = FromHalf(ToHalf(std::sinh((i - 2048) / 250.0)));
      const std::vector<Bytes> inputs{ToBytes(points)};
      const std::vector<float> got =
          FloatsOf(Session(*OpenDevice("sim"), Compile(graph, kAnyWork)).Run(inputs)[0]);
      const std::vector<float> want =
          FloatsOf(RunGraph(graph, std::vector<ByteView>{inputs[0]}, reference::Evaluate)[0]);
      for (size_t i = 0; i < got.size(); ++i) {
        ASSERT_NEAR(got[i], want[i], 0.001 + std::abs(want[i]) * 0.0006)
            << Name(graph.operators[1]) << " of " << points[i];
      }
    }
  }
}

TEST(Halves, SmallProbabilitiesKeepTheirSize) {
  FloatNetwork net(1);
  const TensorId logits =
      net.Map(Binary{Binary::Function::kSubtract},
              {net.Convolve(net.Input({1, 8, 8, 8}), {8}), net.Constant({8}, 14, 15)});
  const Graph graph = net.Finish({net.Map(Unary{Unary::Function::kSigmoid}, {logits})});
  EXPECT_LT(ErrorOnSim(graph, Compile(graph, kAnyWork)), 0.02);
}

TEST(Halves, AFunctionThatNeverRunsStraightHasNoTable) {
  for (const auto function : {Unary::Function::kExp, Unary::Function::kSine}) {
    FloatNetwork net(1);
    const TensorId y = net.Map(Unary{function}, {net.Input({4})});
    const Graph graph = net.Finish({y});
    const std::vector<bool> barred(graph.tensors.size());
    EXPECT_FALSE(CurveFitter(graph, barred, 1025).TableFor(y).has_value());
  }
}

// Six layers. The third multiplies by `gain` and adds `offset`, which the fourth undoes.
class ChosenPrecision : public testing::Test {
 protected:
  void Open(float gain, float offset, bool saved = false) {
    FloatNetwork net(1);
    TensorId x = net.Input({1, 8, 8, 16});
    const auto layer = [&] {
      x = net.Convolve(x, {.channels = 16, .activation = Activation::kRelu});
    };
    const auto apply = [&](Binary::Function function, float value) {
      x = net.Map(Binary{function}, {x, net.Constant({1}, value, value)});
    };
    layer(), layer();
    apply(Binary::Function::kMultiply, gain), apply(Binary::Function::kAdd, offset);
    apply(Binary::Function::kSubtract, offset), apply(Binary::Function::kDivide, gain);
    layer();
    graph_ = net.Finish({net.Convolve(x, {.channels = 16, .activation = Activation::kRelu6})});
    if (saved) {
      model_.emplace(SourceFile(SharedBytes(EncodeProgram(Compile(graph_, kAnyWork)))),
                     ImportOptions(), kAnyWork);
    } else {
      model_.emplace(graph_, kAnyWork);
    }
    model_->Load(*sim_);
    session_.emplace(*model_);
  }

  // Runs on noise of that size, and returns the error.
  double Run(float size) {
    std::vector<float> values = FloatsOf(NoiseInputs(graph_, ++runs_)[0]);
    for (float& value : values) value *= size;
    const std::vector<Bytes> inputs{ToBytes(values)};
    return WorstShare(graph_, inputs, session_->Run(std::vector<ByteView>{inputs[0]})[0]);
  }

  // Has a letter for each operator of the latest run: 'h' if it ran in fp16.
  std::string Precisions() const {
    std::string letters;
    for (const Placement& one : session_->stages()[0]->program().placements)
      letters += one.half ? 'h' : '-';
    return letters;
  }

  std::unique_ptr<Device> sim_ = OpenDevice("sim");
  Graph graph_;
  std::optional<Model> model_;
  std::optional<ModelSession> session_;
  int runs_ = 0;
};

TEST_F(ChosenPrecision, LeavesASoundNetworkAlone) {
  Open(2, 1);
  for (int run = 0; run < 3; ++run) EXPECT_LT(Run(1), 0.003);
  EXPECT_EQ(Precisions(), "hhhhhhhh");
  EXPECT_FALSE(model_->precision().Doubts(*session_->stages()[0]));
}

TEST_F(ChosenPrecision, WidensWhatLosesSmallValuesBesideLargeOnes) {
  for (const bool saved : {false, true}) {
    Open(1, 1000, saved);
    ASSERT_GT(ErrorOnSim(graph_, Compile(graph_, kAnyWork)), 0.05);
    EXPECT_LT(Run(1), 0.003);
    EXPECT_THAT(Precisions(), testing::MatchesRegex("hh.---hh"));
  }
}

TEST_F(ChosenPrecision, GoesOnComparingForAWhileAfterANarrowPass) {
  Open(1, 20);
  int compared = 0;
  do {
    EXPECT_LT(Run(1), 0.02);
  } while (model_->precision().Doubts(*session_->stages()[0]) && ++compared < 100);
  EXPECT_EQ(compared, 16);
  EXPECT_EQ(Precisions(), "hhhhhhhh");
}

TEST(Halves, ADepthwiseKernelKeepsItsSum) {
  FloatNetwork net(1);
  const Tensor weights = net.Finish({net.Constant({1, 5, 5, 64}, -1, 1)}).tensors[0];
  const std::vector<float> exact = FloatsOf(weights.data);
  const std::vector<float> held = FloatsOf(npu::RoundedDepthwiseWeights(weights));
  std::vector<double> errors(64);
  for (size_t i = 0; i < exact.size(); ++i) {
    EXPECT_EQ(held[i], FromHalf(ToHalf(held[i])));
    EXPECT_NEAR(held[i], exact[i], 0x1p-11);
    errors[i % 64] += held[i] - exact[i];
  }
  EXPECT_THAT(errors, testing::Each(testing::DoubleNear(0, 0x1p-14)));
}

TEST_F(ChosenPrecision, WidensWhatUnderflows) {
  Open(1e-7, 0);
  EXPECT_LT(Run(1), 0.003);
  EXPECT_THAT(Precisions(), testing::MatchesRegex("hh----hh"));
}

// The last clamp turns what has overflowed into plausible numbers.
TEST_F(ChosenPrecision, NoticesAnOverflowOnALaterInput) {
  Open(1000, 0);
  EXPECT_LT(Run(0), 0.003);
  EXPECT_LT(Run(1), 0.003);
  EXPECT_EQ(Precisions(), "hhhhhhhh");
  EXPECT_LT(Run(300), 0.02);
  EXPECT_THAT(Precisions(), testing::MatchesRegex("hh----.."));
  EXPECT_LT(Run(1e6), 0.02);
  EXPECT_LT(Run(1), 0.003);
}

TEST_F(ChosenPrecision, AnswersAnInputThatIsNotFiniteOnTheCpu) {
  Open(2, 1);
  std::vector<float> values(1024, 0.5f);
  values[0] = NAN;
  const Bytes input = ToBytes(values);
  const std::vector<float> output = FloatsOf(session_->Run(std::vector<ByteView>{input})[0]);
  EXPECT_EQ(std::ranges::count_if(output, [](float value) { return std::isnan(value); }), 16);
  EXPECT_LT(Run(1), 0.003);
  EXPECT_EQ(Precisions(), "hhhhhhhh");
}

// Many of the values are all but equal, so fp16 changes their order.
TEST(Halves, AnotherRankingOfNearTiesWidensNothing) {
  FloatNetwork net(1);
  const TensorId x = net.Convolve(net.Input({1, 40, 40, 8}), {8});
  Graph graph = net.Finish({net.Move(Reshape{}, x, {12800})});
  const TensorId values = graph.Add({"values", DataType::kFloat32, {6000}});
  const TensorId indices = graph.Add({"indices", DataType::kInt32, {6000}});
  graph.operators.push_back({TopK{0, 6000}, graph.outputs, {values, indices}});
  graph.outputs = {graph.Apply(Cast{}, indices, {"order", DataType::kFloat32, {6000}})};
  const auto sim = OpenDevice("sim");
  Model model(graph, kAnyWork);
  model.Load(*sim);
  ModelSession session(model);
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  EXPECT_GT(WorstShare(graph, inputs, session.Run(std::vector<ByteView>{inputs[0]})[0]), 0.1);
  EXPECT_THAT(model.precision().wide(), testing::IsEmpty());
}

}  // namespace
}  // namespace rocket
