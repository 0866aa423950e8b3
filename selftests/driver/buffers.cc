// SPDX-License-Identifier: MIT
// How long buffers live, their caches, and sharing them as dma-bufs.
#include <poll.h>

#include <cerrno>

#include "selftests/driver/cases.h"
#include "selftests/driver/raw_job.h"
#include "selftests/unchecked_device.h"
#include "userspace/base/random.h"
#include "userspace/runtime/linear_engine.h"
#include "userspace/runtime/matmul_engine.h"

namespace rocket::selftest {
namespace {

// Moves the job's input into the imported buffer, and has the job write its output there too.
void RunThroughImport(const Client& client, const FileDescriptor& dma_buf) {
  const drm_rocket_query_bo imported = client.Import(dma_buf);
  RawJob raw(client, {.convolutions = 1});
  const uint32_t input = raw.Get(0, Use::kInput);
  const uint32_t output = raw.Get(0, Use::kOutput);
  client.Run(raw.ForRun());
  client.Check(raw.OutputIsRight(), "the job is wrong without the import");

  // The input crosses a page boundary, and the output lies in the last page.
  const size_t in_at = 4096 - 1024, out_at = imported.size - kPlaneBytes;
  const Mapping frame = Map(dma_buf.get(), 0, imported.size);
  const Bytes pixels = raw.PlaneAt(input);
  client.Must(drm_rocket_prep_bo{imported.handle});
  std::copy(pixels.begin(), pixels.end(), &frame[in_at]);
  client.Must(drm_rocket_fini_bo{imported.handle});
  raw.Set(0, Use::kInput, imported.dma_address + in_at);
  raw.Set(0, Use::kOutput, imported.dma_address + out_at);
  raw.writes.push_back(imported.handle);
  client.Run(raw.ForRun());
  client.Must(drm_rocket_prep_bo{imported.handle, 0, kForever});
  client.Check(std::ranges::equal(ByteView(&frame[out_at], kPlaneBytes), raw.PlaneAt(output)),
               "the output in the imported buffer is wrong");
}

void BetweenFiles(const Client& importer) {
  auto exporter = std::make_unique<Client>(importer.context());
  const auto made = exporter->Must(drm_rocket_create_bo{1 << 16});
  const FileDescriptor dma_buf = exporter->ExportBuffer(made.handle);
  importer.Check(exporter->Import(dma_buf).dma_address == made.dma_address,
                 "its own file maps it a second time");
  const auto in_the_way = importer.device().CreateBuffer(1);
  importer.Check(importer.Import(dma_buf).dma_address != in_the_way->address(),
                 "two buffers overlap");
  exporter.reset();
  RunThroughImport(importer, dma_buf);
}

void FromAnotherDriver(const Client& client) {
  const FileDescriptor dma_buf = HeapBuffer(19 * 4096);
  RunThroughImport(client, dma_buf);

  const drm_rocket_task task{static_cast<uint32_t>(client.Import(dma_buf).dma_address), 2};
  client.Expect(EINVAL, drm_rocket_create_cmdbuf{AddressOf(&task), 1, 8}, "a task in it");
}

void OutliveTheFile(Context& context) {
  auto client = std::make_unique<Client>(context);
  auto raw = std::make_unique<RawJob>(*client, RawShape{.convolutions = 1});
  const auto made = client->Must(drm_rocket_create_bo{4096});
  const FileDescriptor dma_buf = client->ExportBuffer(made.handle);
  client->Run(raw->ForRun());
  const Bytes expected = raw->PlaneAt(raw->Get(0, Use::kOutput));

  const drm_rocket_syncobj done = client->CreateSyncobj();
  raw->Set(0, Use::kOutput, made.dma_address);
  raw->writes.push_back(made.handle);
  raw->Repeat(100);
  client->Run(Signalling(raw->ForRun(), done));
  const FileDescriptor fence = client->ExportSyncobj(done);
  raw.reset();
  client.reset();

  pollfd readable{dma_buf.get(), POLLIN};
  context.Check(poll(&readable, 1, 0) == 1 && FenceStatus(fence) == 1,
                "close() left the job behind");
  const Client next(context);
  const drm_rocket_query_bo imported = next.Import(dma_buf);
  next.Must(drm_rocket_prep_bo{imported.handle});
  const Mapping output = Map(next.fd(), imported.offset, kPlaneBytes);
  context.Check(std::equal(expected.begin(), expected.end(), output.get()), "the output is wrong");
}

void Ranges(const Client& client) {
  const auto buffer = client.device().CreateBuffer(1 << 20);
  Random random(5);
  for (const uint32_t direction : {DRM_ROCKET_SYNC_TO_CPU, DRM_ROCKET_SYNC_TO_NPU}) {
    std::vector<drm_rocket_range> ranges;
    uint64_t total = 0;
    for (uint64_t end = 0; end < buffer->size() - 30000; end += ranges.back().size) {
      end += random.Between(0, 15000);
      total += ranges.emplace_back(drm_rocket_range{end, 1 + random.Next() % 15000}).size;
    }
    const uint64_t before = client.Fdinfo().at("rocket-synced-bytes");
    client.Must(drm_rocket_sync_bo{AddressOf(ranges.data()), static_cast<uint32_t>(ranges.size()),
                                   sizeof(ranges[0]), DrmHandles({buffer.get()})[0], direction});
    const uint64_t synced = client.Fdinfo().at("rocket-synced-bytes") - before;
    client.Check(synced == total, "{} bytes were synced, not {}", synced, total);
  }
}

void TouchedRows(const Client& client) {
  constexpr int kRows = 16, kDepth = 768, kColumns = 256;
  Syncing& syncing = client.device().syncing();
  UncheckedDevice board(client.device());
  MatmulEngine engine(board, Precision::kFp16, {1, kRows, kDepth, kColumns});
  engine.SetWeights(DataType::kInt8, Bytes(kDepth * kColumns, 1));
  const auto measure = [&](size_t rows, bool whole) {
    syncing.whole = whole;
    std::vector<float> input(rows * kDepth, 1), output(rows * kColumns);
    engine.Run(rows, input, output);
    const Counters kernel = client.Fdinfo();
    const SyncCounters before[] = {syncing.counters(Syncing::kToHost),
                                   syncing.counters(Syncing::kToDevice)};
    engine.Run(rows, input, output);
    const SyncCounters out = syncing.counters(Syncing::kToHost) - before[0],
                       in = syncing.counters(Syncing::kToDevice) - before[1];
    const auto grown = [&](const char* key) { return client.Fdinfo().at(key) - kernel.at(key); };
    const uint64_t bytes = grown("rocket-synced-bytes"), calls = grown("rocket-sync-calls");
    client.context().Note(
        fmt::format("{} row(s), {}: {} bytes in, {} out; the kernel counts {} in {} calls", rows,
                    whole ? "whole" : "ranged", in.bytes, out.bytes, bytes, calls));
    client.Check(bytes == in.bytes + out.bytes && calls == 2 && in.calls == 1 && out.calls == 1,
                 "the counters disagree");
    client.Check(whole || (in.bytes == rows * kDepth * 2 && out.bytes == rows * kColumns * 4),
                 "other lines were synced");
    client.Check(output.back() == kDepth, "a sum is wrong");
  };
  measure(kRows, false);
  measure(1, false);
  measure(1, true);
}

void DecodeStep(const Client& client) {
  constexpr int kDepth = 256, kColumns = 384, kPrompt = 16;
  LinearEngine engine([&] { return std::make_unique<UncheckedDevice>(client.device()); });
  const auto weights = engine.Pack(kDepth, kColumns, [](cpu::ColumnRequest request) {
    std::ranges::fill(request.weights, request.column + 1);
  });
  const std::vector<float> input(size_t{kPrompt} * kDepth, 1);
  std::vector<float> first(size_t{kPrompt} * kColumns), second(first.size());
  const LinearEngine::Product products[] = {{weights.get(), first.data()},
                                            {weights.get(), second.data()}};
  client.device().syncing().whole = false;
  for (const int rows : {1, kPrompt}) engine.Multiply(rows, input.data(), products);
  second.assign(second.size(), 0);
  const Counters before = client.Fdinfo();
  engine.Multiply(1, input.data(), products);
  const auto grown = [&](const char* key) { return client.Fdinfo().at(key) - before.at(key); };
  // The row is staged as two of int8, and each of those has a sum for each column of each product.
  client.Check(grown("rocket-synced-bytes") == 2 * (kDepth + 2 * kColumns * 4) &&
                   grown("rocket-sync-calls") == 2,
               "the kernel counts {} bytes in {} calls", grown("rocket-synced-bytes"),
               grown("rocket-sync-calls"));
  for (int column = 0; column < kColumns; ++column) {
    client.Check(std::abs(second[column] / (kDepth * (column + 1)) - 1) < 0.01, "result {} is {}",
                 column, second[column]);
  }
}

void BusyIsNotSynced(const Client& client) {
  const RawJob raw(client);
  const drm_rocket_run_cmdbuf job = raw.ForRun();
  const uint64_t before = client.Fdinfo().at("rocket-synced-bytes");
  const drm_rocket_range range{0, 64};
  drm_rocket_sync_bo some{AddressOf(&range), 1, 16, raw.reads[0], DRM_ROCKET_SYNC_TO_CPU};
  drm_rocket_prep_bo all{raw.writes[0]};
  client.Hang();
  const uint64_t seqno = client.Run(job);
  const bool busy = client.Call(some) == EBUSY && client.Call(all) == EBUSY;
  // If this thread was held up until the job was over, there is nothing to see.
  client.Check(busy ? client.Fdinfo().at("rocket-synced-bytes") == before : client.IsOver(seqno),
               "a busy buffer was synced");
}

void ClosedInUse(const Client& client) {
  for (const bool listed : {true, false}) {
    RawJob raw(client);
    const uint32_t weights = raw.Get(0, Use::kConstants);
    const Bytes contents = raw.BufferAt(weights).CopyOut();
    std::unique_ptr<Buffer> closed = client.device().CreateBuffer(contents.size());
    closed->CopyIn(contents);
    raw.Set(0, Use::kConstants, weights - raw.BufferAt(weights).address() + closed->address());
    const uint32_t handle = DrmHandles({closed.get()})[0];
    if (listed) raw.reads.push_back(handle);
    const drm_rocket_run_cmdbuf job = raw.ForRun();

    const uint64_t hang = client.Hang();
    const uint64_t seqno = client.Run(job);
    client.Close(handle);
    client.Must(drm_rocket_destroy_cmdbuf{job.id});
    closed.reset();
    if (listed) {
      client.Check(raw.OutputIsRight(), "a listed buffer went before its job");
    } else if (!client.IsOver(hang)) {
      client.ExpectEnd(seqno, kFaulted, "a job that did not list it");
    }
  }
  ExpectHealthy(client);
}

}  // namespace

Cases BufferCases() {
  return {
      {"driver.buffers.ranges", "SYNC_BO maintains exactly its ranges.", Ranges},
      {"driver.buffers.touched-rows",
       "One row of 16 syncs its own lines, by the kernel's count too.", TouchedRows},
      {"driver.buffers.decode-step",
       "A language model's token syncs only its own row, by the kernel's count.", DecodeStep},
      {"driver.buffers.between-files", "A file computes in another's buffer.", BetweenFiles},
      {"driver.buffers.from-a-heap", "A job reads and writes another driver's dma-buf.",
       FromAnotherDriver},
      {"driver.buffers.outlive-file", "A dma-buf and a fence outlive their file.", OutliveTheFile},
      {"driver.buffers.busy", "A buffer that is busy is not synced.", BusyIsNotSynced, true},
      {"driver.buffers.closed-in-use", "A job keeps what it lists, and faults on what it lost.",
       ClosedInUse, true}};
}

}  // namespace rocket::selftest
