// SPDX-License-Identifier: MIT
#include <png.h>

#include <charconv>
#include <cstdio>
#include <memory>

#include "tools/cli/image_file.h"
#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

// ImageMagick stores EXIF as text: an empty line, a name, a length, and lines of hexadecimal.
Bytes FromRawProfile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string digits(text);
  std::erase(digits, '\n');
  Bytes bytes(digits.size() / 2);
  for (size_t i = 0; i < bytes.size(); ++i)
    std::from_chars(&digits[2 * i], &digits[2 * i] + 2, bytes[i], 16);
  return bytes;
}

class PngDecoder {
 public:
  explicit PngDecoder(ByteView file)
      : file_(fmemopen(const_cast<uint8_t*>(file.data()), file.size(), "r"), std::fclose),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, Stop,
                                    [](png_structp, const char* /*warning*/) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  // libpng reports an error by a jump, so no local variable here may have a destructor.
  StoredImage Run(int64_t most_pixels) && {
    if (!file_ || info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) {
      Require(std::feof(file_.get()) == 0, "the image is cut short");
      Fail(ErrorKind::kInput, "the PNG cannot be decoded: {}", message_);
    }
    png_init_io(png_, file_.get());
    // By default, libpng would skip a damaged chunk, which may hold the orientation.
    png_set_crc_action(png_, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    png_read_info(png_, info_);
    Image& image = result_.image;
    image.width = png_get_image_width(png_, info_);
    image.height = png_get_image_height(png_, info_);
    RequireSize(image.width, image.height, most_pixels);
    png_set_expand(png_);
    png_set_strip_16(png_);
    png_set_strip_alpha(png_);
    png_set_gray_to_rgb(png_);
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    const size_t row_bytes = png_get_rowbytes(png_, info_);
    // Memory is touched only for the rows that the file turns out to hold.
    image.pixels.reserve(row_bytes * image.height);
    for (int pass = 0; pass < passes; ++pass) {
      for (int row = 0; row < image.height; ++row) {
        if (pass == 0) image.pixels.resize((row + 1) * row_bytes);
        png_read_row(png_, &image.pixels[row * row_bytes], nullptr);
      }
    }
    png_read_end(png_, info_);
    KeepExif();
    return std::move(result_);
  }

 private:
  [[noreturn]] static void Stop(png_structp png, const char* message) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->message_ = message;
    png_longjmp(png, 1);
  }

  void KeepExif() {
    png_textp texts = nullptr;
    const int count = png_get_text(png_, info_, &texts, nullptr);
    for (const png_text& text : std::span(texts, count)) {
      const std::string_view key = text.key;
      if (key == "Raw profile type exif" || key == "Raw profile type APP1")
        result_.exif = FromRawProfile(text.text);
    }
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    if (png_get_eXIf_1(png_, info_, &size, &data) != 0) result_.exif.assign(data, data + size);
  }

  std::unique_ptr<FILE, int (*)(FILE*)> file_;
  std::string message_;
  StoredImage result_{};
  png_structp png_;
  png_infop info_;
};

}  // namespace

StoredImage DecodePng(ByteView file, int64_t most_pixels) {
  return PngDecoder(file).Run(most_pixels);
}

}  // namespace rocket::cli
