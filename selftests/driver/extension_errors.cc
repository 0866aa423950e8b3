// SPDX-License-Identifier: MIT
// The answers to good and malformed arguments of the ioctls whose structs can grow.
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

// Makes one call with a field of good arguments changed.
template <typename Args>
auto Mutator(const Client& client, const Args& good) {
  return [&client, good](auto Args::*field, uint64_t value, int error, const char* what) {
    Args args = good;
    args.*field = value;
    client.Expect(error, args, what);
  };
}

void CreateAndDestroy(const Client& client) {
  using Args = drm_rocket_create_cmdbuf;
  const RawJob raw(client);
  const auto with = Mutator(client, raw.ForCreate());
  with(&Args::flags, 2, EINVAL, "an unknown flag");
  with(&Args::task_count, 0, EINVAL, "no task");
  with(&Args::task_count, DRM_ROCKET_MAX_TASKS + 1, EINVAL, "too many tasks");
  with(&Args::task_struct_size, 7, EINVAL, "a short task");
  with(&Args::tasks, kUnreadable, EFAULT, "unreadable tasks");

  const auto words = client.device().CreateBuffer(DRM_ROCKET_MAX_TASK_WORDS * sizeof(uint64_t));
  const std::vector<drm_rocket_task> longest(DRM_ROCKET_MAX_COMMAND_BYTES / words->size() + 1,
                                             {words->address(), DRM_ROCKET_MAX_TASK_WORDS});
  client.Expect(0, Args{AddressOf(longest.data()), 1, 8}, "the longest task");
  const Args all{AddressOf(longest.data()), static_cast<uint32_t>(longest.size()), 8};
  client.Check(client.Expect(EINVAL, all, "too many bytes").bad_word == DRM_ROCKET_NO_WORD,
               "a word is blamed for the size");

  const drm_rocket_run_cmdbuf job = raw.ForRun();
  client.Expect(EINVAL, drm_rocket_destroy_cmdbuf{job.id, 1}, "reserved");
  client.Expect(ENOENT, drm_rocket_destroy_cmdbuf{0}, "id 0");
  Client(client.context()).Expect(ENOENT, drm_rocket_run_cmdbuf{.id = job.id}, "another file's id");
  client.Expect(0, drm_rocket_destroy_cmdbuf{job.id}, "DESTROY_CMDBUF");
  client.Expect(ENOENT, drm_rocket_destroy_cmdbuf{job.id}, "a second time");
  client.Expect(ENOENT, job, "a destroyed command buffer");
}

void MalformedRun(const Client& client) {
  using Args = drm_rocket_run_cmdbuf;
  RawJob raw(client);
  const drm_rocket_syncobj done = client.CreateSyncobj();
  const Args good = Signalling(raw.ForRun(), done);
  const auto with = Mutator(client, good);
  with(&Args::flags, 4, EINVAL, "an unknown flag");
  with(&Args::reserved, 1, EINVAL, "reserved");
  with(&Args::queue, DRM_ROCKET_MAX_QUEUES, EINVAL, "an absent queue");
  with(&Args::core, 1, EINVAL, "a core without PIN_CORE");
  with(&Args::id, kNoSuchHandle, ENOENT, "an unknown id");
  with(&Args::in_bo_handles, kUnreadable, EFAULT, "unreadable inputs");
  with(&Args::out_bo_handle_count, DRM_ROCKET_MAX_HANDLES + 1, EINVAL, "too many outputs");
  with(&Args::in_syncobj_count, 1, EFAULT, "unreadable waits");
  with(&Args::in_syncobj_count, DRM_ROCKET_MAX_SYNCOBJS + 1, EINVAL, "too many waits");
  with(&Args::out_syncobj_count, DRM_ROCKET_MAX_SYNCOBJS + 1, EINVAL, "too many signals");
  with(&Args::syncobj_struct_size, 8, EINVAL, "a short sync object");
  client.Expect(ENXIO, Args{.id = good.id, .flags = DRM_ROCKET_RUN_PIN_CORE, .core = 3},
                "an absent core");

  const auto with_sync = [&](bool waits, WithTail<drm_rocket_syncobj> sync, int error,
                             const char* what) {
    Args args = good;
    args.syncobj_struct_size = sizeof(sync);
    args.in_syncobjs = args.out_syncobjs = AddressOf(&sync);
    args.in_syncobj_count = waits;
    args.out_syncobj_count = !waits;
    client.Expect(error, args, what);
  };
  for (const bool waits : {true, false}) {
    with_sync(waits, {{kNoSuchHandle}, 0}, ENOENT, "an unknown sync object");
    with_sync(waits, {{done.handle, 1}, 0}, EINVAL, "a sync object's reserved");
    with_sync(waits, {done, 1}, E2BIG, "a sync object's tail");
  }
  with_sync(true, {done, 0}, EINVAL, "a wait for no fence");
  client.Check(raw.OutputIsUntouched(), "a job ran although its call failed");

  with_sync(false, {done, 0}, 0, "a longer sync object");
  client.Expect(EINVAL, drm_rocket_report_job{1, kForever, 1}, "REPORT_JOB's reserved");
  client.Expect(ENOENT, drm_rocket_report_job{2}, "a future job");
  client.ExpectEnd(1, kDone, "the first job to be queued");
}

void MalformedSync(const Client& client) {
  using Args = drm_rocket_sync_bo;
  using Ranges = std::vector<drm_rocket_range>;
  const auto buffer = client.device().CreateBuffer(8192);
  const drm_rocket_range first{0, 64};
  const Args good{AddressOf(&first), 1, sizeof(first), DrmHandles({buffer.get()})[0],
                  DRM_ROCKET_SYNC_TO_NPU};
  const auto with = Mutator(client, good);
  with(&Args::flags, DRM_ROCKET_SYNC_TO_CPU, 0, "TO_CPU");
  for (const uint32_t flags : {0, 3, 4}) with(&Args::flags, flags, EINVAL, "its flags");
  with(&Args::timeout_ns, 1, EINVAL, "a deadline with TO_NPU");
  with(&Args::handle, kNoSuchHandle, ENOENT, "an unknown handle");
  with(&Args::ranges, kUnreadable, EFAULT, "unreadable ranges");
  with(&Args::range_count, 0, EINVAL, "no range");
  with(&Args::range_count, DRM_ROCKET_MAX_RANGES + 1, EINVAL, "too many ranges");
  with(&Args::range_struct_size, 8, EINVAL, "a short range");
  with(&Args::range_struct_size, UINT32_MAX, E2BIG, "an endless range");

  const auto with_ranges = [&](const Ranges& ranges, int error, const char* what) {
    const uint32_t count = ranges.size();
    client.Expect(error, Args{AddressOf(ranges.data()), count, 16, good.handle, good.flags}, what);
  };
  with_ranges({{0, 4096}, {4096, 4096}}, 0, "neighbours");
  with_ranges({{64, 0}}, EINVAL, "an empty range");
  with_ranges({{8191, 2}}, EINVAL, "a range past the end");
  with_ranges({{64, UINT64_MAX}}, EINVAL, "a range that wraps");
  with_ranges({{0, 65}, {64, 1}}, EINVAL, "ranges that overlap");
  with_ranges({{64, 1}, {0, 1}}, EINVAL, "ranges that descend");
}

void QueryBo(const Client& client) {
  const auto made = client.Must(drm_rocket_create_bo{5000});
  const auto found = client.Expect(0, drm_rocket_query_bo{made.handle}, "QUERY_BO");
  client.Check(
      found.size >= 8192 && found.dma_address == made.dma_address && found.offset == made.offset,
      "QUERY_BO and CREATE_BO disagree");
  client.Expect(EINVAL, drm_rocket_query_bo{made.handle, 1}, "reserved");
  client.Expect(ENOENT, drm_rocket_query_bo{kNoSuchHandle}, "an unknown handle");
}

void StructsGrow(const Client& client) {
  RawJob raw(client);
  const auto grown = [&](auto args) {
    using Longer = WithTail<decltype(args)>;
    const Request request = RequestFor(args);
    client.Expect(E2BIG, Longer{args, 1}, request.name, request.Resized(sizeof(Longer)));
    return client.Expect(0, Longer{args, 0}, request.name, request.Resized(sizeof(Longer))).known;
  };
  const drm_rocket_range range{0, 1};
  grown(drm_rocket_query_bo{raw.reads[0]});
  grown(drm_rocket_sync_bo{AddressOf(&range), 1, 16, raw.reads[0], DRM_ROCKET_SYNC_TO_NPU});
  const uint32_t id = grown(raw.ForCreate()).id;
  const uint64_t seqno = grown(drm_rocket_run_cmdbuf{.id = id}).seqno;
  grown(drm_rocket_destroy_cmdbuf{id});
  grown(drm_rocket_report_job{seqno, kForever});
  client.Check(seqno == 1 && raw.OutputIsRight(), "the job did not run, or not once");

  using Report = drm_rocket_report_job;
  const Request request = RequestFor(Report{});
  const auto cut =
      client.Expect(0, Report{.seqno = seqno, .hardware_ns = 7}, "a shorter REPORT_JOB",
                    request.Resized(offsetof(Report, hardware_ns)));
  client.Check(cut.status == kDone && cut.hardware_ns == 7,
               "a shorter struct is not filled in to its end alone");
  client.Expect(0, Report{.seqno = seqno, .sync_count = UINT32_MAX}, "REPORT_JOB without its syncs",
                request.Resized(offsetof(Report, syncs)));
}

void ReportSyncs(const Client& client) {
  using Args = drm_rocket_report_job;
  const RawJob raw(client);
  const drm_rocket_range range{64, 64};
  drm_rocket_sync_bo syncs[2];
  syncs[0] = syncs[1] = {AddressOf(&range),      1,       sizeof(range), raw.writes[0],
                         DRM_ROCKET_SYNC_TO_CPU, kForever};
  const Args good{.seqno = client.Run(raw.ForRun()),
                  .timeout_ns = kForever,
                  .syncs = AddressOf(syncs),
                  .sync_count = 2,
                  .sync_struct_size = sizeof(syncs[0])};
  const uint64_t before = client.Fdinfo().at("rocket-synced-bytes");
  client.Check(client.Expect(0, good, "two syncs").status == kDone, "the job was not done");
  client.Check(client.Fdinfo().at("rocket-synced-bytes") == before + 2 * range.size,
               "other bytes were synced");
  const auto with = Mutator(client, good);
  with(&Args::syncs, kUnreadable, EFAULT, "unreadable syncs");
  with(&Args::sync_count, DRM_ROCKET_MAX_REPORT_SYNCS + 1, EINVAL, "too many syncs");
  with(&Args::sync_struct_size, 24, EINVAL, "a short sync");
  with(&Args::sync_struct_size, UINT32_MAX, E2BIG, "an endless sync");
  syncs[1].handle = kNoSuchHandle;
  client.Expect(ENOENT, good, "an unknown handle");
}

}  // namespace

Cases ExtensionErrorCases() {
  return {
      {"driver.malformed-cmdbuf", "CREATE_CMDBUF and DESTROY_CMDBUF check their arguments.",
       CreateAndDestroy},
      {"driver.malformed-run", "A malformed RUN_CMDBUF queues nothing.", MalformedRun},
      {"driver.malformed-sync", "SYNC_BO takes only ascending ranges within the buffer.",
       MalformedSync},
      {"driver.report-syncs", "REPORT_JOB carries out its syncs, and checks them.", ReportSyncs},
      {"driver.query-bo", "QUERY_BO describes a buffer.", QueryBo},
      {"driver.structs-grow", "A longer struct must end in zeros; a shorter one works.",
       StructsGrow}};
}

}  // namespace rocket::selftest
