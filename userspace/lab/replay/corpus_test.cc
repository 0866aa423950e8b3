// SPDX-License-Identifier: MIT
// The model against jobs from other generators, which are reported to work on a board.
#include <filesystem>

#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/lab/replay/job_folder.h"
#include "userspace/lab/replay/replay.h"

namespace rocket {
namespace {

using Jobs = CorpusTest;

TEST_F(Jobs, GiveTheExpectedBytesAndMeetNoUnreportedHazard) {
  int cases = 0;
  std::vector<std::filesystem::directory_entry> files;
  for (const char* folder : {"jobs", "jobs-next"}) {
    const std::filesystem::recursive_directory_iterator entries(Path(folder));
    files.insert(files.end(), begin(entries), end(entries));
  }
  for (const auto& file : files) {
    if (file.path().filename() != "job.json") continue;
    SCOPED_TRACE(file.path());
    const Json job = ReadJson(file.path());
    const JobImage image = LoadJobFolder(file.path(), job);
    const auto sim = OpenDevice("sim");
    EXPECT_EQ(ErrorOf([&] {
                const ReplayResult result = Replay(*sim, image, {});
                EXPECT_GT(result.compared, 0);
                EXPECT_EQ(result.wrong, 0) << result.first_wrong;
                for (const std::string& warning : result.warnings) {
                  // Their generator knows of these. It widens the image, waits, or runs again.
                  EXPECT_THAT(warning, testing::ContainsRegex("H(25|27|31).$"));
                }
              }),
              "(no error)");
    const ImageRun run = RunImage(*sim, image, {});
    for (size_t i = 0; i < run.jobs.size(); ++i) {
      EXPECT_EQ(run.jobs[i].cause.empty(), !image.submits[i].never_completes) << run.jobs[i].cause;
    }
    ++cases;
  }
  RecordProperty("jobs", cases);
  EXPECT_GT(cases, 0);
}

}  // namespace
}  // namespace rocket
