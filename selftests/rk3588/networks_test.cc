// SPDX-License-Identifier: MIT
// Seeded networks on the RK3588: under either driver, without each Form, and on broken boards.
#include <fmt/ranges.h>

#include "selftests/network_check.h"
#include "selftests/norm_case.h"
#include "selftests/rk3588/suites.h"
#include "userspace/ir/branching.h"
#include "userspace/ir/float_network.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/segments.h"
#include "userspace/program/saved.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/pipeline.h"
#include "userspace/runtime/random_layers.h"
#include "userspace/runtime/testing.h"

namespace rocket::selftest::rk3588 {
namespace {

const CompileOptions kUsual{.least_float_work = 1, .target = {&kChip}};

int Seeds(int quick) {
  const char* const asked = std::getenv("ROCKET_RANDOM_CASES");
  return asked != nullptr ? std::stoi(asked) : quick;
}

CompileOptions Varied(int seed) {
  CompileOptions options = kUsual;
  options.channel_form = static_cast<ChannelForm>(std::min(seed % 5, 2));
  if (seed % 8 == 3) options.KeepPlain();
  options.target.completes_pooling = options.target.chains = seed % 7 != 0;
  if (seed % 2 == 1) return options;
  Random random(seed);
  FormSet dropped;
  for (const FormDef& def : AllForms())
    dropped.Add(def.form, seed % 4 == 0 && random.Between(0, 6) == 0);
  return options.Forbid(dropped);
}

std::vector<Bytes> RunInPoison(Program program, const std::vector<Bytes>& inputs, int seed) {
  const auto sim = OpenSimOf(kChip);
  PoisonedDevice device(*sim, seed);
  Session session(device, std::move(program), seed % 3);
  // A second run finds what the first has left.
  session.Run(NoiseInputs(Select(session.program().tensors, session.program().inputs), ~seed));
  return session.Run(inputs);
}

TEST(Rk3588Networks, ConvolutionsOfAnyShapeAreWithinOne) {
  int on_npu = 0;
  for (int seed = 0; seed < Seeds(200); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = AnyConvolution(seed);
    const Program program =
        Compile(graph, {.channel_form = static_cast<ChannelForm>(seed % 3), .target = {&kChip}});
    on_npu += program.placements[0].on_npu();
    ExpectWithinOne(ScoreOnSim(graph, program));
  }
  EXPECT_GT(on_npu, Seeds(200) * 3 / 4);
}

TEST(Rk3588Networks, InInt8AreWithinOneAndTheSameWithReusedMemoryAndFromAFile) {
  for (int seed = 0; seed < Seeds(200); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomNetwork(seed, 2 + seed % 20);
    CompileOptions options = Varied(seed);
    const Program whole = Compile(graph, options);
    ExpectWithinOne(ScoreOnSim(graph, whole));
    options.reuse_memory = true;
    if (options.target.Allows(Form::kSecondWindow)) options.cores = static_cast<Cores>(seed % 3);
    const Program loaded = DecodeProgram(EncodeProgram(Compile(graph, options)), DecoderFor);
    const std::vector<Bytes> inputs = NoiseInputs(graph, seed);
    EXPECT_TRUE(RunInPoison(loaded, inputs, seed + 1) == RunInPoison(whole, inputs, seed));
  }
}

TEST(Rk3588Networks, InFp16AreCloseToFloat32) {
  for (int seed = 0; seed < Seeds(200); ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomFloatNetwork(seed, seed % 7);
    CompileOptions options = Varied(seed);
    options.reuse_memory = seed % 3 > 0;
    const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
    const Bytes output = RunInPoison(Compile(graph, options), inputs, seed)[0];
    EXPECT_LT(WorstShare(graph, inputs, output), 0.006);
  }
}

TEST(Rk3588Networks, AProgramForTheOtherChipIsRefusedByName) {
  const Graph graph = SweepLayer(56, 0);
  EXPECT_ERROR(Session(*OpenDevice("sim"), Compile(graph, kUsual)),
               "for the RK3588, but sim is an RK3576");
  EXPECT_ERROR(Session(*OpenSimOf(kChip), Compile(graph)),
               "for the RK3576, but sim:RK3588 is an RK3588");
}

TEST(Rk3588Networks, ALongJobIsCutForMainlinesTimeout) {
  Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 1, 1, 256}, 120)
                    .Convolve({256, SquareWindow(3)})
                    .graph();
  for (const TensorId id : {graph.inputs[0], graph.outputs[0]})
    graph.tensors[id].shape = {8, 128, 128, 256};
  for (const bool mainline : {false, true}) {
    const auto device = OpenDevice(mainline ? "sim:rk3588,driver=mainline" : "sim:rk3588");
    const LoadedProgram loaded(*device, Compile(graph, OptionsFor(*device)));
    std::vector<std::unique_ptr<Buffer>> own;
    std::vector<Buffer*> buffers;
    buffers.reserve(loaded.program().buffers.size());
    for (size_t i = 0; i < loaded.program().buffers.size(); ++i)
      buffers.push_back(own.emplace_back(loaded.CreateBuffer(i)).get());
    // Its multiply-accumulates alone take 377 ms at 200 MHz.
    const Submit submit(*device, std::get<NpuStep>(loaded.program().steps.at(1)), buffers, {});
    EXPECT_EQ(submit.job().cuts.size() >= 3, mainline);
  }
}

TEST(Rk3588Networks, UnderMainlinesDriverEachFrameHasItsOwnFile) {
  const auto device = OpenDevice("sim:rk3588,driver=mainline");
  Model model(SweepLayer(56, 0), {.reuse_memory = true});
  model.Load(*device);
  const ModelCopies copies(model, 8);
  std::set<const Device*> files;
  for (size_t lane = 0; lane < 8; ++lane) files.insert(&copies.For(lane).device());
  EXPECT_EQ(files.size(), 3u);
}

// Returns, for each Form, the network with the fewest Forms among some that have it.
std::map<Form, std::pair<Graph, CompileOptions>> Examples() {
  CompileOptions options = kUsual;
  options.reuse_memory = true;
  options.norm_form = NormForm::kNpu;
  std::vector<Graph> graphs = HalfGraphs();
  for (const TunedCase& one : TunedCases()) graphs.push_back(one.build());
  for (int seed = 0; seed < 40; ++seed) graphs.push_back(RandomNetwork(seed, 3));
  graphs.push_back(NormCase({.tokens = 5}).graph);
  std::map<Form, std::pair<Graph, CompileOptions>> examples;
  std::map<Form, size_t> fewest;
  for (const Graph& graph : graphs) {
    const std::vector<Form> forms = FormsOf(Compile(graph, options)).List();
    for (const Form form : forms) {
      if (fewest.contains(form) && fewest[form] <= forms.size()) continue;
      fewest[form] = forms.size();
      examples[form] = {graph, options};
    }
  }
  return examples;
}

// The sim and the compiler each recognise a Form in their own way, so this holds them to one
// meaning.
TEST(Rk3588Networks, ABrokenFormIsNoticedAndDoneWithout) {
  const auto examples = Examples();
  // The others need a product, or several cores.
  EXPECT_EQ(examples.size() + 2, FormsOf(kChip).size());
  for (const auto& [form, example] : examples) {
    for (const char* kind : {"wrong", "hang"}) {
      const std::string name = fmt::format("sim:rk3588,broken={}:{}", DefOf(form).name, kind);
      SCOPED_TRACE(name);
      const TemporaryCache cache;
      const auto board = OpenDevice(name);
      Model model(example.first, example.second);
      model.Load(*board);
      const Program program = model.loaded()->WithConstants();
      EXPECT_FALSE(FailedForms(*board).empty());
      EXPECT_FALSE(FormsOf(program).Has(form));
      const std::vector<Bytes> inputs = NoiseInputs(example.first, 1);
      EXPECT_TRUE(Session(model.loaded()).Run(inputs) == RunInPoison(program, inputs, 1));
    }
  }
}

TEST(Rk3588Networks, FloatsThatDifferFromCoreToCoreCostNoForm) {
  const TemporaryCache cache;
  const auto board = OpenDevice("sim:rk3588,float-products=differ,broken=none");
  FloatNetwork net(1);
  TensorId x = net.Input({1, 24, 24, 32});
  for (int layer = 0; layer < 8; ++layer) x = net.Convolve(x, {32, SquareWindow(3)});
  const Graph graph = net.Finish({x});
  Model model(graph, kUsual);
  model.Load(*board);
  EXPECT_THAT(FailedForms(*board).Names(), testing::IsEmpty());
  const std::vector<Bytes> inputs = NoiseInputs(graph, 1);
  EXPECT_FALSE(Session(model.loaded(), 0).Run(inputs) == Session(model.loaded(), 1).Run(inputs));
}

}  // namespace
}  // namespace rocket::selftest::rk3588
