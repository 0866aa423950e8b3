/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_JOB_H
#define ROCKET_JOB_H

#include <linux/dma-fence.h>
#include <linux/workqueue.h>

#include <drm/gpu_scheduler.h>

struct drm_file;
struct rocket_device;

/**
 * struct rocket_fence - Signals when a job has left the NPU.
 * @base: The fence. It comes first, because the core frees it.
 * @lock: The fence's lock.
 * @status: As in struct drm_rocket_wait_job. Final once the job has finished.
 * @core: Likewise.
 * @tasks_done: Likewise.
 */
struct rocket_fence {
	struct dma_fence base;
	spinlock_t lock; /* See above. */
	u32 status;
	u32 core;
	u32 tasks_done;
};

/**
 * struct rocket_job - Tasks that run on one core with nothing between them.
 * @base: The scheduler's job.
 * @rdev: The device.
 * @vm: The address space to run in.
 * @work: Runs it.
 * @fence: Signalled by @work.
 * @core: The core that it is pinned to, or ROCKET_ANY_CORE.
 * @chained: The tasks link to one another, and take one kick.
 * @tasks: The tasks.
 * @task_count: Length of @tasks.
 * @bos: The buffers that it reads, then those that it writes.
 * @read_count: How many of @bos it only reads.
 * @bo_count: How many of @bos have been looked up.
 */
struct rocket_job {
	struct drm_sched_job base;
	struct rocket_device *rdev;
	struct rocket_vm *vm;
	struct work_struct work;
	struct rocket_fence *fence;
	u32 core;
	bool chained;
	struct drm_rocket_task *tasks;
	u32 task_count;
	struct drm_gem_object **bos;
	u32 read_count;
	u32 bo_count;
};

int drmm_rocket_scheduler_init(struct rocket_device *rdev);

/* A job can be freed at any step until it is armed. After that it must be pushed. */
struct rocket_job *rocket_job_create(struct drm_file *file);
int rocket_job_prepare(struct rocket_job *job);
void rocket_job_arm(struct rocket_job *job, u64 context, u64 seqno);
void rocket_job_free(struct rocket_job *job);

#endif
