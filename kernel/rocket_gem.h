/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_GEM_H
#define ROCKET_GEM_H

#include <drm/drm_gem_shmem_helper.h>

struct drm_file;

/**
 * struct rocket_bo - A buffer.
 * @shmem: The GEM object. It comes first, because the helper frees it.
 * @lock: Protects @mappings.
 * @mappings: One for each file that has it.
 */
struct rocket_bo {
	struct drm_gem_shmem_object shmem;
	spinlock_t lock; /* See above. */
	struct list_head mappings;
};

static inline struct rocket_bo *to_rocket_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct rocket_bo, shmem.base);
}

/* Whether it is another driver's, so that we have no pages for it. */
static inline bool rocket_bo_is_foreign(const struct rocket_bo *bo)
{
	return bo->shmem.base.import_attach;
}

struct drm_gem_object *rocket_gem_create_object(struct drm_device *drm, size_t size);
struct rocket_mapping *rocket_gem_find_mapping(struct drm_file *file, u32 handle);

/* For a buffer of ours that is mapped. They maintain no cache. */
void rocket_bo_read(struct rocket_bo *bo, size_t offset, void *to, size_t size);
void rocket_bo_write(struct rocket_bo *bo, size_t offset, const void *from, size_t size);

int rocket_ioctl_create_bo(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_query_bo(struct drm_device *drm, void *data, struct drm_file *file);

#endif
