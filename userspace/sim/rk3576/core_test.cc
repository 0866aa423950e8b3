// SPDX-License-Identifier: MIT
#include "userspace/sim/rk3576/core.h"

#include "userspace/base/random.h"
#include "userspace/base/testing.h"
#include "userspace/sim/common/memory.h"
#include "userspace/sim/rk3576/npu.h"
#include "userspace/sim/rk3576/sample_task.h"

namespace rocket::sim::rk3576 {
namespace {

using testing::HasSubstr;

constexpr uint32_t kRawStatus = 0x2c;
constexpr uint32_t kTaskStatus = 0x48;

bool RunToEnd(Core& core) {
  while (core.running()) core.Step();
  return !core.stalled();
}

struct Machine {
  explicit Machine(const SampleTask& task = {}) {
    for (auto& [address, bytes] : task.Regions()) regions[address] = memory.Map(address, bytes);
  }

  Bytes Output() { return ToBytes(regions[SampleTask::kOutput]); }

  // Empty if the tasks complete.
  std::string WhyStalled(size_t count = 1) {
    StartChain(core, SampleTask::kFirst, count);
    const bool completed = RunToEnd(core);
    EXPECT_EQ(completed, !core.stalled());
    return completed ? "" : core.remarks().back();
  }

  Memory memory;
  std::map<uint32_t, ByteSpan> regions;
  SharedState shared;
  Core core{memory, shared};
};

TEST(Core, ComputesTheSampleTask) {
  Machine machine;
  EXPECT_EQ(machine.WhyStalled(), "");
  const Bytes output = machine.Output();
  EXPECT_EQ(output, SampleTask::Expected());
  EXPECT_THAT(ByteView(output).first(4), testing::ElementsAre(0x12, 0xfa, 0xeb, 0xf1));
}

// The vendor's leaky ReLU before an add has these words.
TEST(Core, ALeakyStageShiftsPositiveValuesToo) {
  constexpr uint32_t kConstants = SampleTask::kCoefficients + 272;
  SampleTask task;
  task.Set(0x4060, 0x402);
  task.Set(0x5028, 0x18);
  task.Set(0x5030, kConstants);
  task.Set(0x40b4, 22 - 2);
  Machine machine(task);
  // The slope is a half, and both signs are then divided by four.
  Store<int16_t>(machine.regions[SampleTask::kCoefficients], 272, 8);
  Store<uint32_t>(machine.regions[SampleTask::kCoefficients], 288, (2 + 4) << 8 | 2);
  ASSERT_EQ(machine.WhyStalled(), "");
  const Bytes output = machine.Output(), plain = SampleTask::Expected();
  for (size_t i = 0; i < output.size(); ++i) {
    const int real = static_cast<int8_t>(plain[i]) - 5;
    if (real == -133) continue;
    EXPECT_NEAR(static_cast<int8_t>(output[i]) - 5, real < 0 ? real / 2.0 : real, 1) << i;
  }
}

// The raw statuses are those that a board showed.
TEST(Core, ReportsTheFetchBeforeTheOutputExists) {
  Machine machine;
  StartChain(machine.core, SampleTask::kFirst, 1);
  machine.core.Step();
  EXPECT_EQ(*machine.core.ReadRegister(kRawStatus) >> 28, 2u);
  EXPECT_FALSE(machine.core.interrupt());
  EXPECT_EQ(machine.Output(), Bytes(2048));
  machine.core.Step();
  EXPECT_EQ(machine.core.ReadRegister(kRawStatus), 0x30000155u);
  EXPECT_TRUE(machine.core.interrupt());
}

TEST(Core, AnInnerTaskInterruptsWhileTheTaskStatusIsNotZero) {
  Machine machine;
  StartChain(machine.core, SampleTask::kFirst, 2);
  std::vector<std::pair<bool, uint32_t>> states;
  while (machine.core.running()) {
    machine.core.Step();
    states.emplace_back(machine.core.interrupt(), *machine.core.ReadRegister(kTaskStatus));
  }
  EXPECT_EQ(states, (decltype(states){{false, 1}, {true, 0x10001}, {false, 0x10000}, {true, 0}}));
}

TEST(Core, AChainLongerThanItsLinksStallsUntilAReset) {
  Machine machine;
  EXPECT_THAT(machine.WhyStalled(3), HasSubstr("task 2: H5"));
  EXPECT_FALSE(machine.core.WriteRegister(pc::kStart.offset, 1));
  machine.core.Reset();
  EXPECT_EQ(machine.WhyStalled(2), "");
}

TEST(Core, TheTaskWordOfTheRk3588Stalls) {
  Machine machine;
  machine.core.WriteRegister(0x30, 0x7001);
  machine.core.WriteRegister(0x08, 1);
  EXPECT_FALSE(RunToEnd(machine.core));
  EXPECT_THAT(machine.core.remarks().at(0), HasSubstr("RK3588"));
}

TEST(Core, NamesWhatItCannotDo) {
  const auto why = [](uint16_t offset, uint32_t value) {
    SampleTask task;
    task.Set(offset, value);
    return Machine(task).WhyStalled();
  };
  EXPECT_THAT(why(0x1068, 1), HasSubstr("CNA.unknown_1068"));
  EXPECT_THAT(why(0x4020, 6), HasSubstr("DPU.width"));
  EXPECT_THAT(why(0x1110, 0x90000), HasSubstr("fault reading"));
  EXPECT_THAT(why(0x4018, 0x40010), HasSubstr("fault writing"));
}

TEST(Core, AnyDamagedWordEndsInAResultOrAStall) {
  Random random(1);
  int stalls = 0;
  for (int i = 0; i < 3000; ++i) {
    SampleTask task;
    task.words[random.Between(0, task.words.size() - 1)] ^= uint64_t{1} << random.Between(0, 63);
    stalls += !Machine(task).WhyStalled().empty();
  }
  EXPECT_GT(stalls, 2400);
  EXPECT_LT(stalls, 3000);
}

}  // namespace
}  // namespace rocket::sim::rk3576
