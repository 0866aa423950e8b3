// SPDX-License-Identifier: MIT
#include "userspace/runtime/submit.h"

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/device/link.h"
#include "userspace/npu/chips.h"

namespace rocket {
namespace {

// These bytes are unlikely to be any task's result.
constexpr std::array<uint8_t, kAtomBytes> kCanary = {
    0xc3, 0x1d, 0xa5, 0xff, 0x6e, 0x92, 0xb7, 0x7f, 0x08, 0xe4, 0xd1, 0xff, 0x5a, 0x37, 0x8c, 0x7f};

// Mainline's driver stops a job after 500 ms. This leaves room for the model's error, and for other
// cores that compete for memory. A cut never parts a task from a table or weights that an earlier
// one has loaded.
std::vector<size_t> CutsOf(const hw::Chip& chip, const NpuStep& step) {
  constexpr double kLongestMicroseconds = 100'000;
  std::vector<size_t> cuts;
  TaskFields fields(chip);
  double time = 0;
  size_t table = 0;
  for (size_t i = 0; i < step.tasks.size(); ++i) {
    fields.Apply(step.tasks[i]);
    const DecodedTask decoded = DecoderFor(chip).Decode(fields);
    if (!fields.table_entries().empty()) table = i;
    const double own = chip.rates.kick_time + chip.rates.start_time +
                       cost::TaskTime(chip, decoded.traffic, chip.rates.mainline_mhz);
    if (i > 0 && time + own > kLongestMicroseconds && !decoded.keeps_weights) {
      cuts.push_back(i);
      time = 0;
    }
    while (decoded.lookup != nullptr && !cuts.empty() && cuts.back() > table) cuts.pop_back();
    time += own;
  }
  return cuts;
}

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
  if (!device.info().chains) job_.cuts = CutsOf(*device.info().chip, step);
  device_.Register(job_);
  if (EnvironmentFlag("ROCKET_CANARY")) PlaceCanary(step, buffers);
}

void Submit::Link(const NpuStep& step, std::span<Buffer* const> buffers) {
  size_t size = 0;
  for (const Task& task : step.tasks) {
    if (decoder_.KindOf(task) == TaskKind::kPooling && !step.emulated &&
        !device_.info().completes_pooling) {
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
    const bool links = step.chained && i + 1 < job_.tasks.size();
    const std::vector<uint64_t> own =
        LinkedWords(*device_.info().chip, step.tasks[i], buffers,
                    links ? std::optional(job_.tasks[i + 1]) : std::nullopt);
    words.insert(words.end(), own.begin(), own.end());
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
