// SPDX-License-Identifier: MIT
#include "userspace/runtime/cache.h"

#include <fstream>

#include "userspace/base/digest.h"
#include "userspace/base/random.h"
#include "userspace/ir/synthetic.h"
#include "userspace/runtime/first_use.h"
#include "userspace/runtime/testing.h"
#include "userspace/runtime/verdicts.h"

namespace rocket {
namespace {

std::string KeyOf(int number) { return Digest().Add(std::to_string(number)).Text(); }

class CacheTest : public testing::Test {
 protected:
  const TemporaryCache folder_;
  const Cache cache_;
};

TEST_F(CacheTest, NoDamagedEntryIsReturned) {
  Random random(1);
  const Bytes contents = random.Noise(100);
  const std::string path = cache_.Put(Cache::kPasses, KeyOf(0), contents).value_or("");
  const Bytes whole = ReadFile(path);
  EXPECT_EQ(cache_.Get(Cache::kPasses, KeyOf(0)), SharedBytes(Bytes(contents)));
  for (size_t at = 0; at < whole.size(); ++at) {
    Bytes flipped = whole;
    flipped[at] ^= 1 << at % 8;
    for (const ByteView damaged : {ByteView(flipped), ByteView(whole).first(at)}) {
      std::ofstream(path) << AsText(damaged);
      EXPECT_FALSE(cache_.Get(Cache::kPasses, KeyOf(0))) << at;
    }
  }
  std::ofstream(cache_.Put(Cache::kPasses, KeyOf(1), {}).value_or("")) << AsText(whole);
  EXPECT_FALSE(cache_.Get(Cache::kPasses, KeyOf(1)));
}

TEST_F(CacheTest, TheEntriesUsedLongestAgoMakeRoomAndOtherFilesStay) {
  constexpr Cache::Kind kFew{".few", 3, 1 << 20, true, false},
      kSmall{".small", 99, 500, true, false};
  const std::string own = folder_.path + "/" + KeyOf(0) + ".few";
  std::ofstream(own) << "a user's";
  for (const Cache::Kind& kind : {kFew, kSmall}) {
    for (int i = 0; i < 3; ++i) {
      std::filesystem::last_write_time(
          cache_.Put(kind, KeyOf(i), Bytes(100)).value_or(""),
          std::filesystem::file_time_type::clock::now() - std::chrono::hours(3 - i));
    }
    EXPECT_TRUE(cache_.Get(kind, KeyOf(0)));
    cache_.Put(kind, KeyOf(3), Bytes(100));
    for (int i = 0; i < 4; ++i) EXPECT_EQ(cache_.Get(kind, KeyOf(i)).has_value(), i != 1) << i;
  }
  EXPECT_FALSE(cache_.Put(kSmall, KeyOf(4), Bytes(400)));
  EXPECT_TRUE(std::filesystem::exists(own));
}

TEST_F(CacheTest, VerdictsBelongToOneChipDriverAndClock) {
  const DeviceInfo board{.soc = "one", .clock_hz = 500, .identity = "driver"};
  Verdicts verdicts(cache_, board);
  verdicts.Drop(Form::kClamps, "why");
  verdicts.Save();
  EXPECT_EQ(Verdicts(cache_, board).failed(), FormSet{Form::kClamps});
  std::vector<DeviceInfo> others(3, board);
  others[0].soc = "another";
  others[1].clock_hz = 600;
  others[2].identity = "newer driver";
  for (const DeviceInfo& other : others) EXPECT_EQ(Verdicts(cache_, other).failed(), FormSet());
}

TEST_F(CacheTest, OnlyAnAttemptFromAnEarlierBootCountsAsAFailure) {
  DeviceInfo board{.identity = "driver", .boot = "first"};
  Verdicts(cache_, board).Save({Form::kKeptRows});
  EXPECT_EQ(Verdicts(cache_, board).failed(), FormSet());
  board.boot = "second";
  EXPECT_EQ(Verdicts(cache_, board).failed(), FormSet{Form::kKeptRows});
}

TEST_F(CacheTest, VerdictsOfAnyShapeAreReadOrIgnored) {
  const DeviceInfo board{.identity = "driver"};
  Verdicts verdicts(cache_, board);
  verdicts.Drop(Form::kClamps, "why");
  verdicts.Save();
  const Bytes text = ToBytes(cache_.Get(Cache::kVerdicts, verdicts.board()).value_or(Bytes(1)));
  Random random(1);
  for (int i = 0; i < 300; ++i) {
    Bytes changed = text;
    changed[random.Next() % changed.size()] = random.Flip() ? random.Next() : "[]{}\",0"[i % 7];
    constexpr Cache::Kind kQuick{Cache::kVerdicts.extension, 9, 1 << 20, true, false};
    cache_.Put(kQuick, verdicts.board(), changed);
    EXPECT_EQ(Verdicts(cache_, board).failed() - FormSet{Form::kClamps}, FormSet());
  }
}

TEST_F(CacheTest, OnlyTheFirstStartCompilesAndChecks) {
  const Graph graph = SyntheticNetwork(1, DataType::kInt8, {1, 8, 8, 32}, 120).Convolve({}).graph();
  const auto board = OpenDevice("sim:broken=none");
  // Returns how often it compiled, and whether it checked, which leaves verdicts.
  const auto start = [&](const std::string& source) {
    Verdicts earlier(cache_, board->info());
    earlier.Forget();
    earlier.Save();
    int compiled = 0;
    CheckedProgram(
        *board, [&](FormSet) { return ++compiled, Compile(graph); }, source);
    return std::pair(compiled, !Verdicts(cache_, board->info()).passed().empty());
  };
  EXPECT_EQ(start("model"), std::pair(1, true));
  EXPECT_EQ(start("model"), std::pair(0, false));
  EXPECT_EQ(start("the same layers in another file"), std::pair(1, false));
  EXPECT_EQ(start(""), std::pair(1, false));
}

}  // namespace
}  // namespace rocket
