/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CLIENT_H
#define ROCKET_CLIENT_H

#include <linux/mutex.h>
#include <linux/xarray.h>

#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>

#include "rocket_accel.h"

#define ROCKET_TIMELINE_NAME "rockchip-npu"

/**
 * struct rocket_queue - Jobs that run in order.
 * @sched: Waits for each job's dependencies, then hands it to the arbiter, which
 *	is to the schedulers what firmware is on other devices.
 * @entity: The one entity of @sched.
 * @fence_context: The timeline of the jobs' own fences.
 * @handed_over: How many jobs the arbiter has been given. Under its lock.
 * @ended: How many of them have ended. Likewise.
 */
struct rocket_queue {
	struct drm_gpu_scheduler sched;
	struct drm_sched_entity entity;
	u64 fence_context;
	u64 handed_over;
	u64 ended;
};

/**
 * struct rocket_outcome - What a client remembers of a job.
 * @finished: The scheduler's fence, which buffers and sync objects hold too.
 * @run: The job's own, which has the details.
 */
struct rocket_outcome {
	struct dma_fence *finished;
	struct rocket_fence *run;
};

/**
 * struct rocket_client - An open file.
 * @ref: Keeps the memory and the module. Held until @teardown, and by each job's fence.
 * @rdev: The device.
 * @id: The file's number, never 0.
 * @pid: The process that opened it.
 * @command: That process's name.
 * @vm: Its address space.
 * @cmdbufs: Its registered command buffers, by id.
 * @queues: Its queues.
 * @lock: Keeps jobs in the order of their numbers; protects the next two.
 * @last_seqno: The number of its latest job.
 * @history: Its latest jobs, by number modulo the length.
 * @room: Where to wait for @jobs to fall. Its lock protects the next two.
 * @jobs: Those that are being made, or have been pushed and not yet freed.
 * @closed: The file is gone, so the last job queues @teardown.
 * @teardown: Frees all but the memory.
 * @abandoned: Its jobs are to end as soon as they can.
 * @virtual_ns: The NPU's time that counts against it. Under the arbiter's lock.
 * @busy_ns: The hardware time of its jobs.
 * @synced_bytes: Cache maintenance that it has asked for.
 * @sync_calls: The calls that did it.
 * @checked_bytes: Command words that have been copied for it.
 */
struct rocket_client {
	struct kref ref;
	struct rocket_device *rdev;
	u64 id;
	pid_t pid;
	char command[TASK_COMM_LEN];
	struct rocket_vm *vm;
	struct xarray cmdbufs;
	struct rocket_queue queues[DRM_ROCKET_MAX_QUEUES];

	struct mutex lock; /* See above. */
	u64 last_seqno;
	struct rocket_outcome history[DRM_ROCKET_JOB_HISTORY];

	wait_queue_head_t room;
	u32 jobs;
	bool closed;
	struct work_struct teardown;
	bool abandoned;

	u64 virtual_ns;
	atomic64_t busy_ns;
	atomic64_t synced_bytes;
	atomic64_t sync_calls;
	atomic64_t checked_bytes;
};

static inline struct rocket_client *to_rocket_client(struct drm_file *file)
{
	return file->driver_priv;
}

struct rocket_client *rocket_client_get(struct rocket_client *client);
void rocket_client_put(struct rocket_client *client);

int rocket_client_take_room(struct rocket_client *client, u32 jobs);
void rocket_client_give_room(struct rocket_client *client, u32 jobs);

#endif
