// SPDX-License-Identifier: MIT
#include "userspace/base/testing.h"
#include "userspace/device/activity.h"
#include "userspace/device/open.h"

namespace rocket {
namespace {

using testing::HasSubstr;

TEST(OpenDevice, NamesWhatIsWrong) {
  EXPECT_ERROR(OpenDevice("gpu"), "unknown device 'gpu'");
  EXPECT_ERROR(OpenDevice("/no/such/node"), "cannot open /no/such/node: No such file");
  EXPECT_ERROR(OpenDevice("/dev/null"), "/dev/null is not a node of the rocket driver");
}

TEST(OpenDevice, TakesAnEmptyNameFromTheEnvironment) {
  setenv("ROCKET_DEVICE", "sim", 1);
  EXPECT_TRUE(OpenDevice("")->info().is_sim);
}

TEST(Buffer, RefusesARangeOutsideIt) {
  const auto device = OpenDevice("sim");
  const auto buffer = device->CreateBuffer(100);
  EXPECT_ERROR(buffer->CopyIn(Bytes(2), 99), "outside a buffer of 100 bytes");
  EXPECT_ERROR(buffer->CopyIn(Bytes(2), SIZE_MAX), "outside a buffer of 100 bytes");
  EXPECT_ERROR(device->CreateBuffer(0), "cannot be empty");
  EXPECT_ERROR(device->CreateBuffer(size_t{1} << 32), "no room");
}

TEST(SimDevice, AWriteOutsideAViewNeverReachesTheNpu) {
  const auto device = OpenDevice("sim");
  const auto buffer = device->CreateBuffer(128);
  ByteSpan kept;
  buffer->Write(0, 128, [&](ByteSpan bytes) {
    kept = bytes;
    bytes[0] = 1;
  });
  kept[64] = 2;
  const Bytes seen = buffer->CopyOut();
  EXPECT_EQ(seen[0], 1);
  EXPECT_EQ(seen[64], 0);
}

TEST(SimDevice, AFreedBufferFaults) {
  const auto device = OpenDevice("sim");
  const uint32_t address = device->CreateBuffer(16)->address();
  EXPECT_NE(address, 0u);
  const JobResult result = device->Run({.tasks = {{address, 2}}, .core = 1});
  EXPECT_EQ(result.status, JobStatus::kFaulted);
  EXPECT_THAT(Describe(result), HasSubstr("faulted on core 1 after 0 completed task(s): task 0"));
  EXPECT_ERROR(device->Run({.tasks = {{address, 2}}, .core = 2}), "its cores are 0, 1");
}

TEST(SimDevice, AHangAfterAFaultIsATimeout) {
  const auto device = OpenDevice("sim");
  const auto null_words = device->CreateBuffer(32);
  EXPECT_EQ(device->Run({.tasks = {{0, 4}}}).status, JobStatus::kFaulted);
  EXPECT_EQ(device->Run({.tasks = {{null_words->address(), 4}}}).status, JobStatus::kTimedOut);
}

TEST(JobStatus, AStopOfUnknownCauseFitsEachFailureOnACore) {
  using enum JobStatus;
  for (const JobStatus status : {kDone, kTimedOut, kNotRun, kFaulted, kDmaError, kStopped}) {
    EXPECT_EQ(CanBeSame(status, kStopped), status != kDone && status != kNotRun);
    EXPECT_EQ(CanBeSame(kStopped, status), CanBeSame(status, kStopped));
    EXPECT_EQ(CanBeSame(status, kFaulted), status == kFaulted || status == kStopped);
  }
}

TEST(Fdinfo, GivesNumbersInBytesAndOnlyOfThisDriver) {
  const std::string rest =
      "drm-engine-npu:\t12 ns\ndrm-total-memory:\t3 KiB\n\ndrm-shared-memory:\t2 MiB\nname:\t1x\n";
  EXPECT_EQ(
      ParseFdinfo("drm-driver:\trocket\n" + rest),
      (Counters{
          {"drm-engine-npu", 12}, {"drm-total-memory", 3072}, {"drm-shared-memory", 2 << 20}}));
  EXPECT_EQ(ParseFdinfo("drm-driver:\tpanfrost\n" + rest), Counters());
}

TEST(Interrupts, AddsUpTheCpusOfTheHandlersLine) {
  const std::string table =
      "       CPU0  CPU1\n"
      " 14:      3    40 GICv2 279 Level 27702000.iommu, rocket-core0\n"
      " 15:    500     7 GICv2 280 Level rocket-core1, 2770a000.iommu\n";
  EXPECT_EQ(CountInterrupts(table, "rocket-core0"), 43u);
  EXPECT_EQ(CountInterrupts(table, "rocket-core1"), 507u);
  EXPECT_ERROR(CountInterrupts(table, "rocket-core"), "does not list rocket-core");
}

}  // namespace
}  // namespace rocket
