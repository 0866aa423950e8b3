// SPDX-License-Identifier: MIT
#include "tools/cli/image.h"

#include <algorithm>
#include <cmath>

#include "userspace/base/error.h"

// Each release of stb has only one of these two headers.
#if __has_include(<stb/stb_image_resize2.h>)
#include <stb/stb_image_resize2.h>
constexpr auto kStbResize = stbir_resize_uint8_linear;
constexpr auto kStbRgb = STBIR_RGB;
#else
#include <stb/stb_image_resize.h>
constexpr auto kStbResize = stbir_resize_uint8;
constexpr int kStbRgb = 3;
#endif

namespace rocket::cli {
namespace {

// YOLO's models are trained with bars of this grey.
constexpr uint8_t kBars = 114;

// Resizes `image` into `area` of `frame`.
void Paste(const Image& image, const Area& area, Image& frame) {
  const int64_t stride = int64_t{frame.width} * Image::kChannels;
  uint8_t* const corner = &frame.pixels[area.top * stride + int64_t{area.left} * Image::kChannels];
  if (image.width == area.width && image.height == area.height) {
    const int64_t row_bytes = int64_t{image.width} * Image::kChannels;
    for (int64_t row = 0; row < image.height; ++row)
      std::copy_n(&image.pixels[row * row_bytes], row_bytes, corner + row * stride);
    return;
  }
  if (!kStbResize(image.pixels.data(), image.width, image.height, 0, corner, area.width,
                  area.height, stride, kStbRgb)) {
    throw std::bad_alloc();
  }
}

// Converts with the weights of ITU-R BT.601, as JPEG does.
int Grey(const uint8_t* rgb) { return (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000; }

double Normalized(Normalization normalization, int channel, double pixel) {
  const PixelScaling scaling = ScalingOf(normalization);
  return (pixel - scaling.means[channel]) / scaling.deviations[channel];
}

ImageShape RequireImageInput(const Tensor& tensor, Normalization normalization) {
  const std::optional<ImageShape> shape = ImageShapeOf(tensor);
  if (!shape)
    Fail(ErrorKind::kInput, "an image needs the shape 1xHxWx3, 1xHxWx1, 1x3xHxW or 1x1xHxW");
  const bool whole_range = normalization == Normalization::kWholeRange;
  Require(!whole_range || IsEightBit(tensor.type),
          "the model does not say how to scale an image to {}; give --normalize, or prepare a .npy "
          "file",
          Name(tensor.type));
  Require(whole_range || normalization == Normalization::kNone || !tensor.integral(),
          "it holds plain integers, to which --normalize does not apply");
  Require(normalization != Normalization::kImageNet || shape->channels == 3,
          "--normalize imagenet needs three channels");
  return *shape;
}

void StorePixel(const Tensor& tensor, ByteSpan data, size_t index, Normalization normalization,
                int channel, int pixel) {
  if (normalization == Normalization::kWholeRange) {
    data[index] = pixel + RangeOf(tensor.type).min;
  } else {
    StoreReal(tensor, data, index, Normalized(normalization, channel, pixel));
  }
}

}  // namespace

std::optional<ImageShape> ImageShapeOf(const Tensor& tensor) {
  if (tensor.rank() != 4 || tensor.batch() != 1 || tensor.empty()) return std::nullopt;
  const Shape& shape = tensor.shape;
  if (shape[3] == 1 || shape[3] == 3) return ImageShape{shape[2], shape[1], shape[3], false};
  if (shape[1] == 1 || shape[1] == 3) return ImageShape{shape[3], shape[2], shape[1], true};
  return std::nullopt;
}

Area AreaOf(const Image& image, const ImageShape& shape, Preprocessing how) {
  if (!how.letterbox) return {0, 0, shape.width, shape.height};
  const double scale = std::min(1.0 * shape.width / image.width, 1.0 * shape.height / image.height);
  const int width = std::max<int>(std::lrint(scale * image.width), 1);
  const int height = std::max<int>(std::lrint(scale * image.height), 1);
  return {(shape.width - width) / 2, (shape.height - height) / 2, width, height};
}

Bytes ToTensor(const Image& image, const Tensor& tensor, Preprocessing how) {
  const ImageShape shape = RequireImageInput(tensor, how.normalization);
  const size_t pixels = int64_t{shape.width} * shape.height;
  Image frame{shape.width, shape.height, Bytes(pixels * Image::kChannels, kBars)};
  Paste(image, AreaOf(image, shape, how), frame);
  Bytes data(tensor.bytes());
  for (size_t i = 0; i < pixels; ++i) {
    const uint8_t* const rgb = &frame.pixels[i * Image::kChannels];
    for (int channel = 0; channel < shape.channels; ++channel) {
      StorePixel(tensor, data, shape.planar ? channel * pixels + i : i * shape.channels + channel,
                 how.normalization, channel, shape.channels == 1 ? Grey(rgb) : rgb[channel]);
    }
  }
  return data;
}

Interval ImageRange(const Tensor& tensor, Normalization normalization) {
  Tensor one = tensor.Like();
  if (one.rank() > 0) one.shape[0] = 1;
  const ImageShape shape = RequireImageInput(one, normalization);
  Interval range{INFINITY, -INFINITY};
  Bytes element(SizeOf(tensor.type));
  for (int channel = 0; channel < shape.channels; ++channel) {
    for (const int pixel : {0, 255}) {
      StorePixel(tensor, element, 0, normalization, channel, pixel);
      const float real = RealAt(tensor, element, 0);
      range = range.With({real, real});
    }
  }
  return range;
}

}  // namespace rocket::cli
