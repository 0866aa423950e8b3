// SPDX-License-Identifier: MIT
// Many clients at once, some of which hang, fault and get killed.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>

#include "tools/machine/rig/rig.h"
#include "userspace/base/random.h"

namespace rocket::selftest::rig {
namespace {

// Shared by the processes.
struct Tally {
  std::atomic<int> healthy, wrong, overlapped, faults, hangs;
};

// A job whose right bytes are known, from one comparison with the reference.
class KnownJob {
 public:
  KnownJob(const Client& client, const RawShape& shape, uint32_t queue)
      : client_(client), raw_(client, shape), run_(raw_.ForRun(queue)) {}

  // Queues the job in one of the three ways. Returns 0 for SUBMIT, which gives no number.
  uint64_t Start(int way) {
    raw_.EraseOutput();
    if (way == 0) client_.Submit(std::vector{raw_.ForSubmit()});
    return way == 0 ? 0 : way == 1 ? client_.Run(raw_.ForQueue()) : client_.Run(run_);
  }

  bool OutputIsRight() {
    if (expected_.empty() && raw_.OutputIsRight()) expected_ = raw_.Output();
    return raw_.Output() == expected_;
  }

 private:
  const Client& client_;
  RawJob raw_;
  drm_rocket_run_cmdbuf run_;
  Bytes expected_;
};

// Runs some rounds on one file. A hang comes in about one of `rarity` rounds, and a fault ten times
// as often.
void Work(const Client& client, Random& random, Tally& tally, int jobs, int rarity) {
  KnownJob known[] = {KnownJob(client, {random.Next(), 2, random.Between(0, 3) == 0}, 0),
                      KnownJob(client, {random.Next(), 2, false, true}, 1)};
  RawJob bad(client, {.convolutions = 1});
  bad.Set(0, random.Flip() ? Use::kOutput : Use::kConstants, kUnmapped);
  const drm_rocket_run_cmdbuf fault = bad.ForRun(2);

  for (int rounds = random.Between(5, 60); rounds > 0 && tally.healthy < jobs; --rounds) {
    const uint64_t hang = random.Between(1, rarity) == 1 ? client.Hang(random.Between(0, 2)) : 0;
    const uint64_t first = known[0].Start(random.Between(0, 2));
    const uint64_t faulting = random.Between(1, rarity / 10) == 1 ? client.Run(fault) : 0;
    const uint64_t seqnos[] = {first, known[1].Start(2)};
    for (int i = 0; i < 2; ++i) {
      if (seqnos[i] != 0) {
        const auto end = client.ExpectEnd(seqnos[i], kDone, "a healthy job");
        tally.overlapped += (end.facts & DRM_ROCKET_REPORT_OVERLAPPED) != 0;
      }
      const bool right = known[i].OutputIsRight();
      client.Check(right, "a healthy job's bytes are wrong");
      ++(right ? tally.healthy : tally.wrong);
    }
    if (faulting != 0) client.ExpectEnd(faulting, kFaulted, "a faulting job");
    if (hang != 0) client.ExpectEnd(hang, kTimedOut, "a hung job");
    tally.faults += faulting != 0;
    tally.hangs += hang != 0;
  }
}

pid_t Spawn(Context& context, Tally& tally, int jobs, int rarity, uint64_t seed) {
  std::cout.flush();
  const pid_t child = fork();
  Require(child >= 0, "cannot fork");
  if (child > 0) return child;
  try {
    for (Random random(seed); tally.healthy < jobs && !context.failed();) {
      Work(Client(context), random, tally, jobs, rarity);
    }
  } catch (const std::exception& error) {
    context.Check(false, "{}", error.what());
  }
  _exit(context.failed());
}

}  // namespace

void Stress(Context& context, int clients, int jobs, uint64_t seed) {
  void* const shared =
      mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  Require(shared != MAP_FAILED, "cannot share memory");
  Tally& tally = *new (shared) Tally{};
  // Each hang and lost interrupt costs half a second, so a long run has them less often.
  const int rarity = std::clamp(jobs / 20, 20, 100);
  const Setting lost("lost-interrupts", std::to_string(4 * rarity + 1));
  const uint64_t lost_before = CoreCounter("lost_interrupts");

  Random random(seed);
  std::vector<pid_t> children(clients);
  for (pid_t& child : children) child = Spawn(context, tally, jobs, rarity, random.Next());
  const auto reap = [&](pid_t child, int options) {
    int status = 0;
    if (waitpid(child, &status, options) != child) return;
    context.Check(status == 0 || status == SIGKILL, "a client ended with status {:#x}", status);
  };
  int kills = 0;
  while (tally.healthy < jobs && !context.failed()) {
    usleep(random.Between(1'000, 50'000));
    for (const pid_t child : children) reap(child, WNOHANG);
    if (tally.healthy < (kills + 1) * rarity || tally.healthy >= jobs) continue;
    pid_t& victim = children[random.Between(0, clients - 1)];
    kill(victim, SIGKILL);
    reap(victim, 0);
    victim = Spawn(context, tally, jobs, rarity, random.Next());
    ++kills;
  }
  for (const pid_t child : children) reap(child, 0);

  const uint64_t lost_interrupts = CoreCounter("lost_interrupts") - lost_before;
  context.Note(fmt::format(
      "{} clients: {} healthy jobs right, {} wrong, {} overlapped; {} faults, {} hangs, {} lost "
      "interrupts, {} kills; {} missed power cycles",
      clients, tally.healthy.load(), tally.wrong.load(), tally.overlapped.load(),
      tally.faults.load(), tally.hangs.load(), lost_interrupts, kills,
      CoreCounter("missed_power_cycles")));
  context.Check(tally.wrong == 0, "some bytes were wrong");
  context.Check(tally.faults > 0 && tally.hangs > 0 && lost_interrupts > 0 && kills > 0,
                "invalid case: it was too short for each mishap");
}

int KeepBusy(const std::string& progress_file) {
  const FileDescriptor progress(open(progress_file.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644));
  for (uint64_t seed = getpid();; ++seed) {
    try {
      const std::unique_ptr<Device> device = OpenNode();
      Context context(*device, std::cout);
      const Client client(context);
      KnownJob known[] = {KnownJob(client, {seed, 2}, 0),
                          KnownJob(client, {seed, 2, false, true}, 1)};
      while (true) {
        const uint64_t seqnos[] = {known[0].Start(2), known[1].Start(2)};
        for (int i = 0; i < 2; ++i) {
          const uint32_t status = client.Wait(seqnos[i]).status;
          if (status == DRM_ROCKET_JOB_STATUS_NOT_RUN) continue;
          if (status != kDone || !known[i].OutputIsRight()) {
            context.Note(fmt::format("a job has status {}, or wrong bytes", status));
            return 1;
          }
          Require(write(progress.get(), ".", 1) == 1, "cannot write {}", progress_file);
        }
      }
    } catch (const std::exception&) {
      usleep(10'000);
    }
  }
}

}  // namespace rocket::selftest::rig
