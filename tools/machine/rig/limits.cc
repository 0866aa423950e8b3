// SPDX-License-Identifier: MIT
// The driver at its limits, and the whole set of words that it allows.
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <set>

#include "tools/machine/rig/rig.h"

namespace rocket::selftest::rig {
namespace {

void ForeignFence(const Client& client) {
  RawJob held(client, {1}), free(client, {2});
  const Gate gate(client);
  const uint64_t seqno = client.Run(Awaiting(held.ForRun(), gate.syncobj()));
  client.Run(free.ForRun(1));
  client.Check(free.OutputIsRight() && !client.IsOver(seqno), "the queues are not independent");
  gate.Open();
  client.Check(held.OutputIsRight(), "the output is wrong");
}

// Runs `body` in a process that is then killed. What it allocates with new is still open then.
void InKilledProcess(Context& context, const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child == 0) {
    if (body()) raise(SIGKILL);
    _exit(1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  context.Check(WIFSIGNALED(status), "the child's checks failed");
}

void QueueDepth(Context& context) {
  const uint64_t jobs_before = CoreCounter("jobs");
  InKilledProcess(context, [&] {
    const Client& client = *new Client(context);
    const RawJob& raw = *new RawJob(client, {.convolutions = 1});
    drm_rocket_run_cmdbuf job = raw.ForRun();
    job = Awaiting(job, (new Gate(client))->syncobj());
    client.Run(job);
    const drm_rocket_job bare = JobOf(raw.tasks, {}, {});
    client.Submit(std::vector(DRM_ROCKET_MAX_JOBS, bare));
    client.Submit(std::vector(DRM_ROCKET_MAX_QUEUED_JOBS - DRM_ROCKET_MAX_JOBS - 1, bare));
    const Interruptions signals;
    return client.Call(job) == EINTR &&
           client.Fdinfo().at("rocket-jobs") == DRM_ROCKET_MAX_QUEUED_JOBS;
  });
  ExpectHealthy(Client(context));
  context.Check(CoreCounter("jobs") - jobs_before < DRM_ROCKET_MAX_JOBS,
                "a dead client's jobs ran");
}

// The job cannot end until long after its file has gone.
void KilledWhileWaiting(Context& context) {
  const Client parent(context);
  const Gate gate(parent);
  const drm_rocket_syncobj out = parent.CreateSyncobj();
  const auto share = [&](const drm_rocket_syncobj& sync) {
    const drm_syncobj_handle args{sync.handle};
    return FileDescriptor(parent.Must(args, DRM_REQUEST(SYNCOBJ_HANDLE_TO_FD)).fd);
  };
  const FileDescriptor files[] = {share(gate.syncobj()), share(out)};
  InKilledProcess(context, [&] {
    const Client& client = *new Client(context);
    const auto take = [&](const FileDescriptor& file) {
      const drm_syncobj_handle args{.fd = file.get()};
      return drm_rocket_syncobj{client.Must(args, DRM_REQUEST(SYNCOBJ_FD_TO_HANDLE)).handle};
    };
    const drm_rocket_syncobj wait = take(files[0]), signal = take(files[1]);
    return client.Run(Signalling(Awaiting((new RawJob(client))->ForRun(), wait), signal)) != 0;
  });
  const FileDescriptor fence = parent.ExportSyncobj(out);
  context.Check(FenceStatus(fence) == 0, "the fence signalled before its dependency");
  gate.Open();
  parent.Must(drm_syncobj_wait{AddressOf(&out.handle), kForever, 1}, DRM_REQUEST(SYNCOBJ_WAIT));
  context.device().Rest();
  context.Check(FenceStatus(fence) == -ECANCELED, "the job was not cancelled");
}

// It unbinds every core and binds them again, so no case can follow it.
void FenceOutlivesDevice(Context& context) {
  const std::vector<BoundCore> cores = BoundCores();
  auto client = std::make_unique<Client>(context);
  auto raw = std::make_unique<RawJob>(*client);
  const Gate gate(*client);
  const drm_rocket_syncobj done = client->CreateSyncobj();
  const drm_rocket_run_cmdbuf job = Signalling(Awaiting(raw->ForRun(), gate.syncobj()), done);
  client->Run(job);
  const FileDescriptor fence = client->ExportSyncobj(done);
  const FileDescriptor dma_buf = client->ExportBuffer(raw->writes[0]);

  for (const BoundCore& core : cores) Unbind(core);
  client->Expect(ENODEV, job, "a call after the unbind");
  gate.Open();
  raw.reset();
  client.reset();
  for (const BoundCore& core : cores) Bind(core);

  // Reading the status also reads the names of the fence's driver and timeline.
  pollfd readable{dma_buf.get(), POLLIN};
  context.Check(poll(&readable, 1, 0) == 1 && FenceStatus(fence) == -ENODEV,
                "the job did not fail");
}

// One client's jobs are ten times as long as the other's.
void EqualTime(Context& context) {
  const Client big(context), small(context);
  RawJob long_job(big, {1, 1}), short_job(small, {2, 1});
  long_job.Repeat(20);
  short_job.Repeat(2);
  const Setting slow("step-us", "1000", "20");
  drm_rocket_run_cmdbuf jobs[] = {long_job.ForRun(), short_job.ForRun()};
  const Gate gates[] = {Gate(big), Gate(small)};
  for (int i = 0; i < 2; ++i) jobs[i] = Pinned(Awaiting(jobs[i], gates[i].syncobj()), 0);
  uint64_t last = 0;
  for (int i = 0; i < 100; ++i) {
    big.Run(jobs[0]);
    last = small.Run(jobs[1]);
  }
  for (const Gate& gate : gates) gate.Open();
  small.Wait(last);
  // Sharing the time gives about 10 long jobs. Taking turns would give 100, and serving the
  // clients in order of arrival 100 or none.
  int big_jobs = 0;
  while (big_jobs < 100 && big.IsOver(big_jobs + 1)) ++big_jobs;
  context.Check(big_jobs >= 3 && big_jobs <= 70, "the long jobs had {} turns meanwhile", big_jobs);
  context.Note(fmt::format("{} long jobs ran beside 100 short ones", big_jobs));
}

// It takes two kicks on the RK3588, whose count has 12 bits.
void LongChain(const Client& client) {
  RawJob raw(client, {.convolutions = 2});
  const drm_rocket_task last = raw.tasks[1];
  raw.tasks.assign(4200, raw.tasks[0]);
  raw.tasks.push_back(last);
  const auto end = client.ExpectEnd(client.Run(raw.ForRun()), kDone, "the chain");
  client.Check(end.tasks_done == 4201 && raw.OutputIsRight(), "its last task did not run");
}

void CmdbufCount(const Client& client) {
  const RawJob raw(client, {.convolutions = 1});
  std::set<uint32_t> ids;
  for (int i = 0; i < DRM_ROCKET_MAX_CMDBUFS; ++i) ids.insert(raw.ForRun().id);
  client.Check(ids.size() == DRM_ROCKET_MAX_CMDBUFS && !ids.contains(0),
               "the ids are not distinct");
  client.Expect(ENOSPC, raw.ForCreate(), "one more");
}

void TwoLargeBuffers(Context& context, size_t size) {
  const Client clients[] = {Client(context), Client(context)};
  std::vector<std::unique_ptr<Buffer>> buffers;
  for (const Client& client : clients) buffers.push_back(client.device().CreateBuffer(size));
  for (int i = 0; i < 2; ++i) {
    RawJob raw(clients[i], {.convolutions = 1});
    const uint32_t own = raw.Get(0, Use::kOutput);
    clients[i].Run(raw.ForRun());
    const Bytes expected = raw.PlaneAt(own);
    raw.Set(0, Use::kOutput, buffers[i]->address() + size - kPlaneBytes);
    const drm_rocket_run_cmdbuf job = raw.ForRun();
    clients[i].ExpectEnd(clients[i].Run(job), kDone, "a job at its end");
    buffers[i]->Read(size - kPlaneBytes, kPlaneBytes, [&](ByteView bytes) {
      context.Check(raw.OutputIsRight() && ToBytes(bytes) == expected, "the output is wrong");
    });
    buffers[i].reset();
    clients[i].ExpectEnd(clients[i].Run(job), kFaulted, "that job afterwards");
  }
}

}  // namespace

std::pair<int, uint32_t> TryWords(const Client& client, Buffer& buffer, ByteView words) {
  buffer.CopyIn(words);
  const drm_rocket_task task{buffer.address(), static_cast<uint32_t>(words.size() / 8)};
  drm_rocket_create_cmdbuf args{AddressOf(&task), 1, sizeof(task)};
  const int error = client.Call(args);
  if (error == 0) client.Must(drm_rocket_destroy_cmdbuf{args.id});
  return {error, args.bad_word};
}

void CheckStreams(const Client& client, const std::string& path) {
  const auto buffer = client.device().CreateBuffer(DRM_ROCKET_MAX_TASK_WORDS * 8);
  const Bytes file = ReadFile(path);
  int count = 0;
  for (ByteView rest = file; !rest.empty(); ++count) {
    Require(rest.size() >= 8 && Load<uint64_t>(rest, 0) < rest.size() / 8, "{} is cut short", path);
    const ByteView words = rest.subspan(8, Load<uint64_t>(rest, 0) * 8);
    const auto [error, bad_word] = TryWords(client, *buffer, words);
    client.Check(error == 0, "task {}: {} at word {}", count, std::strerror(error), bad_word);
    rest = rest.subspan(8 + words.size());
  }
  client.context().Note(fmt::format("{} tasks", count));
}

Cases LimitCases() {
  return {{"rig.allowed-set", "Exactly the database's registers pass.", AllowedSet},
          {"rig.foreign-fence", "A job waits for another driver's fence.", ForeignFence},
          {"rig.queue-depth", "A full queue makes a call wait, and a kill empties it.", QueueDepth},
          {"rig.killed-while-waiting", "A job outlives its killed client.", KilledWhileWaiting},
          {"rig.equal-time", "Clients share the time, not the turns.", EqualTime},
          {"rig.long-chain", "A chain of more than 4,095 tasks runs.", LongChain},
          {"big.cmdbuf-count", "A file can register only so many command buffers.", CmdbufCount},
          {"rig.large-buffer", "A buffer is mapped to its end, and no longer once it is freed.",
           [](Context& context) { TwoLargeBuffers(context, 32 << 20); }},
          {"big.buffers", "The same with 3 GiB in each of two files, given 8 GiB of memory.",
           [](Context& context) { TwoLargeBuffers(context, size_t{3} << 30); }},
          {"rig.fence-outlives-device", "A fence can be read after its file and device have gone.",
           FenceOutlivesDevice}};
}

}  // namespace rocket::selftest::rig
