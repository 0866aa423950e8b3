// SPDX-License-Identifier: MIT
#include "selftests/driver/raw_job.h"

#include "selftests/network_check.h"
#include "userspace/ir/reference.h"
#include "userspace/ir/synthetic.h"
#include "userspace/npu/chips.h"

namespace rocket::selftest {
namespace {

Graph Network(const RawShape& shape) {
  SyntheticNetwork network(shape.seed, DataType::kUint8, {1, 8, 8, 32}, 109);
  for (int i = 0; i < shape.convolutions; ++i) network.Convolve({});
  if (shape.pools) network.Pool(SquareWindow(2, 2), Padding::kValid);
  return network.graph();
}

Program Compiled(const Client& client, const Graph& graph, const RawShape& shape) {
  Program program = CompileFor(client.context(), graph);
  for (Step& step : program.steps) {
    auto* npu = std::get_if<NpuStep>(&step);
    if (npu == nullptr || !shape.second_window) continue;
    for (Task& task : npu->tasks) DecoderFor(*program.chip).MoveToLane(task, 1);
  }
  return program;
}

}  // namespace

RawJob::RawJob(const Client& client, const RawShape& shape)
    : ForwardingDevice(client.device()),
      client_(client),
      graph_(Network(shape)),
      session_(*this, Compiled(client, graph_, shape)),
      input_(NoiseInputs(graph_, shape.seed)[0]),
      untouched_(session_.Run({input_})[0]),
      output_address_(Get(tasks.size() - 1, Use::kOutput)) {}

// Keeps the Session's job instead of running it.
JobResult RawJob::Run(const Job& job) {
  for (const hw::TaskLocation& task : job.tasks) tasks.push_back({task.address, task.words});
  reads = DrmHandles(job.reads);
  writes = DrmHandles(job.writes);
  buffers_ = job.reads;
  buffers_.insert(buffers_.end(), job.writes.begin(), job.writes.end());
  return {JobStatus::kDone};
}

drm_rocket_queue_job RawJob::ForQueue(uint32_t flags, uint32_t core) const {
  drm_rocket_queue_job job{.flags = flags, .core = core};
  // It starts with the fields of SUBMIT's job.
  static_assert(offsetof(drm_rocket_queue_job, flags) == sizeof(drm_rocket_job));
  const drm_rocket_job start = ForSubmit();
  std::memcpy(&job, &start, sizeof(start));
  return job;
}

drm_rocket_create_cmdbuf RawJob::ForCreate(uint32_t flags) const {
  const drm_rocket_job job = ForSubmit();
  return {job.tasks, job.task_count, job.task_struct_size, flags};
}

drm_rocket_run_cmdbuf RawJob::ForRun(uint32_t queue, uint32_t flags) const {
  const drm_rocket_job job = ForSubmit();
  return {.in_bo_handles = job.in_bo_handles,
          .out_bo_handles = job.out_bo_handles,
          .in_bo_handle_count = job.in_bo_handle_count,
          .out_bo_handle_count = job.out_bo_handle_count,
          .syncobj_struct_size = sizeof(drm_rocket_syncobj),
          .id = client_.Must(ForCreate(flags)).id,
          .queue = queue};
}

void RawJob::Repeat(int times) {
  const std::vector<drm_rocket_task> once = tasks;
  for (int i = 1; i < times; ++i) tasks.insert(tasks.end(), once.begin(), once.end());
}

Buffer& RawJob::BufferAt(uint32_t address) const {
  for (Buffer* buffer : buffers_) {
    if (address - buffer->address() < buffer->size()) return *buffer;
  }
  Fail(ErrorKind::kInternal, "the job has no buffer at {:#x}", address);
}

Bytes RawJob::PlaneAt(uint32_t address) const {
  Buffer& buffer = BufferAt(address);
  return ToBytes(ByteView(buffer.CopyOut()).subspan(address - buffer.address(), kPlaneBytes));
}

std::vector<uint64_t> RawJob::Words(size_t task) const {
  Buffer& commands = BufferAt(tasks[task].regcmd);
  std::vector<uint64_t> words(tasks[task].regcmd_count);
  commands.Read(tasks[task].regcmd - commands.address(), words.size() * sizeof(words[0]),
                [&](ByteView bytes) { std::memcpy(words.data(), bytes.data(), bytes.size()); });
  return words;
}

void RawJob::SetWords(size_t task, const std::vector<uint64_t>& words) {
  Buffer& commands = BufferAt(tasks[task].regcmd);
  commands.CopyIn(ToBytes(words), tasks[task].regcmd - commands.address());
}

const hw::Field& RawJob::AddressField(size_t task, Use use) const {
  const Program& program = session_.program();
  const DecodedTask decoded = DecoderFor(*program.chip).Decode(DecodeTasks(program).at(task));
  for (const Access& access : decoded.accesses) {
    if (access.use == use) return *access.base;
  }
  Fail(ErrorKind::kInternal, "task {} has no such address", task);
}

uint32_t RawJob::Get(size_t task, Use use) const {
  const hw::Field& field = AddressField(task, use);
  for (const uint64_t word : Words(task)) {
    const auto command = hw::Command::FromWord(word);
    if (command.offset == field.offset) return command.value;
  }
  Fail(ErrorKind::kInternal, "task {} does not write {}", task, field.name);
}

void RawJob::Set(size_t task, const hw::Field& field, uint32_t value) {
  std::vector<uint64_t> words = Words(task);
  for (uint64_t& word : words) {
    const auto command = hw::Command::FromWord(word);
    if (command.offset == field.offset)
      word = hw::Command{command.target, field.offset, value}.word();
  }
  SetWords(task, words);
}

bool RawJob::OutputIsRight() {
  Bytes input = input_;
  for (const Operator& op : graph_.operators) {
    const Bytes output = session_.ReadTensor(op.output());
    reference::Score score(graph_.tensors[op.output()]);
    score.Add(output, reference::Evaluate(graph_, op, input));
    if (!score.passed()) return false;
    input = output;
  }
  return true;
}

void RawJob::EraseOutput() {
  Buffer& buffer = BufferAt(output_address_);
  buffer.CopyIn(Bytes(untouched_.size()), output_address_ - buffer.address());
}

void ExpectHealthy(const Client& client, uint64_t seed) {
  RawJob raw(client, {seed});
  client.ExpectEnd(client.Run(raw.ForRun()), kDone, "a healthy job");
  client.Check(raw.OutputIsRight(), "a healthy job's output is wrong");
}

}  // namespace rocket::selftest
