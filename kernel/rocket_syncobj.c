// SPDX-License-Identifier: GPL-2.0-only
/* The sync objects that a job waits for and signals. */

#include <linux/dma-fence-chain.h>

#include <drm/drm_syncobj.h>
#include <drm/gpu_scheduler.h>

#include "rocket_accel.h"
#include "rocket_syncobj.h"
#include "rocket_user.h"

/* The least stride is ABI: it stays as it is if the struct grows. */
#define ROCKET_SYNCOBJ_BYTES 16

/**
 * struct rocket_signal - One sync object to signal.
 * @syncobj: It.
 * @point: On its timeline, or 0.
 * @link: With a point, the timeline's new link, until that is added.
 */
struct rocket_signal {
	struct drm_syncobj *syncobj;
	u64 point;
	struct dma_fence_chain *link;
};

static int rocket_read_syncobj(struct drm_rocket_syncobj *sync, u64 array, u32 stride, u32 index)
{
	if (stride < ROCKET_SYNCOBJ_BYTES)
		return -EINVAL;

	return rocket_copy_extensible(sync, sizeof(*sync), array, stride, index) ?:
	       sync->reserved ? -EINVAL : 0;
}

static int rocket_add_wait(struct drm_sched_job *job, struct drm_file *file,
			   const struct drm_rocket_syncobj *sync)
{
	struct dma_fence *fence;

	return drm_syncobj_find_fence(file, sync->handle, sync->point, 0, &fence) ?:
	       drm_sched_job_add_dependency(job, fence);
}

static int rocket_add_signal(struct rocket_signals *signals, struct drm_file *file,
			     const struct drm_rocket_syncobj *sync)
{
	struct rocket_signal *signal = &signals->list[signals->count];

	signal->syncobj = drm_syncobj_find(file, sync->handle);
	if (!signal->syncobj)
		return -ENOENT;

	signals->count++;
	signal->point = sync->point;
	if (!sync->point)
		return 0;

	signal->link = dma_fence_chain_alloc();
	return signal->link ? 0 : -ENOMEM;
}

int rocket_read_syncobjs(struct rocket_signals *signals, struct drm_sched_job *job,
			 struct drm_file *file, const struct drm_rocket_run_cmdbuf *args)
{
	u32 stride = args->syncobj_struct_size;
	struct drm_rocket_syncobj sync;
	int ret = 0;

	if (args->in_syncobj_count > DRM_ROCKET_MAX_SYNCOBJS ||
	    args->out_syncobj_count > DRM_ROCKET_MAX_SYNCOBJS)
		return -EINVAL;

	signals->list = kcalloc(args->out_syncobj_count, sizeof(*signals->list), ROCKET_GFP_CLIENT);
	if (!signals->list)
		return -ENOMEM;

	for (u32 i = 0; !ret && i < args->in_syncobj_count; i++)
		ret = rocket_read_syncobj(&sync, args->in_syncobjs, stride, i) ?:
		      rocket_add_wait(job, file, &sync);

	for (u32 i = 0; !ret && i < args->out_syncobj_count; i++)
		ret = rocket_read_syncobj(&sync, args->out_syncobjs, stride, i) ?:
		      rocket_add_signal(signals, file, &sync);

	return ret;
}

void rocket_signals_publish(struct rocket_signals *signals, struct dma_fence *fence)
{
	for (u32 i = 0; i < signals->count; i++) {
		struct rocket_signal *signal = &signals->list[i];

		if (signal->point)
			drm_syncobj_add_point(signal->syncobj, signal->link, fence, signal->point);
		else
			drm_syncobj_replace_fence(signal->syncobj, fence);

		signal->link = NULL;
	}
}

void rocket_signals_free(struct rocket_signals *signals)
{
	for (u32 i = 0; i < signals->count; i++) {
		dma_fence_chain_free(signals->list[i].link);
		drm_syncobj_put(signals->list[i].syncobj);
	}
	kfree(signals->list);
}
