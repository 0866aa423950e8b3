// SPDX-License-Identifier: MIT
// Jobs that fail, and what their clients learn.
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

constexpr uint32_t kUnmapped = 0x80000000;
constexpr uint64_t kTimeoutNanoseconds = 500'000'000;

void FaultIsReported(Context& context, Use use) {
  const Client client(context);
  RawJob raw(client);
  raw.Set(1, use, kUnmapped);
  const drm_rocket_syncobj done{client.CreateSyncobj()};
  drm_rocket_run_cmdbuf job = raw.ForRun();
  job.out_syncobjs = AddressOf(&done);
  job.out_syncobj_count = 1;
  job.flags = DRM_ROCKET_RUN_PIN_CORE;
  bool before_the_timeout = false;
  for (const int core : client.device().info().cores) {
    job.core = core;
    const uint64_t faults = CoreCounter("faults", core);
    const auto end = client.ExpectEnd(client.Run(job), DRM_ROCKET_JOB_STATUS_FAULTED, "the job");
    context.Check(end.fault_address - kUnmapped < 4096 && end.tasks_done <= 1 &&
                      (end.facts & DRM_ROCKET_REPORT_FAULT_WRITE) == (use == Use::kOutput),
                  "core {}: the fault is at {:#x} with facts {:#x}, after {} tasks", core,
                  uint64_t{end.fault_address}, end.facts, end.tasks_done);
    context.Check(FenceStatus(client.ExportSyncobj(done.handle)) == -EFAULT,
                  "the fence has no error");
    context.Check(CoreCounter("faults", core) > faults, "core {} did not count it", core);
    before_the_timeout |= end.hardware_ns < kTimeoutNanoseconds;
  }
  context.Check(before_the_timeout, "only the timeout ended the job");
  ExpectHealthy(context, client);
}

// All are queued at once, so no core is idle for long enough to be suspended for that reason.
void Storm(Context& context) {
  const Client client(context);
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
    context.Check(good[i]->OutputIsRight(), "the job after fault {} is wrong", i);
  }
  context.Check(CoreCounter("power_cycles") + CoreCounter("missed_power_cycles") >= cycles + 30,
                "the power was not cycled after each fault");
}

void TimeoutIsReported(Context& context) {
  const Client client(context);
  const uint64_t timeouts = CoreCounter("timeouts"), resets = CoreCounter("resets");
  const auto end = client.ExpectEnd(client.Hang(), DRM_ROCKET_JOB_STATUS_TIMED_OUT, "the job");
  context.Check(end.tasks_done == 0 && end.fault_address == 0, "the report is wrong");
  context.Check(CoreCounter("timeouts") > timeouts && CoreCounter("resets") > resets,
                "the timeout or its reset was not counted");
  ExpectHealthy(context, Client(context));
  ExpectHealthy(context, client);
}

}  // namespace

Cases FaultCases() {
  return {{"driver.fault.read", "A read of an unmapped address fails the job at once.",
           [](Context& context) { FaultIsReported(context, Use::kConstants); }, true},
          {"driver.fault.write", "A write to an unmapped address fails the job at once.",
           [](Context& context) { FaultIsReported(context, Use::kOutput); }, true},
          {"driver.fault.storm", "The job queued behind each of 30 faults is right.", Storm, true},
          {"driver.fault.timeout", "After a timeout, another file's job and this one's work.",
           TimeoutIsReported, true}};
}

}  // namespace rocket::selftest
