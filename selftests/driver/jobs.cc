// SPDX-License-Identifier: MIT
// Jobs through the driver: as mainline's clients submit them, from several files, and hung.
#include <cerrno>
#include <chrono>
#include <future>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

void TasksInOneJob(const Client& client) {
  RawJob raw(client);
  client.Submit(std::vector{raw.ForSubmit()});
  client.Check(raw.OutputIsRight(), "the output is wrong");
}

void JobPerTask(const Client& client) {
  RawJob raw(client);
  const auto alone = [&](const drm_rocket_task& task) { return JobOf({&task, 1}, {}, raw.writes); };
  client.Submit(Transformed(raw.tasks, alone));
  client.Check(raw.OutputIsRight(), "the output is wrong");
}

void LongerStructs(const Client& client) {
  RawJob raw(client);
  std::vector<WithTail<drm_rocket_task>> tasks;
  tasks.reserve(raw.tasks.size());
  for (const drm_rocket_task& task : raw.tasks) tasks.push_back({task});
  std::vector<WithTail<drm_rocket_job>> jobs(2, {raw.ForSubmit()});
  jobs[0].known.task_count = 1;
  jobs[1].known.tasks = AddressOf(&tasks[1]);
  jobs[1].known.task_count = tasks.size() - 1;
  jobs[1].known.task_struct_size = sizeof(tasks[0]);
  client.Submit(jobs);
  client.Check(raw.OutputIsRight(), "the output is wrong");
}

// The files' buffers have the same addresses, and the test machine reports cores that overlap.
void SeveralFiles(Context& context) {
  const std::vector<int>& cores = context.device().info().cores;
  const auto work = [&](size_t index) {
    const Client client(context);
    bool right = true;
    for (size_t round = 0; round < 10; ++round) {
      RawJob raw(client, {index * 100 + round});
      const uint32_t core = cores[index % cores.size()];
      const uint64_t seqno =
          client.Run(raw.ForQueue(DRM_ROCKET_QUEUE_PIN_CORE | DRM_ROCKET_QUEUE_CHAIN, core));
      right &=
          client.Must(drm_rocket_wait_job{seqno, kForever}).core == core && raw.OutputIsRight();
    }
    return right;
  };
  std::vector<std::future<bool>> threads(4);
  for (size_t i = 0; i < threads.size(); ++i) threads[i] = std::async(std::launch::async, work, i);
  const auto wrong = std::count_if(threads.begin(), threads.end(),
                                   [](std::future<bool>& thread) { return !thread.get(); });
  context.Check(wrong == 0, "{} of {} files got a wrong result", wrong, threads.size());
}

void CloseWhileBusy(Context& context) {
  for (int round = 0; round < 8; ++round) {
    const Client client(context);
    const RawJob raw(client);
    client.Submit(std::vector(1 + round, raw.ForSubmit()));
  }
  TasksInOneJob(Client(context));
}

int64_t MonotonicNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

void BusyThenTimedOut(const Client& client) {
  RawJob hung(client, {1});
  RawJob next(client, {2});
  // A last task that starts nothing never ends.
  auto null_words = client.device().CreateBuffer(32);
  hung.tasks.push_back({null_words->address(), 4});
  const uint64_t seqno = client.Run(hung.ForQueue(DRM_ROCKET_QUEUE_CHAIN));
  null_words.reset();
  const uint64_t next_seqno = client.Run(next.ForQueue());

  // A call that finds the job over proves nothing if this thread was held up for that long.
  const auto expect_busy = [&](int error, auto args, const char* what) {
    const int actual = client.Call(args);
    drm_rocket_wait_job poll{seqno};
    const bool over = client.Call(poll) == 0;
    client.Check(actual == error || (actual == 0 && over && poll.status != 0), "{}: got '{}'", what,
                 std::strerror(actual));
  };
  constexpr int64_t kSoon = 20'000'000;
  expect_busy(EBUSY, drm_rocket_prep_bo{hung.writes[0]}, "a poll of an output");
  expect_busy(EBUSY, drm_rocket_prep_bo{hung.reads[0]}, "a poll of an input");
  expect_busy(EBUSY, drm_rocket_wait_job{seqno}, "a poll of the job");
  expect_busy(ETIMEDOUT, drm_rocket_prep_bo{hung.writes[0], 0, MonotonicNow() + kSoon},
              "PREP_BO with a deadline");
  expect_busy(ETIMEDOUT, drm_rocket_wait_job{seqno, MonotonicNow() + kSoon},
              "WAIT_JOB with a deadline");

  const auto end = client.Must(drm_rocket_wait_job{seqno, kForever});
  const uint32_t counted = client.soc().counts_tasks ? 3 : 0;
  client.Check(end.status == kTimedOut && end.tasks_done == counted,
               "the hung job has status {} after {} tasks", end.status, end.tasks_done);
  client.Check(hung.OutputIsRight(), "the tasks before the hang gave a wrong output");
  client.Check(client.Wait(next_seqno).status == kDone && next.OutputIsRight(),
               "the job queued behind it failed");
}

void PoolingEnds(const Client& client) {
  for (const uint32_t flags : {0, DRM_ROCKET_QUEUE_CHAIN}) {
    RawJob raw(client, {.seed = flags, .pools = true});
    client.ExpectEnd(client.Run(raw.ForQueue(flags)), kDone, "a job that pools last");
    client.Check(raw.OutputIsRight(), "the output is wrong");
  }
}

void Dispatch(const Client& client) {
  uint64_t seed = 0;
  for (const int core : client.device().info().cores) {
    const uint64_t jobs = CoreCounter("jobs", core), busy = CoreCounter("busy_ns", core);
    uint64_t reported = 0;
    for (int i = 0; i < 3; ++i) {
      RawJob raw(client, {++seed});
      const drm_rocket_run_cmdbuf job = Pinned(raw.ForRun(i), core);
      const auto end = client.ExpectEnd(client.Run(job), kDone, "the job");
      client.Check(end.core == job.core && end.tasks_done == 3 && end.hardware_ns > 0,
                   "a job for core {} ran {} tasks on core {} in {} ns", core, end.tasks_done,
                   end.core, uint64_t{end.hardware_ns});
      client.Check(raw.OutputIsRight(), "job {} on core {} is wrong", i, core);
      reported += end.hardware_ns;
    }
    // Other clients may add to these.
    client.Check(
        CoreCounter("jobs", core) >= jobs + 3 && CoreCounter("busy_ns", core) >= busy + reported,
        "core {}'s counters miss these jobs", core);
  }
}

void Fdinfo(const Client& client) {
  const auto buffer = client.device().CreateBuffer(1 << 20);
  const RawJob raw(client);
  const uint64_t time = client.Wait(client.Run(raw.ForRun())).hardware_ns;
  const Counters info = client.Fdinfo();
  client.Check(info.at("drm-engine-npu") == time, "the engine's time is {} ns, not {}",
               info.at("drm-engine-npu"), time);
  client.Check(info.at("drm-total-memory") > buffer->size() && info.at("rocket-jobs") == 1,
               "the memory or the count of jobs is wrong");
}

void SignalsInAWait(const Client& client) {
  RawJob raw(client);
  const drm_rocket_run_cmdbuf job = raw.ForRun();
  int interrupted = 0;
  const auto retry = [&](auto args) {
    int error = EINTR;
    for (const Interruptions signals; (error = client.Call(args)) == EINTR;) ++interrupted;
    client.Check(error == 0, "the wait ended with '{}'", std::strerror(error));
    return args;
  };
  client.Hang();
  const auto end = retry(drm_rocket_report_job{client.Run(job), kForever});
  client.Check(end.status == kDone, "the job has status {}", end.status);
  client.Hang();
  const uint64_t last = client.Run(job);
  retry(drm_rocket_prep_bo{raw.writes[0], 0, kForever});
  client.Check(client.IsOver(last) && raw.OutputIsRight(), "PREP_BO ended before the job");
  client.Check(interrupted > 0, "invalid case: no wait was interrupted");
}

}  // namespace

Cases JobCases() {
  return {
      {"driver.tasks-in-one-job", "SUBMIT starts each task of a job in turn.", TasksInOneJob},
      {"driver.job-per-task", "Jobs run in order, and reach unlisted buffers.", JobPerTask},
      {"driver.longer-structs", "Bytes past a job's or task's end are ignored.", LongerStructs},
      {"driver.several-files", "Files that run at once each get their own result.", SeveralFiles},
      {"driver.close-while-busy", "Closing a file with jobs queued harms no other.",
       CloseWhileBusy},
      {"driver.pooling", "A job ends when its pooling block does.", PoolingEnds},
      {"driver.dispatch", "Each core runs different jobs from each queue, and counts them.",
       Dispatch},
      {"driver.fdinfo", "A file's fdinfo has its time and memory.", Fdinfo},
      {"driver.hang.endless-chain",
       "A hung job is busy, then timed out, and the job behind it runs.", BusyThenTimedOut, true},
      {"driver.hang.signals", "A wait that a signal interrupts can be repeated.", SignalsInAWait,
       true}};
}

}  // namespace rocket::selftest
