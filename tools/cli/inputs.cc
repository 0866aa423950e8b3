// SPDX-License-Identifier: MIT
#include "tools/cli/inputs.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "tools/cli/report.h"
#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/base/text.h"
#include "userspace/graph/npy.h"
#include "userspace/runtime/accuracy.h"

namespace rocket::cli {
namespace {

Bytes Decode(const Bytes& file, const Tensor& tensor, Normalization normalization) {
  if (IsNpy(file)) return DecodeNpy(file, tensor);
  if (IsImage(file)) return DecodeImage(file, tensor, normalization);
  Require(file.size() == tensor.bytes(),
          "it is no .npy file and no readable PNG, JPEG or BMP image, and as raw data it has {} "
          "bytes, not {}",
          file.size(), tensor.bytes());
  return file;
}

// Hidden files are left out: every desktop drops some into a folder of images.
std::vector<std::filesystem::path> FilesUnder(const std::string& folder) {
  namespace fs = std::filesystem;
  std::vector<fs::path> files;
  std::error_code error, ignored;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.push_back(entry->path());
    }
  }
  Require(!error, "cannot list the folder {}: {}", folder, error.message());
  std::ranges::sort(files);
  return files;
}

bool CouldBeInput(const std::string& path, const std::vector<Tensor>& tensors) {
  const Bytes file = ReadFile(path);
  return IsNpy(file) || IsImage(file) || std::ranges::any_of(tensors, [&](const Tensor& tensor) {
           return tensor.bytes() == file.size();
         });
}

}  // namespace

std::vector<Bytes> ReadInputs(const std::vector<Tensor>& tensors,
                              const std::vector<std::string>& paths, Normalization normalization) {
  if (paths.empty()) return NoiseInputs(tensors, 1);
  Require(paths.size() == tensors.size(), "the model takes {} input(s), but --input gives {}",
          tensors.size(), paths.size());
  std::vector<Bytes> inputs;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Bytes file = ReadFile(paths[i]);
    inputs.push_back(
        WithContext(fmt::format("{} cannot be the input {}", paths[i], TensorText(tensors[i])),
                    [&] { return Decode(file, tensors[i], normalization); }));
  }
  return inputs;
}

Samples FindSamples(const std::string& folder, const std::vector<Tensor>& tensors,
                    Normalization normalization) {
  std::map<std::string, std::vector<std::string>> by_name;
  for (const std::filesystem::path& file : FilesUnder(folder)) {
    if (CouldBeInput(file, tensors)) {
      by_name[tensors.size() == 1 ? file : file.parent_path()].push_back(file);
    } else {
      fmt::print(stderr, "rocket: {} is no sample, and is left out\n", Printable(file.native()));
    }
  }
  Require(!by_name.empty(), "{} holds no image, .npy or raw sample", folder);
  std::vector<std::vector<std::string>> samples;
  for (const auto& [name, files] : by_name) {
    Require(files.size() == tensors.size(),
            "{} holds {} file(s), but a sample is a folder with one for each of {} inputs", name,
            files.size(), tensors.size());
    samples.push_back(files);
  }
  return {samples.size(), [=](size_t i) { return ReadInputs(tensors, samples[i], normalization); }};
}

}  // namespace rocket::cli
