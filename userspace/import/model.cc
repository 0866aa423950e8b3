// SPDX-License-Identifier: MIT
#include "userspace/import/model.h"

#include "userspace/base/error.h"
#include "userspace/base/file.h"
#include "userspace/import/tflite.h"

namespace rocket {
namespace {

// Files that often stand where a model is expected.
struct Lookalike {
  std::string_view start;
  const char* what;
};

constexpr Lookalike kLookalikes[] = {
    {"RKNN", "an RKNN model"},
    {"version https://git-lfs", "a Git LFS pointer to a file that was never downloaded"},
    {"<!DOCTYPE", "a web page"},
    {"PK\x03\x04", "a zip archive"},
    {"\x1f\x8b\x08", "a gzip archive"}};

}  // namespace

Graph LoadModel(const std::string& path) {
  const Bytes file = ReadFile(path);
  return WithContext(path, [&] {
    Require(!file.empty(), "not a TFLite model: the file is empty");
    const std::string_view text(reinterpret_cast<const char*>(file.data()), file.size());
    for (const Lookalike& lookalike : kLookalikes) {
      Require(!text.starts_with(lookalike.start), "not a TFLite model: it is {}", lookalike.what);
    }
    return ImportTflite(file);
  });
}

}  // namespace rocket
