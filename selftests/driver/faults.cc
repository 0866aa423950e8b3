// SPDX-License-Identifier: MIT
// Jobs that fail, and what their clients learn.
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

constexpr uint64_t kTimeoutNanoseconds = 500'000'000;

void FaultIsReported(const Client& client, Use use) {
  RawJob raw(client);
  raw.Set(1, use, kUnmapped);
  const drm_rocket_syncobj done = client.CreateSyncobj();
  const drm_rocket_run_cmdbuf job = Signalling(raw.ForRun(), done);
  bool before_the_timeout = false;
  for (const int core : client.device().info().cores) {
    const uint64_t faults = CoreCounter("faults", core);
    const auto end = client.ExpectEnd(client.Run(Pinned(job, core)), kFaulted, "the job");
    client.Check(end.fault_address - kUnmapped < 4096 && end.tasks_done <= 1 &&
                     (end.facts & DRM_ROCKET_REPORT_FAULT_WRITE) == (use == Use::kOutput),
                 "core {}: the fault is at {:#x} with facts {:#x}, after {} tasks", core,
                 uint64_t{end.fault_address}, end.facts, end.tasks_done);
    client.Check(FenceStatus(client.ExportSyncobj(done)) == -EFAULT, "the fence has no error");
    client.Check(CoreCounter("faults", core) > faults, "core {} did not count it", core);
    before_the_timeout |= end.hardware_ns < kTimeoutNanoseconds;
  }
  client.Check(before_the_timeout, "only the timeout ended the job");
  ExpectHealthy(client);
}

// All are queued at once, so no core is idle for long enough to be suspended for that reason.
void Storm(const Client& client) {
  RawJob bad(client, {.convolutions = 1});
  bad.Set(0, Use::kOutput, kUnmapped);
  std::vector<std::unique_ptr<RawJob>> good;
  std::vector<drm_rocket_job> jobs;
  for (uint64_t i = 0; i < 30; ++i) {
    good.push_back(std::make_unique<RawJob>(client, RawShape{i, 1}));
    jobs.insert(jobs.end(), {bad.ForSubmit(), good.back()->ForSubmit()});
  }
  const uint64_t cycles = CoreCounter("power_cycles") + CoreCounter("missed_power_cycles");
  client.Submit(jobs);
  for (size_t i = 0; i < good.size(); ++i) {
    client.Check(good[i]->OutputIsRight(), "the job after fault {} is wrong", i);
  }
  client.Check(CoreCounter("power_cycles") + CoreCounter("missed_power_cycles") >= cycles + 30,
               "the power was not cycled after each fault");
}

void TimeoutIsReported(const Client& client) {
  const uint64_t timeouts = CoreCounter("timeouts"), resets = CoreCounter("resets");
  const auto end = client.ExpectEnd(client.Hang(), kTimedOut, "the job");
  client.Check(end.tasks_done == 0 && end.fault_address == 0, "the report is wrong");
  client.Check(CoreCounter("timeouts") > timeouts && CoreCounter("resets") > resets,
               "the timeout or its reset was not counted");
  ExpectHealthy(Client(client.context()));
  ExpectHealthy(client);
}

}  // namespace

Cases FaultCases() {
  return {{"driver.fault.read", "A read of an unmapped address fails the job at once.",
           [](const Client& client) { FaultIsReported(client, Use::kConstants); }, true},
          {"driver.fault.write", "A write to an unmapped address fails the job at once.",
           [](const Client& client) { FaultIsReported(client, Use::kOutput); }, true},
          {"driver.fault.storm", "The job queued behind each of 30 faults is right.", Storm, true},
          {"driver.fault.timeout", "After a timeout, another file's job and this one's work.",
           TimeoutIsReported, true}};
}

}  // namespace rocket::selftest
