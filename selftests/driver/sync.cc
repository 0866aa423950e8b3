// SPDX-License-Identifier: MIT
// Ordering between queues: by buffers, and by sync objects.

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
  client.Wait(client.Run(later));
  const bool waited = client.IsOver(first);
  client.Wait(first);
  return waited;
}

void WriterAfterReader(const Client& client) {
  const RawJob reader(client, {1});
  RawJob writer(client, {2});
  writer.writes.push_back(reader.reads[0]);
  client.Check(WaitsFor(client, reader.ForRun(), writer.ForRun()), "the writer went first");
}

void Explicit(const Client& client, uint64_t point) {
  RawJob producer(client, {1}), consumer(client, {2});
  const drm_rocket_syncobj between = client.CreateSyncobj(point);
  const drm_rocket_syncobj done = client.CreateSyncobj();
  const drm_rocket_run_cmdbuf first = Signalling(producer.ForRun(), between);
  const drm_rocket_run_cmdbuf second = Signalling(Awaiting(consumer.ForRun(), between), done);
  client.Check(WaitsFor(client, first, second), "the consumer went first");
  client.Check(producer.OutputIsRight() && consumer.OutputIsRight(), "an output is wrong");
  client.Check(FenceStatus(client.ExportSyncobj(done)) == 1, "the fence has not signalled");

  uint64_t reached = 0;
  client.Must(drm_syncobj_timeline_array{AddressOf(&between.handle), AddressOf(&reached), 1},
              DRM_REQUEST(SYNCOBJ_QUERY));
  client.Check(reached == point, "the timeline is at {}", reached);
}

}  // namespace

Cases SyncCases() {
  return {{"driver.sync.writer-after-reader", "A writer waits for a reader in another queue.",
           WriterAfterReader, true},
          {"driver.sync.binary", "A job waits for a sync object that another signals.",
           [](const Client& client) { Explicit(client, 0); }, true},
          {"driver.sync.timeline", "A job waits for a timeline's point above 32 bits.",
           [](const Client& client) { Explicit(client, uint64_t{5} << 32); }, true}};
}

}  // namespace rocket::selftest
