// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/replay.h"

#include "userspace/base/file.h"
#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/sim/rk3576/sample_task.h"

namespace rocket {
namespace {

using sim::rk3576::SampleTask;

class JobFolder : public testing::Test {
 protected:
  JobFolder() {
    for (const auto& [address, bytes] : SampleTask().Regions()) {
      job_["buffers"].push_back(Entry(std::to_string(address), address, bytes));
    }
    job_["submits"][0]["flags"] = 1;
    for (const hw::TaskLocation& task : {SampleTask::kFirst, SampleTask::kSecond}) {
      job_["submits"][0]["tasks"].push_back({{"address", task.address}, {"words", task.words}});
    }
    Json& expect = job_["expect"][0] = Entry("out", SampleTask::kOutput, SampleTask::Expected());
    expect["tolerance"] = 0;
    expect["layout"] = {{"dtype", "int8"}, {"c2", 16},          {"shape", {32, 8, 8}},
                        {"offset", 0},     {"row_stride", 128}, {"group_stride", 1024}};
  }

  Json Entry(const std::string& name, uint32_t address, const Bytes& bytes) const {
    WriteFile(folder_ + name, bytes);
    return {{"file", name}, {"address", address}, {"size", bytes.size()}};
  }

  ReplayResult Run(const std::string& text) const {
    WriteFile(folder_ + "job.json", ToBytes(text));
    const std::string file = JobFileOf(folder_);
    return Replay(*OpenDevice("sim"), LoadJobFolder(file, ReadJson(file)), 1);
  }

  ReplayResult RunWith(const char* pointer, const Json& value) const {
    Json changed = job_;
    changed[Json::json_pointer(pointer)] = value;
    return Run(changed.dump());
  }

  std::string folder_ = testing::TempDir() + "/";
  Json job_;
};

TEST_F(JobFolder, RunsAtTheDevicesOwnAddresses) {
  const ReplayResult result = Run("\xef\xbb\xbf" + job_.dump());
  EXPECT_EQ(result.compared, 2048);
  EXPECT_EQ(result.wrong, 0);
}

TEST_F(JobFolder, CountsDifferencesBeyondTheTolerance) {
  Bytes expected = SampleTask::Expected();
  expected[0] += 2;
  Entry("out", 0, expected);
  EXPECT_EQ(RunWith("/expect/0/tolerance", 1).wrong, 1);
  EXPECT_EQ(RunWith("/expect/0/tolerance", 2).wrong, 0);
  EXPECT_EQ(RunWith("/expect/0/tolerance", 2).largest_difference, 2);
}

TEST_F(JobFolder, NamesWhatIsWrongWithIt) {
  EXPECT_ERROR(Run("{"), "parse error");
  EXPECT_ERROR(Run(std::string(100000, '[')), "nested deeper");
  EXPECT_ERROR(Run("{}"), "'buffers' not found");
  EXPECT_ERROR(RunWith("/buffers/0/size", 5), "has 2048 bytes, not 5");
  EXPECT_ERROR(RunWith("/buffers/0/file", "../x"), "not in the job's folder");
  EXPECT_ERROR(RunWith("/buffers/0/address", -1), "address must be a whole number");
  EXPECT_ERROR(RunWith("/expect", Json::array()), "at least one entry");
  EXPECT_ERROR(RunWith("/expect/0/layout/row_stride", 256), "reaches past");
  EXPECT_ERROR(RunWith("/expect/0/layout/dtype", "int4"), "cannot be compared");
  EXPECT_ERROR(RunWith("/expect/0/layout/dtype", "float16"), "c2 must be");
  EXPECT_ERROR(RunWith("/buffers/0/address", 0x10400),
               "task 0: CNA.feature_address at 0x10000 lies outside");
  EXPECT_ERROR(RunWith("/submits/0/tasks/0/address", 16), "0x10");
  EXPECT_ERROR(RunWith("/submits/0/tasks/0/words", 100), "timed out");
}

}  // namespace
}  // namespace rocket
