// SPDX-License-Identifier: MIT
// The answers to good and malformed arguments of the ioctls whose structs can grow.
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"
#include "userspace/device/drm_device.h"

namespace rocket::selftest {
namespace {

// Released programs hold these numbers, which include each struct's size.
constexpr auto kQueryBo = DRM_IOCTL_ROCKET_QUERY_BO;
constexpr auto kSyncBo = DRM_IOCTL_ROCKET_SYNC_BO;
constexpr auto kReport = DRM_IOCTL_ROCKET_REPORT_JOB;
constexpr auto kRun = DRM_IOCTL_ROCKET_RUN_CMDBUF;
constexpr auto kDestroy = DRM_IOCTL_ROCKET_DESTROY_CMDBUF;
constexpr auto kCreate = DRM_IOCTL_ROCKET_CREATE_CMDBUF;
static_assert(kQueryBo == 0xc0206498 && kSyncBo == 0x40206499 && kReport == 0xc048649a);
static_assert(kRun == 0xc050649b && kDestroy == 0x4008649c && kCreate == 0xc020649d);

// Makes one call with a field of good arguments changed.
template <typename Args>
auto Mutator(const Client& client, unsigned long request, const Args& good) {
  return [&client, request, good](auto Args::*field, uint64_t value, int error, const char* what) {
    Args args = good;
    args.*field = value;
    client.Expect(error, request, args, what);
  };
}

void CreateAndDestroy(Context& context) {
  using Args = drm_rocket_create_cmdbuf;
  const Client client(context);
  const RawJob raw(client);
  const auto with = Mutator(client, kCreate, raw.ForCreate());
  with(&Args::flags, 2, EINVAL, "an unknown flag");
  with(&Args::task_count, 0, EINVAL, "no task");
  with(&Args::task_count, DRM_ROCKET_MAX_TASKS + 1, EINVAL, "too many tasks");
  with(&Args::task_struct_size, 7, EINVAL, "a short task");
  with(&Args::tasks, kUnreadable, EFAULT, "unreadable tasks");

  const auto words = client.device().CreateBuffer(DRM_ROCKET_MAX_TASK_WORDS * sizeof(uint64_t));
  const std::vector<drm_rocket_task> longest(DRM_ROCKET_MAX_COMMAND_BYTES / words->size() + 1,
                                             {words->address(), DRM_ROCKET_MAX_TASK_WORDS});
  client.Expect(0, kCreate, Args{AddressOf(longest.data()), 1, 8}, "the longest task");
  const Args all{AddressOf(longest.data()), static_cast<uint32_t>(longest.size()), 8};
  context.Check(
      client.Expect(EINVAL, kCreate, all, "too many bytes").bad_word == DRM_ROCKET_NO_WORD,
      "a word is blamed for the size");

  const drm_rocket_run_cmdbuf job = raw.ForRun();
  client.Expect(EINVAL, kDestroy, drm_rocket_destroy_cmdbuf{job.id, 1}, "reserved");
  client.Expect(ENOENT, kDestroy, drm_rocket_destroy_cmdbuf{0}, "id 0");
  Client(context).Expect(ENOENT, kRun, drm_rocket_run_cmdbuf{.id = job.id}, "another file's id");
  client.Expect(0, kDestroy, drm_rocket_destroy_cmdbuf{job.id}, "DESTROY_CMDBUF");
  client.Expect(ENOENT, kDestroy, drm_rocket_destroy_cmdbuf{job.id}, "a second time");
  client.Expect(ENOENT, kRun, job, "a destroyed command buffer");
}

void MalformedRun(Context& context) {
  using Args = drm_rocket_run_cmdbuf;
  const Client client(context);
  RawJob raw(client);
  Args good = raw.ForRun();
  const drm_rocket_syncobj done{client.CreateSyncobj()};
  good.out_syncobjs = AddressOf(&done);
  good.out_syncobj_count = 1;
  const auto with = Mutator(client, kRun, good);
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
  client.Expect(ENXIO, kRun, Args{.id = good.id, .flags = DRM_ROCKET_RUN_PIN_CORE, .core = 3},
                "an absent core");

  const auto with_sync = [&](bool waits, WithTail<drm_rocket_syncobj> sync, int error,
                             const char* what) {
    Args args = good;
    args.syncobj_struct_size = sizeof(sync);
    args.in_syncobjs = args.out_syncobjs = AddressOf(&sync);
    args.in_syncobj_count = waits;
    args.out_syncobj_count = !waits;
    client.Expect(error, kRun, args, what);
  };
  for (const bool waits : {true, false}) {
    with_sync(waits, {{kNoSuchHandle}, 0}, ENOENT, "an unknown sync object");
    with_sync(waits, {{done.handle, 1}, 0}, EINVAL, "a sync object's reserved");
    with_sync(waits, {done, 1}, E2BIG, "a sync object's tail");
  }
  with_sync(true, {done, 0}, EINVAL, "a wait for no fence");
  context.Check(raw.OutputIsUntouched(), "a job ran although its call failed");

  with_sync(false, {done, 0}, 0, "a longer sync object");
  client.Expect(EINVAL, kReport, drm_rocket_report_job{1, kForever, 1}, "REPORT_JOB's reserved");
  client.Expect(ENOENT, kReport, drm_rocket_report_job{2}, "a future job");
  client.ExpectEnd(1, DRM_ROCKET_JOB_STATUS_DONE, "the first job to be queued");
}

void MalformedSync(Context& context) {
  using Args = drm_rocket_sync_bo;
  using Ranges = std::vector<drm_rocket_range>;
  const Client client(context);
  const auto buffer = client.device().CreateBuffer(8192);
  const drm_rocket_range first{0, 64};
  const Args good{AddressOf(&first), 1, sizeof(first), DrmHandles({buffer.get()})[0],
                  DRM_ROCKET_SYNC_TO_NPU};
  const auto with = Mutator(client, kSyncBo, good);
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
    Args args = good;
    args.ranges = AddressOf(ranges.data());
    args.range_count = ranges.size();
    client.Expect(error, kSyncBo, args, what);
  };
  with_ranges({{0, 4096}, {4096, 4096}}, 0, "neighbours");
  with_ranges({{64, 0}}, EINVAL, "an empty range");
  with_ranges({{8191, 2}}, EINVAL, "a range past the end");
  with_ranges({{64, UINT64_MAX}}, EINVAL, "a range that wraps");
  with_ranges({{0, 65}, {64, 1}}, EINVAL, "ranges that overlap");
  with_ranges({{64, 1}, {0, 1}}, EINVAL, "ranges that descend");
}

void QueryBo(Context& context) {
  const Client client(context);
  const auto made =
      client.Must(DRM_IOCTL_ROCKET_CREATE_BO, drm_rocket_create_bo{5000}, "CREATE_BO");
  const auto found = client.Expect(0, kQueryBo, drm_rocket_query_bo{made.handle}, "QUERY_BO");
  context.Check(
      found.size >= 8192 && found.dma_address == made.dma_address && found.offset == made.offset,
      "QUERY_BO and CREATE_BO disagree");
  client.Expect(EINVAL, kQueryBo, drm_rocket_query_bo{made.handle, 1}, "reserved");
  client.Expect(ENOENT, kQueryBo, drm_rocket_query_bo{kNoSuchHandle}, "an unknown handle");
}

unsigned long Resized(unsigned long request, size_t size) {
  return _IOC(_IOC_DIR(request), _IOC_TYPE(request), _IOC_NR(request), size);
}

void StructsGrow(Context& context) {
  const Client client(context);
  RawJob raw(client);
  const auto grown = [&](unsigned long request, auto args, const char* what) {
    using Longer = WithTail<decltype(args)>;
    client.Expect(E2BIG, Resized(request, sizeof(Longer)), Longer{args, 1}, what);
    return client.Expect(0, Resized(request, sizeof(Longer)), Longer{args, 0}, what).known;
  };
  const drm_rocket_range range{0, 1};
  grown(kQueryBo, drm_rocket_query_bo{raw.reads[0]}, "QUERY_BO");
  grown(kSyncBo, drm_rocket_sync_bo{AddressOf(&range), 1, 16, raw.reads[0], DRM_ROCKET_SYNC_TO_NPU},
        "SYNC_BO");
  const uint32_t id = grown(kCreate, raw.ForCreate(), "CREATE_CMDBUF").id;
  const uint64_t seqno = grown(kRun, drm_rocket_run_cmdbuf{.id = id}, "RUN_CMDBUF").seqno;
  grown(kDestroy, drm_rocket_destroy_cmdbuf{id}, "DESTROY_CMDBUF");
  grown(kReport, drm_rocket_report_job{seqno, kForever}, "REPORT_JOB");
  context.Check(seqno == 1 && raw.OutputIsRight(), "the job did not run, or not once");

  const drm_rocket_report_job shorter{.seqno = seqno, .hardware_ns = 7};
  const auto cut = client.Expect(0, Resized(kReport, offsetof(drm_rocket_report_job, hardware_ns)),
                                 shorter, "a shorter REPORT_JOB");
  context.Check(cut.status == DRM_ROCKET_JOB_STATUS_DONE && cut.hardware_ns == 7,
                "a shorter struct is not filled in to its end alone");
  client.Expect(0, Resized(kReport, offsetof(drm_rocket_report_job, syncs)),
                drm_rocket_report_job{.seqno = seqno, .sync_count = UINT32_MAX},
                "REPORT_JOB without its syncs");
}

void ReportSyncs(Context& context) {
  using Args = drm_rocket_report_job;
  const Client client(context);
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
  context.Check(client.Expect(0, kReport, good, "two syncs").status == DRM_ROCKET_JOB_STATUS_DONE,
                "the job was not done");
  context.Check(client.Fdinfo().at("rocket-synced-bytes") == before + 2 * range.size,
                "other bytes were synced");
  const auto with = Mutator(client, kReport, good);
  with(&Args::syncs, kUnreadable, EFAULT, "unreadable syncs");
  with(&Args::sync_count, DRM_ROCKET_MAX_REPORT_SYNCS + 1, EINVAL, "too many syncs");
  with(&Args::sync_struct_size, 24, EINVAL, "a short sync");
  with(&Args::sync_struct_size, UINT32_MAX, E2BIG, "an endless sync");
  syncs[1].handle = kNoSuchHandle;
  client.Expect(ENOENT, kReport, good, "an unknown handle");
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
