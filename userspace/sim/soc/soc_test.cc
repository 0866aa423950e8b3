// SPDX-License-Identifier: MIT
// A driver's mistakes, made on purpose: the SoC must show each of them.
#include "userspace/sim/soc/soc.h"

#include "userspace/base/testing.h"
#include "userspace/sim/memory.h"
#include "userspace/sim/sample_task.h"

namespace rocket::soc {
namespace {

using sim::SampleTask;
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
  SocTest() {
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

  static uint64_t At(int core, uint64_t offset) { return kNpuBase + core * 0x8000 + offset; }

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

  void Start(int core) {
    const std::pair<uint32_t, uint32_t> writes[] = {{0x10, SampleTask::kFirst.address},
                                                    {0x14, 0x47},
                                                    {0x20, 0x300},
                                                    {0x24, 0x1ffff},
                                                    {0x30, 0x70001},
                                                    {0x08, 1}};
    for (const auto& [offset, value] : writes) soc_.Write(At(core, offset), value);
  }

  // Whether the task's output appears.
  bool Computes(int core) {
    std::fill(output_.begin(), output_.end(), 0);
    Start(core);
    for (int i = 0; i < 10 && std::exchange(tick_wanted_, false); ++i) soc_.Tick();
    return ToBytes(output_) == SampleTask::Expected();
  }

  Soc soc_{*this};
  std::map<int, bool> lines_;
  std::vector<std::string> violations_;

 private:
  bool Read(uint64_t address, ByteSpan bytes) override {
    return address >> 32 == kRam >> 32 && ram_.Read(address, bytes);
  }
  bool Write(uint64_t address, ByteView bytes) override {
    return address >> 32 == kRam >> 32 && ram_.Write(address, bytes);
  }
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
  SetBit(kCruBase + 0xa74, 0, true);
  SetBit(kCruBase + 0xa74, 0, false);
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

TEST_F(SocTest, BothCoresAtOnceAndPowerLossAreViolations) {
  Start(0);
  Start(1);
  SetBit(kPmuBase + 0x214, 8, true);
  EXPECT_THAT(violations_, ElementsAre(HasSubstr("both cores"), HasSubstr("core 1 lost power")));
}

TEST_F(SocTest, ACoreTakesOnlyItsOwnNumber) {
  EXPECT_TRUE(soc_.Write(At(1, 0x1004), 0x1000000e));
  EXPECT_FALSE(soc_.Write(At(1, 0x3004), 0xe));
}

}  // namespace
}  // namespace rocket::soc
