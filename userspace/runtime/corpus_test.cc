// SPDX-License-Identifier: MIT
// The whole stack on published models, and against what a board computed from them.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "userspace/base/file.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/hw/rk3576/command.h"
#include "userspace/ir/reference.h"
#include "userspace/npu/rk3576/patch.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

using nlohmann::json;
using std::filesystem::directory_iterator;

using Corpus = CorpusTest;

TEST_F(Corpus, EveryProbeIsWithinOneOnEveryChannel) {
  int probes = 0;
  for (const auto& file : directory_iterator(Path("models/probes"))) {
    SCOPED_TRACE(file.path());
    const Graph graph = LoadModel(file.path());
    for (const ChannelForm form : {ChannelForm::kPadded, ChannelForm::kTrueCount}) {
      const Program program = Compile(graph, {form});
      for (const Placement& placement : program.placements) {
        EXPECT_FALSE(placement.declined) << placement.why_cpu;
      }
      ExpectWithinOne(ScoreOnSim(graph, program));
    }
    ++probes;
  }
  EXPECT_GT(probes, 0);
}

// $ROCKET_RANDOM_CASES sets the count of Sessions, and $ROCKET_NETWORKS another folder.
TEST_F(Corpus, NetworksGiveTheSameBytesInPoisonedMemoryOnEitherCore) {
  const char* const asked = std::getenv("ROCKET_RANDOM_CASES");
  const int sessions = asked != nullptr ? std::stoi(asked) : 2;
  const auto sim = OpenDevice("sim");
  const char* const folder = std::getenv("ROCKET_NETWORKS");
  int networks = 0;
  for (const auto& file :
       directory_iterator(folder != nullptr ? folder : Path("models/networks"))) {
    SCOPED_TRACE(file.path());
    const Graph graph = LoadModel(file.path());
    const Program program = Compile(graph, {.reuse_memory = true});
    std::set<std::vector<Bytes>> results;
    for (int seed = 0; seed < sessions; ++seed) {
      PoisonedDevice device(*sim, seed);
      results.insert(Session(device, program, seed % 2).Run(NoiseInputs(graph, 1)));
    }
    EXPECT_EQ(results.size(), 1u);
    ++networks;
  }
  EXPECT_GT(networks, 0);
}

TEST_F(Corpus, VendorFilesGiveTheSameBytesInTwentySessionsOverPoisonedMemory) {
  const auto sim = OpenDevice("sim");
  int files = 0;
  for (const auto& file : directory_iterator(Path("vendor/raw"))) {
    if (file.path().extension() != ".rknn") continue;
    SCOPED_TRACE(file.path());
    std::set<std::vector<Bytes>> results;
    for (int seed = 0; seed < 20; ++seed) {
      const Program program = LoadRknn(ReadFile(file.path()), seed % 2);
      const Graph ports{.tensors = program.tensors, .inputs = program.inputs};
      PoisonedDevice device(*sim, seed);
      results.insert(Session(device, program, seed % 2).Run(NoiseInputs(ports, 1)));
    }
    EXPECT_EQ(results.size(), 1u);
    ++files;
  }
  EXPECT_GT(files, 0);
}

TEST_F(Corpus, TheFloorFormLosesEveryChannelUntilItIsLifted) {
  const Graph graph = LoadModel(Path("models/probes/conv2d-cal.tflite"));
  const auto channels = [&](OutputForm form) {
    return ScoreOnSim(graph, Compile(graph, {.output_form = form}))[0].score.ChannelsWithin(1);
  };
  EXPECT_EQ(channels(OutputForm::kFloor), 0);
  EXPECT_EQ(channels(OutputForm::kFloorWithLift), 128);
  EXPECT_EQ(channels(OutputForm::kEqualShifts), 128);
}

Program AsTheBoardRanIt(Graph graph, const json& settings) {
  // An early driver lifted by 128, whatever the zero point, and took the rest off with the offset.
  int32_t& zero_point = graph.tensors[graph.outputs[0]].quantization.zero_points[0];
  const int lift = settings["early_driver"] == true ? 128 : zero_point;
  const int offset = std::exchange(zero_point, lift) - lift - 128;
  auto& conv = std::get<Convolution>(graph.operators[0].kind);
  conv.activation = Activation::kNone;
  Bytes& biases = graph.tensors[conv.bias.value_or(-1)].data.Edit();
  for (size_t at = 0; at < biases.size(); at += 4) {
    Store<int32_t>(biases, at, Load<int32_t>(biases, at) + settings["bias_delta"].get<int>());
  }
  Program program = Compile(graph, {ChannelForm::kTrueCount, OutputForm::kFloorWithLift});
  PatchField(program, hw::rk3576::dpu::kOutputOffset, offset);
  if (settings["out_cvt_scale"].is_null()) {
    // Some logs omit the multiplier. That driver truncated it to 15 bits and added 1.
    const double gain = double{graph.tensors[graph.inputs[0]].quantization.scale()} *
                        graph.tensors[conv.weights].quantization.scale() /
                        graph.tensors[graph.outputs[0]].quantization.scale();
    PatchField(program, hw::rk3576::dpu::kOutputMultiplier,
               std::ldexp(gain, 14 - std::ilogb(gain)) + 1);
  } else {
    PatchField(program, hw::rk3576::dpu::kOutputMultiplier, settings["out_cvt_scale"]);
    PatchField(program, hw::rk3576::dpu::kOutputShift, settings["out_cvt_shift"]);
  }
  return program;
}

// The board ran these layers in the lifted form. Given that driver's multiplier, our compiler and
// the sim must give the board's own values and counts.
TEST_F(Corpus, LayersGiveWhatTheBoardGave) {
  int layers = 0;
  for (const auto& file : directory_iterator(Path("silicon"))) {
    if (file.path().extension() != ".json") continue;
    const json record = json::parse(ReadFile(file.path()));
    if (record["kind"] != "layer") continue;
    SCOPED_TRACE(file.path());
    const Graph graph = LoadModel(Path(record["model"]));
    Bytes input(graph.tensors[graph.inputs[0]].bytes());
    const size_t step = record["input"]["step"], modulus = record["input"]["modulus"];
    for (size_t i = 0; i < input.size(); ++i) input[i] = i * step % modulus;

    const Program program = AsTheBoardRanIt(graph, record["settings"]);
    const Bytes output = Session(*OpenDevice("sim"), program).Run({input})[0];

    const json& board = record["output"];
    const Tensor& tensor = graph.tensors[graph.outputs[0]];
    for (const json& sample : board["samples"]) {
      size_t pixel = sample["y"].get<size_t>() * tensor.width() + sample["x"].get<size_t>();
      for (const json& value : sample["npu"]) {
        EXPECT_EQ(output[pixel++ * tensor.channels() + sample["channel"].get<size_t>()], value);
      }
    }
    EXPECT_EQ(std::set<uint8_t>(output.begin(), output.end()).size(), board["distinct"]);
    EXPECT_EQ(*std::min_element(output.begin(), output.end()), board["min"]);
    EXPECT_EQ(*std::max_element(output.begin(), output.end()), board["max"]);
    if (!board["equal_to_exact"].is_null()) {
      reference::Score score(tensor);
      score.Add(output, reference::Evaluate(graph, graph.operators[0], input));
      EXPECT_EQ(std::lround(score.IdenticalShare() * output.size()), board["equal_to_exact"]);
    }
    ++layers;
  }
  RecordProperty("layers", layers);
  EXPECT_GT(layers, 0);
}

}  // namespace
}  // namespace rocket
