/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DEVICE_H
#define ROCKET_DEVICE_H

#include <linux/mutex.h>

#include <drm/drm_device.h>
#include <drm/gpu_scheduler.h>

#include "rocket_soc.h"

struct rocket_core;

/**
 * struct rocket_device - The one accel node that stands for all cores.
 * @drm: The DRM device. Open files keep it after the last core has gone.
 * @soc: The SoC of its cores.
 * @cores_lock: Held to change @cores. A core stays bound for whoever holds it,
 *	and for work on @job_queue.
 * @cores: By hardware number; NULL where none is bound.
 * @sched: Orders the jobs of all files, and releases one at a time.
 * @job_queue: Runs the job that @sched released.
 * @live_jobs: Jobs not yet freed, which can outlast their file.
 */
struct rocket_device {
	struct drm_device drm;
	const struct rocket_soc *soc;
	struct mutex cores_lock; /* See above. */
	struct rocket_core *cores[ROCKET_MAX_CORES];
	struct drm_gpu_scheduler sched;
	struct workqueue_struct *job_queue;
	atomic_t live_jobs;
};

static inline struct rocket_device *to_rocket_device(struct drm_device *drm)
{
	return container_of(drm, struct rocket_device, drm);
}

#define ROCKET_ANY_CORE (~0U)

int rocket_device_add_core(struct rocket_core *core);
void rocket_device_remove_core(struct rocket_core *core);
struct rocket_core *rocket_device_find_core(struct rocket_device *rdev, u32 index);
u32 rocket_device_core_mask(struct rocket_device *rdev);

#endif
