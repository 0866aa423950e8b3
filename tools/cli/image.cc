// SPDX-License-Identifier: MIT
#include "tools/cli/image.h"

#include <stb/stb_image.h>
// Each release of stb has one or the other.
#if __has_include(<stb/stb_image_resize2.h>)
#include <stb/stb_image_resize2.h>
#else
#include <stb/stb_image_resize.h>
#endif

#include <algorithm>
#include <memory>

#include "tools/cli/exif.h"
#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

constexpr int64_t kMaxPixels = int64_t{1} << 28;

// Feeds stb, which would take the missing end of a file for zeros.
struct Source {
  ByteView rest;
  bool ran_out = false;

  static int Read(void* self, char* to, int size) {
    Source& source = *static_cast<Source*>(self);
    const size_t count = std::min<size_t>(size, source.rest.size());
    source.ran_out |= size > 0 && count == 0;
    std::copy_n(source.rest.begin(), count, to);
    source.rest = source.rest.subspan(count);
    return count;
  }

  static void Skip(void* self, int size) {
    ByteView& rest = static_cast<Source*>(self)->rest;
    rest = rest.subspan(std::min<size_t>(size, rest.size()));
  }

  static int AtEnd(void* self) { return static_cast<Source*>(self)->rest.empty(); }
};

Image Load(ByteView file, int channels) {
  Image image{.channels = channels};
  stbi_info_from_memory(file.data(), file.size(), &image.width, &image.height, nullptr);
  // A BMP that is stored from the top has a negative height.
  Require(std::abs(int64_t{image.width} * image.height) <= kMaxPixels,
          "the image has more than the limit of {} pixels", kMaxPixels);

  Source source{file};
  const stbi_io_callbacks callbacks{Source::Read, Source::Skip, Source::AtEnd};
  const std::unique_ptr<uint8_t, void (*)(void*)> pixels(
      stbi_load_from_callbacks(&callbacks, &source, &image.width, &image.height, nullptr, channels),
      stbi_image_free);
  Require(!source.ran_out, "the image is cut short");
  if (!pixels) Fail(ErrorKind::kInput, "the image cannot be decoded: {}", stbi_failure_reason());
  Require(image.width > 0 && image.height > 0, "the image is empty");
  image.pixels.assign(pixels.get(), pixels.get() + int64_t{image.width} * image.height * channels);
  return image;
}

Image Resize(Image image, int width, int height) {
  if (image.width == width && image.height == height) return image;
  Image resized{width, height, image.channels, Bytes(int64_t{width} * height * image.channels)};
#if __has_include(<stb/stb_image_resize2.h>)
  // Up to three channels, a layout's number is its count. RGBA would weigh colours by alpha.
  const auto channels =
      image.channels == 4 ? STBIR_4CHANNEL : static_cast<stbir_pixel_layout>(image.channels);
  const auto resize = stbir_resize_uint8_linear;
#else
  const int channels = image.channels;
  const auto resize = stbir_resize_uint8;
#endif
  if (!resize(image.pixels.data(), image.width, image.height, 0, resized.pixels.data(), width,
              height, 0, channels)) {
    throw std::bad_alloc();
  }
  return resized;
}

Image Upright(const Image& image, Orientation orientation) {
  const int width = orientation.transposed ? image.height : image.width;
  const int height = orientation.transposed ? image.width : image.height;
  Bytes pixels;
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      int64_t x = orientation.transposed ? row : column;
      int64_t y = orientation.transposed ? column : row;
      if (orientation.from_right) x = image.width - 1 - x;
      if (orientation.from_bottom) y = image.height - 1 - y;
      const auto pixel = image.pixels.begin() + (y * image.width + x) * image.channels;
      pixels.insert(pixels.end(), pixel, pixel + image.channels);
    }
  }
  return {width, height, image.channels, std::move(pixels)};
}

double Normalized(Normalization normalization, int channel, double pixel) {
  constexpr double kMeans[] = {0.485, 0.456, 0.406}, kDeviations[] = {0.229, 0.224, 0.225};
  switch (normalization) {
    case Normalization::kUnit:
      return pixel / 255;
    case Normalization::kSigned:
      return pixel / 127.5 - 1;
    case Normalization::kImageNet:
      return (pixel / 255 - kMeans[channel]) / kDeviations[channel];
    default:
      return pixel;
  }
}

}  // namespace

std::optional<ImageShape> ImageShapeOf(const Tensor& tensor) {
  if (tensor.rank() != 4 || tensor.batch() != 1) return std::nullopt;
  const Shape& shape = tensor.shape;
  if (shape[3] == 1 || shape[3] == 3) return ImageShape{shape[2], shape[1], shape[3], false};
  if (shape[1] == 1 || shape[1] == 3) return ImageShape{shape[3], shape[2], shape[1], true};
  return std::nullopt;
}

bool IsImage(ByteView file) {
  return stbi_info_from_memory(file.data(), file.size(), nullptr, nullptr, nullptr) != 0;
}

Bytes DecodeImage(ByteView file, const Tensor& tensor, Normalization normalization) {
  const std::optional<ImageShape> shape = ImageShapeOf(tensor);
  if (!shape)
    Fail(ErrorKind::kInput, "an image needs the shape 1xHxWx3, 1xHxWx1, 1x3xHxW or 1x1xHxW");
  const bool whole_range = normalization == Normalization::kWholeRange;
  Require(!whole_range || IsEightBit(tensor.type),
          "the model does not say how to scale an image to {}; give --normalize, or prepare a .npy "
          "file",
          Name(tensor.type));
  Require(whole_range || normalization == Normalization::kNone || tensor.quantised() ||
              tensor.type == DataType::kFloat32,
          "it holds plain integers, to which --normalize does not apply");
  Require(normalization != Normalization::kImageNet || shape->channels == 3,
          "--normalize imagenet needs three channels");
  const Orientation orientation = ExifOrientation(file);
  const int width = orientation.transposed ? shape->height : shape->width;
  const int height = orientation.transposed ? shape->width : shape->height;
  const Bytes pixels =
      Upright(Resize(Load(file, shape->channels), width, height), orientation).pixels;
  Bytes data(tensor.bytes());
  for (size_t i = 0; i < pixels.size(); ++i) {
    const size_t channel = i % shape->channels;
    const size_t place = shape->planar ? channel * width * height + i / shape->channels : i;
    if (whole_range) {
      data[place] = pixels[i] + RangeOf(tensor.type).min;
    } else {
      StoreReal(tensor, data, place, Normalized(normalization, channel, pixels[i]));
    }
  }
  return data;
}

Image DecodeImage(ByteView file) { return Upright(Load(file, 3), ExifOrientation(file)); }

}  // namespace rocket::cli
