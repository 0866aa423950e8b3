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
 * struct rocket_queue - A queue of jobs that run in order.
 * @sched: Waits for each job's dependencies, then hands the job to the arbiter. The
 *	arbiter plays the part that a firmware scheduler has on other devices.
 * @entity: The only entity of @sched.
 * @fence_context: The timeline of the jobs' hardware fences.
 * @jobs_received: How many jobs the arbiter has received. Protected by the arbiter's
 *	lock.
 * @jobs_ended: How many of those have ended. Protected by the arbiter's lock.
 */
struct rocket_queue {
	struct drm_gpu_scheduler sched;
	struct drm_sched_entity entity;
	u64 fence_context;
	u64 jobs_received;
	u64 jobs_ended;
};

/**
 * struct rocket_job_record - The fences of a job, kept so that its result can be queried.
 * @finished: The scheduler's fence, which buffers and sync objects also hold.
 * @hw_fence: The hardware fence, which carries the job's report.
 */
struct rocket_job_record {
	struct dma_fence *finished;
	struct rocket_fence *hw_fence;
};

/**
 * struct rocket_client - The state of an open file, which lasts until its last job ends.
 * @ref: Keeps this struct and the module alive. One reference is dropped by @teardown,
 *	and each hardware fence holds another.
 * @rdev: The device.
 * @id: The DRM client id, which is never 0.
 * @pid: The process that opened the file.
 * @command: The name of that process.
 * @vm: The client's NPU address space.
 * @cmdbufs: The registered command buffers, by id.
 * @queues: The job queues.
 * @lock: Keeps jobs in the order of their sequence numbers, and protects @last_seqno
 *	and @history.
 * @last_seqno: The sequence number of the latest job.
 * @history: The latest jobs, indexed by sequence number modulo the array's length.
 * @job_freed: Woken when @job_count falls. Its lock protects @job_count and @closed.
 * @job_count: The jobs that have been reserved or pushed, and not yet freed.
 * @closed: The file has been closed, so freeing the last job queues @teardown.
 * @teardown: Destroys the queues and drops the address space.
 * @cancelled: The client's jobs must end as soon as they can.
 * @vruntime_ns: The NPU time that is charged to the client, for fairness. Protected by
 *	the arbiter's lock.
 * @busy_ns: The total hardware time of its jobs, for fdinfo.
 * @synced_bytes: The bytes of cache maintenance that it has asked for, for fdinfo.
 * @sync_calls: The number of those requests, for fdinfo.
 * @checked_bytes: The bytes of command words that have been checked for it, for fdinfo.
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
	struct rocket_job_record history[DRM_ROCKET_JOB_HISTORY];

	wait_queue_head_t job_freed;
	u32 job_count;
	bool closed;
	struct work_struct teardown;
	bool cancelled;

	u64 vruntime_ns;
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

int rocket_client_reserve_jobs(struct rocket_client *client, u32 jobs);
void rocket_client_release_jobs(struct rocket_client *client, u32 jobs);

#endif
