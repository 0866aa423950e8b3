// SPDX-License-Identifier: MIT
// The whole stack on published models.
#include <filesystem>
#include <set>

#include "userspace/base/file.h"
#include "userspace/frontends/model.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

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
      const Program program = LoadRknn(ReadFile(file.path()), {.core = seed % 2});
      const Graph ports{.tensors = program.tensors, .inputs = program.inputs};
      PoisonedDevice device(*sim, seed);
      results.insert(Session(device, program, seed % 2).Run(NoiseInputs(ports, 1)));
    }
    EXPECT_EQ(results.size(), 1u);
    ++files;
  }
  EXPECT_GT(files, 0);
}

// $ROCKET_RANDOM_CASES sets the count of Sessions.
TEST_F(Corpus, WholeVendorNetworksGiveTheSameBytesOverPoisonedMemory) {
  const char* const asked = std::getenv("ROCKET_RANDOM_CASES");
  int files = 0;
  for (const auto& [folder, chip] : {std::pair{"networks", "sim"}, {"rk3588/rknn", "sim:rk3588"}}) {
    const auto sim = OpenDevice(chip);
    for (const auto& file : directory_iterator(Path(folder))) {
      if (file.path().extension() != ".rknn") continue;
      SCOPED_TRACE(file.path());
      std::set<std::vector<Bytes>> results;
      for (int seed = 0; seed < (asked != nullptr ? std::stoi(asked) : 2); ++seed) {
        const Program program = LoadRknn(ReadFile(file.path()), {.core = seed % 2});
        std::vector<Bytes> inputs;
        for (const Tensor& input : Select(program.tensors, program.inputs)) {
          // Token numbers must be in the vocabulary.
          inputs.push_back(
              Generate(input, [&](size_t i) { return input.integral() ? i % 2 : i * i % 251; }));
        }
        PoisonedDevice device(*sim, seed);
        results.insert(Session(device, program, seed % 2).Run(inputs));
      }
      EXPECT_EQ(results.size(), 1u);
      ++files;
    }
  }
  EXPECT_EQ(files, 6);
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

}  // namespace
}  // namespace rocket
