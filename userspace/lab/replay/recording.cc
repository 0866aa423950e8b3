// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/recording.h"

#include <fmt/core.h>

#include <algorithm>

#include "userspace/lab/replay/replay.h"
#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

// Returns what a region held after the recorded job.
const Bytes& Recorded(const Recording& recording, size_t region) {
  const Bytes& returned = recording.returned[region];
  return returned.empty() ? recording.image.regions[region].contents : returned;
}

std::string ByteText(const Recording& recording, BufferRef at, ByteView replayed) {
  return fmt::format(
      "byte {} of {}: recorded {}, replayed {}", at.offset, recording.image.regions[at.buffer].name,
      Load<int8_t>(Recorded(recording, at.buffer), at.offset), Load<int8_t>(replayed, at.offset));
}

// Finds the first difference in a task's output. It makes the padding channels equal as it goes.
std::optional<std::string> DifferenceInOutput(const TaskFields& task, const Recording& recording,
                                              std::vector<Bytes>& replayed) {
  const DecodedTask decoded = DecoderFor(task.chip()).Decode(task);
  const std::optional<TaskOutput>& output = decoded.output;
  const std::optional<BufferRef> start = output ? task.Target(*output->base) : std::nullopt;
  if (!output || !start) return std::nullopt;
  const Bytes& then = Recorded(recording, start->buffer);
  Bytes& now = replayed[start->buffer];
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
                         ByteText(recording, {start->buffer, first + i}, now));
    }
    ++group;
  }
  return std::nullopt;
}

// Compares the memory that two runs left, in the order in which it was written.
std::optional<std::string> FirstDifference(const Program& program, const Recording& recording,
                                           std::vector<Bytes>& replayed) {
  const std::vector<TaskFields> tasks = DecodeTasks(program);
  for (size_t i = 0; i < tasks.size(); ++i) {
    if (const auto found = DifferenceInOutput(tasks[i], recording, replayed))
      return fmt::format("task {}, {}", i, *found);
  }
  for (int i = 0; i < std::ssize(replayed); ++i) {
    const Bytes& now = replayed[i];
    const int64_t at = std::ranges::mismatch(now, Recorded(recording, i)).in1 - now.begin();
    if (at < std::ssize(now))
      return "outside every task's output, " + ByteText(recording, {i, at}, now);
  }
  return std::nullopt;
}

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

std::vector<std::string> RunAgain(Device& device, const Recording& recording,
                                  std::optional<int> core) {
  const Program program = ToProgram(recording.image);
  VerifyForeign(program, DecoderFor);
  ImageRun run = RunImage(device, recording.image, core);
  const JobResult& result = run.jobs[0];
  std::vector<std::string> differences;
  if (result.status != JobStatus::kDone) device.Rest();
  if (!CanBeSame(result.status, recording.result.status)) {
    differences.push_back(
        fmt::format("recorded: {}; replayed: {}", Describe(recording.result), Describe(result)));
  }
  if (const auto found = FirstDifference(program, recording, run.regions))
    differences.push_back("first difference: " + *found);
  return differences;
}

}  // namespace rocket
