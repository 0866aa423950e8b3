/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_SUBMIT_H
#define ROCKET_SUBMIT_H

struct drm_device;
struct drm_file;

int rocket_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_queue_job(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_run_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file);

#endif
