// SPDX-License-Identifier: GPL-2.0-only
/* Cache maintenance for buffers and ranges of them. The NPU is not cache-coherent. */

#include <linux/dma-buf.h>
#include <linux/dma-mapping.h>
#include <linux/dma-resv.h>

#include <drm/drm_device.h>

#include "rocket_accel.h"
#include "rocket_cache.h"
#include "rocket_client.h"
#include "rocket_compat.h"
#include "rocket_gem.h"
#include "rocket_trace.h"
#include "rocket_user.h"
#include "rocket_vm.h"

/* The minimum strides are ABI, and must not change if the structs grow. */
#define ROCKET_MIN_RANGE_STRIDE 16
#define ROCKET_MIN_SYNC_STRIDE 32

/*
 * Returns the number of bytes synced. The ranges ascend, so one pass over the
 * scatterlist serves them all.
 */
static u64 rocket_sync_pages(struct rocket_bo *bo, const struct drm_rocket_range *ranges,
			     u32 count, bool to_cpu)
{
	struct scatterlist *sg = bo->shmem.sgt->sgl;
	struct device *dev = bo->shmem.base.dev->dev;
	u64 sg_start = 0, total = 0;

	for (u32 i = 0; i < count; i++) {
		u64 end = ranges[i].offset + ranges[i].size, size;

		for (u64 at = ranges[i].offset; at < end; at += size) {
			dma_addr_t address;

			while (at >= sg_start + sg_dma_len(sg)) {
				sg_start += sg_dma_len(sg);
				sg = sg_next(sg);
			}
			address = sg_dma_address(sg) + (at - sg_start);
			size = min(end, sg_start + sg_dma_len(sg)) - at;

			trace_rocket_cache_sync(at, address, size, to_cpu);
			if (to_cpu)
				dma_sync_single_for_cpu(dev, address, size, DMA_BIDIRECTIONAL);
			else
				dma_sync_single_for_device(dev, address, size, DMA_BIDIRECTIONAL);
			total += size;
		}
	}
	return total;
}

/* This waits for readers too, because the CPU may be about to overwrite a job's input. */
static int rocket_wait_for_jobs(struct drm_gem_object *obj, s64 deadline_ns)
{
	long timeout = drm_timeout_abs_to_jiffies(deadline_ns);

	return rocket_wait_result(dma_resv_wait_timeout(obj->resv, DMA_RESV_USAGE_READ, true,
							timeout), timeout);
}

/*
 * Syncs the ranges, or the whole buffer if there are none. With @deadline_ns it waits
 * for the buffer's jobs and syncs for the CPU. Without it, it syncs for the NPU.
 */
static int rocket_sync(struct drm_file *file, u32 handle, const struct drm_rocket_range *ranges,
		       u32 count, const s64 *deadline_ns)
{
	struct rocket_mapping *mapping = rocket_gem_find_mapping(file, handle);
	struct drm_rocket_range whole = {};
	struct drm_gem_object *obj;
	int ret = 0;

	if (!mapping)
		return -ENOENT;

	obj = &mapping->bo->shmem.base;
	if (!count) {
		whole.size = obj->size;
		ranges = &whole;
		count = 1;
	}

	if (ranges[count - 1].offset + ranges[count - 1].size > obj->size)
		ret = rocket_reject(file, -EINVAL, "a range ends past the buffer's %zu bytes",
				    obj->size);
	else if (deadline_ns)
		ret = rocket_wait_for_jobs(obj, *deadline_ns);
	if (ret)
		goto put;

	atomic64_inc(&to_rocket_client(file)->sync_calls);
	if (!rocket_bo_is_imported(mapping->bo))
		atomic64_add(rocket_sync_pages(mapping->bo, ranges, count, deadline_ns),
			     &to_rocket_client(file)->synced_bytes);
	else if (deadline_ns)
		ret = dma_buf_begin_cpu_access(obj->import_attach->dmabuf, DMA_BIDIRECTIONAL);
	else
		ret = dma_buf_end_cpu_access(obj->import_attach->dmabuf, DMA_BIDIRECTIONAL);
put:
	rocket_mapping_put(mapping);
	return ret;
}

int rocket_ioctl_prep_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_prep_bo *args = data;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	return rocket_sync(file, args->handle, NULL, 0, &args->timeout_ns);
}

int rocket_ioctl_fini_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_fini_bo *args = data;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	return rocket_sync(file, args->handle, NULL, 0, NULL);
}

int rocket_ioctl_sync_bo(struct drm_device *drm, void *data, struct drm_file *file)
{
	const struct drm_rocket_sync_bo *args = data;
	struct drm_rocket_range *ranges __free(kvfree) = NULL;
	bool to_cpu = args->flags == DRM_ROCKET_SYNC_TO_CPU;
	u64 end = 0;

	if (!to_cpu && args->flags != DRM_ROCKET_SYNC_TO_NPU)
		return rocket_reject(file, -EINVAL, "flags %#x are not one direction", args->flags);
	if (!to_cpu && args->timeout_ns)
		return rocket_reject(file, -EINVAL, "a sync to the NPU takes no timeout");
	if (!args->range_count || args->range_count > DRM_ROCKET_MAX_RANGES)
		return rocket_reject(file, -EINVAL, "invalid range_count %u", args->range_count);
	if (args->range_struct_size < ROCKET_MIN_RANGE_STRIDE)
		return rocket_reject(file, -EINVAL, "range_struct_size is too small");

	ranges = kvmalloc_array(args->range_count, sizeof(*ranges), ROCKET_GFP_CLIENT);
	if (!ranges)
		return -ENOMEM;

	for (u32 i = 0; i < args->range_count; i++) {
		int ret = rocket_copy_extensible(file, &ranges[i], sizeof(*ranges), args->ranges,
						 args->range_struct_size, i);

		if (ret)
			return ret;
		if (!ranges[i].size || ranges[i].offset < end ||
		    check_add_overflow(ranges[i].offset, ranges[i].size, &end))
			return rocket_reject(file, -EINVAL, "range %u is empty, unordered or wraps",
					     i);
	}

	return rocket_sync(file, args->handle, ranges, args->range_count,
			   to_cpu ? &args->timeout_ns : NULL);
}

int rocket_sync_list(struct drm_file *file, u64 syncs, u32 count, u32 stride)
{
	if (count > DRM_ROCKET_MAX_REPORT_SYNCS)
		return rocket_reject(file, -EINVAL, "invalid sync_count %u", count);
	if (count && stride < ROCKET_MIN_SYNC_STRIDE)
		return rocket_reject(file, -EINVAL, "sync_struct_size is too small");

	for (u32 i = 0; i < count; i++) {
		struct drm_rocket_sync_bo sync;
		int ret = rocket_copy_extensible(file, &sync, sizeof(sync), syncs, stride, i) ?:
			  rocket_ioctl_sync_bo(file->minor->dev, &sync, file);

		if (ret)
			return ret;
	}
	return 0;
}
