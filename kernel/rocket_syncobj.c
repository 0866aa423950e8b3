// SPDX-License-Identifier: GPL-2.0-only
/* The sync objects that a job waits for and signals. */

#include <linux/dma-fence-chain.h>

#include <drm/drm_syncobj.h>
#include <drm/gpu_scheduler.h>

#include "rocket_accel.h"
#include "rocket_syncobj.h"
#include "rocket_user.h"

/* The minimum stride is ABI, and must not change if the struct grows. */
#define ROCKET_MIN_SYNCOBJ_STRIDE 16

/**
 * struct rocket_out_sync - A sync object that gets a job's fence.
 * @syncobj: A reference to the sync object.
 * @point: The point on its timeline, or 0 for a binary sync object.
 * @chain: The preallocated timeline node for @point, until it is added.
 */
struct rocket_out_sync {
	struct drm_syncobj *syncobj;
	u64 point;
	struct dma_fence_chain *chain;
};

static int rocket_read_syncobj(struct drm_file *file, struct drm_rocket_syncobj *sync, u64 array,
			       u32 stride, u32 index)
{
	if (stride < ROCKET_MIN_SYNCOBJ_STRIDE)
		return rocket_reject(file, -EINVAL, "syncobj_struct_size is too small");

	return rocket_copy_extensible(file, sync, sizeof(*sync), array, stride, index) ?:
	       sync->reserved ? rocket_reject(file, -EINVAL, "reserved is not zero") : 0;
}

static int rocket_add_in_sync(struct drm_sched_job *job, struct drm_file *file,
			      const struct drm_rocket_syncobj *sync)
{
	struct dma_fence *fence;
	int ret = drm_syncobj_find_fence(file, sync->handle, sync->point, 0, &fence);

	if (ret)
		return rocket_reject(file, ret, "syncobj %u is unknown or has no fence",
				     sync->handle);

	return drm_sched_job_add_dependency(job, fence);
}

static int rocket_add_out_sync(struct rocket_out_syncs *outs, struct drm_file *file,
			       const struct drm_rocket_syncobj *sync)
{
	struct rocket_out_sync *out = &outs->list[outs->count];

	out->syncobj = drm_syncobj_find(file, sync->handle);
	if (!out->syncobj)
		return rocket_reject(file, -ENOENT, "syncobj %u is unknown", sync->handle);

	outs->count++;
	out->point = sync->point;
	if (!sync->point)
		return 0;

	out->chain = dma_fence_chain_alloc();
	return out->chain ? 0 : -ENOMEM;
}

int rocket_read_syncobjs(struct rocket_out_syncs *outs, struct drm_sched_job *job,
			 struct drm_file *file, const struct drm_rocket_run_cmdbuf *args)
{
	u32 stride = args->syncobj_struct_size;
	struct drm_rocket_syncobj sync;
	int ret = 0;

	if (args->in_syncobj_count > DRM_ROCKET_MAX_SYNCOBJS ||
	    args->out_syncobj_count > DRM_ROCKET_MAX_SYNCOBJS)
		return rocket_reject(file, -EINVAL, "too many syncobjs in a job's list");

	outs->list = kcalloc(args->out_syncobj_count, sizeof(*outs->list), ROCKET_GFP_CLIENT);
	if (!outs->list)
		return -ENOMEM;

	for (u32 i = 0; !ret && i < args->in_syncobj_count; i++)
		ret = rocket_read_syncobj(file, &sync, args->in_syncobjs, stride, i) ?:
		      rocket_add_in_sync(job, file, &sync);

	for (u32 i = 0; !ret && i < args->out_syncobj_count; i++)
		ret = rocket_read_syncobj(file, &sync, args->out_syncobjs, stride, i) ?:
		      rocket_add_out_sync(outs, file, &sync);

	return ret;
}

void rocket_out_syncs_install(struct rocket_out_syncs *outs, struct dma_fence *fence)
{
	for (u32 i = 0; i < outs->count; i++) {
		struct rocket_out_sync *out = &outs->list[i];

		if (out->point)
			drm_syncobj_add_point(out->syncobj, out->chain, fence, out->point);
		else
			drm_syncobj_replace_fence(out->syncobj, fence);

		out->chain = NULL;
	}
}

void rocket_out_syncs_free(struct rocket_out_syncs *outs)
{
	for (u32 i = 0; i < outs->count; i++) {
		dma_fence_chain_free(outs->list[i].chain);
		drm_syncobj_put(outs->list[i].syncobj);
	}
	kfree(outs->list);
}
