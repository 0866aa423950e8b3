/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_SYNCOBJ_H
#define ROCKET_SYNCOBJ_H

#include <linux/types.h>

struct dma_fence;
struct drm_file;
struct drm_rocket_run_cmdbuf;
struct drm_sched_job;

/**
 * struct rocket_out_syncs - The sync objects that get a job's fence.
 * @list: The sync objects, prepared so that installing the fence cannot fail.
 * @count: How many of @list are filled in.
 */
struct rocket_out_syncs {
	struct rocket_out_sync *list;
	u32 count;
};

int rocket_read_syncobjs(struct rocket_out_syncs *outs, struct drm_sched_job *job,
			 struct drm_file *file, const struct drm_rocket_run_cmdbuf *args);
void rocket_out_syncs_install(struct rocket_out_syncs *outs, struct dma_fence *fence);
void rocket_out_syncs_free(struct rocket_out_syncs *outs);

#endif
