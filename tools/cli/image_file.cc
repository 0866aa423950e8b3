// SPDX-License-Identifier: MIT
#include "tools/cli/image_file.h"

#include <algorithm>

#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

// Returns the decoder for the format that the file starts like, or null.
auto DecoderOf(ByteView file) -> decltype(&DecodeJpeg) {
  constexpr uint32_t kBmpHeaderSizes[] = {12, 40, 52, 56, 64, 108, 124};
  if (AsText(file).starts_with("\xff\xd8\xff")) return DecodeJpeg;
  if (AsText(file).starts_with("\x89PNG")) return DecodePng;
  const bool is_bmp = file.size() >= 18 && AsText(file).starts_with("BM") &&
                      std::ranges::count(kBmpHeaderSizes, Load<uint32_t>(file, 14)) > 0;
  return is_bmp ? DecodeBmp : nullptr;
}

}  // namespace

void RequireSize(int64_t width, int64_t height, int64_t most_pixels) {
  Require(width > 0 && height > 0, "the image is empty");
  Require(width <= most_pixels / height, "the image has more than the limit of {} pixels",
          most_pixels);
}

bool StartsAsImage(ByteView file) { return DecoderOf(file) != nullptr; }

bool IsImage(ByteView file) {
  if (DecoderOf(file) != DecodeJpeg) return StartsAsImage(file);
  // The first segment's length must lead to another marker.
  const size_t next = file.size() < 6 ? file.size() : 4 + (file[4] << 8 | file[5]);
  return next < file.size() && file[3] >= 0xc0 && file[3] != 0xff && file[next] == 0xff;
}

Image DecodeImage(ByteView file, int64_t most_pixels) {
  Require(StartsAsImage(file), "it is no PNG, JPEG or BMP image");
  return Upright(DecoderOf(file)(file, most_pixels));
}

}  // namespace rocket::cli
