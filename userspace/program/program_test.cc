// SPDX-License-Identifier: MIT
// The verifier. selftests/hazards_test.cc has its hazards.
#include "userspace/base/testing.h"
#include "userspace/hw/rk3576/registers.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/chips.h"
#include "userspace/npu/compile.h"
#include "userspace/npu/rk3576/patch.h"
#include "userspace/program/arena.h"
#include "userspace/program/verify.h"
#include "userspace/program/written.h"

namespace rocket {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Program TwoLayers() {
  return Compile(
      SyntheticNetwork(1, DataType::kInt8, {1, 4, 4, 32}, 9).Convolve({}).Convolve({}).graph());
}

TEST(Verifier, RefusesAnAccessOutOfBoundsFromAnyCompiler) {
  for (const int64_t bytes : {-16, 16}) {
    Program program = TwoLayers();
    TasksOf(program)[1].relocations[2].target.offset += bytes;
    const char* const where = "task 1: DPU.output_address.output_address (0x4018) reaches bytes";
    EXPECT_ERROR(Verify(program, DecoderFor), where);
    EXPECT_ERROR(VerifyForeign(program, DecoderFor), where);
  }
  Program program = TwoLayers();
  program.fills = {{{0, 0}, 513, 0}};
  EXPECT_ERROR(VerifyForeign(program, DecoderFor),
               "a fill reaches bytes 0 to 512 of 'input', which has 512");
  program = TwoLayers();
  TasksOf(program)[0].relocations[0].target.buffer = 9;
  EXPECT_ERROR(VerifyForeign(program, DecoderFor),
               "task 0: a relocation names no word, or no buffer");
}

TEST(Verifier, OnlyWarnsOfTheRestInAnothersProgram) {
  Program program = TwoLayers();
  EXPECT_THAT(VerifyForeign(program, DecoderFor), testing::IsEmpty());
  std::swap(TasksOf(program)[0], TasksOf(program)[1]);
  const char* const unwritten =
      "task 0: CNA.feature_address.feature_address (0x1088) reads byte 0 of 'activations', which "
      "nothing has written";
  EXPECT_THAT(VerifyForeign(program, DecoderFor), ElementsAre(unwritten));
  EXPECT_ERROR(Verify(program, DecoderFor), unwritten);
}

TEST(Verifier, ARegisterMayComeFromTheSameJobOnly) {
  Program program = TwoLayers();
  std::vector<Task>& tasks = TasksOf(program);
  tasks[1].words.pop_back();
  EXPECT_THAT(VerifyForeign(program, DecoderFor), testing::IsEmpty());
  tasks[0].words.pop_back();
  EXPECT_THAT(VerifyForeign(program, DecoderFor),
              testing::Contains(HasSubstr("(0x507c) is left to an earlier job's value (H8)")));
  MoveAddress(program, hw::rk3576::dpu::kOutputAddress, 1 << 20);
  EXPECT_ERROR(VerifyForeign(program, DecoderFor), "reaches bytes");
}

TEST(Verifier, ManyWarningsDoNotHideAnAccessOutOfBounds) {
  Program program = TwoLayers();
  for (int i = 0; i < 500; ++i) TasksOf(program)[0].words.push_back(0x7777'00000000'0000 + i);
  EXPECT_EQ(VerifyForeign(program, DecoderFor).size(), 100u);
  TasksOf(program)[1].relocations[2].target.offset += 16;
  EXPECT_ERROR(VerifyForeign(program, DecoderFor), "reaches bytes");
}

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
