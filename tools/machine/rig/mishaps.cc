// SPDX-License-Identifier: MIT
// The hardware misbehaves, and the driver must cope.
#include <cerrno>

#include "tools/machine/rig/rig.h"
#include "userspace/base/random.h"

namespace rocket::selftest::rig {
namespace {

void LostInterrupt(const Client& client) {
  const Setting lost("lost-interrupts", "1");
  const uint64_t before = CoreCounter("lost_interrupts"), resets = CoreCounter("resets");
  ExpectHealthy(client, 1);
  client.Check(CoreCounter("lost_interrupts") == before + 1, "it was not counted");
  ExpectHealthy(client, 2);
  // Where the cores share no buffer, a reset is also how the driver keeps clients apart.
  client.Check(!client.soc().shares_buffer || CoreCounter("resets") == resets,
               "the core was reset");
}

// The sim spreads the ends over the moments around the deadline.
void LateEnds(const Client& client) {
  int done = 0;
  constexpr int kRounds = 8;
  for (uint64_t round = 0; round < kRounds; ++round) {
    RawJob raw(client, {round, 1});
    {
      const Setting late("late-ends", "1");
      const uint32_t status = client.Wait(client.Run(raw.ForRun())).status;
      client.Check(status == kDone ? raw.OutputIsRight() : status == kTimedOut,
                   "status {} does not fit the output", status);
      done += status == kDone;
    }
    ExpectHealthy(client, 100 + round);
  }
  client.context().Note(fmt::format("{} of {} were in time", done, kRounds));
}

void Fails(const Client& client, const char* setting, uint32_t status) {
  RawJob raw(client);
  {
    const Setting mishap(setting, "1");
    client.ExpectEnd(client.Run(raw.ForRun()), status, "the job");
  }
  client.Check(raw.OutputIsUntouched(), "it wrote its output");
  ExpectHealthy(client);
}

void BothHang(const Client& client) {
  RawJob first(client, {1}), second(client, {.seed = 2, .second_window = true});
  const drm_rocket_run_cmdbuf jobs[] = {first.ForRun(0), second.ForRun(1)};
  {
    const Setting hangs("hangs", "1");
    for (const uint64_t seqno : {client.Run(jobs[0]), client.Run(jobs[1])}) {
      const auto end = client.ExpectEnd(seqno, kTimedOut, "a job");
      client.context().Note((end.facts & DRM_ROCKET_REPORT_OVERLAPPED) != 0 ? "overlapped"
                                                                            : "alone");
    }
  }
  ExpectHealthy(client);
}

// Each task takes 120 ms, and writes its output at the very end.
void SlowTasks(const Client& client) {
  const Setting slow("step-us", "60000", "20");
  for (const uint32_t flags : {0, DRM_ROCKET_QUEUE_CHAIN}) {
    RawJob raw(client, {flags, 10});
    const auto end = client.ExpectEnd(client.Run(raw.ForQueue(flags)), kDone, "the job");
    client.Check(raw.OutputIsRight(), "it was over before its last task");
    client.Check(end.hardware_ns > 1'000'000'000, "invalid case: it was not slow");
  }
}

void StrayInterrupts(const Client& client) {
  RawJob raw(client, {.convolutions = 10});
  const drm_rocket_run_cmdbuf job = raw.ForRun();
  client.device().Rest();
  const uint64_t before = client.device().InterruptCount(0);
  const Setting stray("stray-interrupts", "40");
  while (client.device().InterruptCount(0) == before) Set("stray-interrupts=40");
  Set("stray-interrupts=40");
  client.Run(job);
  client.Check(raw.OutputIsRight(), "a stray interrupt ended the job");
}

// After a power cycle the IOMMU is enabled twice: as it resumes, and for the client.
void FailedEnable(Context& context) {
  for (const char* which : {"1", "2"}) {
    ExpectHealthy(Client(context));
    context.device().Rest();
    const Client client(context);
    RawJob raw(client);
    const Setting failure("failed-enable", which);
    client.ExpectEnd(client.Run(raw.ForRun()), DRM_ROCKET_JOB_STATUS_NOT_RUN, "the job");
    context.Check(raw.OutputIsUntouched(), "it was started");
    ExpectHealthy(client);
  }
}

// One task enables the DPU and the PPU. The sim, with both-writers=on, ends the PPU later.
void BothWriters(const Client& client) {
  RawJob raw(client, {.convolutions = 1, .pools = true});
  std::vector<uint64_t> words = raw.Words(0);
  const std::vector<uint64_t> pooling = raw.Words(1);
  words.insert(words.end() - hw::kTrailerWords, pooling.begin(), pooling.end() - hw::kTrailerWords);
  words.back() |= pooling.back();  // The last word now starts the blocks of both tasks.
  const auto commands = client.device().CreateBuffer(words.size() * sizeof(words[0]));
  commands->CopyIn(ToBytes(words));
  raw.tasks = {{commands->address(), static_cast<uint32_t>(words.size())}};

  const Setting slow("step-us", "60000", "20");
  const uint64_t resets = CoreCounter("resets");
  client.ExpectEnd(client.Run(raw.ForRun()), kDone, "the job");
  client.Check(raw.OutputIsRight(), "it was over before the PPU");
  client.Check(CoreCounter("resets") > resets, "nothing stopped what may still have run");
}

// Words that pass the check, with values that mean nothing.
void Garbage(Context& context) {
  const Client vandal(context), other(context);
  Random random(3);
  for (uint64_t round = 0; round < 4; ++round) {
    RawJob raw(vandal, {round});
    std::vector<uint64_t> words = raw.Words(1);
    for (size_t i = 0; i + hw::kTrailerWords < words.size(); ++i) {
      if (random.Between(0, 3) == 0) words[i] ^= random.Next() & 0xffffffff'0000;
    }
    raw.SetWords(1, words);
    const uint64_t seqno = vandal.Run(raw.ForRun());
    ExpectHealthy(other, round);
    context.Note(fmt::format("status {}", vandal.Wait(seqno).status));
  }
  ExpectHealthy(vandal);
}

}  // namespace

Cases MishapCases() {
  return {
      {"rig.lost-interrupt", "A job whose interrupt is lost is done all the same.", LostInterrupt},
      {"rig.late-ends", "A job that ends at its deadline is done or timed out, and no worse.",
       LateEnds},
      {"rig.hang", "A core that stops is reset.",
       [](const Client& client) { Fails(client, "hangs", kTimedOut); }},
      {"rig.both-hang", "Two cores that stop together are both reset.", BothHang},
      {"rig.dma-error", "A DMA error fails the job.",
       [](const Client& client) { Fails(client, "dma-errors", DRM_ROCKET_JOB_STATUS_DMA_ERROR); }},
      {"rig.slow-tasks", "A long job is neither timed out nor ended early.", SlowTasks},
      {"rig.stray-interrupts", "The line rises while a core is off, and while it runs.",
       StrayInterrupts},
      {"rig.failed-enable", "A failed resume or attach fails one job.", FailedEnable},
      {"rig.both-writers", "A task that has two writers ends with the second.", BothWriters},
      {"rig.garbage", "Garbage values harm no other job.", Garbage}};
}

}  // namespace rocket::selftest::rig
