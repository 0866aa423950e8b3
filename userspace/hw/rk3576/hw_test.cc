// SPDX-License-Identifier: MIT
#include "userspace/base/random.h"
#include "userspace/base/testing.h"
#include "userspace/hw/register_set.h"
#include "userspace/hw/rk3576/command.h"

namespace rocket::hw::rk3576 {
namespace {

TEST(Field, EncodingUndoesDecodingForEveryField) {
  Random random(1);
  for (const Register& reg : kRegisters.all) {
    ASSERT_EQ(kRegisters.Find(reg.offset), &reg);
    for (const Field* field : reg.fields) {
      for (const uint32_t bits : {0u, ~0u, static_cast<uint32_t>(random.Next())}) {
        EXPECT_EQ(field->Encode(field->Decode(bits)), bits & field->mask()) << field->name;
      }
    }
  }
  EXPECT_EQ(kRegisters.Find(0x2000), nullptr);
}

TEST(Field, AValueThatDoesNotFitIsAnError) {
  EXPECT_EQ(cna::kKernelWidth.Encode(32), 31u << 24);
  EXPECT_ERROR(cna::kKernelWidth.Encode(33), "kernel_width, which holds 1 to 32");
  EXPECT_ERROR(cna::kKernelWidth.Encode(0), "0 does not fit");
  EXPECT_ERROR(cna::kStrideX.Encode(8), "holds 0 to 7");
  EXPECT_EQ(dpu::kOutputMultiplier.Encode(-1), 0xffffu);
  EXPECT_ERROR(dpu::kOutputMultiplier.Encode(0x8000), "holds -32768 to 32767");
}

TEST(RegisterSet, NamesAFieldThatWasNotSet) {
  EXPECT_ERROR(RegisterSet(kChip).Words(kPoolingBlocks), "PPU.input_width.input_width was not set");
}

TEST(Trailer, LinksWithTheNextTasksLength) {
  EXPECT_THAT(hw::Trailer(kChip, kConvolutionBlocks, TaskLocation{0x50480, 143}),
              testing::ElementsAre(0x0101000504800010, 0x0101000000470014, 0x0041000000000000,
                                   0x00810000001d0008));
  EXPECT_THAT(hw::Trailer(kChip, kPoolingBlocks, std::nullopt),
              testing::ElementsAre(0, 0x0101000000000014, 0x0041000000000000, 0x0081000000600008));
}

}  // namespace
}  // namespace rocket::hw::rk3576
