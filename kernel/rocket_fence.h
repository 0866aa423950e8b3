/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_FENCE_H
#define ROCKET_FENCE_H

#include <linux/dma-fence.h>

#include "rocket_client.h"

/**
 * struct rocket_fence - A job's hardware fence, which signals when it ends or fails to start.
 * @base: The fence. It must come first, because dma_fence_free() frees it.
 * @lock: The fence's lock.
 * @client: A reference to the job's client. The scheduler's fence holds this fence, and
 *	reads the name of a scheduler inside @client for as long as it exists.
 * @report: The job's result. Its output fields are final once the fence has signalled.
 */
struct rocket_fence {
	struct dma_fence base;
	spinlock_t lock; /* See above. */
	struct rocket_client *client;
	struct drm_rocket_report_job report;
};

/* @fence must be zeroed memory from kmalloc(). */
void rocket_fence_init(struct rocket_fence *fence, struct rocket_client *client, u64 context,
		       u64 seqno);
struct rocket_job_record rocket_job_record_get(struct dma_fence *finished,
					       struct rocket_fence *hw_fence);
void rocket_job_record_put(struct rocket_job_record *record);

int rocket_ioctl_wait_job(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_report_job(struct drm_device *drm, void *data, struct drm_file *file);

#endif
