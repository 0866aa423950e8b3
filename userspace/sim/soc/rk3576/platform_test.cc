// SPDX-License-Identifier: MIT
// A driver's mistakes, made on purpose: the SoC must show each of them.
#include "userspace/sim/soc/rk3576/platform.h"

#include "userspace/base/testing.h"
#include "userspace/sim/common/memory.h"
#include "userspace/sim/rk3576/sample_task.h"

namespace rocket::soc::rk3576 {
namespace {

using sim::rk3576::SampleTask;
using testing::ElementsAre;
using testing::HasSubstr;

// Memory lies where both nibbles of an entry's upper address bits matter.
constexpr uint64_t kRam = 0x21'0000'0000;
constexpr uint32_t kRamBits = 0x120;
constexpr uint32_t kDirectory = 0x1000;
constexpr uint32_t kTable = 0x2000;
constexpr uint32_t kPages = 0x100000;

constexpr uint64_t kBanks[] = {0x2000, 0x2100};

class SocTest : public testing::Test, private Host {
 protected:
  explicit SocTest(const char* settings = "") : soc_(*this, Settings(settings)) {
    Store<uint32_t>(ram_.Map(kDirectory, Bytes(4096)), 0, kTable | kRamBits | 1);
    table_ = ram_.Map(kTable, Bytes(4096));
    for (auto& [address, bytes] : SampleTask().Regions()) {
      const ByteSpan mapped = ram_.Map(kPages + address, bytes);
      if (address == SampleTask::kOutput) output_ = mapped;
      MapPage(address, 7);
    }
  }

  void MapPage(uint32_t address, uint32_t access) {
    Store<uint32_t>(table_, address / 4096 * 4, (kPages + address) | kRamBits | access);
  }

  static uint64_t At(int core, uint64_t offset) { return 0x27700000 + core * 0x8000 + offset; }

  void SetBit(uint64_t address, int bit, bool value) {
    soc_.Write(address, (0x10000u | value) << bit);
  }

  void EnablePaging(int core) {
    for (const uint64_t bank : kBanks) {
      soc_.Write(At(core, bank), kDirectory | kRamBits);
      soc_.Write(At(core, bank + 0x1c), 3);
      soc_.Write(At(core, bank + 0x08), 0);
    }
  }

  void Start(int core, hw::TaskLocation task = SampleTask::kFirst) {
    const std::pair<uint32_t, uint32_t> writes[] = {{0x10, task.address}, {0x14, 0x47},
                                                    {0x20, 0x300},        {0x24, 0x1ffff},
                                                    {0x30, 0x70001},      {0x08, 1}};
    for (const auto& [offset, value] : writes) soc_.Write(At(core, offset), value);
  }

  // Whether the task's output appears.
  bool Computes(int core) {
    std::fill(output_.begin(), output_.end(), 0);
    Start(core);
    Finish();
    return OutputIsRight();
  }

  void Set(std::string_view settings) {
    for (const char byte : settings) soc_.Write(kControlPort, byte);
    soc_.Write(kControlPort, 0);
  }

  void Finish() {
    for (int i = 0; i < 10 && std::exchange(tick_wanted_, false); ++i) soc_.Tick();
  }

  bool OutputIsRight() const { return ToBytes(output_) == SampleTask::Expected(); }

  // The second copy of the task moves to the second window.
  void UseBothWindows() {
    SampleTask task;
    task.Set(0x1018, 0x4000040b);
    task.Set(0x1038, 0x10e);
    task.Set(0x103c, 0x00041c00);
    task.Set(0x1040, 0x2c001c00);
    ram_.Write(kPages + SampleTask::kSecond.address, ToBytes(task.words));
  }

  void PulseReset(uint32_t offset, int bit) {
    SetBit(kCruBase + offset, bit, true);
    SetBit(kCruBase + offset, bit, false);
  }

  int64_t now_ = 0;
  Platform soc_;
  std::map<int, bool> lines_;
  std::vector<std::string> violations_;

 private:
  bool Read(uint64_t address, ByteSpan bytes) override {
    return address >> 32 == kRam >> 32 && ram_.Read(address, bytes);
  }
  bool Write(uint64_t address, ByteView bytes) override {
    return address >> 32 == kRam >> 32 && ram_.Write(address, bytes);
  }
  int64_t Nanoseconds() const override { return now_; }
  void SetInterrupt(int spi, bool level) override { lines_[spi] = level; }
  void TickIn(int64_t /*nanoseconds*/) override { tick_wanted_ = true; }
  void Violation(const std::string& message) override { violations_.push_back(message); }
  void Note(const std::string& /*message*/) override {}

  sim::Memory ram_;
  ByteSpan table_;
  ByteSpan output_;
  bool tick_wanted_ = false;
};

TEST_F(SocTest, AJobGoesThroughTheIommuAndRaisesItsCoresLine) {
  EnablePaging(1);
  EXPECT_TRUE(Computes(1));
  EXPECT_EQ(lines_, (std::map<int, bool>{{247, false}, {248, true}}));
  EXPECT_THAT(violations_, ElementsAre());
}

TEST_F(SocTest, AFaultRaisesTheSameLineAndBlocksAStall) {
  MapPage(SampleTask::kOutput, 3);
  EnablePaging(0);
  EXPECT_FALSE(Computes(0));
  EXPECT_TRUE(lines_[247]);
  soc_.Write(At(0, 0x2108), 2);
  EXPECT_EQ(soc_.Read(At(0, 0x2104)), 0x2bu);
  EXPECT_EQ(soc_.Read(At(0, 0x210c)), SampleTask::kOutput);
}

TEST_F(SocTest, AnUnmappedPageWorksUntilItIsZapped) {
  EnablePaging(0);
  EXPECT_TRUE(Computes(0));
  MapPage(SampleTask::kWeights, 6);
  EXPECT_TRUE(Computes(0));
  soc_.Write(At(0, 0x2010), SampleTask::kWeights);
  EXPECT_FALSE(Computes(0));
}

TEST_F(SocTest, AResetWipesTheIommuOfItsCoreAlone) {
  EnablePaging(0);
  EnablePaging(1);
  PulseReset(0xa74, 0);
  EXPECT_TRUE(Computes(0));
  EXPECT_FALSE(Computes(1));
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("paging off")));
}

TEST_F(SocTest, ACoreThatIsOffAbortsAccessesAndForgets) {
  EnablePaging(0);
  SetBit(kPmuBase + 0x214, 7, true);
  EXPECT_EQ(soc_.Read(At(0, 0)), std::nullopt);
  EXPECT_EQ(soc_.Read(At(1, 0)), 0x46495245u);
  SetBit(kPmuBase + 0x214, 7, false);
  EXPECT_EQ(soc_.Read(At(0, 0x2000)), 0u);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("power domain is off")));
}

TEST_F(SocTest, GatedClocksDropIommuWritesAndAbortCoreAccesses) {
  SetBit(kCruBase + 0x880, 12, true);
  EnablePaging(0);
  EXPECT_EQ(soc_.Read(At(0, 0x2000)), 0u);
  EXPECT_FALSE(Computes(0));
  SetBit(kCruBase + 0x87c, 8, true);
  EXPECT_EQ(soc_.Read(At(0, 0)), std::nullopt);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("pclk")));
}

TEST_F(SocTest, LosingPowerInAJobIsAViolation) {
  Start(1);
  SetBit(kPmuBase + 0x214, 8, true);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("core 1 lost power")));
}

TEST_F(SocTest, TwoJobsInOneWindowCompleteWithWrongBytes) {
  for (const int core : {0, 1}) EnablePaging(core);
  Start(0);
  Start(1);
  Finish();
  EXPECT_FALSE(OutputIsRight());
  EXPECT_EQ(lines_, (std::map<int, bool>{{247, true}, {248, true}}));
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("both cores")));
  EXPECT_TRUE(Computes(1));
}

TEST_F(SocTest, TwoWindowsAreCleanUnlessTheClockIsTooFastForTheRail) {
  for (const int core : {0, 1}) EnablePaging(core);
  UseBothWindows();
  Set("weak-overlap=on");
  const auto wrong_runs = [&] {
    int wrong = 0;
    for (int run = 0; run < 10; ++run) {
      Start(0);
      Start(1, SampleTask::kSecond);
      Finish();
      wrong += !OutputIsRight();
    }
    return wrong;
  };
  EXPECT_THAT(wrong_runs(), testing::AllOf(testing::Gt(0), testing::Lt(10)));
  soc_.Write(kRailRegister, 0b011);  // 800 mV
  EXPECT_EQ(wrong_runs(), 0);
  soc_.Write(kRailRegister, 0b001);
  soc_.Write(kCruBase + 0x458, 0x01fc0004);  // 594 MHz
  EXPECT_EQ(wrong_runs(), 0);
  EXPECT_THAT(violations_, ElementsAre());
}

TEST_F(SocTest, AnAccessWithTheRailOffAborts) {
  soc_.Write(kRailRegister, 0);
  EXPECT_EQ(soc_.Read(At(0, 0)), std::nullopt);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("rail is off")));
}

TEST_F(SocTest, ARailThatIsSwitchedTakesTimeToRiseAndTheCoresForget) {
  EnablePaging(0);
  for (const uint32_t on : {0, 1}) soc_.Write(kRailRegister, on);
  now_ = 399'999;
  EXPECT_EQ(soc_.Read(At(0, 0x2000)), std::nullopt);
  now_ = 400'000;
  EXPECT_EQ(soc_.Read(At(0, 0x2000)), 0u);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("rail is ramping up")));
}

TEST_F(SocTest, AChainCanBeMadeToFault) {
  EnablePaging(0);
  Set("faults=1");
  EXPECT_FALSE(Computes(0));
  EXPECT_EQ(soc_.Read(At(0, 0x2104)), 0x2bu);
  EXPECT_TRUE(lines_[247]);
}

TEST_F(SocTest, QosRegistersAbortUntilNputopHasSettled) {
  for (const uint32_t request : {0x180018, 0x180000}) soc_.Write(kPmuBase + 0x110, request);
  now_ = 14'999;
  EXPECT_FALSE(soc_.Write(0x27f08008, 1));
  now_ = 15'000;
  EXPECT_TRUE(soc_.Write(0x27f08008, 1));
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("14999 ns after NPUTOP left idle")));
}

TEST_F(SocTest, AfterHalfAResetOneBankPagesOnAndIgnoresItsDirectory) {
  Set("half-reset=on");
  EnablePaging(0);
  PulseReset(0xa70, 9);
  for (const uint64_t bank : kBanks) soc_.Write(At(0, bank), 0xcafeb000);
  EXPECT_EQ(soc_.Read(At(0, 0x2000)), kDirectory | kRamBits);
  EXPECT_EQ(soc_.Read(At(0, 0x2100)), 0xcafeb000u);
  for (const bool off : {true, false}) SetBit(kPmuBase + 0x214, 7, off);
  EXPECT_EQ(soc_.Read(At(0, 0x2004)), 0x18u);
}

TEST_F(SocTest, WhatOneAddressSpaceLeavesMustNotMeetAnother) {
  Set("isolation=all");
  const auto start_in = [&](uint32_t directory) {
    soc_.Write(At(0, 0x2008), 1);
    soc_.Write(At(0, 0x2000), directory);
    Start(0);
    PulseReset(0xa70, 9);
  };
  EnablePaging(0);
  EXPECT_TRUE(Computes(0));
  start_in(0x5000);
  start_in(0x6000);
  for (const bool off : {true, false}) SetBit(kPmuBase + 0x214, 6, off);
  start_in(0x7000);
  EXPECT_THAT(violations_,
              ElementsAre(HasSubstr("space's registers"), HasSubstr("space's buffer")));
}

TEST_F(SocTest, AChainCanLoseItsInterruptHangEndLateOrFailOnTheBus) {
  const auto run = [&](const char* settings) {
    PulseReset(0xa70, 9);
    EnablePaging(0);
    Set(settings);
    return Computes(0);
  };
  const auto events = [&] { return soc_.Read(At(0, 0x2c)).value_or(0) & 0x3300; };
  EXPECT_TRUE(run("lost-interrupts=1"));
  EXPECT_FALSE(lines_[247]);
  EXPECT_EQ(events(), 0x100u);
  EXPECT_FALSE(run("lost-interrupts=0,hangs=1"));
  EXPECT_EQ(events(), 0u);
  EXPECT_FALSE(run("hangs=0,dma-errors=1"));
  EXPECT_EQ(events(), 0x1000u);
  EXPECT_FALSE(run("dma-errors=0,late-ends=1"));
  now_ += 524'000'000;
  Finish();
  EXPECT_TRUE(OutputIsRight() && lines_[247]);
  EXPECT_THAT(violations_, ElementsAre());
}

TEST_F(SocTest, ASettingThatIsWrongIsNamed) {
  Set("soc=rk3588");
  Set("hangs=often");
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("while the machine runs"), HasSubstr("'often'")));
  EXPECT_ERROR(Settings("hang=1"), "no setting 'hang'");
}

class Rk3588Test : public SocTest {
 protected:
  Rk3588Test() : SocTest("soc=rk3588") {}

  static constexpr uint64_t kCore2 = 0x27ad0000;

  // The parent runs at 1188 MHz.
  void Divide(int divisor) { soc_.Write(kCruBase + 0x458, 0x01fc0000 | (divisor - 1) << 2); }

  void StartChain(uint32_t task_con) {
    const std::pair<uint32_t, uint32_t> writes[] = {{0xa000, kDirectory | kRamBits},
                                                    {0xa008, 0},
                                                    {0x10, SampleTask::kFirst.address},
                                                    {0x14, 0x47},
                                                    {0x20, 0x300},
                                                    {0x30, task_con},
                                                    {0x08, 1}};
    for (const auto& [offset, value] : writes) soc_.Write(kCore2 + offset, value);
  }
};

TEST_F(Rk3588Test, K18ItsClockIsSetOnlyWithPower) {
  Divide(2);
  Divide(6);
  SetBit(kPmuBase + 0x214, 6, true);
  EXPECT_THAT(violations_, ElementsAre());
  Divide(2);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("K18: the clock was set")));
}

TEST_F(Rk3588Test, K18ItsPowerGoesOnlyAtTheRestingRate) {
  Divide(2);
  SetBit(kPmuBase + 0x214, 6, true);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("K18: the NPU went off")));
}

TEST_F(Rk3588Test, AnRk3576sTaskStallsItUntilBothResetsAreAsserted) {
  StartChain(0x7001);
  Finish();
  EXPECT_FALSE(OutputIsRight());
  SetBit(kCruBase + 0xa74, 0, true);
  EXPECT_NE(soc_.Read(kCore2 + 0xa000), 0u);
  SetBit(kCruBase + 0xa74, 2, true);
  EXPECT_EQ(soc_.Read(kCore2 + 0xa000), 0u);
}

TEST_F(SocTest, ACoreTakesOnlyItsOwnNumber) {
  EXPECT_TRUE(soc_.Write(At(1, 0x1004), 0x1000000e));
  EXPECT_FALSE(soc_.Write(At(1, 0x3004), 0xe));
}

}  // namespace
}  // namespace rocket::soc::rk3576
