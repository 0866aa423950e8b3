// SPDX-License-Identifier: GPL-2.0-only
/*
 * GEM buffers. Each is either pinned shmem pages that the CPU caches, or a dma-buf of
 * another driver. Creating a handle maps the buffer into that file's address space.
 */

#include <linux/highmem.h>

#include <drm/drm_device.h>

#include "rocket_accel.h"
#include "rocket_client.h"
#include "rocket_compat.h"
#include "rocket_gem.h"
#include "rocket_user.h"
#include "rocket_vm.h"

static struct rocket_mapping *rocket_bo_map(struct drm_gem_object *obj, struct drm_file *file)
{
	struct rocket_mapping *map = rocket_vm_map(to_rocket_client(file)->vm, to_rocket_bo(obj));

	if (IS_ERR(map))
		return rocket_reject(file, map, "cannot map %zu bytes: %pe", obj->size, map);

	return map;
}

static int rocket_bo_open(struct drm_gem_object *obj, struct drm_file *file)
{
	return PTR_ERR_OR_ZERO(rocket_bo_map(obj, file));
}

static void rocket_bo_close(struct drm_gem_object *obj, struct drm_file *file)
{
	struct rocket_mapping *mapping;

	/* Drop the lookup's reference, and then the handle's. */
	mapping = rocket_vm_find_bo(to_rocket_client(file)->vm, to_rocket_bo(obj));
	rocket_mapping_put(mapping);
	rocket_mapping_put(mapping);
}

static enum drm_gem_object_status rocket_bo_status(struct drm_gem_object *obj)
{
	return DRM_GEM_OBJECT_RESIDENT;
}

static const struct drm_gem_object_funcs rocket_bo_funcs = {
	.free = drm_gem_shmem_object_free,
	.open = rocket_bo_open,
	.close = rocket_bo_close,
	.status = rocket_bo_status,
	.print_info = drm_gem_shmem_object_print_info,
	.pin = drm_gem_shmem_object_pin,
	.unpin = drm_gem_shmem_object_unpin,
	.get_sg_table = drm_gem_shmem_object_get_sg_table,
	.vmap = drm_gem_shmem_object_vmap,
	.vunmap = drm_gem_shmem_object_vunmap,
	.mmap = drm_gem_shmem_object_mmap,
	.vm_ops = &drm_gem_shmem_vm_ops,
};

struct drm_gem_object *rocket_gem_create_object(struct drm_device *drm, size_t size)
{
	struct rocket_bo *bo = kzalloc_obj(*bo, GFP_KERNEL_ACCOUNT);

	if (!bo)
		return ERR_PTR(-ENOMEM);

	bo->shmem.base.funcs = &rocket_bo_funcs;
	spin_lock_init(&bo->lock);
	INIT_LIST_HEAD(&bo->mappings);
	return &bo->shmem.base;
}

/* Returns a new reference, or NULL. */
struct rocket_mapping *rocket_gem_find_mapping(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *obj = drm_gem_object_lookup(file, handle);
	struct rocket_mapping *mapping = NULL;

	if (obj)
		mapping = rocket_vm_find_bo(to_rocket_client(file)->vm, to_rocket_bo(obj));

	drm_gem_object_put(obj);
	return mapping ?: rocket_reject(file, NULL, "no buffer has the handle %u", handle);
}

void rocket_bo_read(struct rocket_bo *bo, size_t offset, void *to, size_t size)
{
	for (size_t part; size; offset += part, to += part, size -= part) {
		part = min(size, PAGE_SIZE - offset_in_page(offset));
		memcpy_from_page(to, bo->shmem.pages[offset >> PAGE_SHIFT], offset_in_page(offset),
				 part);
	}
}

void rocket_bo_write(struct rocket_bo *bo, size_t offset, const void *from, size_t size)
{
	for (size_t part; size; offset += part, from += part, size -= part) {
		part = min(size, PAGE_SIZE - offset_in_page(offset));
		memcpy_to_page(bo->shmem.pages[offset >> PAGE_SHIFT], offset_in_page(offset), from,
			       part);
	}
}

int rocket_ioctl_create_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_create_bo *args = data;
	struct drm_gem_shmem_object *shmem;
	struct rocket_mapping *mapping;
	int ret;

	if (!args->size)
		return rocket_reject(file, -EINVAL, "size is zero");

	shmem = drm_gem_shmem_create(drm, args->size);
	if (IS_ERR(shmem))
		return PTR_ERR(shmem);

	mapping = rocket_bo_map(&shmem->base, file);
	ret = PTR_ERR_OR_ZERO(mapping);
	if (!ret) {
		args->dma_address = mapping->range.start;
		args->offset = drm_vma_node_offset_addr(&shmem->base.vma_node);
		/* The handle comes last, because other threads can use it at once. */
		ret = drm_gem_handle_create(file, &shmem->base, &args->handle);
		rocket_mapping_put(mapping);
	}

	drm_gem_object_put(&shmem->base);
	return ret;
}

int rocket_ioctl_query_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_query_bo *args = data;
	struct rocket_mapping *mapping;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	mapping = rocket_gem_find_mapping(file, args->handle);
	if (!mapping)
		return -ENOENT;

	args->size = mapping->range.size;
	args->dma_address = mapping->range.start;
	args->offset = drm_vma_node_offset_addr(&mapping->bo->shmem.base.vma_node);
	rocket_mapping_put(mapping);
	return 0;
}
