/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CACHE_H
#define ROCKET_CACHE_H

struct drm_device;
struct drm_file;

int rocket_ioctl_prep_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_fini_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_sync_bo(struct drm_device *drm, void *data, struct drm_file *file);

#endif
