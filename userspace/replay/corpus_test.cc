// SPDX-License-Identifier: MIT
// The model against jobs from other generators, which are reported to work on a board.
#include <filesystem>

#include "userspace/base/testing.h"
#include "userspace/device/open.h"
#include "userspace/replay/replay.h"

namespace rocket {
namespace {

class Jobs : public CorpusTest, public testing::WithParamInterface<const char*> {};

TEST_P(Jobs, GiveTheExpectedBytes) {
  int cases = 0;
  for (const auto& folder : std::filesystem::directory_iterator(Path("jobs/") + GetParam())) {
    SCOPED_TRACE(folder.path());
    EXPECT_EQ(ErrorOf([&] {
                const auto result = Replay(*OpenDevice("sim"), LoadJobImage(folder.path()), {});
                EXPECT_GT(result.compared, 0);
                EXPECT_EQ(result.wrong, 0) << result.first_wrong;
              }),
              "(no error)");
    ++cases;
  }
  EXPECT_GT(cases, 0);
}

INSTANTIATE_TEST_SUITE_P(Corpus, Jobs,
                         testing::Values("conv_int8", "conv_int8_split", "per_channel", "depthwise",
                                         "first_layer", "pool", "add", "chain", "matmul_int8",
                                         "matmul_int8_charsiu"),
                         [](const auto& family) { return family.param; });

}  // namespace
}  // namespace rocket
