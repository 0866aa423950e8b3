// SPDX-License-Identifier: MIT
// Ordering between queues: by buffers, and by sync objects.
#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"

namespace rocket::selftest {
namespace {

// Tells whether `later` waits for `earlier`. The earlier job is queued behind two hangs, between
// which any job of another queue gets its turn.
bool WaitsFor(const Client& client, const drm_rocket_run_cmdbuf& earlier,
              drm_rocket_run_cmdbuf later) {
  client.Hang();
  client.Hang();
  const uint64_t first = client.Run(earlier);
  later.queue = 1;
  const uint64_t second = client.Run(later);
  client.Wait(second);
  const bool waited = client.IsOver(first);
  client.Wait(first);
  return waited;
}

void WriterAfterReader(Context& context) {
  const Client client(context);
  const RawJob reader(client, {1});
  RawJob writer(client, {2});
  writer.writes.push_back(reader.reads[0]);
  context.Check(WaitsFor(client, reader.ForRun(), writer.ForRun()), "the writer went first");
}

void Explicit(Context& context, uint64_t point) {
  const Client client(context);
  RawJob producer(client, {1}), consumer(client, {2});
  const drm_rocket_syncobj between{client.CreateSyncobj(), 0, point};
  const drm_rocket_syncobj done{client.CreateSyncobj()};
  drm_rocket_run_cmdbuf first = producer.ForRun(), second = consumer.ForRun();
  first.out_syncobjs = second.in_syncobjs = AddressOf(&between);
  second.out_syncobjs = AddressOf(&done);
  first.out_syncobj_count = second.in_syncobj_count = second.out_syncobj_count = 1;
  context.Check(WaitsFor(client, first, second), "the consumer went first");
  context.Check(producer.OutputIsRight() && consumer.OutputIsRight(), "an output is wrong");
  context.Check(FenceStatus(client.ExportSyncobj(done.handle)) == 1, "the fence has not signalled");

  uint64_t reached = 0;
  client.Must(DRM_IOCTL_SYNCOBJ_QUERY,
              drm_syncobj_timeline_array{AddressOf(&between.handle), AddressOf(&reached), 1},
              "SYNCOBJ_QUERY");
  context.Check(reached == point, "the timeline is at {}", reached);
}

}  // namespace

Cases SyncCases() {
  return {{"driver.sync.writer-after-reader", "A writer waits for a reader in another queue.",
           WriterAfterReader, true},
          {"driver.sync.binary", "A job waits for a sync object that another signals.",
           [](Context& context) { Explicit(context, 0); }, true},
          {"driver.sync.timeline", "A job waits for a timeline's point above 32 bits.",
           [](Context& context) { Explicit(context, uint64_t{5} << 32); }, true}};
}

}  // namespace rocket::selftest
