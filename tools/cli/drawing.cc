// SPDX-License-Identifier: MIT
#include "tools/cli/drawing.h"

#include <stb/stb_easy_font.h>
#include <stb/stb_image_write.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

using Colour = std::array<uint8_t, 3>;

// The colours are light, so that black text is readable on each.
constexpr Colour kColours[] = {{255, 214, 0},   {0, 229, 255}, {118, 255, 3},
                               {255, 128, 171}, {255, 145, 0}, {179, 157, 255}};
constexpr int kLineHeight = 12;
constexpr size_t kMostLetters = 48;
constexpr int kJpegQuality = 92;

void Fill(Image& image, int left, int top, int right, int bottom, const Colour& colour) {
  for (int64_t y = std::max(top, 0); y < std::min(bottom, image.height); ++y) {
    for (int64_t x = std::max(left, 0); x < std::min(right, image.width); ++x) {
      std::ranges::copy(colour, &image.pixels[(y * image.width + x) * 3]);
    }
  }
}

void Caption(Image& image, int left, int top, int zoom, std::string text, const Colour& ground) {
  // The font has only ASCII characters.
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  const int width = (stb_easy_font_width(text.data()) + 3) * zoom;
  left = std::max(std::min(left, image.width - width), 0);
  Fill(image, left, top, left + width, top + kLineHeight * zoom, ground);
  struct Vertex {
    float x, y, z;
    uint32_t colour;
  };
  std::vector<std::array<Vertex, 4>> strokes(16 * text.size());
  strokes.resize(stb_easy_font_print(2, 2, text.data(), nullptr, strokes.data(),
                                     strokes.size() * sizeof(strokes[0])));
  for (const auto& corners : strokes) {
    Fill(image, left + corners[0].x * zoom, top + corners[0].y * zoom, left + corners[2].x * zoom,
         top + corners[2].y * zoom, {0, 0, 0});
  }
}

std::string Extension(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& letter : extension) letter = std::tolower(static_cast<unsigned char>(letter));
  return extension == ".jpeg" ? ".jpg" : extension;
}

}  // namespace

void Draw(Image& image, const std::vector<Detection>& boxes, const Labels& labels) {
  const int zoom = 1 + std::min(image.width, image.height) / 500, line = 2 * zoom;
  for (auto box = boxes.rbegin(); box != boxes.rend(); ++box) {
    const Colour& colour = kColours[box->index % std::size(kColours)];
    const int left = box->left * image.width, right = box->right * image.width;
    const int top = box->top * image.height, bottom = box->bottom * image.height;
    Fill(image, left, top, right, top + line, colour);
    Fill(image, left, bottom - line, right, bottom, colour);
    Fill(image, left, top, left + line, bottom, colour);
    Fill(image, right - line, top, right, bottom, colour);
    const std::string name = box->index >= labels.size()
                                 ? fmt::format("class {}", box->index)
                                 : labels[box->index].substr(0, kMostLetters);
    Caption(image, left, std::max(top - kLineHeight * zoom, 0), zoom,
            fmt::format("{} {:.2f}", name, box->score), colour);
  }
}

void RequireImageName(const std::string& path) {
  const std::string extension = Extension(path);
  Require(extension == ".png" || extension == ".jpg" || extension == ".bmp",
          "{} must end in .png, .jpg or .bmp", path);
}

Bytes EncodeImage(const std::string& path, const Image& image) {
  RequireImageName(path);
  Bytes file;
  const auto append = [](void* to, void* data, int size) {
    Bytes& bytes = *static_cast<Bytes*>(to);
    bytes.insert(bytes.end(), static_cast<uint8_t*>(data), static_cast<uint8_t*>(data) + size);
  };
  const std::string extension = Extension(path);
  const auto& [width, height, pixels] = image;
  const int channels = Image::kChannels;
  const int done =
      extension == ".png"
          ? stbi_write_png_to_func(append, &file, width, height, channels, pixels.data(), 0)
      : extension == ".bmp"
          ? stbi_write_bmp_to_func(append, &file, width, height, channels, pixels.data())
          : stbi_write_jpg_to_func(append, &file, width, height, channels, pixels.data(),
                                   kJpegQuality);
  Require(done != 0, "the image cannot be encoded as {}", path);
  return file;
}

}  // namespace rocket::cli
