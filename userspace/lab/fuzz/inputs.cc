// SPDX-License-Identifier: MIT
// This libFuzzer target tries any bytes as an image, a .npy file, a list of labels, a model's own
// labels, a peer's request or a detector's outputs.
#include <algorithm>
#include <cstdlib>

#include "tools/cli/embedded_labels.h"
#include "tools/cli/image.h"
#include "tools/cli/serve/request.h"
#include "userspace/base/error.h"
#include "userspace/ir/npy.h"

namespace rocket::cli {
namespace {

constexpr int64_t kMostPixels = 1 << 14;

// The first bytes choose the type and the shapes, and the rest are the values, over and over.
void TryAsOutputs(ByteView file) {
  const std::vector<Shape> kLayouts[] = {{{1, 2, 4}, {1, 2}, {1, 2}, {1}},
                                         {{1, 1, 3, 7}},
                                         {{1, 7, 21}},
                                         {{1, 63, 7}},
                                         {{1, 21, 7}},
                                         {{1, 9, 6}},
                                         {{1, 21, 4, 4}, {1, 21, 1, 1}},
                                         {{3, 7}},
                                         {{1, 2}, {1, 2, 4}, {1, 2}},
                                         {{1, 2, 4}, {1, 2, 3}}};
  const Tensor sizes{"", DataType::kUint8, {1, 2}, {}, ToBytes(file.subspan(2, 2))};
  Inference run{{{"", DataType::kUint8, {1, 32, 32, 3}}, sizes}};
  for (const Shape& shape : kLayouts[file[1] % std::size(kLayouts)]) {
    Tensor& output = run.outputs.emplace_back(Tensor{"", DataType::kFloat32, shape});
    while (output.data.size() < output.bytes())
      output.data.Edit().push_back(file[4 + output.data.size() % (file.size() - 4)]);
  }
  const Detections found =
      DecodeDetections(kModelTypes[file[0] % std::size(kModelTypes)].second, run, {});
  if (EncodeDetections(found.boxes).size() != 480) std::abort();
}

// A line holds the header, and the rest is the second part.
void TryAsRequest(ByteView file) {
  const size_t end = std::ranges::find(file, '\n') - file.begin();
  const SharedBytes parts[] = {ToBytes(file.first(end)),
                               ToBytes(file.subspan(std::min(end + 1, file.size())))};
  const Request request = ParseRequest(parts);
  const auto* frame = std::get_if<Frame>(&request);
  if (frame != nullptr && frame->image.bytes() != frame->image.data.size()) std::abort();
}

void Try(ByteView file) {
  if (AsText(file).starts_with("{\"")) return TryAsRequest(file);
  if (file.size() > 4 && file[0] >= 0xf0 && file[0] < 0xfc) return TryAsOutputs(file);
  EmbeddedLabels(file, {3});
  EmbeddedLabels(file, {});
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
