// SPDX-License-Identifier: MIT
#include "userspace/import/model.h"

#include <algorithm>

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

bool LooksLikeModel(ByteView file) {
  return (file.size() >= 8 && AsText(file).substr(4, 4) == "TFL3") ||
         std::any_of(std::begin(kLookalikes), std::end(kLookalikes),
                     [&](const Lookalike& one) { return AsText(file).starts_with(one.start); });
}

Graph LoadModel(const std::string& path) {
  const Bytes file = ReadFile(path);
  return WithContext(path, [&] {
    Require(!file.empty(), "not a TFLite model: the file is empty");
    for (const Lookalike& lookalike : kLookalikes) {
      Require(!AsText(file).starts_with(lookalike.start), "not a TFLite model: it is {}",
              lookalike.what);
    }
    return ImportTflite(file);
  });
}

}  // namespace rocket
