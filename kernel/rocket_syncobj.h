/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_SYNCOBJ_H
#define ROCKET_SYNCOBJ_H

#include <linux/types.h>

struct dma_fence;
struct drm_file;
struct drm_rocket_run_cmdbuf;
struct drm_sched_job;

/**
 * struct rocket_signals - The sync objects that are to get a job's fence.
 * @list: Each, with all that it takes to give it the fence.
 * @count: How many of @list are filled in.
 */
struct rocket_signals {
	struct rocket_signal *list;
	u32 count;
};

int rocket_read_syncobjs(struct rocket_signals *signals, struct drm_sched_job *job,
			 struct drm_file *file, const struct drm_rocket_run_cmdbuf *args);
void rocket_signals_publish(struct rocket_signals *signals, struct dma_fence *fence);
void rocket_signals_free(struct rocket_signals *signals);

#endif
