// SPDX-License-Identifier: MIT
#include "userspace/lab/replay/job_folder.h"

#include <filesystem>

#include "userspace/base/file.h"

namespace rocket {
namespace {

namespace fs = std::filesystem;

constexpr int kChainedFlag = 1;
constexpr int kNoCompletionFlag = 2;

Bytes LoadContents(const fs::path& folder, const Json& entry, ImageBudget& budget) {
  const size_t size = budget.Spend(Member(entry, "size", 1));
  if (entry.at("file").is_null()) return Bytes(size, Member(entry, "fill", 0, 255));
  const std::string name = entry.at("file");
  Require(name.find('/') == std::string::npos, "'{}' is not in the job's folder", Printable(name));
  Bytes contents = ReadFile(folder / name);
  Require(contents.size() == size, "{} has {} bytes, not {}", Printable(name), contents.size(),
          size);
  return contents;
}

JobImage::Expectation LoadExpectation(const Json& entry, Bytes contents) {
  const Json& layout = entry.at("layout");
  constexpr DataType kTypes[] = {DataType::kInt8, DataType::kInt16, DataType::kInt32,
                                 DataType::kFloat16, DataType::kFloat32};
  const DataType* const type =
      std::ranges::find_if(kTypes, [&](DataType one) { return layout.at("dtype") == Name(one); });
  if (type == std::end(kTypes))
    Fail(ErrorKind::kUnsupported, "an output of {} cannot be compared", layout.at("dtype").dump());
  const auto dimension = [&](int i) { return Number(layout.at("shape").at(i), "shape", 1, 65536); };
  JobImage::Expectation cube{
      .address = static_cast<uint32_t>(Member(entry, "address")),
      .contents = std::move(contents),
      .type = *type,
      .channels =
          dimension(0) + (layout.contains("tail_channels") ? Member(layout, "tail_channels") : 0),
      .height = dimension(1),
      .width = dimension(2),
      .offset = Member(layout, "offset"),
      .row_stride = Member(layout, "row_stride"),
      .group_stride = Member(layout, "group_stride"),
      .tolerance = entry.at("tolerance")};
  Require(cube.tolerance >= 0 && cube.tolerance <= 255, "a tolerance is not from 0 to 255");
  Member(layout, "c2", cube.lanes(), cube.lanes());
  const auto size = static_cast<int64_t>(cube.contents.size());
  const auto fits = [&](int64_t channel) {
    return cube.Position(channel, cube.height - 1, cube.width - 1) + cube.element_bytes() <= size;
  };
  Require(cube.channels <= size / cube.height / cube.width && fits(cube.channels - 1) &&
              fits(std::max<int64_t>(cube.channels / cube.lanes() * cube.lanes() - 1, 0)),
          "an expected output's layout reaches past its {} bytes", size);
  return cube;
}

// A buffer named NAME_tail is the rest of the buffer NAME, which comes just before it.
void JoinTail(std::vector<JobImage::Region>& regions) {
  if (regions.size() < 2) return;
  JobImage::Region &head = regions.end()[-2], &tail = regions.back();
  if (tail.name != head.name + "_tail" || tail.address != head.address + head.contents.size())
    return;
  head.contents.insert(head.contents.end(), tail.contents.begin(), tail.contents.end());
  regions.pop_back();
}

// Where tasks work in whole passes, they fetch coefficients for channels that do not exist. Other
// generators leave those to the rest of the buffer's last page, which a board maps as zeros.
void FillPages(std::vector<JobImage::Region>& regions) {
  constexpr size_t kPageBytes = 4096;
  std::map<size_t, JobImage::Region*> by_address;
  for (JobImage::Region& region : regions) by_address[region.address] = &region;
  size_t next = SIZE_MAX;
  for (auto one = by_address.rbegin(); one != by_address.rend(); next = (one++)->first) {
    Bytes& contents = one->second->contents;
    const size_t end = std::min<size_t>(RoundUp(one->first + contents.size(), kPageBytes), next);
    contents.resize(std::max(contents.size(), end - one->first));
  }
}

}  // namespace

size_t ImageBudget::Spend(size_t bytes) {
  bytes_ += bytes;
  Require(bytes_ <= kMaxFileBytes, "it is larger than the limit of {} MiB", kMaxFileBytes >> 20);
  return bytes;
}

std::vector<hw::TaskLocation> LoadTasks(const hw::Chip& chip, const Json& submit,
                                        ImageBudget& budget) {
  const Json& list = List(submit, "tasks");
  Require(std::ssize(list) <= chip.max_job_tasks, "a submit has more than the limit of {} tasks",
          chip.max_job_tasks);
  std::vector<hw::TaskLocation> tasks;
  for (const Json& task : list) {
    tasks.push_back({static_cast<uint32_t>(Member(task, "address")),
                     static_cast<uint32_t>(Member(task, "words", 1, chip.max_task_words))});
    budget.Spend(size_t{tasks.back().words} * 8);
  }
  return tasks;
}

const hw::Chip& ChipOfJob(const Json& job) {
  const std::string name = job.value("soc", hw::DefaultChip().name);
  const hw::Chip* const chip = hw::FindChip(name);
  if (chip == nullptr)
    Fail(ErrorKind::kUnsupported, "it is for '{}', not for the {}", Printable(name.substr(0, 64)),
         hw::ChipNames());
  return *chip;
}

std::string JobFileOf(const std::string& path) {
  std::error_code unreadable;
  return fs::is_directory(path, unreadable) ? (fs::path(path) / "job.json").string() : path;
}

JobImage LoadJobFolder(const std::string& file, const Json& job) {
  const fs::path folder = fs::path(file).parent_path();
  JobImage image;
  ImageBudget budget;
  ReadingJson(file, [&] {
    image.chip = &ChipOfJob(job);
    for (const Json& buffer : List(job, "buffers")) {
      image.regions.push_back(
          {static_cast<uint32_t>(Member(buffer, "address")), LoadContents(folder, buffer, budget),
           buffer.value("name", fmt::format("buffer{}", image.regions.size()))});
      JoinTail(image.regions);
    }
    if (image.chip->habits.writes_whole_passes) FillPages(image.regions);
    for (const Json& submit : List(job, "submits")) {
      const int64_t flags = Member(submit, "flags");
      image.submits.push_back({(flags & kChainedFlag) != 0, LoadTasks(*image.chip, submit, budget),
                               (flags & kNoCompletionFlag) != 0});
    }
    for (const Json& entry : List(job, "expect"))
      image.expectations.push_back(LoadExpectation(entry, LoadContents(folder, entry, budget)));
  });
  return image;
}

}  // namespace rocket
