// SPDX-License-Identifier: MIT
// Tests the kernel's check of command words, and its copy of them.
#include <algorithm>
#include <cerrno>

#include "selftests/driver/raw_job.h"
#include "selftests/rk3576/suites.h"

namespace rocket::selftest::rk3576 {
namespace {

constexpr uint16_t kFetcher = pc::kBlock.target;
constexpr uint16_t kCna = cna::kBlock.target;

void Refused(Context& context) {
  const std::pair<hw::Command, const char*> forbidden[] = {
      {{0x0401, 0x2008, 1}, "the RK3576's IOMMU"},
      {{kCna, 0x2108, 1}, "that IOMMU through the CNA's target"},
      {{kCna, 0x9008, 1}, "the other core, or the RK3588's IOMMU"},
      {{kFetcher, 0x0008, 1}, "the fetcher's start"},
      {{kFetcher, 0x0020, 0}, "the interrupt mask"},
      {{kFetcher, 0x0024, 0x1ffff}, "the interrupt status"},
      {{kFetcher, 0x0030, 0x7ffff}, "the count of tasks"},
      {{kFetcher, 0x0034, 0x1000}, "the tasks' base address"},
      {{kCna, 0x4018, 0}, "another block's register"},
      {{kCna, 0x1006, 0}, "a misaligned register"},
      {{kCna | 0x0401, 0x1004, 0}, "two targets"},
      {{0, 0x2008, 1}, "no target"},
      {{hw::kTargetEnable, 0x2008, 1}, "an enable word elsewhere"},
      {{hw::kTargetEnable, 0x0008, 0x9d}, "an unknown block"}};
  const Client client(context);
  RawJob raw(client);
  const std::vector<uint64_t> good = raw.Words(1);
  uint32_t at = 0;
  for (const auto& [command, what] : forbidden) {
    at = (at + 71) % good.size();
    std::vector<uint64_t> words = good;
    words[at] = command.word();
    raw.SetWords(1, words);

    const auto refusal =
        client.Expect(EINVAL, DRM_IOCTL_ROCKET_CREATE_CMDBUF, raw.ForCreate(), what);
    context.Check(refusal.bad_task == 1 && refusal.bad_word == at, "{}: task {}, word {} is blamed",
                  what, refusal.bad_task, refusal.bad_word);
    client.Expect(EINVAL, DRM_IOCTL_ROCKET_QUEUE_JOB, raw.ForQueue(), what);
    const drm_rocket_job job = raw.ForSubmit();
    client.Expect(EINVAL, DRM_IOCTL_ROCKET_SUBMIT, drm_rocket_submit{AddressOf(&job), 1, 40}, what);
  }
  context.Check(raw.OutputIsUntouched(), "a job ran although its call failed");
}

void LinksAreTheKernels(Context& context) {
  const Client client(context);
  for (const auto link : {std::optional<hw::TaskLocation>({0x80000001, 2}), {}}) {
    RawJob raw(client, {link.has_value()});
    for (size_t task = 0; task < raw.tasks.size(); ++task) {
      std::vector<uint64_t> words = raw.Words(task);
      const auto trailer = hw::rk3576::Trailer(kConvolutionBlocks, link);
      std::copy_backward(trailer.begin(), trailer.end(), words.end());
      raw.SetWords(task, words);
    }
    client.ExpectEnd(client.Run(raw.ForRun()), DRM_ROCKET_JOB_STATUS_DONE, "the chain");
    context.Check(raw.OutputIsRight(), "the output is wrong");
  }
}

// Such a task has no place for a link.
void BlocksStartThemselves(Context& context) {
  const Client client(context);
  RawJob raw(client);
  std::vector<uint64_t> words = raw.Words(0);
  std::ranges::copy(LongEnding(), words.end() - hw::kTrailerWords);
  raw.SetWords(0, words);
  const auto refusal =
      client.Expect(EINVAL, DRM_IOCTL_ROCKET_CREATE_CMDBUF, raw.ForCreate(), "a chain");
  context.Check(refusal.bad_word == words.size() - 1, "word {} is blamed", refusal.bad_word);
  client.ExpectEnd(client.Queue(raw.ForQueue()), DRM_ROCKET_JOB_STATUS_DONE, "a kick to a task");
  context.Check(raw.OutputIsRight(), "the output is wrong");
}

void Spoil(RawJob& raw) {
  for (size_t task = 0; task < raw.tasks.size(); ++task) {
    raw.SetWords(task, std::vector<uint64_t>(raw.tasks[task].regcmd_count, UINT64_MAX));
  }
}

void CheckedOnce(Context& context) {
  const Client client(context);
  RawJob raw(client);
  const drm_rocket_run_cmdbuf job = raw.ForRun();
  const uint64_t checked = client.Fdinfo().at("rocket-checked-bytes");
  Spoil(raw);
  for (int i = 0; i < 3; ++i) {
    raw.EraseOutput();
    client.Run(job);
    context.Check(raw.OutputIsRight(), "run {} is wrong", i);
  }
  context.Check(checked == 3 * 0x480 && client.Fdinfo().at("rocket-checked-bytes") == checked,
                "the words were not copied exactly once");
}

void ChangedAfterSubmit(Context& context) {
  const Client client(context);
  RawJob raw(client);
  drm_rocket_job job = raw.ForSubmit();
  job.in_bo_handle_count = 0;
  client.Hang();
  client.Submit(std::vector{job});
  Spoil(raw);
  context.Check(raw.OutputIsRight(), "the change reached the NPU");
}

// A file's first copy lies in its last page.
void CopyIsReadOnly(Context& context) {
  constexpr uint32_t kCopy = 0xfffff000;
  const Client client(context);
  RawJob victim(client, {1}), reader(client, {2}), writer(client, {3});
  const drm_rocket_run_cmdbuf job = victim.ForRun();
  reader.Set(0, Use::kInput, kCopy);
  writer.Set(0, Use::kOutput, kCopy);
  client.ExpectEnd(client.Run(reader.ForRun()), DRM_ROCKET_JOB_STATUS_DONE, "a job that reads it");
  const auto end = client.ExpectEnd(client.Run(writer.ForRun()), DRM_ROCKET_JOB_STATUS_FAULTED,
                                    "a job that writes it");
  context.Check(end.fault_address >= kCopy, "the fault is at {:#x}", uint64_t{end.fault_address});
  client.Run(job);
  context.Check(victim.OutputIsRight(), "the copy has changed");

  const drm_rocket_task inside{kCopy, victim.tasks[0].regcmd_count};
  client.Expect(EINVAL, DRM_IOCTL_ROCKET_CREATE_CMDBUF,
                drm_rocket_create_cmdbuf{AddressOf(&inside), 1, 8}, "a task in the copy");
}

// This value of EW_FETCH lets its own job complete and stalls the next.
void Leftovers(Context& context) {
  const Client careless(context), other(context);
  RawJob poison(careless, {.convolutions = 1}), next(careless, {2}), theirs(other, {3});
  poison.Set(0, rdma::kEwFetch, 0x4000004c);
  drm_rocket_run_cmdbuf jobs[] = {poison.ForRun(), next.ForRun(), theirs.ForRun()};
  for (drm_rocket_run_cmdbuf& job : jobs) {
    job.flags = DRM_ROCKET_RUN_PIN_CORE;
    job.core = context.device().info().cores[0];
  }
  careless.Wait(careless.Run(jobs[0]));
  other.Run(jobs[2]);
  context.Check(theirs.OutputIsRight(), "another client's job suffered");

  jobs[1].flags |= DRM_ROCKET_RUN_POWER_CYCLE;
  careless.Run(jobs[0]);
  careless.Run(jobs[1]);
  context.Check(next.OutputIsRight(), "a job that asked for a power cycle suffered");
}

}  // namespace

Cases WordCases() {
  return {{"driver.words.refused", "No word reaches the IOMMU, the other core or the fetcher.",
           Refused},
          {"driver.words.links", "A chain runs whatever its own links say.", LinksAreTheKernels},
          {"driver.words.no-trailer", "Blocks can start themselves, but not in a chain.",
           BlocksStartThemselves},
          {"driver.words.checked-once", "Registered words are not looked at again.", CheckedOnce},
          {"driver.words.changed-later", "A change after SUBMIT has no effect.", ChangedAfterSubmit,
           true},
          {"driver.words.read-only", "A job cannot write the kernel's copy.", CopyIsReadOnly, true},
          {"driver.isolation.leftovers",
           "What a job leaves in a core does not reach the next client.", Leftovers, true}};
}

}  // namespace rocket::selftest::rk3576
