/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_FILE_H
#define ROCKET_FILE_H

#include <linux/mutex.h>

#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>

#include "rocket_accel.h"

struct rocket_job;

/**
 * struct rocket_outcome - What a file remembers of a job.
 * @finished: The scheduler's fence, which signals whether or not the job ran.
 * @run: The job's own, which holds the details.
 */
struct rocket_outcome {
	struct dma_fence *finished;
	struct rocket_fence *run;
};

/**
 * struct rocket_file - One open file.
 * @rdev: The device.
 * @vm: Its address space.
 * @entity: Its queue of jobs.
 * @fence_context: The timeline of its jobs' own fences.
 * @lock: Keeps jobs in the order of their numbers; protects what follows.
 * @last_seqno: The number of its latest job.
 * @history: Its latest jobs, by number modulo the length.
 */
struct rocket_file {
	struct rocket_device *rdev;
	struct rocket_vm *vm;
	struct drm_sched_entity entity;
	u64 fence_context;
	struct mutex lock; /* See above. */
	u64 last_seqno;
	struct rocket_outcome history[DRM_ROCKET_JOB_HISTORY];
};

static inline struct rocket_file *to_rocket_file(struct drm_file *file)
{
	return file->driver_priv;
}

/* An ioctl's result, from that of a fence wait that was given @timeout jiffies. */
static inline int rocket_wait_result(long left, long timeout)
{
	if (left)
		return left < 0 ? left : 0;

	return timeout ? -ETIMEDOUT : -EBUSY;
}

int rocket_file_open(struct drm_device *drm, struct drm_file *file);
void rocket_file_close(struct drm_device *drm, struct drm_file *file);
u64 rocket_file_push_job(struct rocket_file *rfile, struct rocket_job *job);

int rocket_ioctl_wait_job(struct drm_device *drm, void *data, struct drm_file *file);

#endif
