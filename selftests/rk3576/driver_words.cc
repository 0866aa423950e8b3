// SPDX-License-Identifier: MIT
// The driver's cases that depend on what the RK3576's command words do.
#include <algorithm>
#include <cerrno>

#include "selftests/driver/raw_job.h"
#include "selftests/rk3576/suites.h"

namespace rocket::selftest::rk3576 {
namespace {

// A task that starts its blocks one by one has no place for a link, so it cannot be chained.
void BlocksStartThemselves(const Client& client) {
  RawJob raw(client);
  std::vector<uint64_t> words = raw.Words(0);
  std::ranges::copy(LongEnding(), words.end() - hw::kTrailerWords);
  raw.SetWords(0, words);
  const auto refusal = client.Expect(EINVAL, raw.ForCreate(), "a chain");
  client.Check(refusal.bad_word == words.size() - 1, "word {} is blamed", refusal.bad_word);
  client.ExpectEnd(client.Run(raw.ForQueue()), kDone, "a kick to a task");
  client.Check(raw.OutputIsRight(), "the output is wrong");
}

// This value of EW_FETCH lets its own job complete and stalls the next.
void Leftovers(Context& context) {
  const Client careless(context), other(context);
  RawJob poison(careless, {.convolutions = 1}), next(careless, {2}), theirs(other, {3});
  poison.Set(0, rdma::kEwFetch, 0x4000004c);
  drm_rocket_run_cmdbuf jobs[] = {poison.ForRun(), next.ForRun(), theirs.ForRun()};
  for (auto& job : jobs) job = Pinned(job, context.device().info().cores[0]);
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
  return {{"driver.words.no-trailer", "Blocks can start themselves, but not in a chain.",
           BlocksStartThemselves},
          {"driver.isolation.leftovers",
           "What a job leaves in a core does not reach the next client.", Leftovers, true}};
}

}  // namespace rocket::selftest::rk3576
