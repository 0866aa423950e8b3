// SPDX-License-Identifier: GPL-2.0-only
/* Buffers: shmem pages, pinned, cached for the CPU, and mapped in their file's address space. */

#include <linux/dma-mapping.h>
#include <linux/dma-resv.h>

#include <drm/drm_device.h>
#include <drm/drm_gem_shmem_helper.h>
#include <drm/drm_utils.h>

#include "rocket_accel.h"
#include "rocket_file.h"
#include "rocket_gem.h"
#include "rocket_vm.h"

/**
 * struct rocket_bo - A buffer.
 * @shmem: The GEM object. It comes first, because the helper frees it.
 * @vm: The address space that maps it; NULL until one does.
 * @range: Its addresses there.
 */
struct rocket_bo {
	struct drm_gem_shmem_object shmem;
	struct rocket_vm *vm;
	struct drm_mm_node range;
};

static struct rocket_bo *to_rocket_bo(struct drm_gem_object *obj)
{
	return container_of(obj, struct rocket_bo, shmem.base);
}

static void rocket_bo_free(struct drm_gem_object *obj)
{
	struct rocket_bo *bo = to_rocket_bo(obj);

	/* A job that did not list the buffer may still use it: unmap before the pages go. */
	if (bo->vm) {
		rocket_vm_unmap(bo->vm, &bo->range);
		rocket_vm_unreserve(bo->vm, &bo->range);
		rocket_vm_put(bo->vm);
	}
	drm_gem_shmem_free(&bo->shmem);
}

static const struct drm_gem_object_funcs rocket_bo_funcs = {
	.free = rocket_bo_free,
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
	struct rocket_bo *bo = kzalloc(sizeof(*bo), GFP_KERNEL);

	if (!bo)
		return ERR_PTR(-ENOMEM);

	bo->shmem.base.funcs = &rocket_bo_funcs;
	return &bo->shmem.base;
}

/* Addresses come before pages, so that a request too large to map pins nothing. */
static int rocket_bo_map(struct rocket_bo *bo, struct rocket_vm *vm)
{
	struct sg_table *pages;
	int ret;

	ret = rocket_vm_reserve(vm, &bo->range, bo->shmem.base.size);
	if (ret)
		return ret;

	pages = drm_gem_shmem_get_pages_sgt(&bo->shmem);
	ret = IS_ERR(pages) ? PTR_ERR(pages) : rocket_vm_map(vm, &bo->range, pages);
	if (ret) {
		rocket_vm_unreserve(vm, &bo->range);
		return ret;
	}

	bo->vm = rocket_vm_get(vm);
	return 0;
}

int rocket_ioctl_create_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_create_bo *args = data;
	struct drm_gem_shmem_object *shmem;
	struct rocket_bo *bo;
	int ret;

	if (!args->size)
		return -EINVAL;

	shmem = drm_gem_shmem_create(drm, args->size);
	if (IS_ERR(shmem))
		return PTR_ERR(shmem);

	bo = to_rocket_bo(&shmem->base);
	ret = rocket_bo_map(bo, to_rocket_file(file)->vm);
	if (!ret) {
		args->dma_address = bo->range.start;
		args->offset = drm_vma_node_offset_addr(&shmem->base.vma_node);
		/* Last: from here on, other threads can use the buffer. */
		ret = drm_gem_handle_create(file, &shmem->base, &args->handle);
	}

	drm_gem_object_put(&shmem->base);
	return ret;
}

int rocket_ioctl_prep_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_prep_bo *args = data;
	long timeout = drm_timeout_abs_to_jiffies(args->timeout_ns);
	struct drm_gem_object *obj;
	int ret;

	if (args->reserved)
		return -EINVAL;

	obj = drm_gem_object_lookup(file, args->handle);
	if (!obj)
		return -ENOENT;

	/* Readers too: the CPU may be about to overwrite a job's input. */
	ret = rocket_wait_result(dma_resv_wait_timeout(obj->resv, DMA_RESV_USAGE_READ, true,
						       timeout), timeout);
	if (!ret)
		dma_sync_sgtable_for_cpu(drm->dev, to_rocket_bo(obj)->shmem.sgt, DMA_BIDIRECTIONAL);

	drm_gem_object_put(obj);
	return ret;
}

int rocket_ioctl_fini_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_fini_bo *args = data;
	struct drm_gem_object *obj;

	if (args->reserved)
		return -EINVAL;

	obj = drm_gem_object_lookup(file, args->handle);
	if (!obj)
		return -ENOENT;

	dma_sync_sgtable_for_device(drm->dev, to_rocket_bo(obj)->shmem.sgt, DMA_BIDIRECTIONAL);
	drm_gem_object_put(obj);
	return 0;
}
