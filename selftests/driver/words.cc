// SPDX-License-Identifier: MIT
// Tests the kernel's check of command words, and its copy of them.
#include <algorithm>
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

// These targets are the same on every chip.
constexpr uint16_t kFetcher = 0x0101, kCna = 0x0201;

void Refused(const Client& client) {
  const std::pair<hw::Command, const char*> forbidden[] = {
      {{0x0401, 0x2008, 1}, "an IOMMU just past the CNA"},
      {{kCna, 0x2108, 1}, "that IOMMU through the CNA's target"},
      {{kCna, 0x9008, 1}, "another core, or an IOMMU further on"},
      {{kFetcher, 0x0008, 1}, "the fetcher's start"},
      {{kFetcher, 0x0020, 0}, "the interrupt mask"},
      {{kFetcher, 0x0024, 0x1ffff}, "the interrupt status"},
      {{kFetcher, 0x0030, 0x7ffff}, "the count of tasks"},
      {{kFetcher, 0x0034, 0x1000}, "the tasks' base address"},
      {{kCna, 0x4008, 0}, "another block's register"},
      {{kCna, 0x1006, 0}, "a misaligned register"},
      {{kCna | 0x0401, 0x1008, 0}, "two targets"},
      {{0, 0x2008, 1}, "no target"},
      {{hw::kTargetEnable, 0x2008, 1}, "an enable word elsewhere"},
      {{hw::kTargetEnable, 0x0008, 0x9d}, "an unknown block"}};
  RawJob raw(client);
  const std::vector<uint64_t> good = raw.Words(1);
  uint32_t at = 0;
  for (const auto& [command, what] : forbidden) {
    at = (at + 71) % good.size();
    std::vector<uint64_t> words = good;
    words[at] = command.word();
    raw.SetWords(1, words);

    const auto refusal = client.Expect(EINVAL, raw.ForCreate(), what);
    client.Check(refusal.bad_task == 1 && refusal.bad_word == at, "{}: task {}, word {} is blamed",
                 what, refusal.bad_task, refusal.bad_word);
    client.Expect(EINVAL, raw.ForQueue(), what);
    const drm_rocket_job job = raw.ForSubmit();
    client.Expect(EINVAL, drm_rocket_submit{AddressOf(&job), 1, 40}, what);
  }
  client.Check(raw.OutputIsUntouched(), "a job ran although its call failed");
}

void LinksAreTheKernels(const Client& client) {
  for (const auto link : {std::optional<hw::TaskLocation>({0x80000001, 2}), {}}) {
    RawJob raw(client, {link.has_value()});
    for (size_t task = 0; task < raw.tasks.size(); ++task) {
      std::vector<uint64_t> words = raw.Words(task);
      const auto trailer = hw::Trailer(*client.device().info().chip,
                                       hw::Command::FromWord(words.back()).value, link);
      std::copy_backward(trailer.begin(), trailer.end(), words.end());
      raw.SetWords(task, words);
    }
    client.ExpectEnd(client.Run(raw.ForRun()), kDone, "the chain");
    client.Check(raw.OutputIsRight(), "the output is wrong");
  }
}

void Spoil(RawJob& raw) {
  for (size_t task = 0; task < raw.tasks.size(); ++task) {
    raw.SetWords(task, std::vector<uint64_t>(raw.tasks[task].regcmd_count, UINT64_MAX));
  }
}

void CheckedOnce(const Client& client) {
  RawJob raw(client);
  const drm_rocket_run_cmdbuf job = raw.ForRun();
  const uint64_t checked = client.Fdinfo().at("rocket-checked-bytes");
  Spoil(raw);
  for (int i = 0; i < 3; ++i) {
    raw.EraseOutput();
    client.Run(job);
    client.Check(raw.OutputIsRight(), "run {} is wrong", i);
  }
  // The copy of each task starts at a multiple of 16 bytes.
  const uint64_t bytes =
      raw.tasks.size() * RoundUp(8 * raw.tasks[0].regcmd_count, hw::kTaskAlignment);
  client.Check(checked == bytes && client.Fdinfo().at("rocket-checked-bytes") == checked,
               "the words were not copied exactly once");
}

void ChangedAfterSubmit(const Client& client) {
  RawJob raw(client);
  client.Hang();
  client.Submit(std::vector{JobOf(raw.tasks, {}, raw.writes)});
  Spoil(raw);
  client.Check(raw.OutputIsRight(), "the change reached the NPU");
}

// A file's first copy lies in its last page.
void CopyIsReadOnly(const Client& client) {
  constexpr uint32_t kCopy = 0xfffff000;
  RawJob victim(client, {1}), reader(client, {2}), writer(client, {3});
  const drm_rocket_run_cmdbuf job = victim.ForRun();
  reader.Set(0, Use::kInput, kCopy);
  writer.Set(0, Use::kOutput, kCopy);
  client.ExpectEnd(client.Run(reader.ForRun()), kDone, "a job that reads it");
  const auto end = client.ExpectEnd(client.Run(writer.ForRun()), kFaulted, "a job that writes it");
  client.Check(end.fault_address >= kCopy, "the fault is at {:#x}", uint64_t{end.fault_address});
  client.Run(job);
  client.Check(victim.OutputIsRight(), "the copy has changed");

  const drm_rocket_task inside{kCopy, victim.tasks[0].regcmd_count};
  client.Expect(EINVAL, drm_rocket_create_cmdbuf{AddressOf(&inside), 1, 8}, "a task in the copy");
}

}  // namespace

Cases WordCases() {
  return {
      {"driver.words.refused", "No word reaches the IOMMU, the other core or the fetcher.",
       Refused},
      {"driver.words.links", "A chain runs whatever its own links say.", LinksAreTheKernels},
      {"driver.words.checked-once", "Registered words are not looked at again.", CheckedOnce},
      {"driver.words.changed-later", "A change after SUBMIT has no effect.", ChangedAfterSubmit,
       true},
      {"driver.words.read-only", "A job cannot write the kernel's copy.", CopyIsReadOnly, true}};
}

}  // namespace rocket::selftest
