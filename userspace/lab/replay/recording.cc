// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/recording.h"

#include <algorithm>

#include "userspace/base/error.h"
#include "userspace/lab/replay/replay.h"
#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

// Compares the memory that two runs left, in the order in which it was written.
class Comparison {
 public:
  Comparison(const Recording& recording, std::vector<Bytes> now)
      : recording_(recording), now_(std::move(now)) {}

  std::optional<std::string> FirstDifference(const Program& program) {
    const std::vector<TaskFields> tasks = DecodeTasks(program);
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (const auto found = OfTask(tasks[i])) return fmt::format("task {}, {}", i, *found);
    }
    for (size_t i = 0; i < now_.size(); ++i) {
      const Bytes& then = Then(i);
      const int64_t at =
          std::mismatch(then.begin(), then.end(), now_[i].begin()).first - then.begin();
      if (at == std::ssize(then)) continue;
      return fmt::format("outside every task's output, {}", Values({static_cast<int>(i), at}));
    }
    return std::nullopt;
  }

 private:
  const Bytes& Then(size_t region) const {
    const Bytes& returned = recording_.returned[region];
    return returned.empty() ? recording_.image.regions[region].contents : returned;
  }

  std::string Values(BufferRef at) const {
    return fmt::format("byte {} of {}: recorded {}, replayed {}", at.offset,
                       recording_.image.regions[at.buffer].name,
                       Load<int8_t>(Then(at.buffer), at.offset),
                       Load<int8_t>(now_[at.buffer], at.offset));
  }

  // Finds the first difference in a task's output. It makes the padding channels equal as it goes.
  std::optional<std::string> OfTask(const TaskFields& task) {
    const DecodedTask decoded = DecoderFor(task.chip()).Decode(task);
    const std::optional<TaskOutput>& output = decoded.output;
    const std::optional<BufferRef> start = output ? task.Target(*output->base) : std::nullopt;
    if (!output || !start) return std::nullopt;
    const Bytes& then = Then(start->buffer);
    Bytes& now = now_[start->buffer];
    int64_t group = 0;
    for (const Access& plane : decoded.accesses) {
      if (!plane.writes()) continue;
      const int64_t first = start->offset + plane.offset;
      for (int64_t i = 0; i < plane.size && first + i < std::ssize(now); ++i) {
        const int64_t channel = (group * kAtomBytes + i % kAtomBytes) / output->element_bytes;
        if (channel >= output->channels) now[first + i] = then[first + i];
        if (now[first + i] == then[first + i]) continue;
        return fmt::format("channel {}, row {}, column {} ({})", channel,
                           i / kAtomBytes / output->width, i / kAtomBytes % output->width,
                           Values({start->buffer, first + i}));
      }
      ++group;
    }
    return std::nullopt;
  }

  const Recording& recording_;
  std::vector<Bytes> now_;
};

}  // namespace

JobResult RecordingDevice::Run(const Job& job) {
  std::vector<Buffer*> buffers = job.reads;
  for (Buffer* buffer : job.writes) {
    if (std::count(buffers.begin(), buffers.end(), buffer) == 0) buffers.push_back(buffer);
  }
  Recording recording{.image = {.submits = {{job.chained, job.tasks}}, .chip = info().chip}};
  for (Buffer* buffer : buffers) {
    recording.image.regions.push_back({buffer->address(), buffer->CopyOut(),
                                       fmt::format("buffer{}", recording.image.regions.size())});
  }
  recording.result = ForwardingDevice::Run(job);
  for (size_t i = 0; i < buffers.size(); ++i) {
    Bytes after = buffers[i]->CopyOut();
    if (after == recording.image.regions[i].contents) after.clear();
    recording.returned.push_back(std::move(after));
  }
  const std::lock_guard lock(mutex_);
  return recordings.emplace_back(std::move(recording)).result;
}

Rerun RunAgain(Device& device, const Recording& recording, std::optional<int> core) {
  const Program program = ToProgram(recording.image);
  VerifyForeign(program, DecoderFor);
  ImageRun run = RunImage(device, recording.image, core);
  Rerun rerun{run.jobs[0]};
  if (rerun.result.status != JobStatus::kDone) device.Rest();
  if (!CanBeSame(rerun.result.status, recording.result.status)) {
    rerun.differences.push_back(fmt::format("recorded: {}; replayed: {}",
                                            Describe(recording.result), Describe(rerun.result)));
  }
  if (const auto found = Comparison(recording, std::move(run.regions)).FirstDifference(program)) {
    rerun.differences.push_back("first difference: " + *found);
  }
  return rerun;
}

}  // namespace rocket
