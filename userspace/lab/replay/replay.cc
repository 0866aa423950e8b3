// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/replay.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "userspace/base/error.h"
#include "userspace/base/half.h"
#include "userspace/npu/chips.h"
#include "userspace/program/verify.h"

namespace rocket {
namespace {

using Buffers = std::vector<std::unique_ptr<Buffer>>;

uint32_t DeviceAddress(const Buffers& buffers, BufferRef at) {
  return buffers[at.buffer]->address() + at.offset;
}

// Returns, by region and offset, each command word that holds an address, as it must be for
// `buffers`.
std::vector<std::map<int64_t, uint64_t>> MovedWords(const JobImage& image, const Buffers& buffers) {
  std::vector<std::map<int64_t, uint64_t>> moved(buffers.size());
  for (const JobImage::Submit& submit : image.submits) {
    for (const hw::TaskLocation& task : submit.tasks) {
      BufferRef at = image.Locate("a task", task.address, 1);
      for (const uint64_t word : image.WordsOf(task)) {
        if (const std::optional<BufferRef> target = image.TargetOf(word)) {
          auto command = hw::Command::FromWord(word);
          command.value = DeviceAddress(buffers, *target);
          moved[at.buffer][at.offset] = command.word();
        }
        at.offset += sizeof(word);
      }
    }
  }
  return moved;
}

bool EndedWell(const JobImage::Submit& submit, const JobResult& job) {
  return job.status == JobStatus::kDone ||
         (submit.never_completes && CanBeSame(job.status, JobStatus::kTimedOut));
}

double ValueAt(DataType type, ByteView bytes, size_t at) {
  if (type == DataType::kFloat16) return FromHalf(Load<uint16_t>(bytes, at));
  if (type == DataType::kFloat32) return Load<float>(bytes, at);
  return Int64At(type, bytes.subspan(at), 0);
}

void Compare(const JobImage::Expectation& cube, ByteView actual, ReplayResult& result) {
  for (int64_t i = 0; i < cube.channels * cube.height * cube.width; ++i) {
    const int64_t channel = i / cube.width / cube.height;
    const int64_t y = i / cube.width % cube.height;
    const int64_t x = i % cube.width;
    const auto value = [&](ByteView bytes) -> double {
      return ValueAt(cube.type, bytes, cube.Position(channel, y, x));
    };
    const double got = value(actual);
    const double want = value(cube.contents);
    ++result.compared;
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    const double difference = std::isnan(got - want) ? INFINITY : std::abs(got - want);
    result.largest_difference = std::max(result.largest_difference, difference);
    if (difference > cube.tolerance && result.wrong++ == 0) {
      result.first_wrong =
          fmt::format("channel {}, row {}, column {} is {}, not {}", channel, y, x, got, want);
    }
  }
}

}  // namespace

ImageRun RunImage(Device& device, const JobImage& image, std::optional<int> core) {
  device.RequireChip(*image.chip);
  Buffers buffers;
  buffers.reserve(image.regions.size());
  for (const auto& region : image.regions)
    buffers.push_back(device.CreateBuffer(region.contents.size()));
  const auto moved = MovedWords(image, buffers);
  for (size_t i = 0; i < buffers.size(); ++i) {
    Bytes contents = image.regions[i].contents;
    for (const auto& [offset, word] : moved[i]) Store(contents, offset, word);
    buffers[i]->CopyIn(contents);
  }
  ImageRun run;
  for (const JobImage::Submit& submit : image.submits) {
    Job job{submit.tasks, submit.chained, core};
    for (hw::TaskLocation& task : job.tasks)
      task.address = DeviceAddress(buffers, image.Locate("a task", task.address, 1));
    for (const auto& buffer : buffers) job.writes.push_back(buffer.get());
    run.jobs.push_back(device.Run(job));
    if (!EndedWell(submit, run.jobs.back())) break;
    if (run.jobs.back().status != JobStatus::kDone) device.Rest();
  }
  for (size_t i = 0; i < buffers.size(); ++i) {
    Bytes& contents = run.regions.emplace_back(buffers[i]->CopyOut());
    for (const auto& [offset, word] : moved[i])
      Store(contents, offset, Load<uint64_t>(image.regions[i].contents, offset));
  }
  return run;
}

ReplayResult Replay(Device& device, const JobImage& image, std::optional<int> core) {
  ReplayResult result{.warnings = VerifyForeign(ToProgram(image), DecoderFor)};
  // A job that leaves registers unwritten must not find those of the job before.
  if (!result.warnings.empty()) device.Rest();
  const ImageRun run = RunImage(device, image, core);
  const size_t last = run.jobs.size() - 1;
  if (!EndedWell(image.submits[last], run.jobs[last])) {
    Fail(ErrorKind::kDevice, "submit {}: {}", last, Describe(run.jobs[last]));
  }
  for (const JobImage::Expectation& cube : image.expectations) {
    const BufferRef at = image.Locate("an expected output", cube.address, cube.contents.size());
    Compare(cube, ByteView(run.regions[at.buffer]).subspan(at.offset), result);
  }
  return result;
}

}  // namespace rocket
