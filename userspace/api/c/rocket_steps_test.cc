// SPDX-License-Identifier: MIT
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include "userspace/api/c/rocket_npu_cxx.h"
#include "userspace/base/file.h"
#include "userspace/base/random.h"
#include "userspace/frontends/tflite/writer.h"
#include "userspace/ir/synthetic.h"
#include "userspace/runtime/testing.h"

namespace rocket {
namespace {

// A model of one convolution over an image, and a file that stands for a dma-buf.
class Camera {
 public:
  Camera(DataType type, const Shape& shape, int zero_point, const char* device = "sim")
      : graph_(GraphOf(type, shape, zero_point)), session_(Open(device)) {}

  rocket_session* session() const { return session_.get(); }
  size_t row_bytes() const { return graph_.tensors[graph_.inputs[0]].width() * size_t{3}; }

  // Puts a new frame into the file, with noise between its rows, and returns the output for it.
  Bytes Fill(const rocket_dmabuf& place, int seed) {
    const Bytes image = NoiseInputs(graph_, seed)[0];
    Bytes frame(place.offset + (place.rows - 1) * place.row_stride + row_bytes(), seed);
    for (size_t row = 0; row < place.rows; ++row)
      std::copy_n(&image[row * row_bytes()], row_bytes(),
                  &frame[place.offset + row * place.row_stride]);
    EXPECT_EQ(pwrite(place.fd, frame.data(), frame.size(), 0), std::ssize(frame));
    return session_.Run({{image.data(), image.size()}})[0];
  }

  Bytes Output() const {
    Bytes output(rocket_session_output_size(session(), 0));
    rocket_npu::Check(rocket_session_get_output(session(), 0, output.data(), output.size()));
    return output;
  }

  const FileDescriptor file{memfd_create("frame", 0)};

 private:
  static Graph GraphOf(DataType type, const Shape& shape, int zero_point) {
    return SyntheticNetwork(1, type, shape, zero_point)
        .Convolve({.channels = 32, .window = SquareWindow(3, 2)})
        .graph();
  }
  rocket_npu::Model Open(const char* device) const {
    const Bytes model = WriteTflite(graph_);
    return rocket_npu::Model::FromMemory(model.data(), model.size(), {.device = device});
  }

  Graph graph_;
  rocket_npu::Session session_;
};

// Runs two frames from a file, and returns why the CPU copies them.
std::string RunFrames(Camera& camera, size_t rows, size_t offset, size_t gap) {
  const rocket_dmabuf place{sizeof(place), camera.file.get(), offset, rows,
                            camera.row_bytes() + gap};
  camera.Fill(place, 1);
  rocket_buffer* buffer = nullptr;
  rocket_npu::Check(rocket_session_import_input(camera.session(), 0, &place, &buffer));
  rocket_npu::Check(rocket_session_bind(camera.session(), buffer));
  for (const int seed : {2, 3}) {
    const Bytes expected = camera.Fill(place, seed);
    rocket_npu::Check(rocket_session_run(camera.session()));
    EXPECT_EQ(camera.Output(), expected);
  }
  const char* const why = rocket_buffer_why_copied(buffer);
  return why == nullptr ? "" : why;
}

TEST(DmaBuf, TheNpuReadsAnyAlignedPlacingOfAPackedImage) {
  Random random(1);
  for (int i = 0; i < 60; ++i) {
    const DataType type = i % 4 < 2 ? DataType::kUint8 : DataType::kInt8;
    const int zero_point = i % 2 * 128;
    const int height = 2 * random.Between(24, 120), width = 32 * random.Between(2, 8);
    const size_t offset = 16 * random.Between(0, 9),
                 gap = i % 3 == 0 ? 0 : 16 * random.Between(1, 400);
    SCOPED_TRACE(fmt::format("case {}: {}x{} at {}, gap {}", i, height, width, offset, gap));
    Camera camera(type, {1, height, width, 3}, zero_point);
    EXPECT_EQ(RunFrames(camera, height, offset, gap), "");
  }
}

TEST(DmaBuf, TheCpuCopiesWhatTheNpuCannotRead) {
  const auto why = [](int width, size_t offset, size_t gap, const char* device) {
    Camera camera(DataType::kUint8, {1, 64, width, 3}, 128, device);
    return RunFrames(camera, 64, offset, gap);
  };
  EXPECT_THAT(why(64, 3, 0, "sim"), testing::HasSubstr("multiples of 16"));
  EXPECT_THAT(why(64, 0, 5, "sim"), testing::HasSubstr("multiples of 16"));
  EXPECT_THAT(why(50, 0, 10, "sim"), testing::HasSubstr("packed image"));
  EXPECT_THAT(why(64, 0, 0, "cpu"), testing::HasSubstr("packed image"));
  EXPECT_THAT(why(64, 0, 0, "sim:broken=table"), testing::HasSubstr("cannot rearrange"));
  EXPECT_EQ(why(64, 0, 16, "sim:broken=none"), "");
}

TEST(DmaBuf, AnOutputKeepsWhatLiesBetweenItsRows) {
  Camera camera(DataType::kUint8, {1, 4, 4, 3}, 0);
  const FileDescriptor results(memfd_create("results", 0));
  Bytes file(3 + 70 + 64, 0xee);
  ASSERT_EQ(write(results.get(), file.data(), file.size()), std::ssize(file));
  const rocket_dmabuf place{sizeof(place), results.get(), 3, 2, 70};
  rocket_buffer* buffer = nullptr;
  ASSERT_EQ(rocket_session_import_output(camera.session(), 0, &place, &buffer), ROCKET_OK);
  ASSERT_EQ(rocket_session_bind(camera.session(), buffer), ROCKET_OK);
  RunFrames(camera, 4, 0, 0);
  const Bytes output = camera.Output();
  std::copy_n(&output[0], 64, &file[3]);
  std::copy_n(&output[64], 64, &file[73]);
  EXPECT_EQ(ReadFile(fmt::format("/proc/self/fd/{}", results.get())), file);
}

TEST(DmaBuf, NamesEachMisuse) {
  Camera camera(DataType::kUint8, {1, 4, 4, 3}, 0), other(DataType::kUint8, {1, 4, 4, 3}, 0);
  const int fd = camera.file.get();
  const rocket_dmabuf good{sizeof(good), fd, 0, 4, 12};
  camera.Fill(good, 1);
  rocket_buffer* buffer = nullptr;
  for (const auto& [place, message] : std::vector<std::pair<rocket_dmabuf, const char*>>{
           {{sizeof(good), -1}, "cannot be used"},
           {{sizeof(good), fd, 1}, "do not fit"},
           {{sizeof(good), fd, SIZE_MAX}, "do not fit"},
           {{sizeof(good), fd, 0, 4, SIZE_MAX / 3 + 1}, "do not fit"},
           {{sizeof(good), fd, 0, 4, 11}, "more than the stride"},
           {{sizeof(good), fd, 0, 5}, "cannot be cut"},
           {{sizeof(good), fd, 0, 0, 12}, "count of rows"}}) {
    EXPECT_EQ(rocket_session_import_input(camera.session(), 0, &place, &buffer),
              ROCKET_ERROR_INPUT);
    EXPECT_THAT(rocket_last_error(), testing::HasSubstr(message));
  }
  ASSERT_EQ(rocket_session_import_input(camera.session(), 0, &good, &buffer), ROCKET_OK);
  EXPECT_EQ(rocket_session_bind(other.session(), buffer), ROCKET_ERROR_INPUT);
  ASSERT_EQ(rocket_session_bind(camera.session(), buffer), ROCKET_OK);
  ASSERT_EQ(rocket_session_release(camera.session(), buffer), ROCKET_OK);
  EXPECT_EQ(rocket_session_run(camera.session()), ROCKET_ERROR_INPUT);
  EXPECT_STREQ(rocket_last_error(), "input 0 was not set");
}

TEST(Fences, ARunReadsItsFrameOnlyAfterTheFence) {
  Camera camera(DataType::kUint8, {1, 64, 64, 3}, 0);
  RunFrames(camera, 64, 0, 0);
  const FileDescriptor drawn(eventfd(0, 0)), never(eventfd(0, 0));
  pollfd ended{-1, POLLIN};
  ASSERT_EQ(rocket_session_start(camera.session(), drawn.get(), &ended.fd), ROCKET_OK);
  const FileDescriptor fence(ended.fd);
  EXPECT_EQ(poll(&ended, 1, 20), 0);
  EXPECT_EQ(rocket_session_run(camera.session()), ROCKET_ERROR_INPUT);
  const Bytes expected = camera.Fill({0, camera.file.get(), 0, 64, camera.row_bytes()}, 9);
  eventfd_write(drawn.get(), 1);
  EXPECT_EQ(poll(&ended, 1, -1), 1);
  ASSERT_EQ(rocket_session_wait(camera.session()), ROCKET_OK);
  EXPECT_EQ(camera.Output(), expected);
  EXPECT_EQ(rocket_session_wait(camera.session()), ROCKET_ERROR_INPUT);
  // Closing the session must not wait for this one.
  EXPECT_EQ(rocket_session_start(camera.session(), never.get(), nullptr), ROCKET_OK);
}

}  // namespace
}  // namespace rocket
