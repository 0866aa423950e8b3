/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CACHE_H
#define ROCKET_CACHE_H

#include <linux/types.h>

struct drm_device;
struct drm_file;

int rocket_ioctl_prep_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_fini_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_sync_bo(struct drm_device *drm, void *data, struct drm_file *file);

/* Performs SYNC_BO for each element of a user array. */
int rocket_sync_list(struct drm_file *file, u64 syncs, u32 count, u32 stride);

#endif
