// SPDX-License-Identifier: GPL-2.0-only
/* An open file: its queue of jobs, and how the latest of them ended. */

#include <linux/slab.h>

#include <drm/drm_utils.h>

#include "rocket_device.h"
#include "rocket_file.h"
#include "rocket_job.h"
#include "rocket_vm.h"

int rocket_file_open(struct drm_device *drm, struct drm_file *file)
{
	struct rocket_device *rdev = to_rocket_device(drm);
	struct drm_gpu_scheduler *sched = &rdev->sched;
	struct rocket_file *rfile;
	int ret;

	rfile = kvzalloc(sizeof(*rfile), GFP_KERNEL);
	if (!rfile)
		return -ENOMEM;

	rfile->vm = rocket_vm_create(rdev);
	if (IS_ERR(rfile->vm)) {
		ret = PTR_ERR(rfile->vm);
		goto free_file;
	}

	/* An entity with one scheduler keeps no pointer to the list. */
	ret = drm_sched_entity_init(&rfile->entity, DRM_SCHED_PRIORITY_NORMAL, &sched, 1, NULL);
	if (ret)
		goto put_vm;

	rfile->rdev = rdev;
	rfile->fence_context = dma_fence_context_alloc(1);
	mutex_init(&rfile->lock);
	file->driver_priv = rfile;
	return 0;

put_vm:
	rocket_vm_put(rfile->vm);
free_file:
	kvfree(rfile);
	return ret;
}

static struct rocket_outcome rocket_outcome_get(struct dma_fence *finished,
						struct rocket_fence *run)
{
	dma_fence_get(&run->base);
	return (struct rocket_outcome){ dma_fence_get(finished), run };
}

static void rocket_outcome_put(struct rocket_outcome *outcome)
{
	if (outcome->finished) {
		dma_fence_put(outcome->finished);
		dma_fence_put(&outcome->run->base);
	}
}

void rocket_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct rocket_file *rfile = to_rocket_file(file);

	drm_sched_entity_destroy(&rfile->entity);
	for (int i = 0; i < DRM_ROCKET_JOB_HISTORY; i++)
		rocket_outcome_put(&rfile->history[i]);

	mutex_destroy(&rfile->lock);
	rocket_vm_put(rfile->vm);
	kvfree(rfile);
}

/**
 * rocket_file_push_job() - Hand a prepared job to the scheduler. It cannot fail.
 * @rfile: The file.
 * @job: The job, its buffers still locked. It belongs to the scheduler afterwards.
 *
 * Return: The job's number.
 */
u64 rocket_file_push_job(struct rocket_file *rfile, struct rocket_job *job)
{
	struct rocket_outcome *slot;
	u64 seqno;

	guard(mutex)(&rfile->lock);

	seqno = ++rfile->last_seqno;
	rocket_job_arm(job, rfile->fence_context, seqno);

	slot = &rfile->history[seqno % DRM_ROCKET_JOB_HISTORY];
	rocket_outcome_put(slot);
	*slot = rocket_outcome_get(&job->base.s_fence->finished, job->fence);

	drm_sched_entity_push_job(&job->base);
	return seqno;
}

static int rocket_file_find_job(struct rocket_file *rfile, u64 seqno, struct rocket_outcome *found)
{
	struct rocket_outcome *slot = &rfile->history[seqno % DRM_ROCKET_JOB_HISTORY];

	guard(mutex)(&rfile->lock);

	if (!slot->finished || slot->run->base.seqno != seqno)
		return -ENOENT;

	*found = rocket_outcome_get(slot->finished, slot->run);
	return 0;
}

int rocket_ioctl_wait_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_wait_job *args = data;
	long timeout = drm_timeout_abs_to_jiffies(args->timeout_ns);
	struct rocket_outcome outcome;
	int ret;

	if (args->reserved)
		return -EINVAL;

	ret = rocket_file_find_job(to_rocket_file(file), args->seqno, &outcome);
	if (ret)
		return ret;

	ret = rocket_wait_result(dma_fence_wait_timeout(outcome.finished, true, timeout), timeout);
	if (!ret) {
		args->status = outcome.run->status;
		args->core = outcome.run->core;
		args->tasks_done = outcome.run->tasks_done;
	}

	rocket_outcome_put(&outcome);
	return ret;
}
