// SPDX-License-Identifier: MIT
#include <stb/stb_image.h>

#include <memory>

#include "tools/cli/image_file.h"
#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

constexpr size_t kPixelsAt = 10, kHeaderAt = 14, kWidthAt = 18;
constexpr size_t kOs2HeaderBytes = 12, kUsualHeaderBytes = 40;
// These kinds of compression leave the pixels as they are.
constexpr uint32_t kUncompressed = 0, kMasks = 3;

struct Header {
  size_t end;  // The palette starts here.
  size_t pixels_at;
  int64_t width, height, bits;
  uint32_t compression = kUncompressed;
};

Header ReadHeader(ByteView file) {
  Header header{kHeaderAt + Load<uint32_t>(file, kHeaderAt), Load<uint32_t>(file, kPixelsAt)};
  Require(header.end <= file.size(), "the image is cut short");
  if (header.end == kHeaderAt + kOs2HeaderBytes) {
    header.width = Load<uint16_t>(file, kWidthAt);
    header.height = Load<uint16_t>(file, kWidthAt + 2);
    header.bits = Load<uint16_t>(file, kWidthAt + 6);
  } else {
    header.width = Load<int32_t>(file, kWidthAt);
    // An image that is stored top row first has a negative height.
    header.height = std::abs(int64_t{Load<int32_t>(file, kWidthAt + 4)});
    header.bits = Load<uint16_t>(file, kWidthAt + 10);
    header.compression = Load<uint32_t>(file, kWidthAt + 12);
  }
  return header;
}

// Returns the number of bytes that stb needs between the header and the pixels. It would read a
// colour that a short palette lacks from uninitialised memory, and any other gap confuses it.
size_t GapBytes(const Header& header) {
  const size_t size = header.end - kHeaderAt;
  // For OS/2's header, stb counts four colours of three bytes too few.
  if (header.bits <= 8) return size == kOs2HeaderBytes ? 260 * 3 : 256 * 4;
  return size == kUsualHeaderBytes && header.compression == kMasks ? 3 * 4 : 0;
}

// Returns the file with just that gap before its pixels.
Bytes Regularised(ByteView file, const Header& header) {
  Bytes whole = ToBytes(file.first(header.pixels_at));
  whole.resize(header.end + GapBytes(header));
  Store<uint32_t>(whole, kPixelsAt, whole.size());
  whole.insert(whole.end(), file.begin() + header.pixels_at, file.end());
  return whole;
}

}  // namespace

StoredImage DecodeBmp(ByteView file, int64_t most_pixels) {
  const Header header = ReadHeader(file);
  RequireSize(header.width, header.height, most_pixels);
  Require(header.compression == kUncompressed || header.compression == kMasks,
          "the BMP is compressed; save it without that, or as a PNG");
  Require(header.pixels_at >= header.end, "the BMP's pixels start inside its header");
  // stb would take the missing end of a file for zeros.
  const size_t row_bytes = DivideUp(header.width * header.bits, 32) * 4;
  Require(header.pixels_at + row_bytes * header.height <= file.size(), "the image is cut short");
  const Bytes regular = Regularised(file, header);

  Image image{};
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_memory(regular.data(), regular.size(), &image.width, &image.height, nullptr,
                            Image::kChannels),
      stbi_image_free);
  if (!pixels) Fail(ErrorKind::kInput, "the BMP cannot be decoded: {}", stbi_failure_reason());
  image.pixels.assign(pixels.get(),
                      pixels.get() + int64_t{image.width} * image.height * Image::kChannels);
  return {std::move(image)};
}

}  // namespace rocket::cli
