/* SPDX-License-Identifier: MIT */
/*
 * camera MODEL DEVICE FRAMES: prints the best class of each frame from a V4L2 camera. The NPU reads
 * the camera's own buffers, which this program never maps. The model takes uint8 RGB as 1xHxWx3.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <poll.h>
#include <rocket_npu.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { MOST_BUFFERS = 8, CAPTURE = V4L2_BUF_TYPE_VIDEO_CAPTURE };

static void require(int ok, const char* message) {
  if (ok) return;
  fprintf(stderr, "camera: %s\n", message);
  exit(1);
}

static void check(rocket_status status) { require(status == ROCKET_OK, rocket_last_error()); }

static void control(int camera, unsigned long request, void* argument) {
  const int result = ioctl(camera, request, argument);
  require(result == 0, strerror(errno));
}

/* Asks for frames of the model's size. Of a larger frame, the model gets the top left corner. */
static struct v4l2_pix_format set_format(int camera, const rocket_tensor* image) {
  require(image->type == ROCKET_UINT8 && image->rank == 4 && image->shape[3] == 3,
          "the model does not take uint8 RGB");
  const unsigned height = image->shape[1], width = image->shape[2];
  struct v4l2_format format = {
      .type = CAPTURE,
      .fmt.pix = {.width = width, .height = height, .pixelformat = V4L2_PIX_FMT_RGB24}};
  control(camera, VIDIOC_S_FMT, &format);
  const struct v4l2_pix_format given = format.fmt.pix;
  require(given.pixelformat == V4L2_PIX_FMT_RGB24 && given.width >= width && given.height >= height,
          "the camera has no RGB frames of that size");
  return given;
}

/* Gives one of the camera's buffers to the session, and then to the camera to be filled. */
static rocket_buffer* share(int camera, unsigned index, rocket_session* session,
                            rocket_dmabuf frame) {
  struct v4l2_exportbuffer exported = {.type = CAPTURE, .index = index, .flags = O_CLOEXEC};
  control(camera, VIDIOC_EXPBUF, &exported);
  frame.fd = exported.fd;
  rocket_buffer* buffer;
  check(rocket_session_import_input(session, 0, &frame, &buffer));
  close(exported.fd);
  struct v4l2_buffer empty = {.type = CAPTURE, .memory = V4L2_MEMORY_MMAP, .index = index};
  control(camera, VIDIOC_QBUF, &empty);
  return buffer;
}

static void print_best_class(const rocket_session* session) {
  const rocket_tensor* output = rocket_model_output(rocket_session_model(session), 0);
  require(output->type == ROCKET_UINT8, "the model does not give uint8 scores");
  unsigned char* scores = malloc(output->bytes);
  check(rocket_session_get_output(session, 0, scores, output->bytes));
  size_t best = 0;
  for (size_t i = 0; i < output->bytes; ++i) best = scores[i] > scores[best] ? i : best;
  printf("class %zu, score %d\n", best, scores[best]);
  free(scores);
}

int main(int argc, char** argv) {
  require(argc == 4, "usage: camera MODEL DEVICE FRAMES");
  rocket_session* session;
  check(rocket_session_open(argv[1], NULL, ROCKET_ANY_CORE, &session));
  const rocket_tensor* image = rocket_model_input(rocket_session_model(session), 0);
  const int camera = open(argv[2], O_RDWR | O_CLOEXEC);
  require(camera >= 0, strerror(errno));
  const struct v4l2_pix_format format = set_format(camera, image);

  struct v4l2_requestbuffers request = {.count = 3, .type = CAPTURE, .memory = V4L2_MEMORY_MMAP};
  control(camera, VIDIOC_REQBUFS, &request);
  require(request.count > 0 && request.count <= MOST_BUFFERS, "the camera wants too many buffers");
  const rocket_dmabuf frame = {
      .size = sizeof(frame), .rows = image->shape[1], .row_stride = format.bytesperline};
  rocket_buffer* buffers[MOST_BUFFERS];
  for (unsigned i = 0; i < request.count; ++i) buffers[i] = share(camera, i, session, frame);
  const char* why = rocket_buffer_why_copied(buffers[0]);
  if (why) fprintf(stderr, "camera: the CPU copies each frame: %s\n", why);

  int type = CAPTURE;
  control(camera, VIDIOC_STREAMON, &type);
  for (int count = atoi(argv[3]); count > 0; --count) {
    struct v4l2_buffer filled = {.type = CAPTURE, .memory = V4L2_MEMORY_MMAP};
    control(camera, VIDIOC_DQBUF, &filled);
    check(rocket_session_bind(session, buffers[filled.index]));
    struct pollfd ended = {.events = POLLIN};
    check(rocket_session_start(session, -1, &ended.fd));
    /* A real program would poll this together with its other descriptors. */
    poll(&ended, 1, -1);
    close(ended.fd);
    check(rocket_session_wait(session));
    control(camera, VIDIOC_QBUF, &filled);
    print_best_class(session);
  }
  rocket_session_close(session);
  close(camera);
  return 0;
}
