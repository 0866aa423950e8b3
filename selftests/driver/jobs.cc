// SPDX-License-Identifier: MIT
// Jobs through the driver: as mainline's clients submit them, from several files, and hung.
#include <cerrno>
#include <chrono>
#include <future>

#include "selftests/raw_job.h"
#include "selftests/suites.h"

namespace rocket::selftest {
namespace {

template <typename JobArgs>
void Submit(const Client& client, const std::vector<JobArgs>& jobs) {
  drm_rocket_submit args{AddressOf(jobs.data()), static_cast<uint32_t>(jobs.size()),
                         sizeof(JobArgs)};
  client.Expect(0, DRM_IOCTL_ROCKET_SUBMIT, &args, "SUBMIT");
}

uint64_t Queue(const Client& client, drm_rocket_queue_job job) {
  client.Expect(0, DRM_IOCTL_ROCKET_QUEUE_JOB, &job, "QUEUE_JOB");
  return job.seqno;
}

drm_rocket_wait_job Wait(const Client& client, uint64_t seqno) {
  drm_rocket_wait_job args{seqno, kForever};
  client.Expect(0, DRM_IOCTL_ROCKET_WAIT_JOB, &args, "WAIT_JOB");
  return args;
}

void TasksInOneJob(Context& context) {
  const Client client(context);
  RawJob raw(client.device());
  Submit(client, std::vector{raw.ForSubmit()});
  context.Check(raw.OutputIsRight(), "the output is wrong");
}

void JobPerTask(Context& context) {
  const Client client(context);
  RawJob raw(client.device());
  std::vector<drm_rocket_job> jobs;
  for (const drm_rocket_task& task : raw.tasks) {
    drm_rocket_job& job = jobs.emplace_back(raw.ForSubmit());
    job.tasks = AddressOf(&task);
    job.task_count = 1;
    job.in_bo_handle_count = 0;
  }
  Submit(client, jobs);
  context.Check(raw.OutputIsRight(), "the output is wrong");
}

template <typename Known>
struct WithTail {
  Known known;
  uint64_t tail = UINT64_MAX;
};

void LongerStructs(Context& context) {
  const Client client(context);
  RawJob raw(client.device());
  std::vector<WithTail<drm_rocket_task>> tasks;
  tasks.reserve(raw.tasks.size());
  for (const drm_rocket_task& task : raw.tasks) tasks.push_back({task});
  std::vector<WithTail<drm_rocket_job>> jobs(2, {raw.ForSubmit()});
  jobs[0].known.task_count = 1;
  jobs[1].known.tasks = AddressOf(&tasks[1]);
  jobs[1].known.task_count = tasks.size() - 1;
  jobs[1].known.task_struct_size = sizeof(tasks[0]);
  Submit(client, jobs);
  context.Check(raw.OutputIsRight(), "the output is wrong");
}

// The files' buffers have the same addresses, and the test machine reports cores that overlap.
void SeveralFiles(Context& context) {
  const std::vector<int>& cores = context.device().info().cores;
  const auto work = [&](size_t index) {
    const Client client(context);
    bool right = true;
    for (size_t round = 0; round < 10; ++round) {
      RawJob raw(client.device(), index * 100 + round);
      drm_rocket_queue_job job = raw.ForQueue();
      job.flags = DRM_ROCKET_QUEUE_PIN_CORE | DRM_ROCKET_QUEUE_CHAIN;
      job.core = cores[index % cores.size()];
      drm_rocket_wait_job wait{.timeout_ns = kForever};
      right &= client.Call(DRM_IOCTL_ROCKET_QUEUE_JOB, &job) == 0;
      wait.seqno = job.seqno;
      right &= client.Call(DRM_IOCTL_ROCKET_WAIT_JOB, &wait) == 0 && wait.core == job.core &&
               raw.OutputIsRight();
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
    const RawJob raw(client.device());
    Submit(client, std::vector(1 + round, raw.ForSubmit()));
  }
  TasksInOneJob(context);
}

int64_t MonotonicNow() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The last task has no link, so a chain that counts one more never ends.
drm_rocket_queue_job EndlessChain(RawJob& raw) {
  raw.tasks.push_back(raw.tasks.back());
  drm_rocket_queue_job job = raw.ForQueue();
  job.flags = DRM_ROCKET_QUEUE_CHAIN;
  return job;
}

void BusyThenTimedOut(Context& context) {
  const Client client(context);
  RawJob hung(client.device(), 1);
  RawJob next(client.device(), 2);
  const uint64_t seqno = Queue(client, EndlessChain(hung));
  const uint64_t next_seqno = Queue(client, next.ForQueue());

  // A call that finds the job over proves nothing if this thread was held up for that long.
  const auto expect_busy = [&](int error, unsigned long request, auto args, const char* what) {
    const int actual = client.Call(request, &args);
    drm_rocket_wait_job poll{seqno};
    const bool over = client.Call(DRM_IOCTL_ROCKET_WAIT_JOB, &poll) == 0;
    context.Check(actual == error || (actual == 0 && over && poll.status != 0), "{}: got '{}'",
                  what, std::strerror(actual));
  };
  constexpr int64_t kSoon = 20'000'000;
  constexpr auto kPrep = DRM_IOCTL_ROCKET_PREP_BO;
  constexpr auto kWait = DRM_IOCTL_ROCKET_WAIT_JOB;
  expect_busy(EBUSY, kPrep, drm_rocket_prep_bo{hung.writes[0]}, "a poll of an output");
  expect_busy(EBUSY, kPrep, drm_rocket_prep_bo{hung.reads[0]}, "a poll of an input");
  expect_busy(EBUSY, kWait, drm_rocket_wait_job{seqno}, "a poll of the job");
  expect_busy(ETIMEDOUT, kPrep, drm_rocket_prep_bo{hung.writes[0], 0, MonotonicNow() + kSoon},
              "PREP_BO with a deadline");
  expect_busy(ETIMEDOUT, kWait, drm_rocket_wait_job{seqno, MonotonicNow() + kSoon},
              "WAIT_JOB with a deadline");

  const drm_rocket_wait_job end = Wait(client, seqno);
  context.Check(end.status == DRM_ROCKET_JOB_STATUS_TIMED_OUT && end.tasks_done == 3,
                "the hung job has status {} after {} tasks", end.status, end.tasks_done);
  context.Check(hung.OutputIsRight(), "the tasks before the hang gave a wrong output");
  context.Check(
      Wait(client, next_seqno).status == DRM_ROCKET_JOB_STATUS_DONE && next.OutputIsRight(),
      "the job queued behind it failed");
}

}  // namespace

void AddJobs(Cases& cases) {
  cases.insert(
      cases.end(),
      {{"driver.tasks-in-one-job", "SUBMIT starts each task of a job in turn.", TasksInOneJob},
       {"driver.job-per-task", "Jobs run in order, and reach unlisted buffers.", JobPerTask},
       {"driver.longer-structs", "Bytes past a job's or task's end are ignored.", LongerStructs},
       {"driver.several-files", "Files that run at once each get their own result.", SeveralFiles},
       {"driver.close-while-busy", "Closing a file with jobs queued harms no other.",
        CloseWhileBusy}});
}

void AddWaits(Cases& cases) {
  cases.push_back({"driver.hang.endless-chain",
                   "A hung job is busy, then timed out, and the job behind it runs.",
                   BusyThenTimedOut, true});
}

}  // namespace rocket::selftest
