// SPDX-License-Identifier: MIT
// How long a fence can take, and a rail that goes off between jobs.
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <filesystem>

#include "tools/machine/rig/rig.h"

namespace rocket::selftest::rig {
namespace {

constexpr const char* kJobTimeout = "/sys/module/rocket/parameters/job_timeout_ms";
constexpr const char* kDevices = "/sys/bus/platform/devices/";

void Write(const std::string& path, const std::string& text) {
  Require(WriteText(path, text) == 0, "cannot write {} to {}", text, path);
}

// Runs the job, and checks its status and the seconds that its fence took.
drm_rocket_report_job ExpectEndBetween(const Client& client, const drm_rocket_run_cmdbuf& job,
                                       uint32_t status, double least, double most) {
  const auto start = std::chrono::steady_clock::now();
  const drm_rocket_report_job end = client.ExpectEnd(client.Run(job), status, "the job");
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
  client.context().Note(fmt::format("{} tasks done after {:.3f} s", end.tasks_done, took.count()));
  client.Check(took.count() >= least && took.count() <= most, "that is not {} to {} s", least,
               most);
  return end;
}

// Each task takes 0.4 s, which is within its own limit.
void JobDeadline(const Client& client) {
  const auto run = [&](uint32_t flags, int tasks, uint32_t status, double least, double most) {
    RawJob raw(client, {.convolutions = 1});
    raw.Repeat(tasks);
    const drm_rocket_run_cmdbuf job = raw.ForRun(0, flags);
    const Setting slow("step-us", "200000", "20");
    const auto end = ExpectEndBetween(client, job, status, least, most);
    client.Check(((end.facts & DRM_ROCKET_REPORT_OVERDUE) != 0) == (status != kDone),
                 "its facts are {:#x}", end.facts);
    client.Check(raw.OutputIsRight(), "the tasks that were done gave wrong bytes");
  };
  run(0, 24, kDone, 9.6, 10);
  run(0, 1000, kTimedOut, 10, 10.6);
  ExpectHealthy(Client(client.context()));

  client.Check(WriteText(kJobTimeout, "0") == EINVAL, "the deadline can be switched off");
  Write(kJobTimeout, "20000");
  run(0, 40, kDone, 16, 17);
  // A slow chain keeps the driver polling, which costs the host much time.
  Write(kJobTimeout, "900");
  run(DRM_ROCKET_CMDBUF_CHAIN, 2, kDone, 0.8, 0.9);
  run(DRM_ROCKET_CMDBUF_CHAIN, 1000, kTimedOut, 0.9, 1.5);
  Write(kJobTimeout, "10000");
}

void JobEndsWithin(const Client& client, double least, double most) {
  RawJob raw(client);
  ExpectEndBetween(client, raw.ForRun(), kDone, least, most);
  client.Check(raw.OutputIsRight(), "its output is wrong");
}

void HeldPower(Context& context) {
  const Setting isolation("isolation", "cores", "all");
  const std::vector<BoundCore> cores = BoundCores();
  for (const std::string& device : {cores.front().name, std::string(kLastIommu)}) {
    Write(kDevices + device + "/power/control", "on");
    JobEndsWithin(Client(context), 0, 0.1);
    Write(kDevices + device + "/power/control", "auto");
  }

  // The driver knows nothing of an unbound core's IOMMU, so it finds out by waiting, once.
  const std::string control = std::string(kDevices) + kLastIommu + "/power/control";
  Write(kDriverFolder + "unbind", cores.back().name);
  Write(control, "on");
  JobEndsWithin(Client(context), 1, 1.1);
  JobEndsWithin(Client(context), 0, 0.1);
  Write(control, "auto");
  Write(kDriverFolder + "bind", cores.back().name);
}

void WaitUntilTheRailIsOff() {
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/regulator")) {
    if (TextOf(entry.path() / "name") != "vdd_npu_s0\n") continue;
    for (int tries = 0; TextOf(entry.path() / "state") != "disabled\n"; ++tries) {
      Require(tries < 3000, "the rail stays on");
      usleep(10'000);
    }
    return;
  }
  Fail(ErrorKind::kDevice, "there is no rail");
}

// It needs a rail that takes more than 6 s to come on.
void StalledPower(const Client& client) {
  RawJob raw(client);
  WaitUntilTheRailIsOff();
  ExpectEndBetween(client, raw.ForRun(), DRM_ROCKET_JOB_STATUS_NOT_RUN, 5, 5.5);
  ExpectEndBetween(client, raw.ForRun(1), DRM_ROCKET_JOB_STATUS_NOT_RUN, 0, 0.1);
  WaitUntilTheRailIsOff();
  client.Check(raw.OutputIsUntouched(), "a job ran after its fence had signalled");

  const Setting isolation("isolation", "cores", "all");
  Write(kDevices + BoundCores().at(0).name + "/power/control", "on");
  ExpectHealthy(client);
}

// What goes before a suspend varies: a job on either core, another client's, or a fault.
void Suspends(Context& context) {
  const Client first(context), second(context);
  const Client* const clients[] = {&first, &second};
  RawJob bad(first, {.convolutions = 1});
  bad.Set(0, Use::kOutput, kUnmapped);
  const drm_rocket_run_cmdbuf fault = bad.ForRun();
  const std::vector<int>& cores = context.device().info().cores;
  for (uint64_t round = 0; round < 100 && !context.failed(); ++round) {
    const Client& client = *clients[round / 3 % 2];
    RawJob raw(client, {round, 1});
    const drm_rocket_run_cmdbuf job = Pinned(raw.ForRun(), cores[round % cores.size()]);
    WaitUntilTheRailIsOff();
    client.ExpectEnd(client.Run(job), kDone, "the job");
    context.Check(raw.OutputIsRight(), "the job after suspend {} is wrong", round);
    if (round % 7 == 0) first.ExpectEnd(first.Run(fault), kFaulted, "a fault");
  }
}

}  // namespace

// Those that count seconds need --steady-clock, which makes the guest's time independent of the
// host's load, and skips the waits.
Cases WaitingCases() {
  return {
      {"steady.deadline", "A job of healthy tasks may run for 10 s, and no longer.", JobDeadline},
      {"steady.held-power", "A job does not wait long for power that stays on.", HeldPower},
      {"rail.stalled", "Fences signal though the power does not come.", StalledPower},
      {"rail.suspends", "The job after each of 100 cuts of the rail is right.", Suspends}};
}

}  // namespace rocket::selftest::rig
