/* SPDX-License-Identifier: MIT */
/*
 * Preloaded into examples/camera.c. It switches vivid to the input that $INPUT names, tells if the
 * program maps a frame, and at the end saves one for comparison.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { VIDEO_MAJOR = 81 };

void* mmap(void* address, size_t size, int protection, int flags, int fd, off_t offset) {
  struct statfs system;
  struct stat file;
  if (fstatfs(fd, &system) == 0 && fstat(fd, &file) == 0 &&
      (system.f_type == DMA_BUF_MAGIC || major(file.st_rdev) == VIDEO_MAJOR))
    fputs("a frame was mapped\n", stderr);
  typeof(mmap)* real = dlsym(RTLD_NEXT, "mmap");
  return real(address, size, protection, flags, fd, offset);
}

__attribute__((constructor)) static void choose_input(void) {
  const int camera = open("/dev/video0", O_RDWR);
  int input = atoi(getenv("INPUT"));
  /* This control of vivid's leaves out the text that changes from frame to frame. */
  struct v4l2_control no_text = {.id = 0x00f0f001, .value = 2};
  if (ioctl(camera, VIDIOC_S_INPUT, &input) != 0 || ioctl(camera, VIDIOC_S_CTRL, &no_text) != 0)
    abort();
  close(camera);
}

/* The camera still has the format that the program has set. */
__attribute__((destructor)) static void save_frame(void) {
  const int camera = open("/dev/video0", O_RDWR);
  struct v4l2_format format = {.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
  if (ioctl(camera, VIDIOC_G_FMT, &format) != 0) abort();
  const size_t size = format.fmt.pix.sizeimage;
  char* const frame = malloc(size);
  if (read(camera, frame, size) != (ssize_t)size) abort();
  FILE* const file = fopen("frame", "w");
  fwrite(frame, size, 1, file);
  fclose(file);
  printf("stride %u\n", format.fmt.pix.bytesperline);
}
