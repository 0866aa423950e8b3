// SPDX-License-Identifier: MIT
#include "userspace/replay/job_image.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"

namespace rocket {
namespace {

using nlohmann::json;
namespace fs = std::filesystem;

constexpr int kMaxNesting = 32;

int64_t Number(const json& value, const char* what, int64_t least, int64_t most) {
  Require(value.is_number_integer() && value >= least && value <= most,
          "{} must be a whole number from {} to {}", what, least, most);
  return value;
}

int64_t Member(const json& object, const char* key, int64_t least = 0, int64_t most = UINT32_MAX) {
  return Number(object.at(key), key, least, most);
}

const json& List(const json& object, const char* key) {
  const json& list = object.at(key);
  Require(list.is_array() && !list.empty(), "{} must be a list with at least one entry", key);
  return list;
}

class Loader {
 public:
  explicit Loader(fs::path folder) : folder_(std::move(folder)) {}

  JobImage Load(const json& job) {
    JobImage image;
    for (const json& buffer : List(job, "buffers")) {
      image.regions.push_back({static_cast<uint32_t>(Member(buffer, "address")), Contents(buffer)});
    }
    for (const json& submit : List(job, "submits")) {
      image.submits.push_back({.chained = (Member(submit, "flags") & 1) != 0});
      for (const json& task : List(submit, "tasks")) {
        image.submits.back().tasks.push_back({static_cast<uint32_t>(Member(task, "address")),
                                              static_cast<uint32_t>(Member(task, "words", 1))});
      }
    }
    for (const json& entry : List(job, "expect")) image.expectations.push_back(Expectation(entry));
    return image;
  }

 private:
  Bytes Contents(const json& entry) {
    const size_t size = Member(entry, "size", 1);
    total_bytes_ += size;
    Require(total_bytes_ <= kMaxFileBytes, "the job is larger than the limit of {} MiB",
            kMaxFileBytes >> 20);
    if (entry.at("file").is_null()) return Bytes(size, Member(entry, "fill", 0, 255));
    const std::string name = entry.at("file");
    Require(name.find('/') == std::string::npos, "'{}' is not in the job's folder",
            Printable(name));
    Bytes contents = ReadFile(folder_ / name);
    Require(contents.size() == size, "{} has {} bytes, not {}", Printable(name), contents.size(),
            size);
    return contents;
  }

  JobImage::Expectation Expectation(const json& entry) {
    const json& layout = entry.at("layout");
    if (layout.at("dtype") != "int8") {
      Fail(ErrorKind::kUnsupported, "only int8 outputs can be compared, not {}",
           layout.at("dtype").dump());
    }
    Member(layout, "c2", 16, 16);
    const auto dimension = [&](int i) {
      return Number(layout.at("shape").at(i), "shape", 1, 65536);
    };
    JobImage::Expectation cube{
        .address = static_cast<uint32_t>(Member(entry, "address")),
        .contents = Contents(entry),
        .channels =
            dimension(0) + (layout.contains("tail_channels") ? Member(layout, "tail_channels") : 0),
        .height = dimension(1),
        .width = dimension(2),
        .offset = Member(layout, "offset"),
        .row_stride = Member(layout, "row_stride"),
        .group_stride = Member(layout, "group_stride"),
        .tolerance = static_cast<int>(Member(entry, "tolerance", 0, 255))};
    const auto size = static_cast<int64_t>(cube.contents.size());
    Require(cube.channels <= size / cube.height / cube.width &&
                cube.Position(cube.channels - 1, cube.height - 1, cube.width - 1) < size &&
                cube.Position(std::max<int64_t>(cube.channels / 16 * 16 - 1, 0), cube.height - 1,
                              cube.width - 1) < size,
            "an expected output's layout reaches past its {} bytes", size);
    return cube;
  }

  fs::path folder_;
  size_t total_bytes_ = 0;
};

}  // namespace

JobImage LoadJobImage(const std::string& path) {
  std::error_code unreadable;
  const fs::path file =
      fs::is_regular_file(path, unreadable) ? fs::path(path) : fs::path(path) / "job.json";
  const Bytes text = ReadFile(file);
  return WithContext(file, [&] {
    try {
      const json job = json::parse(text, [](int depth, json::parse_event_t, json&) {
        Require(depth <= kMaxNesting, "nested deeper than the limit of {}", kMaxNesting);
        return true;
      });
      return Loader(file.parent_path()).Load(job);
    } catch (const json::exception& error) {
      Fail(ErrorKind::kInput, "{}", Printable(error.what()));
    }
  });
}

}  // namespace rocket
