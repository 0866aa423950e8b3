/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_JOB_H
#define ROCKET_JOB_H

#include <linux/workqueue.h>

#include <drm/gpu_scheduler.h>

#include "rocket_cmdbuf.h"
#include "rocket_syncobj.h"

struct drm_file;

/**
 * struct rocket_job - Tasks that run on one core without interruption.
 * @base: The scheduler's job.
 * @client: The client that submitted it.
 * @queue: The client's queue that it is in.
 * @fence: Its hardware fence, which the arbiter signals.
 * @cmdbuf: The command buffer that holds its tasks.
 * @span: Its part of @cmdbuf.
 * @pinned_core: The core that it must run on, or ROCKET_ANY_CORE.
 * @wants_power_cycle: The client asked for a power cycle before it.
 * @buffers: The buffers that it reads, followed by those that it writes.
 * @read_count: How many of @buffers it only reads.
 * @buffer_count: How many of @buffers have been looked up.
 * @out_syncs: The sync objects that get its fence.
 * @link: Its entry in the arbiter's list of ready jobs.
 * @queue_index: The number of jobs in @queue that must end before it starts.
 * @core: The core that the arbiter assigned to it.
 * @started_ns: When the core was assigned.
 * @overlapped: Another core had a job at the same time.
 * @work: Runs it, once its core is powered and attached.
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
	struct rocket_out_syncs out_syncs;

	struct list_head link;
	u64 queue_index;
	struct rocket_core *core;
	u64 started_ns;
	bool overlapped;
	struct work_struct work;
};

/* The caller may free a job at any point before it is pushed. */
struct rocket_job *rocket_job_create(struct drm_file *file, u32 queue, struct rocket_cmdbuf *cmdbuf,
				     struct rocket_span span);
int rocket_job_prepare(struct rocket_job *job);
u64 rocket_job_push(struct rocket_job *job);
void rocket_job_free(struct rocket_job *job);

#endif
