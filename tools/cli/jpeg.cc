// SPDX-License-Identifier: MIT
#include <algorithm>
#include <csetjmp>
#include <cstdio>

// libjpeg's headers need <cstdio> first.
#include <jerror.h>
#include <jpeglib.h>

#include "tools/cli/image_file.h"
#include "userspace/base/error.h"

namespace rocket::cli {
namespace {

// Encoders write about ten scans. Each scan can make the decoder visit the whole image.
constexpr int kMostScans = 100;
// Webcams end their data with a few stray bytes.
constexpr int kMostStrayBytes = 8;

class JpegDecoder {
 public:
  explicit JpegDecoder(ByteView file) : file_(file) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = Stop;
    errors_.emit_message = Note;
    progress_.progress_monitor = CountScans;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }

  // libjpeg reports an error by a jump, so no local variable here may have a destructor.
  StoredImage Run(int64_t most_pixels) && {
    if (setjmp(failed_) != 0) Explain();
    jpeg_create_decompress(&jpeg_);
    jpeg_.progress = &progress_;
    jpeg_mem_src(&jpeg_, file_.data(), file_.size());
    jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(&jpeg_, TRUE);
    RequireSize(jpeg_.image_width, jpeg_.image_height, most_pixels);
    KeepExif();
    if (jpeg_.out_color_space != JCS_CMYK) jpeg_.out_color_space = JCS_RGB;
    jpeg_start_decompress(&jpeg_);
    result_.image.width = jpeg_.output_width;
    result_.image.height = jpeg_.output_height;
    result_.image.pixels.reserve(size_t{Image::kChannels} * jpeg_.output_width *
                                 jpeg_.output_height);
    row_.resize(jpeg_.output_width * jpeg_.output_components);
    while (jpeg_.output_scanline < jpeg_.output_height) {
      JSAMPROW row = row_.data();
      jpeg_read_scanlines(&jpeg_, &row, 1);
      AppendRow();
    }
    jpeg_finish_decompress(&jpeg_);
    return std::move(result_);
  }

 private:
  static JpegDecoder& Of(j_common_ptr jpeg) {
    return *static_cast<JpegDecoder*>(jpeg->client_data);
  }

  [[noreturn]] static void Stop(j_common_ptr jpeg) { std::longjmp(Of(jpeg).failed_, 1); }

  // After a warning, which has the level -1, libjpeg would go on and make up the missing pixels.
  static void Note(j_common_ptr jpeg, int level) {
    if (level < 0 && !Of(jpeg).WarningIsHarmless()) Stop(jpeg);
  }

  static void CountScans(j_common_ptr jpeg) {
    if (Of(jpeg).jpeg_.input_scan_number > kMostScans) Stop(jpeg);
  }

  bool WarningIsHarmless() const {
    if (errors_.msg_code != JWRN_EXTRANEOUS_DATA)
      return errors_.msg_code == JWRN_JFIF_MAJOR || errors_.msg_code == JWRN_NOT_SEQUENTIAL;
    const int stray = errors_.msg_parm.i[0];
    if (jpeg_.input_scan_number == 0 || stray <= kMostStrayBytes) return true;
    // More stray bytes are accepted if they are padding. Otherwise, damage has made a scan seem to
    // end early. libjpeg's position is at the start of the next marker, or in the bytes before it.
    const ByteView rest = file_.last(std::min(jpeg_.src->bytes_in_buffer, file_.size()));
    const size_t marker = file_.size() - rest.size() + AsText(rest).find('\xff');
    const size_t count = stray - kMostStrayBytes;
    return marker >= count && marker <= file_.size() &&
           std::ranges::all_of(file_.subspan(marker - count, count), std::logical_not());
  }

  [[noreturn]] void Explain() {
    Require(jpeg_.input_scan_number <= kMostScans, "the JPEG has more than the limit of {} scans",
            kMostScans);
    Require(errors_.msg_code != JWRN_JPEG_EOF, "the image is cut short");
    char message[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message);
    Fail(ErrorKind::kInput, "the JPEG cannot be decoded: {}", message);
  }

  void KeepExif() {
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const ByteView data(marker->data, marker->data_length);
      if (result_.exif.empty() && AsText(data).starts_with(kExifMark)) result_.exif = ToBytes(data);
    }
  }

  void AppendRow() {
    Bytes& pixels = result_.image.pixels;
    if (jpeg_.out_color_space == JCS_RGB) {
      pixels.insert(pixels.end(), row_.begin(), row_.end());
      return;
    }
    // Photoshop stores CMYK inverted, so 255 means no ink.
    for (size_t at = 0; at < row_.size(); at += 4) {
      for (int channel = 0; channel < Image::kChannels; ++channel)
        pixels.push_back((row_[at + channel] * row_[at + 3] + 127) / 255);
    }
  }

  ByteView file_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf failed_{};
  Bytes row_;
  StoredImage result_{};
};

}  // namespace

StoredImage DecodeJpeg(ByteView file, int64_t most_pixels) {
  return JpegDecoder(file).Run(most_pixels);
}

}  // namespace rocket::cli
