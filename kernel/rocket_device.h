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
 * struct rocket_device - The accel device, which stands for all cores.
 * @drm: The DRM device. Clients keep it after the last core has gone.
 * @soc: The SoC of its cores.
 * @cores_lock: @cores changes only under this lock and while @paused. So a core stays
 *	bound while the lock is held, while a job runs, and within an RCU read section.
 * @cores: The cores by hardware number, with NULL where none is bound.
 * @paused: No job may start, because a core is being bound or unbound. Written
 *	under the arbiter's lock.
 * @arbiter: Assigns the cores to jobs.
 * @clock: The state of frequency scaling.
 * @clock_hz: The current rate of the cores' clock.
 * @buffer_domain: The power domain of the shared convolution buffer. It goes off only
 *	when the domains of all cores are off, whether or not they are bound.
 * @power_stuck: The last power cycle timed out, so later ones do not wait.
 * @sched_queue: Runs the work of all DRM schedulers.
 * @run_queue: Runs the jobs whose core is ready, and the arbiter's watchdog.
 * @power_queue: Powers cores up, one at a time.
 * @failure_rate: Limits the log messages and coredumps of failed jobs.
 * @dump_lock: Serialises coredumps. devcoredump keeps one for each device, but its
 *	check for an existing one races.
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
