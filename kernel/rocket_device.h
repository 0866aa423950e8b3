/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DEVICE_H
#define ROCKET_DEVICE_H

#include <linux/mutex.h>
#include <linux/ratelimit.h>

#include <drm/drm_device.h>

#include "rocket_domain.h"
#include "rocket_soc.h"

struct rocket_core;

/**
 * struct rocket_device - The one accel node that stands for all cores.
 * @drm: The DRM device. Clients keep it after the last core has gone.
 * @soc: The SoC of its cores.
 * @cores_lock: Held, with @arbiter paused, to change @cores. So a core stays bound
 *	for whoever holds it, for a running job, and within an RCU read section.
 * @cores: By hardware number; NULL where none is bound.
 * @paused: No job may start, because a core is being bound or unbound. Written
 *	under the arbiter's lock.
 * @arbiter: Gives them to jobs.
 * @clock: The state of frequency scaling.
 * @clock_hz: The current rate of the cores' clock.
 * @buffer_domain: The power domain of a shared buffer. It is off only if every
 *	core's is, bound or not.
 * @power_stuck: It stayed on the last time that it should have gone off.
 * @sched_queue: Does the work of all schedulers.
 * @run_queue: Runs the jobs whose core is ready, and the arbiter's watchdog.
 * @power_queue: Makes cores ready, one at a time.
 * @failure_rate: Limits what failing jobs write to the log.
 * @dump_lock: devcoredump keeps one dump for a device, but two callers at once
 *	both find none.
 */
struct rocket_device {
	struct drm_device drm;
	const struct rocket_soc *soc;
	struct mutex cores_lock; /* See above. */
	struct rocket_core *cores[ROCKET_MAX_CORES];
	bool paused;
	struct rocket_arbiter *arbiter;
	struct rocket_clock *clock;
	unsigned long clock_hz;
	struct rocket_domain buffer_domain;
	bool power_stuck;
	struct workqueue_struct *sched_queue;
	struct workqueue_struct *run_queue;
	struct workqueue_struct *power_queue;
	struct ratelimit_state failure_rate;
	struct mutex dump_lock; /* See above. */
};

static inline struct rocket_device *to_rocket_device(struct drm_device *drm)
{
	return container_of(drm, struct rocket_device, drm);
}

int drmm_rocket_device_init(struct rocket_device *rdev, struct rocket_core *first);
struct rocket_vm *rocket_device_create_vm(struct rocket_device *rdev);

u32 rocket_device_core_mask(struct rocket_device *rdev);
u32 rocket_device_siblings(struct rocket_device *rdev, const struct rocket_core *core);
struct rocket_core *rocket_device_first_core(struct rocket_device *rdev);

#endif
