// SPDX-License-Identifier: MIT
#include "tools/cli/samples.h"

#include <algorithm>
#include <map>
#include <set>

#include "tools/cli/inputs.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/ir/npy.h"

namespace rocket::cli {
namespace {

namespace fs = std::filesystem;
using File = SampleFolder::File;
using Group = std::vector<File>;  // It has a file for each input.

// NumPy itself refuses a header of more than 10,000 bytes.
constexpr size_t kStartBytes = 16 << 10;

File Examine(const fs::path& path) {
  const Bytes start = ReadStart(path, kStartBytes);
  File file{path, fs::file_size(path), StartsAsImage(start)};
  if (IsNpy(start)) file.array = WithContext(path, [&] { return ReadNpyHeader(start).shape; });
  return file;
}

// Links are followed, but each folder is entered once. Hidden files are left out: every desktop
// drops some into a folder of images.
void List(const fs::path& folder, std::set<fs::path>& entered, std::vector<File>& files) {
  std::error_code error;
  const fs::path real = fs::canonical(folder, error);
  if (!error && !entered.insert(real).second) return;
  const std::set<fs::path> entries(fs::directory_iterator(folder, error), {});
  Require(!error, "cannot list the folder {}: {}", folder.native(), error.message());
  for (const fs::path& path : entries) {
    if (path.filename().native().starts_with('.')) continue;
    const fs::file_status status = fs::status(path, error);
    if (error) {
      fmt::print(stderr, "rocket: {} is left out: {}\n", Printable(path.native()), error.message());
    } else if (fs::is_regular_file(status)) {
      files.push_back(Examine(path));
    } else if (fs::is_directory(status)) {
      const bool leads_up = *real.lexically_relative(fs::canonical(path)).begin() != "..";
      if (!leads_up) List(path, entered, files);
    }
  }
}

bool CouldBeInput(const File& file, const std::vector<Tensor>& tensors) {
  return file.array || file.is_image || std::ranges::count(tensors, file.bytes, &Tensor::bytes) > 0;
}

std::map<fs::path, Group> Groups(const std::vector<File>& files, size_t inputs,
                                 const std::vector<Tensor>& tensors = {}) {
  std::map<fs::path, Group> groups;
  for (const File& file : files) {
    if (CouldBeInput(file, tensors))
      groups[inputs == 1 ? file.path : file.path.parent_path()].push_back(file);
  }
  return groups;
}

// Returns how many items of the tensor's batch the file holds, or 0 if it does not fit the tensor.
int ItemsIn(const File& file, const Tensor& tensor) {
  if (tensor.rank() < 2) return 0;
  if (!file.array) return file.bytes == tensor.bytes() && !file.is_image ? tensor.shape[0] : 1;
  const Shape& shape = *file.array;
  const auto item = std::span(tensor.shape).subspan(1);
  if (std::ranges::equal(shape, item)) return 1;
  return !shape.empty() && std::ranges::equal(std::span(shape).subspan(1), item) ? shape[0] : 0;
}

std::vector<Bytes> ReadGroup(const Group& group, const std::vector<Tensor>& tensors,
                             Preprocessing how) {
  const auto paths = Transformed(group, [](const File& file) { return file.path.string(); });
  return InputFiles(paths).Decode(tensors, how).data;
}

// Makes samples of the tensors' shapes. If every group holds items of the model's batch, the items
// are regrouped into such batches. Otherwise each group is one sample.
Samples SamplesOf(const std::vector<Group>& groups, const std::vector<Tensor>& tensors,
                  Preprocessing how) {
  const int batch = tensors[0].shape.empty() ? 1 : tensors[0].shape[0];
  std::vector<size_t> starts{0};  // It holds each group's first item, and then the count of all.
  for (const Group& group : groups) {
    const int items = ItemsIn(group[0], tensors[0]);
    for (size_t i = 0; i < group.size(); ++i) {
      if (items == 0 || batch == 0 || ItemsIn(group[i], tensors[i]) != items ||
          tensors[i].shape[0] != batch)
        return {groups.size(), [=](size_t one) { return ReadGroup(groups[one], tensors, how); }};
    }
    starts.push_back(starts.back() + items);
  }
  // The group that was read last is kept, since it may hold the next item too.
  auto get = [=, held = std::vector<Bytes>(), held_group = groups.size()](size_t sample) mutable {
    std::vector<Bytes> data(tensors.size());
    for (int place = 0; place < batch; ++place) {
      // The last batch is filled up from the first items.
      const size_t item = (sample * batch + place) % starts.back();
      const size_t group = std::ranges::upper_bound(starts, item) - starts.begin() - 1;
      if (group != held_group) {
        std::vector<Tensor> stored = tensors;
        for (Tensor& tensor : stored) tensor.shape[0] = starts[group + 1] - starts[group];
        held = ReadGroup(groups[group], stored, how);
        held_group = group;
      }
      for (size_t i = 0; i < data.size(); ++i) {
        const size_t size = tensors[i].bytes() / batch;
        const auto first = held[i].begin() + (item - starts[group]) * size;
        data[i].insert(data[i].end(), first, first + size);
      }
    }
    return data;
  };
  return {static_cast<size_t>(DivideUp(starts.back(), batch)), std::move(get)};
}

}  // namespace

SampleFolder::SampleFolder(const std::string& folder) : folder_(folder) {
  std::set<fs::path> entered;
  List(folder, entered, files_);
}

std::optional<Shape> SampleFolder::ArrayShape(size_t input, size_t count) const {
  for (const auto& [name, group] : Groups(files_, count)) {
    if (group.size() == count && group[input].array) return group[input].array;
  }
  return std::nullopt;
}

Samples SampleFolder::For(const std::vector<Tensor>& tensors, Preprocessing how) const {
  for (const File& file : files_) {
    if (CouldBeInput(file, tensors)) {
      Protect(file.path);
    } else {
      fmt::print(stderr, "rocket: {} is no sample, and is left out\n",
                 Printable(file.path.native()));
    }
  }
  std::vector<Group> groups;
  std::vector<std::optional<Interval>> ranges(tensors.size());
  for (auto& [name, group] : Groups(files_, tensors.size(), tensors)) {
    Require(group.size() == tensors.size(),
            "{} holds {} file(s), but a sample is a folder with one for each of {} inputs",
            name.native(), group.size(), tensors.size());
    for (size_t i = 0; i < group.size(); ++i) {
      if (!group[i].is_image || ranges[i]) continue;
      ranges[i] =
          WithContext(group[i].path, [&] { return ImageRange(tensors[i], how.normalization); });
    }
    groups.push_back(std::move(group));
  }
  Require(!groups.empty(), "{} holds no image, .npy or raw sample", folder_);
  Samples samples = SamplesOf(groups, tensors, how);
  samples.image_ranges = std::move(ranges);
  return samples;
}

}  // namespace rocket::cli
