// SPDX-License-Identifier: MIT
// The verifier needs a chip, so selftests/rk3576/hazards_test.cc tests it.
#include "userspace/base/random.h"
#include "userspace/base/testing.h"
#include "userspace/program/arena.h"
#include "userspace/program/written.h"

namespace rocket {
namespace {

TEST(WrittenBytes, AgreesWithAnArray) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    WrittenBytes written;
    std::vector<int> bytes(40, -2);
    for (int step = 0; step < 12; ++step) {
      const int first = random.Between(0, 39);
      const int content = random.Between(WrittenBytes::kData, 1);
      const int count = random.Between(0, 40 - first);
      written.Mark(first, count, content);
      std::fill_n(&bytes[first], count, content);

      const auto begin = bytes.begin() + random.Between(0, 39);
      const auto end = begin + random.Between(1, bytes.end() - begin);
      const auto gap = std::find(begin, end, -2);
      ASSERT_EQ(written.FirstGap(begin - bytes.begin(), end - begin).value_or(end - bytes.begin()),
                gap - bytes.begin());
      ASSERT_EQ(written.HasOtherFill(begin - bytes.begin(), end - begin, 0),
                std::count(begin, end, 1) > 0);
    }
  }
}

TEST(Arena, KeepsApartBlocksThatLiveAtOnceAndReusesTheRest) {
  Random random(1);
  // Few blocks live at once, and then hundreds do.
  for (const int longest : {5, 50, 500}) {
    std::vector<Block> blocks;
    for (int time = 0; time < 1500; ++time) {
      const int life = random.Between(0, longest);
      blocks.push_back({64 * int64_t{random.Between(0, 20)}, time, time + life});
    }
    const Arena arena = PlanArena(blocks);
    EXPECT_LE(arena.size, arena.live * 5 / 4);
    for (size_t a = 0; a < blocks.size(); ++a) {
      const int64_t start = arena.offsets[a], end = start + blocks[a].size;
      ASSERT_LE(end, arena.size);
      for (size_t b = a + 1; b < blocks.size() && blocks[b].first <= blocks[a].last; ++b) {
        ASSERT_LE(std::min(end, arena.offsets[b] + blocks[b].size),
                  std::max(start, arena.offsets[b]));
      }
    }
  }
}

}  // namespace
}  // namespace rocket
