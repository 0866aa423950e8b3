/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_BO_H
#define ROCKET_BO_H

#include <drm/drm_gem_shmem_helper.h>

/**
 * struct rocket_bo - A buffer object.
 * @shmem: The GEM object. It must come first, because the shmem helper frees it.
 * @lock: Protects @mappings.
 * @mappings: The buffer's mappings, one for each file that uses it.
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

/* Returns whether another driver exported the buffer, in which case we have no pages for it. */
static inline bool rocket_bo_is_imported(const struct rocket_bo *bo)
{
	return bo->shmem.base.import_attach;
}

#endif
