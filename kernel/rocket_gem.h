/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_GEM_H
#define ROCKET_GEM_H

#include "rocket_bo.h"

struct drm_gem_object *rocket_gem_create_object(struct drm_device *drm, size_t size);
struct rocket_mapping *rocket_gem_find_mapping(struct drm_file *file, u32 handle);

/* The buffer must be mapped and not imported. These do no cache maintenance. */
void rocket_bo_read(struct rocket_bo *bo, size_t offset, void *to, size_t size);
void rocket_bo_write(struct rocket_bo *bo, size_t offset, const void *from, size_t size);

int rocket_ioctl_create_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_query_bo(struct drm_device *drm, void *data, struct drm_file *file);

#endif
