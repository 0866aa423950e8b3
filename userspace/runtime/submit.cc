// SPDX-License-Identifier: MIT
#include "userspace/runtime/submit.h"

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/npu/chips.h"

namespace rocket {
namespace {

// These bytes are unlikely to be any task's result.
constexpr std::array<uint8_t, kAtomBytes> kCanary = {
    0xc3, 0x1d, 0xa5, 0xff, 0x6e, 0x92, 0xb7, 0x7f, 0x08, 0xe4, 0xd1, 0xff, 0x5a, 0x37, 0x8c, 0x7f};

}  // namespace

Submit::Submit(Device& device, const NpuStep& step, std::span<Buffer* const> buffers, Job job)
    : device_(device), decoder_(DecoderFor(*device.info().chip)), job_(std::move(job)) {
  job_.chained = step.chained;
  Link(step, buffers);
  job_.reads.insert(job_.reads.begin(), commands_.get());
  if (step.emulated) {
    emulated_.emplace(*device.info().chip, step, buffers, job_);
    return;
  }
  device_.Register(job_);
  if (EnvironmentFlag("ROCKET_CANARY")) PlaceCanary(step, buffers);
}

void Submit::Link(const NpuStep& step, std::span<Buffer* const> buffers) {
  size_t size = 0;
  for (const Task& task : step.tasks) {
    if (decoder_.KindOf(task) == TaskKind::kPooling && !device_.info().completes_pooling) {
      Fail(ErrorKind::kUnsupported, "the driver of {} would time a pooling task out",
           device_.info().name);
    }
    if (!device_.info().chains && decoder_.NeedsChain(task)) {
      Fail(ErrorKind::kUnsupported, "the driver of {} cannot keep rows from task to task",
           device_.info().name);
    }
    const auto words = static_cast<uint32_t>(task.words.size() + hw::kTrailerWords);
    job_.tasks.push_back({static_cast<uint32_t>(size), words});
    size += RoundUp(words * sizeof(uint64_t), hw::kTaskAlignment);
  }
  commands_ = device_.CreateBuffer(size);
  for (hw::TaskLocation& task : job_.tasks) task.address += commands_->address();

  std::vector<uint64_t> words;
  for (size_t i = 0; i < step.tasks.size(); ++i) {
    const Task& task = step.tasks[i];
    const size_t first = words.size();
    words.insert(words.end(), task.words.begin(), task.words.end());
    for (const Task::Relocation& relocation : task.relocations) {
      auto command = hw::Command::FromWord(task.words[relocation.word]);
      command.value = buffers[relocation.target.buffer]->address() + relocation.target.offset;
      words[first + relocation.word] = command.word();
    }
    const bool links = step.chained && i + 1 < job_.tasks.size();
    const auto ending =
        decoder_.Trailer(task, links ? std::optional(job_.tasks[i + 1]) : std::nullopt);
    words.insert(words.end(), ending.begin(), ending.end());
    words.resize(RoundUp(words.size(), 2));
  }
  commands_->CopyIn(ToBytes(words));
}

// The canary goes into the first output, since a later one may still hold an input of the job.
void Submit::PlaceCanary(const NpuStep& step, std::span<Buffer* const> buffers) {
  TaskFields fields(*device_.info().chip);
  for (const Task& task : step.tasks) {
    fields.Apply(task);
    const std::optional<TaskOutput> output = decoder_.Decode(fields).output;
    if (const auto target = output ? fields.Target(*output->base) : std::nullopt) {
      watched_ = buffers[target->buffer];
      watched_offset_ = target->offset;
      return;
    }
  }
}

JobResult Submit::Run() {
  if (emulated_) {
    Snapshot memory = emulated_->Read();
    JobResult result = Emulate(*device_.info().chip, job_, memory);
    emulated_->Write(memory);
    result.core = JobResult::kEmulated;
    return result;
  }
  if (watched_ != nullptr) watched_->CopyIn(kCanary, watched_offset_);
  JobResult result = device_.Run(job_);
  if (watched_ == nullptr || result.status != JobStatus::kDone) return result;
  watched_->Read(watched_offset_, kCanary.size(), [&](ByteView bytes) {
    if (!std::ranges::equal(bytes, kCanary)) return;
    Fail(ErrorKind::kDevice, "the job ended on core {}, but wrote nothing{}{}", result.core,
         result.cause.empty() ? "" : ": ", result.cause);
  });
  return result;
}

}  // namespace rocket
