// SPDX-License-Identifier: MIT
// This libFuzzer target tries any bytes as an image, a .npy file or a list of labels.
#include <cstdlib>

#include "tools/cli/image.h"
#include "tools/cli/labels.h"
#include "userspace/base/error.h"
#include "userspace/ir/npy.h"

namespace rocket::cli {
namespace {

constexpr int64_t kMostPixels = 1 << 14;

void Try(ByteView file) {
  // The bytes are also tried as bare EXIF data, since a PNG's checksum would stop most changes.
  Upright({{2, 1, Bytes(6)}, ToBytes(file)});
  if (IsImage(file) || StartsAsImage(file)) {
    ToTensor(DecodeImage(file, kMostPixels), {"", DataType::kUint8, {1, 5, 7, 3}},
             {.letterbox = file.size() % 2 == 0});
  } else if (IsNpy(file)) {
    constexpr DataType kTypes[] = {DataType::kInt8, DataType::kInt64, DataType::kFloat32};
    const Tensor tensor{"", kTypes[file.back() % std::size(kTypes)], {2, 3}};
    if (DecodeNpy(file, tensor).size() != tensor.bytes()) std::abort();
  } else if (ParseLabels(AsText(file), {3}).size() != 3) {
    std::abort();
  }
}

}  // namespace
}  // namespace rocket::cli

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    rocket::cli::Try({data, size});
  } catch (const rocket::Error& error) {
    if (error.kind() != rocket::ErrorKind::kInput) std::abort();
  }
  return 0;
}
