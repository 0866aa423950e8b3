// SPDX-License-Identifier: MIT
#include "userspace/replay/replay.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "userspace/base/error.h"

namespace rocket {
namespace {

// The image's regions as buffers of a device.
class Placement {
 public:
  Placement(Device& device, std::vector<JobImage::Region> regions) : regions_(std::move(regions)) {
    for (const JobImage::Region& region : regions_) {
      buffers_.push_back(device.CreateBuffer(region.contents.size()));
    }
  }

  // Moves the task's address fields, and returns its own new place.
  hw::TaskLocation Relocate(hw::TaskLocation task) {
    const Place place = Find("a task", task.address, size_t{task.words} * 8);
    Bytes& contents = regions_[place.region].contents;
    for (uint32_t i = 0; i < task.words; ++i) {
      if (!relocated_.insert(task.address + i * 8).second) continue;
      auto command = hw::Command::FromWord(Load<uint64_t>(contents, place.offset + i * 8));
      const hw::Register* reg = hw::FindRegister(command.offset);
      if (reg == nullptr || reg->block->target != command.target || command.value == 0 ||
          reg->fields[0]->encoding != hw::Encoding::kAddress) {
        continue;
      }
      command.value = Address(Find(reg->name, command.value, 1));
      Store(contents, place.offset + i * 8, command.word());
    }
    return {Address(place), task.words};
  }

  std::vector<Buffer*> Upload() {
    std::vector<Buffer*> all;
    for (size_t i = 0; i < regions_.size(); ++i) {
      buffers_[i]->CopyIn(regions_[i].contents);
      all.push_back(buffers_[i].get());
    }
    return all;
  }

  void Read(uint32_t address, size_t size, const std::function<void(ByteView)>& reader) {
    const Place place = Find("an expected output", address, size);
    buffers_[place.region]->Read(place.offset, size, reader);
  }

 private:
  struct Place {
    size_t region;
    size_t offset;
  };

  Place Find(const char* what, uint32_t address, size_t size) const {
    for (size_t i = 0; i < regions_.size(); ++i) {
      const size_t offset = address - regions_[i].address;
      if (address >= regions_[i].address && offset + size <= regions_[i].contents.size()) {
        return {i, offset};
      }
    }
    Fail(ErrorKind::kInput, "{} at {:#x} lies outside the job's buffers", what, address);
  }

  uint32_t Address(Place place) const { return buffers_[place.region]->address() + place.offset; }

  std::vector<JobImage::Region> regions_;
  std::vector<std::unique_ptr<Buffer>> buffers_;
  std::set<uint32_t> relocated_;
};

void Compare(const JobImage::Expectation& cube, ByteView actual, ReplayResult& result) {
  for (int64_t i = 0; i < cube.channels * cube.height * cube.width; ++i) {
    const int64_t channel = i / cube.width / cube.height;
    const int64_t y = i / cube.width % cube.height;
    const int64_t x = i % cube.width;
    const int got = Load<int8_t>(actual, cube.Position(channel, y, x));
    const int want = Load<int8_t>(cube.contents, cube.Position(channel, y, x));
    ++result.compared;
    result.largest_difference = std::max(result.largest_difference, std::abs(got - want));
    if (std::abs(got - want) > cube.tolerance && result.wrong++ == 0) {
      result.first_wrong =
          fmt::format("channel {}, row {}, column {} is {}, not {}", channel, y, x, got, want);
    }
  }
}

}  // namespace

ReplayResult Replay(Device& device, JobImage image, std::optional<int> core) {
  Placement placement(device, std::move(image.regions));
  for (JobImage::Submit& submit : image.submits) {
    for (hw::TaskLocation& task : submit.tasks) task = placement.Relocate(task);
  }
  const std::vector<Buffer*> buffers = placement.Upload();
  for (size_t i = 0; i < image.submits.size(); ++i) {
    const JobImage::Submit& submit = image.submits[i];
    const JobResult job = device.Run({submit.tasks, submit.chained, core, {}, buffers});
    if (job.status != JobStatus::kDone) Fail(ErrorKind::kDevice, "submit {}: {}", i, Describe(job));
  }

  ReplayResult result;
  for (const JobImage::Expectation& cube : image.expectations) {
    placement.Read(cube.address, cube.contents.size(),
                   [&](ByteView actual) { Compare(cube, actual, result); });
  }
  return result;
}

}  // namespace rocket
