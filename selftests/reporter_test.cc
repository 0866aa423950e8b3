// SPDX-License-Identifier: MIT
#include "selftests/reporter.h"

#include <sstream>
#include <thread>

#include "selftests/suites.h"
#include "selftests/system_facts.h"
#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/device/open.h"

namespace rocket::selftest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class Report : public testing::Test {
 protected:
  TestReport Load() const { return LoadTestReport(path_, ReadJson(path_)); }

  TestReport Run(Device& device, const Cases& cases) const {
    Reporter reporter(path_, {SystemFacts()});
    std::ostringstream out;
    RunCases(cases, device, out, &reporter);
    reporter.Finish();
    return Load();
  }

  static Cases Sweep() {
    Cases cases;
    AddSweep(cases, 1, {56});
    return Matching(cases, "true-count");
  }

  static std::vector<std::string> Differences(const TestReport::Result& result, const char* on) {
    if (!result.job) return {"no job"};
    return RunAgain(*OpenDevice(on), *result.job, {});
  }

  std::string path_ = testing::TempDir() + "/report.json";
};

// Changes one byte of the last buffer that a job writes.
class Scribbler : public ForwardingDevice {
 public:
  Scribbler(Device& device, size_t at) : ForwardingDevice(device), at_(at) {}
  JobResult Run(const Job& job) override {
    JobResult result = ForwardingDevice::Run(job);
    job.writes.back()->Write(at_, 1, [](ByteSpan byte) { byte[0] ^= 4; });
    return result;
  }

 private:
  size_t at_;
};

TEST(Recorder, LosesNoJobOfAnyThread) {
  class Instant : public ForwardingDevice {
   public:
    using ForwardingDevice::ForwardingDevice;
    JobResult Run(const Job& /*job*/) override { return {JobStatus::kDone}; }
  };
  constexpr size_t kThreads = 4, kJobs = 20000;
  const auto sim = OpenDevice("sim");
  Instant instant(*sim);
  RecordingDevice recorder(instant);
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = 0; i < kJobs; ++i) recorder.Run({});
    });
  }
  threads.clear();
  EXPECT_EQ(recorder.recordings.size(), kThreads * kJobs);
}

TEST_F(Report, HoldsAJobForEachFailureAndNoOther) {
  const TestReport report = Run(*OpenDevice("sim:floor=coefficient-a"), Sweep());
  EXPECT_THAT(report.system, testing::Contains(Pair("rocket-test", "0.1.0")));
  EXPECT_EQ(report.unfinished, "");
  ASSERT_EQ(report.results.size(), 2u);
  EXPECT_TRUE(report.results[0].passed && !report.results[0].job);
  EXPECT_FALSE(report.results[1].passed);
  EXPECT_THAT(report.results[1].notes, testing::Contains(HasSubstr("0/56 channels within 1")));
  EXPECT_THAT(Differences(report.results[1], "sim"),
              ElementsAre(HasSubstr("first difference: task 0, channel")));
  EXPECT_THAT(Differences(report.results[1], "sim:floor=coefficient-a"), IsEmpty());
}

TEST_F(Report, ReplayNamesTheElementAndSkipsDeadLanes) {
  const auto sim = OpenDevice("sim");
  Scribbler wrong(*sim, (3 * 64 + 2 * 8 + 5) * 16 + 7);
  TestReport report = Run(wrong, Sweep());
  EXPECT_THAT(Differences(report.results[0], "sim"),
              ElementsAre(HasSubstr("task 0, channel 55, row 2, column 5 (byte 3415 of")));

  Recording job = report.results[0].job.value_or(Recording{});
  Bytes& output = job.returned.at(job.returned.size() - 1);
  output[3415] ^= 4;
  output[3416] ^= 4;
  EXPECT_THAT(RunAgain(*sim, job, {}), IsEmpty());
  job.returned[0] = job.image.regions[0].contents;
  job.returned[0][9] ^= 1;
  EXPECT_THAT(RunAgain(*sim, job, {}),
              ElementsAre(HasSubstr("outside every task's output, byte 9 of buffer0")));
}

TEST_F(Report, KeepsAProbesAnswerAndTheJobThatShowedIt) {
  const TestReport report = Run(*OpenDevice("sim:ow-bit-12=no-effect"),
                                SuitesFor(hw::DefaultChip()).probe_cases(0, "ow-bit", false));
  ASSERT_EQ(report.results.size(), 2u);
  EXPECT_EQ(report.results[0].answer, "no-effect");
  EXPECT_THAT(Differences(report.results[0], "sim"),
              ElementsAre(HasSubstr("recorded: done on core 0; replayed: the job timed out")));
  EXPECT_EQ(report.results[1].answer, "timeout");
  EXPECT_FALSE(report.results[1].job);
}

TEST_F(Report, TellsAFaultFromATimeoutUnlessItIsOfVersion1) {
  const auto fault = [](Context& context) {
    const auto words = context.device().CreateBuffer(32);
    Job job{.tasks = {{words->address(), 4}}, .reads = {words.get()}};
    context.Check(false, "{}", Describe(context.device().Run(job)));
  };
  struct Faulting : ForwardingDevice {
    using ForwardingDevice::ForwardingDevice;
    JobResult Run(const Job& /*job*/) override {
      return {JobStatus::kFaulted, 1, 0, "it may not read 0x40"};
    }
  };
  const auto sim = OpenDevice("sim");
  Faulting board(*sim);
  EXPECT_THAT(Differences(Run(board, {{"fault", "", fault}}).results.at(0), "sim"),
              ElementsAre(HasSubstr("recorded: the job faulted on core 1 after 0 completed "
                                    "task(s): it may not read 0x40; replayed: the job timed out")));

  Json file = ReadJson(path_);
  EXPECT_EQ(file["results"][0]["job"]["status"], "faulted");
  file["results"][0]["job"]["status"] = "timed-out";
  for (const auto& [version, status] :
       {std::pair{1, JobStatus::kStopped}, {2, JobStatus::kTimedOut}}) {
    file["version"] = version;
    const TestReport::Result result = LoadTestReport("r", file).results.at(0);
    EXPECT_EQ(result.job.value_or(Recording{}).result.status, status);
    EXPECT_THAT(Differences(result, "sim"), IsEmpty());
  }
}

TEST_F(Report, IsOnDiskBeforeACaseThatHangs) {
  Cases cases = Sweep();
  TestReport seen;
  cases.push_back({"fatal", "", [&](Context&) { seen = Load(); }, true});
  Run(*OpenDevice("sim"), cases);
  EXPECT_EQ(seen.unfinished, "fatal");
  EXPECT_EQ(seen.results.size(), 2u);
}

TEST_F(Report, ADamagedOneIsRefusedOrReplays) {
  Run(*OpenDevice("sim:floor=coefficient-a"), Sweep());
  const Json whole = ReadJson(path_).flatten();
  int refused = 0;
  for (const auto& [pointer, value] : whole.items()) {
    for (const Json& other : {Json(), Json(-1), Json(3), Json(4000000000), Json("AAAA")}) {
      Json damaged = ReadJson(path_);
      damaged[Json::json_pointer(pointer)] = other;
      refused += ErrorOf([&] {
                   for (const auto& result : LoadTestReport("r", damaged).results) {
                     Differences(result, "sim");
                   }
                 }) != "(no error)";
    }
  }
  EXPECT_GT(refused, 50);
  Json newer = ReadJson(path_);
  newer["version"] = 3;
  EXPECT_ERROR(LoadTestReport("r", newer), "version 3 needs a newer rocket");
}

TEST(DeviceTree, GivesTheNpuAndItsIommuButNoSerialNumber) {
  using namespace std::string_literals;
  const std::filesystem::path root = testing::TempDir() + "/tree";
  for (const auto& [name, value] : {std::pair{"model", "A board\0"s},
                                    {"serial-number", "1234\0"s},
                                    {"soc/npu@0/compatible", "rockchip,rk3576-rknn-core\0"s},
                                    {"soc/npu@0/clock-names", "aclk\0hclk\0"s},
                                    {"soc/npu@0/iommus", "\0\0\0\7"s},
                                    {"soc/iommu@1/phandle", "\0\0\0\7"s},
                                    {"soc/ethernet@2/phandle", "\0\0\0\6"s}}) {
    std::filesystem::create_directories((root / name).parent_path());
    WriteFile(root / name, ToBytes(value));
  }
  EXPECT_THAT(
      DeviceTreeFacts(root),
      ElementsAre(Pair("/", ElementsAre(Pair("model", "A board"))),
                  Pair("/soc/iommu@1", ElementsAre(Pair("phandle", "0x00000007"))),
                  Pair("/soc/npu@0", testing::Contains(Pair("clock-names", "aclk, hclk")))));
  EXPECT_THAT(DeviceTreeFacts(root / "absent"), IsEmpty());
}

}  // namespace
}  // namespace rocket::selftest
