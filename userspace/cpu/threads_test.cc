// SPDX-License-Identifier: MIT
#include "userspace/cpu/threads.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <barrier>
#include <cstdlib>
#include <thread>
#include <vector>

#include "userspace/base/error.h"

namespace rocket::cpu {
namespace {

constexpr double kCostly = 1e9;

class Threads : public testing::Test {
  void SetUp() override { SetThreadCount(3); }
  void TearDown() override { SetThreadCount(0); }
};

bool VisitsEachOnce(size_t count) {
  std::vector<int> visits(count);
  ParallelFor(count, kCostly, [&](Share share) {
    for (size_t i = share.first; i < share.end; ++i) ++visits[i];
  });
  return std::ranges::all_of(visits, [](int times) { return times == 1; });
}

// This returns only if three threads work at once.
void MeetOnThreeThreads() {
  std::barrier meeting(3);
  ParallelFor(3, kCostly, [&](Share /*share*/) { meeting.arrive_and_wait(); });
}

TEST_F(Threads, ServeSeveralCallersAndNestedCalls) {
  std::atomic<int> wrong = 0;
  const auto call = [&] {
    for (size_t count = 0; count < 200; ++count) wrong += !VisitsEachOnce(count);
    ParallelFor(8, kCostly, [&](Share /*share*/) { wrong += !VisitsEachOnce(50); });
  };
  std::thread first(call), second(call);
  call();
  first.join();
  second.join();
  EXPECT_EQ(wrong, 0);
}

TEST_F(Threads, PassAnErrorOnAndWorkAgain) {
  const auto work = [](Share share) { Require(share.first != 5, "it failed"); };
  EXPECT_THROW(ParallelFor(10, kCostly, work), Error);
  MeetOnThreeThreads();
}

TEST_F(Threads, StartAgainInAForkedChild) {
  MeetOnThreeThreads();
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    MeetOnThreeThreads();
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Threads, TakeTheirCountFromTheEnvironment) {
  const auto count_with = [](const char* value) {
    setenv("ROCKET_CPU_THREADS", value, 1);
    SetThreadCount(0);
    return ThreadCount();
  };
  EXPECT_EQ(count_with("7"), 7);
  for (const char* bad : {"0", "-1", "65", "2x", "many"})
    EXPECT_THROW(count_with(bad), Error) << bad;
  unsetenv("ROCKET_CPU_THREADS");
}

}  // namespace
}  // namespace rocket::cpu
