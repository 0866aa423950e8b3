// SPDX-License-Identifier: MIT
// Networks on boards whose Forms are broken. The sim and the compiler each recognise a Form in
// their own way, so this also holds the two to one meaning.
#include <fmt/ranges.h>

#include "selftests/network_check.h"
#include "selftests/norm_case.h"
#include "selftests/rk3576/suites.h"
#include "selftests/suites.h"
#include "userspace/base/random.h"
#include "userspace/ir/branching.h"
#include "userspace/npu/segments.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/basic_forms.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/matmul_engine.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3576 {
namespace {

constexpr const char* kStrikingKinds[] = {"wrong", "unwritten", "edge",     "hang",
                                          "fault", "next-job",  "one-core", "second-run"};

struct Example {
  Graph graph;
  CompileOptions options{.reuse_memory = true};
};

Graph MatmulOfInputs(DataType type) {
  const Quantization steps = type == DataType::kInt8 ? Quantization{{0.1}, {0}} : Quantization();
  Graph graph;
  graph.inputs = {graph.Add({"a", type, {1, 5, 64}, steps}),
                  graph.Add({"b", type, {1, 64, 96}, steps})};
  graph.outputs = {graph.Combine(MatMul{}, graph.inputs, {"c", DataType::kFloat32, {1, 5, 96}})};
  return graph;
}

// Returns the first of some small networks that has the Form, if one has.
const Example* ExampleOf(Form form) {
  static const auto& examples = *new std::vector<std::pair<FormSet, Example>>([] {
    std::vector<std::pair<FormSet, Example>> list;
    const auto add = [&](const Example& one) {
      list.emplace_back(FormsOf(Compile(one.graph, one.options)), one);
    };
    for (int seed = 0; seed < 40; ++seed) add({RandomNetwork(seed, 4)});
    BranchingNetwork net(1, DataType::kInt8);
    const TensorId x = net.Input({1, 12, 10, 48}), y = net.Input(net.shape(x));
    add({net.Finish({net.Map(Binary{Binary::Function::kMultiply}, {x, y})})});
    for (const Graph& graph :
         Transformed(TunedCases(), [](const TunedCase& one) { return one.build(); }))
      add({graph});
    for (const Graph& graph : HalfGraphs())
      add({graph, {.reuse_memory = true, .least_float_work = 1}});
    for (const DataType type : {DataType::kInt8, DataType::kFloat32}) add({MatmulOfInputs(type)});
    add({NormCase({.tokens = 5}).graph, {.reuse_memory = true, .norm_form = NormForm::kNpu}});
    add({SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 32}, 120).Convolve({}).graph(),
         {.reuse_memory = true, .cores = Cores::kFrames}});
    return list;
  }());
  for (const auto& [forms, example] : examples) {
    // Where two Forms come only together, either one may be dropped.
    if (form == Form::kFp16Arithmetic && forms.Has(Form::kFp16Multiply)) continue;
    if (form == Form::kDpuMultiply && forms.Has(Form::kBroadcast)) continue;
    if (forms.Has(form)) return &example;
  }
  return nullptr;
}

// Runs the model as often, and on as many cores, as it takes for any symptom to show.
void ExpectRight(Model& model, Device& board, const Program& same_on_sim) {
  const std::vector<Bytes> inputs = NoiseInputs(model.inputs(), 7);
  const auto sim = OpenDevice("sim");
  const std::vector<Bytes> right = Session(*sim, same_on_sim).Run(inputs);
  for (const int core : board.info().cores) {
    Session session(model, core);
    for (int run = 0; run < 2; ++run) EXPECT_TRUE(session.Run(inputs) == right) << "core " << core;
  }
}

// Returns the Forms that have failed.
FormSet ExpectRightOn(const std::string& settings, const Example& example) {
  SCOPED_TRACE(settings);
  const TemporaryCache cache;
  const auto board = OpenDevice("sim:" + settings);
  Model model(example.graph, example.options);
  model.Load(*board);
  const FormSet failed = FailedForms(*board);
  ExpectRight(model, *board,
              Compile(example.graph, CompileOptions(example.options).Forbid(failed)));
  return failed;
}

class BrokenForm : public testing::TestWithParam<FormDef> {
 protected:
  const Form form_ = GetParam().form;
  const std::string broken_ = fmt::format("broken={}", GetParam().name);
  const Example* const example_ = ExampleOf(form_);
};

std::vector<FormDef> FormsOfNetworks() {
  std::vector<FormDef> forms = FormsOf(kChip);
  // Only the matmul API emits the one, and only a probe the other.
  std::erase_if(forms, [](const FormDef& def) {
    return def.form == Form::kMatmulInt4 || def.form == Form::kDilation;
  });
  return forms;
}

INSTANTIATE_TEST_SUITE_P(Each, BrokenForm, testing::ValuesIn(FormsOfNetworks()),
                         [](const auto& test) {
                           std::string name = test.param.name;
                           std::ranges::replace(name, '-', '_');
                           return name;
                         });

TEST_P(BrokenForm, IsTheOnlyOneDroppedWhateverItsSymptom) {
  ASSERT_NE(example_, nullptr) << broken_;
  EXPECT_THAT(ExpectRightOn("broken=none", *example_).Names(), testing::IsEmpty());
  for (const char* kind : kStrikingKinds) {
    EXPECT_THAT(ExpectRightOn(broken_ + ":" + kind, *example_).Names(),
                testing::ElementsAre(GetParam().name))
        << kind;
  }
  // This one may spare the example, or strike only tasks that another stand-in replaces.
  ExpectRightOn(broken_ + ":size", *example_);
}

TEST_P(BrokenForm, HasAStandInInASavedProgram) {
  ASSERT_NE(example_, nullptr) << broken_;
  const TemporaryCache cache;
  const auto board = OpenDevice("sim:" + broken_);
  const Program program = Compile(example_->graph, example_->options);
  Model model(SourceFile(SharedBytes(EncodeProgram(program))), {}, {});
  model.Load(*board);
  EXPECT_THAT((FailedForms(*board) - FormSet{form_}).Names(), testing::IsEmpty());
  EXPECT_FALSE(FormsOf(model.loaded()->WithConstants()).Has(form_));
  ExpectRight(model, *board, program);
}

TEST(BrokenForms, InTheVendorsTasksCountOnlyAgainstThatProgram) {
  const TemporaryCache cache;
  const auto board = OpenDevice("sim:broken=clamps");
  Program program = Compile(ExampleOf(Form::kClamps)->graph);
  program.foreign = true;
  for (int start = 0; start < 2; ++start) {
    Model model(SourceFile(SharedBytes(EncodeProgram(program))), {}, {});
    testing::internal::CaptureStderr();
    model.Load(*board);
    EXPECT_EQ(testing::internal::GetCapturedStderr().find("'clamps'") == std::string::npos,
              start > 0);
    ExpectRight(model, *board, program);
  }
  EXPECT_EQ(FailedForms(*board), FormSet());
}

TEST(BrokenForms, ThatTheSimDoesNotKnowMustGiveTheSameOnEachCore) {
  CompileOptions options;
  options.target.asked_for.Add(Form::kDilation);
  const Program dilated = Compile(SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 32}, 120)
                                      .Convolve({.window = {{3, 1, 2}, {3, 1, 2}}})
                                      .graph(),
                                  options);
  const auto check = [&](const char* device) {
    const TemporaryCache cache;
    CheckedProgram(*OpenDevice(device), std::bind_front(WithStandIns, dilated));
  };
  testing::internal::CaptureStderr();
  check("sim:dilation=works,broken=none");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("sim cannot compute"));
  EXPECT_ERROR(check("sim:dilation=works,broken=dilation:one-core"), "have no stand-in");
}

TEST(BrokenForms, ThatOthersBuildOnAreTriedOneAtATime) {
  FormSet before;
  for (const BasicForm& basic : BasicForms(hw::DefaultChip())) {
    EXPECT_THAT((FormsOf(Compile(basic.graph, basic.options)) - before).Names(),
                testing::ElementsAre(DefOf(basic.form).name));
    before.Add(basic.form);
  }
}

TEST(BrokenForms, ThatStrikeBesideTheOtherCoreCostOnlyTheOverlap) {
  const Example& frames = *ExampleOf(Form::kSecondWindow);
  EXPECT_EQ(ExpectRightOn("broken=convolution:beside", frames), FormSet{Form::kSecondWindow});
  EXPECT_EQ(ExpectRightOn("broken=convolution:beside", {frames.graph}), FormSet());
}

TEST(BrokenForms, InAnySetLeaveTheRightAnswer) {
  for (int seed = 0; seed < 20; ++seed) {
    Random random(seed);
    const Example example{RandomNetwork(seed, 12)};
    const std::vector<Form> used = FormsOf(Compile(example.graph, example.options)).List();
    std::string settings = "broken=none";
    FormSet broken;
    for (const Form form : used) {
      if (random.Between(0, 2) > 0) continue;
      broken.Add(form);
      settings += fmt::format(",broken={}:{}", DefOf(form).name,
                              kStrikingKinds[random.Next() % std::size(kStrikingKinds)]);
    }
    // Where two Forms always come together, either may be dropped for the other.
    const size_t dropped = ExpectRightOn(settings, example).List().size();
    EXPECT_LE(dropped, broken.List().size()) << settings;
    EXPECT_EQ(dropped == 0, broken.empty()) << settings;
  }
}

TEST(BrokenForms, HaveStandInsThatAreAsExactAsTheyAre) {
  for (int seed = 0; seed < 150; ++seed) {
    Random random(seed);
    const Graph graph = RandomNetwork(seed, 8);
    FormSet dropped;
    for (const FormDef& def : AllForms()) dropped.Add(def.form, random.Between(0, 4) == 0);
    SCOPED_TRACE(fmt::format("seed {} without {}", seed, fmt::join(dropped.Names(), ", ")));
    ExpectWithinOne(ScoreOnSim(graph, Compile(graph, CompileOptions().Forbid(dropped))));
  }
}

TEST(BrokenForms, LeaveTheMatmulCallsRight) {
  for (const Precision precision : {Precision::kFp16, Precision::kInt8, Precision::kInt4}) {
    const auto product = [&](Device& device, int rows) {
      MatmulEngine engine(device, precision, {1, 32, 128, 96});
      Random random(1);
      std::vector<float> weights(size_t{96} * 128), input(size_t{128} * rows),
          output(size_t{96} * rows);
      for (std::vector<float>* values : {&weights, &input})
        std::ranges::generate(*values, [&] { return random.Fraction() - 0.5; });
      engine.SetWeights(DataType::kFloat32, ToBytes(weights));
      engine.Run(rows, input, output);
      return output;
    };
    const std::string form = fmt::format("matmul-{}", Name(precision));
    for (const char* kind : {"wrong", "size", "hang", "next-job"}) {
      const TemporaryCache cache;
      const auto board = OpenDevice(fmt::format("sim:broken={}:{}", form, kind));
      for (const int rows : {1, 32})
        EXPECT_EQ(product(*board, rows), product(*OpenDevice("sim"), rows));
      EXPECT_THAT(FailedForms(*board).Names(), testing::ElementsAre(form)) << kind;
    }
  }
}

// These boards differ from the sim in ways that were modelled before there were Forms.
TEST(BrokenForms, OfTheOpenQuestionsLeaveEveryLayerWithinOne) {
  const std::pair<const char*, Form> boards[] = {{"floor=enable-bit", Form::kEqualShifts},
                                                 {"floor=coefficient-a", Form::kEqualShifts},
                                                 {"size-e-2=modulo-32", Form::kUnpaddedChannels},
                                                 {"add=one-operand", Form::kDpuAdd},
                                                 {"clamps=ignored", Form::kClamps},
                                                 {"chained-table-load=hangs", Form::kChainedTable},
                                                 {"chained-table-load=stale", Form::kChainedTable},
                                                 {"feature-area=capped", Form::kLargeBuffer}};
  for (const auto& [setting, form] : boards) {
    SCOPED_TRACE(setting);
    const TemporaryCache cache;
    const auto board = OpenDevice(fmt::format("sim:broken=none,{}", setting));
    const bool in_sweep = form == Form::kEqualShifts || form == Form::kUnpaddedChannels;
    Graph graph = SweepLayer(56, 117);
    for (const Graph& tuned :
         in_sweep ? std::vector<Graph>()
                  : Transformed(TunedCases(), [](const TunedCase& one) { return one.build(); })) {
      if (!FormsOf(Compile(tuned)).Has(form)) continue;
      graph = tuned;
      break;
    }
    Model model(graph, {.channel_form = ChannelForm::kTrueCount});
    model.Load(*board);
    EXPECT_THAT(FailedForms(*board).Names(), testing::ElementsAre(DefOf(form).name));
    Session session(model);
    ExpectWithinOne(ScoreLayers(graph, session, {NoiseInputs(graph, 1)}));
  }
}

TEST(BrokenForms, AreNotSeenInAnotherRoundingOfTies) {
  for (int seed = 0; seed < 10; ++seed) {
    const TemporaryCache cache;
    const auto board = OpenDevice("sim:broken=none,shift-ties=up,output-ties=away");
    Model(RandomNetwork(seed, 8), {}).Load(*board);
    EXPECT_THAT(FailedForms(*board).Names(), testing::IsEmpty()) << seed;
  }
}

}  // namespace
}  // namespace rocket::selftest::rk3576
