/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_GEM_H
#define ROCKET_GEM_H

#include <linux/types.h>

struct drm_device;
struct drm_file;

struct drm_gem_object *rocket_gem_create_object(struct drm_device *drm, size_t size);

int rocket_ioctl_create_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_prep_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_fini_bo(struct drm_device *drm, void *data, struct drm_file *file);

#endif
