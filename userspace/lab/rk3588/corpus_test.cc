// SPDX-License-Identifier: MIT
// The sim and the encoder against what other generators have written for the RK3588.
#include <numeric>

#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/frontends/rknn/file.h"
#include "userspace/frontends/rknn/rknn.h"
#include "userspace/ir/npy.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/lab/replay/replay.h"
#include "userspace/lab/rk3588/comparison.h"
#include "userspace/runtime/submit.h"

namespace rocket::evidence::rk3588 {
namespace {

using testing::ContainsRegex;

class Rk3588Corpus : public CorpusTest {
 protected:
  ReplayResult ReplayFolder(const std::filesystem::path& folder) {
    const std::string file = JobFileOf(folder);
    return Replay(*sim_, LoadJobFolder(file, ReadJson(file)), replays_++ % 3);
  }

  std::unique_ptr<Device> sim_ = OpenDevice("sim:rk3588");
  int replays_ = 0;
};

TEST_F(Rk3588Corpus, EveryJobGivesItsBytes) {
  for (const auto& file : std::filesystem::recursive_directory_iterator(Path("rk3588/jobs"))) {
    if (file.path().filename() != "job.json") continue;
    SCOPED_TRACE(file.path());
    const ReplayResult result = ReplayFolder(file.path().parent_path());
    EXPECT_GT(result.compared, 0);
    EXPECT_EQ(result.wrong, 0) << result.first_wrong;
    EXPECT_THAT(result.warnings,
                testing::Each(testing::EndsWith("left to an earlier job's value")));
  }
  EXPECT_GE(replays_, 107);
}

TEST_F(Rk3588Corpus, TheBoardsCaptureIsMatchedThoughItMeetsAHazard) {
  const ReplayResult result = ReplayFolder(Path("rk3588/silicon/teflon_depthwise"));
  EXPECT_EQ(result.compared, 4096);
  EXPECT_EQ(result.largest_difference, 0);
  EXPECT_THAT(result.warnings, testing::ElementsAre(ContainsRegex("K5")));
}

TEST_F(Rk3588Corpus, WhatFailsOnABoardFailsHere) {
  const std::pair<const char*, const char*> failures[] = {
      {"inception_034", "^$"}, {"inception_075", "K4"}, {"mobiledet_086", "K5"}};
  for (const auto& [name, hazard] : failures) {
    const ReplayResult result = ReplayFolder(Path(std::string("rk3588/silicon/fails_") + name));
    EXPECT_GT(result.wrong, result.compared / 50) << name;
    EXPECT_THAT(Join(result.warnings, ""), ContainsRegex(hazard));
  }
}

// This has what the jobs lack: a chain, short tasks, and weights that stream or are kept.
TEST_F(Rk3588Corpus, TheVendorsMobileNetFindsTheCats) {
  const Bytes bytes = ReadFile(Path("rk3588/rknn/mobilenet_v2.rknn"));
  const rknn::File file(bytes);
  std::vector<std::unique_ptr<Buffer>> own;
  std::vector<Buffer*> buffers;
  for (const rknn::Entry& tensor : file.tensors) {
    buffers.push_back(own.emplace_back(sim_->CreateBuffer(tensor.size + 4096)).get());
    if (!tensor.data.empty()) buffers.back()->CopyIn(tensor.data);
  }
  const NpuStep chain = std::get<NpuStep>(RknnTasks(bytes, "core0").steps.at(0));
  const std::vector<TaskFields> tasks = DecodeTasks({.chip = &kChip, .steps = {chain}});
  const int first = tasks.front().Target(cna::kFeatureAddress).value().buffer;
  const int last = tasks.back().Target(dpu::kOutputAddress).value().buffer;

  Bytes image = DecodeNpy(ReadFile(Path("rk3588/rknn/mobilenet_v2_input.npy")),
                          {"image", DataType::kUint8, {1, 224, 224, 3}});
  const auto& [means, deviations] = file.normalisations.at(0);
  const Quantization& steps = file.tensors[first].quantization;
  for (size_t i = 0; i < image.size(); ++i) {
    const double value = (image[i] - means.at(i % 3)) / deviations.at(i % 3) / steps.scale();
    image[i] = std::clamp<int>(std::lround(value) + steps.zero_point(), -128, 127);
  }
  buffers[first]->CopyIn(image);
  const JobResult result = Submit(*sim_, chain, buffers, {}).Run();
  ASSERT_EQ(result.status, JobStatus::kDone) << result.cause;
  EXPECT_EQ(result.cause, "");

  const Bytes scores = buffers[last]->CopyOut();
  std::vector<int> classes(1000);
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(),
                           [&](int i) { return static_cast<int8_t>(scores[i]); });
  EXPECT_THAT(std::span(classes).first(3), testing::ElementsAre(285, 281, 282));
}

TEST_F(Rk3588Corpus, OurFieldsAreTheVendorsOrARuleSaysWhyNot) {
  std::set<const Rule*> used;
  size_t tasks = 0;
  for (const char* network : {"mobilenet_v2", "lprnet", "ppocrv4_det", "bert"}) {
    for (const PartComparison& part :
         CompareCase(Path(fmt::format("rk3588/rknn/{}.rknn", network)))) {
      ++tasks;
      EXPECT_EQ(part.unsupported, "");
      for (const auto& [difference, rule] : part.entries) {
        EXPECT_NE(rule, nullptr) << network << ", " << part.name << ": " << difference.what;
        used.insert(rule);
      }
    }
  }
  EXPECT_EQ(tasks, 318u);
  EXPECT_EQ(used.size(), Rules().size());
}

}  // namespace
}  // namespace rocket::evidence::rk3588
