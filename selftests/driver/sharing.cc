// SPDX-License-Identifier: MIT
// Two jobs at once, and two clients.
#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

struct Side {
  const Client& client;
  RawShape shape;
};

// Runs two long jobs alone, and then many times together. Returns how many runs overlapped.
int RunTogether(const Side& first, const Side& second) {
  constexpr int kRounds = 8;
  const Side* sides[] = {&first, &second};
  RawJob raws[] = {RawJob(first.client, first.shape), RawJob(second.client, second.shape)};
  drm_rocket_run_cmdbuf jobs[2];
  Bytes solo[2];
  for (int i = 0; i < 2; ++i) {
    raws[i].Repeat(20);
    jobs[i] = raws[i].ForRun(i);
    sides[i]->client.Run(jobs[i]);
    first.client.Check(raws[i].OutputIsRight(), "job {} is wrong alone", i);
    solo[i] = raws[i].Output();
  }
  int overlapped = 0;
  for (int round = 0; round < kRounds; ++round) {
    for (RawJob& raw : raws) raw.EraseOutput();
    std::vector<std::pair<const Client*, uint64_t>> queued;
    for (int i = round; i < round + 4; ++i) {
      queued.emplace_back(&sides[i % 2]->client, sides[i % 2]->client.Run(jobs[i % 2]));
    }
    for (const auto& [client, seqno] : queued) {
      const auto end = client->ExpectEnd(seqno, kDone, "a job");
      overlapped += (end.facts & DRM_ROCKET_REPORT_OVERLAPPED) != 0;
    }
    for (int i = 0; i < 2; ++i) {
      first.client.Check(raws[i].Output() == solo[i], "round {}: job {} differs from its solo run",
                         round, i);
    }
  }
  first.client.context().Note(
      fmt::format("{} of {} jobs overlapped another", overlapped, 4 * kRounds));
  return overlapped;
}

void TwoWindows(const Client& client, bool pools) {
  const bool could = client.Param(DRM_ROCKET_PARAM_CONCURRENCY) > 1;
  const int overlapped =
      RunTogether({client, {1, 3, pools}}, {client, {2, 3, pools, /*second_window=*/true}});
  // With devfreq, the answer can change meanwhile.
  if (could != (client.Param(DRM_ROCKET_PARAM_CONCURRENCY) > 1)) return;
  client.Check((overlapped > 0) == could, "the driver says that jobs can{} overlap",
               could ? "" : "not");
}

// Jobs must take turns only where the cores share their convolution buffer.
void ExpectTurns(const Side& first, const Side& second) {
  const DeviceInfo& device = first.client.device().info();
  const bool independent = !first.client.soc().shares_buffer && device.cores.size() > 1;
  first.client.Check((RunTogether(first, second) > 0) == independent, "that is wrong for the {}",
                     device.soc);
}

void SameWindow(const Client& client) {
  for (const bool second : {false, true}) {
    ExpectTurns({client, {1, 3, false, second}}, {client, {2, 3, false, second}});
  }
}

void TwoClients(const Client& client) {
  ExpectTurns({client, {1}}, {Client(client.context()), {.seed = 2, .second_window = true}});
}

void OwnAddresses(Context& context) {
  const Client victim(context), thief(context);
  RawJob theirs(victim, {1}), own(thief, {2});
  context.Check(theirs.tasks[0].regcmd == own.tasks[0].regcmd,
                "invalid case: the addresses differ");
  const auto secret = victim.device().CreateBuffer(1 << 20);
  secret->CopyIn(Bytes(secret->size(), 0x5a));
  victim.Run(theirs.ForRun());
  thief.Run(own.ForRun());
  context.Check(theirs.OutputIsRight() && own.OutputIsRight(), "an output is wrong");

  for (const Use use : {Use::kOutput, Use::kInput}) {
    own.Set(0, use, secret->address() + 4096);
    thief.ExpectEnd(thief.Run(own.ForRun()), kFaulted, "the thief's job");
  }
  context.Check(secret->CopyOut() == Bytes(secret->size(), 0x5a),
                "the victim's buffer has changed");
}

void NoStarving(Context& context) {
  const Client hog(context), other(context);
  const RawJob many(hog, {.convolutions = 1});
  RawJob few(other);
  const drm_rocket_run_cmdbuf job = Pinned(few.ForRun(), context.device().info().cores[0]);

  hog.Hang();
  hog.Submit(std::vector(200, many.ForSubmit()));
  const uint64_t last = hog.Hang();
  uint64_t seqno = 0;
  for (int i = 0; i < 5; ++i) seqno = other.Run(job);
  other.ExpectEnd(seqno, kDone, "the other client's job");
  context.Check(!hog.IsOver(last), "it waited for all that the hog had queued");
  context.Check(few.OutputIsRight(), "its output is wrong");
}

}  // namespace

Cases SharingCases() {
  return {
      {"driver.concurrent.two-windows",
       "Jobs in two windows run at once, and give their solo bytes.",
       [](const Client& client) { TwoWindows(client, false); }},
      {"driver.concurrent.same-window", "Jobs in one window take turns.", SameWindow},
      {"driver.concurrent.pooling", "So do such jobs that also pool.",
       [](const Client& client) { TwoWindows(client, true); }},
      {"driver.concurrent.two-clients", "Two clients take turns, whatever their windows.",
       TwoClients},
      {"driver.isolation.addresses", "A client reaches only its own buffers.", OwnAddresses, true},
      {"driver.isolation.no-starving", "A client that queues much and hangs starves no other.",
       NoStarving, true}};
}

}  // namespace rocket::selftest
