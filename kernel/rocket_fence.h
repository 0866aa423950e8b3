/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_FENCE_H
#define ROCKET_FENCE_H

#include <linux/dma-fence.h>

#include "rocket_client.h"

/**
 * struct rocket_fence - Signals when a job has left the NPU, or never will reach it.
 * @base: The fence. It comes first, because the core frees it.
 * @lock: The fence's lock.
 * @client: Whose job it is. The scheduler's fence holds this one, and reads the
 *	name of a scheduler that lies in @client, for as long as anyone keeps it.
 * @report: Its "out" fields, which are final once it has signalled.
 */
struct rocket_fence {
	struct dma_fence base;
	spinlock_t lock; /* See above. */
	struct rocket_client *client;
	struct drm_rocket_report_job report;
};

/* @fence is zeroed memory from kmalloc. */
void rocket_fence_init(struct rocket_fence *fence, struct rocket_client *client, u64 context,
		       u64 seqno);
struct rocket_outcome rocket_outcome_get(struct dma_fence *finished, struct rocket_fence *run);
void rocket_outcome_put(struct rocket_outcome *outcome);

int rocket_ioctl_wait_job(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_report_job(struct drm_device *drm, void *data, struct drm_file *file);

#endif
