/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_ARBITER_H
#define ROCKET_ARBITER_H

#include <linux/mutex.h>
#include <linux/wait.h>
#include <linux/workqueue.h>

#include "rocket_soc.h"

struct rocket_client;
struct rocket_core;
struct rocket_device;
struct rocket_job;

/**
 * struct rocket_arbiter - Gives cores to the jobs that are ready.
 * @lock: Protects all this. It is taken on the way to a fence's signal, so no
 *	memory may be allocated under it.
 * @ready: Jobs whose dependencies are met, oldest first.
 * @running: The job of each core, or NULL.
 * @running_count: How many there are.
 * @owners: For each set of cores that share their state, the id of the one client
 *	that has used them since their last power cycle. 0 if they need another.
 * @paused: No job may start.
 * @changing: Moreover none runs, and a core is being added or removed.
 * @waking: A mask of the cores that are being made ready.
 * @watchdog: Ticks while @changing or @waking, which no fence may depend on.
 * @ticks: How often it has done so since either last changed.
 * @stalled: That was too often, so jobs fail until both are over.
 * @may_overlap: The clock and voltage let cores with a shared buffer run at once.
 * @floor_ns: The least virtual time of a client that has been idle.
 * @busy_ns: For how long any core has had a job, up to @busy_since.
 * @busy_since: When @running_count last changed.
 * @job_ended: Where to wait for @running_count to fall.
 */
struct rocket_arbiter {
	struct mutex lock; /* See above. */
	struct list_head ready;
	struct rocket_job *running[ROCKET_MAX_CORES];
	unsigned int running_count;
	u64 owners[ROCKET_MAX_CORES];
	bool paused;
	bool changing;
	unsigned long waking;
	struct delayed_work watchdog;
	unsigned int ticks;
	bool stalled;
	bool may_overlap;
	u64 floor_ns;
	u64 busy_ns;
	u64 busy_since;
	wait_queue_head_t job_ended;
};

int drmm_rocket_arbiter_init(struct rocket_device *rdev);

void rocket_arbiter_add_job(struct rocket_job *job);
void rocket_arbiter_woken(struct rocket_device *rdev, struct rocket_core *core, int error);
void rocket_arbiter_end_job(struct rocket_job *job, int error, bool clean);
void rocket_arbiter_abandon(struct rocket_client *client);

/* Between these two no job runs, and the cores may change. They do not nest. */
void rocket_arbiter_pause(struct rocket_device *rdev);
void rocket_arbiter_resume(struct rocket_device *rdev);
bool rocket_arbiter_is_paused(struct rocket_device *rdev);

void rocket_arbiter_allow_overlap(struct rocket_device *rdev, bool allow);
bool rocket_arbiter_end_overlap(struct rocket_device *rdev);
unsigned int rocket_arbiter_concurrency(struct rocket_device *rdev);
u64 rocket_arbiter_busy_ns(struct rocket_device *rdev);

#endif
