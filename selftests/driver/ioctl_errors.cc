// SPDX-License-Identifier: MIT
// The answers to good and malformed arguments of mainline's ioctls, QUEUE_JOB and WAIT_JOB.
#include <xf86drm.h>

#include <algorithm>
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

void Identity(const Client& client) {
  const std::unique_ptr<drmVersion, void (*)(drmVersionPtr)> version(drmGetVersion(client.fd()),
                                                                     drmFreeVersion);
  client.Check(version && version->version_major == 0 && version->version_minor == 0,
               "the version is not 0.0");

  const std::string compatible = BoundCores().at(0).compatible;
  const uint64_t soc = client.Param(0);
  client.Check(
      soc == client.soc().hw_version && compatible.starts_with(client.soc().compatible_prefix),
      "HW_VERSION is {} on {}", soc, compatible);
  client.Check(client.Param(DRM_ROCKET_PARAM_CLOCK_HZ) > 0, "the clock is not known");
  client.Expect(EINVAL, drm_rocket_get_param{.param = 1}, "an unknown parameter");
  client.Expect(EINVAL, drm_rocket_get_param{.reserved = 1}, "reserved");
  client.Expect(EINVAL, uint64_t{0}, "index 5", DRM_IOWR(DRM_COMMAND_BASE + 5, uint64_t));
}

void CreateBo(const Client& client) {
  client.Expect(EINVAL, drm_rocket_create_bo{.size = 0}, "size 0");
  client.Expect(ENOSPC, drm_rocket_create_bo{.size = UINT32_MAX}, "4 GiB");

  std::vector<std::unique_ptr<Buffer>> buffers;
  for (const size_t size : {1, 4096, 4097, 1 << 20}) {
    auto buffer = client.device().CreateBuffer(size);
    client.Check(buffer->address() != 0 && buffer->address() % 4096 == 0, "the address is {:#x}",
                 buffer->address());
    client.Check(buffer->CopyOut() == Bytes(size), "a new buffer is not zeroed");
    for (const auto& other : buffers) {
      client.Check(buffer->address() >= other->address() + other->size() ||
                       other->address() >= buffer->address() + size,
                   "two buffers overlap");
    }
    buffer->CopyIn(Bytes(size, 0xff));
    buffers.push_back(std::move(buffer));
  }
  client.Expect(ENOSPC, drm_rocket_create_bo{.size = 0xfff00000}, "more than is left");
  for (const auto& buffer : buffers) {
    client.Check(buffer->CopyOut() == Bytes(buffer->size(), 0xff), "a buffer has changed");
  }
  buffers.clear();
  client.Check(client.device().CreateBuffer(1 << 20)->CopyOut() == Bytes(1 << 20),
               "a buffer of used memory is not zeroed");
}

void PrepAndFini(const Client& client) {
  const auto buffer = client.device().CreateBuffer(100);
  const uint32_t handle = DrmHandles({buffer.get()})[0];
  for (const int64_t deadline : {INT64_MIN, int64_t{0}, int64_t{1}, kForever}) {
    client.Expect(0, drm_rocket_prep_bo{handle, 0, deadline}, "an idle buffer");
  }
  client.Expect(EINVAL, drm_rocket_prep_bo{handle, 1}, "PREP_BO's reserved");
  client.Expect(ENOENT, drm_rocket_prep_bo{kNoSuchHandle}, "PREP_BO's handle");
  client.Expect(0, drm_rocket_fini_bo{handle}, "FINI_BO");
  client.Expect(EINVAL, drm_rocket_fini_bo{handle, 1}, "FINI_BO's reserved");
  client.Expect(ENOENT, drm_rocket_fini_bo{kNoSuchHandle}, "FINI_BO's handle");
}

// Calls `submit(job, error, what)` with each way to spoil the fields that both submits share.
template <typename JobArgs, typename Submit>
void ForEachMalformed(const RawJob& raw, const JobArgs& good, const Submit& submit) {
  const auto with = [&](auto JobArgs::*field, uint64_t value, int error, const char* what) {
    JobArgs job = good;
    job.*field = value;
    submit(job, error, what);
  };
  with(&JobArgs::task_count, 0, EINVAL, "no task");
  with(&JobArgs::task_count, DRM_ROCKET_MAX_TASKS + 1, EINVAL, "too many tasks");
  with(&JobArgs::task_struct_size, 4, EINVAL, "a short task");
  with(&JobArgs::tasks, kUnreadable, EFAULT, "unreadable tasks");
  with(&JobArgs::in_bo_handles, kUnreadable, EFAULT, "unreadable inputs");
  with(&JobArgs::out_bo_handles, kUnreadable, EFAULT, "unreadable outputs");
  with(&JobArgs::in_bo_handle_count, 0x80000000, EINVAL, "too many inputs");
  with(&JobArgs::out_bo_handle_count, UINT32_MAX, EINVAL, "too many outputs");

  const auto with_last_task = [&](drm_rocket_task task, const char* what) {
    std::vector<drm_rocket_task> tasks = raw.tasks;
    tasks.back() = task;
    with(&JobArgs::tasks, AddressOf(tasks.data()), EINVAL, what);
  };
  const drm_rocket_task task = raw.tasks[0];
  with_last_task({task.regcmd, 0}, "no command word");
  with_last_task({task.regcmd, DRM_ROCKET_MAX_TASK_WORDS + 1}, "too many command words");
  with_last_task({task.regcmd + 1, task.regcmd_count}, "the address of slave mode");
  with_last_task({task.regcmd + 8, task.regcmd_count}, "a misaligned task");
  with_last_task({0x80000000, task.regcmd_count}, "a task in no buffer");
  with_last_task({task.regcmd, 513}, "a task that runs past its buffer");
  with_last_task({0xfffffff0, DRM_ROCKET_MAX_TASK_WORDS}, "a task that runs past 4 GiB");

  const auto with_last_output = [&](uint32_t handle, int error, const char* what) {
    std::vector<uint32_t> writes = raw.writes;
    writes.back() = handle;
    with(&JobArgs::out_bo_handles, AddressOf(writes.data()), error, what);
  };
  with_last_output(kNoSuchHandle, ENOENT, "an unknown handle");
  with_last_output(raw.writes[0], EALREADY, "an output listed twice");
  with_last_output(raw.reads[0], EALREADY, "a buffer in both lists");
}

void MalformedSubmit(const Client& client) {
  RawJob raw(client);
  const drm_rocket_job good = raw.ForSubmit();
  const uint64_t jobs = AddressOf(&good);
  client.Expect(0, drm_rocket_submit{kUnreadable, 0, 0, 1}, "no job");
  client.Expect(EINVAL, drm_rocket_submit{jobs, 1, 39}, "a short job");
  client.Expect(EINVAL, drm_rocket_submit{jobs, 1, 40, 1}, "reserved");
  client.Expect(EINVAL, drm_rocket_submit{jobs, 1 << 28, 40}, "too many jobs");
  client.Expect(EFAULT, drm_rocket_submit{kUnreadable, 1, 40}, "unreadable jobs");

  ForEachMalformed(raw, good, [&](const drm_rocket_job& bad, int error, const char* what) {
    const drm_rocket_job three[] = {good, bad, good};
    client.Expect(error, drm_rocket_submit{AddressOf(three), 3, 40}, what);
  });

  // These would all be read before a duplicate or a bad word was found.
  const auto too_many = [&](drm_rocket_job job, const char* what) {
    const std::vector<drm_rocket_job> list(17, job);
    client.Expect(EINVAL, drm_rocket_submit{AddressOf(list.data()), 17, 40}, what);
  };
  too_many({kUnreadable, 0, 0, DRM_ROCKET_MAX_TASKS, 8}, "too many tasks in all");
  too_many({good.tasks, kUnreadable, 0, 1, 8, DRM_ROCKET_MAX_HANDLES}, "too many handles in all");
  client.Check(raw.OutputIsUntouched(), "a job ran although its call failed");
}

void MalformedQueue(const Client& client) {
  RawJob raw(client);
  const auto submit = [&](drm_rocket_queue_job job, int error, const char* what) {
    client.Expect(error, job, what);
  };
  ForEachMalformed(raw, raw.ForQueue(), submit);

  submit(raw.ForQueue(4), EINVAL, "an unknown flag");
  submit(raw.ForQueue(0, 1), EINVAL, "a core without PIN_CORE");
  for (const int core : {0, 1, 2, 3, 64, -1}) {
    if (std::ranges::count(client.device().info().cores, core) != 0) continue;
    submit(raw.ForQueue(DRM_ROCKET_QUEUE_PIN_CORE, core), ENXIO, "an absent core");
  }
  client.Check(raw.OutputIsUntouched(), "a job ran although its call failed");
}

void MalformedWait(const Client& client) {
  const RawJob raw(client);
  client.Expect(ENOENT, drm_rocket_wait_job{0}, "job 0");

  drm_rocket_queue_job job = raw.ForQueue();
  job.task_count = 1;
  for (int i = 0; i <= DRM_ROCKET_JOB_HISTORY; ++i) job.seqno = client.Run(job);
  const uint64_t forgotten = job.seqno - DRM_ROCKET_JOB_HISTORY;
  client.Expect(0, drm_rocket_wait_job{job.seqno, kForever}, "the latest job");
  client.Expect(0, drm_rocket_wait_job{forgotten + 1}, "the oldest job remembered");
  client.Expect(ENOENT, drm_rocket_wait_job{forgotten}, "a forgotten job");
  client.Expect(ENOENT, drm_rocket_wait_job{job.seqno + 1}, "a future job");
  client.Expect(EINVAL, drm_rocket_wait_job{.seqno = job.seqno, .reserved = 1}, "reserved");
}

}  // namespace

Cases IoctlErrorCases() {
  return {
      {"driver.identity", "The version and GET_PARAM are those of mainline.", Identity},
      {"driver.create-bo", "Buffers are zeroed, aligned and apart; bad sizes fail.", CreateBo},
      {"driver.prep-and-fini", "PREP_BO and FINI_BO check their arguments.", PrepAndFini},
      {"driver.malformed-submit", "A malformed SUBMIT queues none of its jobs.", MalformedSubmit},
      {"driver.malformed-queue", "A malformed QUEUE_JOB queues nothing.", MalformedQueue},
      {"driver.malformed-wait", "WAIT_JOB knows the latest jobs, and no other.", MalformedWait}};
}

}  // namespace rocket::selftest
