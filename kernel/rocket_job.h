/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_JOB_H
#define ROCKET_JOB_H

#include <linux/workqueue.h>

#include <drm/gpu_scheduler.h>

#include "rocket_cmdbuf.h"
#include "rocket_syncobj.h"

struct drm_file;

/**
 * struct rocket_job - Tasks that run on one core with nothing between them.
 * @base: The scheduler's job.
 * @client: Whose it is.
 * @queue: Its queue.
 * @fence: Signalled by the arbiter.
 * @cmdbuf: Holds its tasks.
 * @span: Its tasks.
 * @pinned_core: The core that it must run on, or ROCKET_ANY_CORE.
 * @wants_power_cycle: The client asked for one.
 * @buffers: Those that it reads, then those that it writes.
 * @read_count: How many of @buffers it only reads.
 * @buffer_count: How many of @buffers have been looked up.
 * @signals: The sync objects that get its fence.
 * @link: In the arbiter's list, until it starts.
 * @turn: How many jobs of @queue end before it.
 * @core: The core that the arbiter gave it.
 * @started_ns: When it did.
 * @overlapped: Another core has had a job at the same time.
 * @work: Runs it there, once the core is ready.
 */
struct rocket_job {
	struct drm_sched_job base;
	struct rocket_client *client;
	struct rocket_queue *queue;
	struct rocket_fence *fence;
	struct rocket_cmdbuf *cmdbuf;
	struct rocket_span span;
	u32 pinned_core;
	bool wants_power_cycle;
	struct rocket_mapping **buffers;
	u32 read_count;
	u32 buffer_count;
	struct rocket_signals signals;

	struct list_head link;
	u64 turn;
	struct rocket_core *core;
	u64 started_ns;
	bool overlapped;
	struct work_struct work;
};

/* A job can be freed at any step until it is pushed. */
struct rocket_job *rocket_job_create(struct drm_file *file, u32 queue, struct rocket_cmdbuf *cmdbuf,
				     struct rocket_span span);
int rocket_job_prepare(struct rocket_job *job);
u64 rocket_job_push(struct rocket_job *job);
void rocket_job_free(struct rocket_job *job);

#endif
