// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job's life.
 *
 * One work item takes a job from power-up to its fence, recovery included. The
 * interrupt handler only wakes that thread, so completion, timeout and reset
 * cannot race with one another or with the next job.
 *
 * The RK3576's cores share one convolution buffer, and jobs that use it at once
 * corrupt each other. So all cores are behind one scheduler with one credit.
 */

#include <linux/dma-resv.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include <drm/drm_gem.h>
#include <drm/drm_managed.h>

#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_file.h"
#include "rocket_job.h"
#include "rocket_vm.h"

/* A file's jobs are on one timeline, so a buffer keeps its latest read and its latest write. */
#define ROCKET_FENCES_PER_BO 2

static struct rocket_job *to_rocket_job(struct drm_sched_job *base)
{
	return container_of(base, struct rocket_job, base);
}

static const char *rocket_fence_driver_name(struct dma_fence *fence)
{
	return "rocket";
}

static const char *rocket_fence_timeline_name(struct dma_fence *fence)
{
	return "rockchip-npu";
}

static const struct dma_fence_ops rocket_fence_ops = {
	.get_driver_name = rocket_fence_driver_name,
	.get_timeline_name = rocket_fence_timeline_name,
};

static u32 rocket_job_run_tasks(struct rocket_job *job, struct rocket_core *core)
{
	u32 done = 0;

	if (job->chained)
		return rocket_pc_run(&core->pc, job->tasks, job->task_count);

	while (done < job->task_count && rocket_pc_run(&core->pc, &job->tasks[done], 1))
		done++;

	return done;
}

static int rocket_job_execute(struct rocket_job *job)
{
	struct rocket_core *core = rocket_device_find_core(job->rdev, job->core);
	struct rocket_fence *fence = job->fence;
	int ret;

	if (!core)
		return -ENODEV;

	ret = rocket_core_acquire(core, job->vm->domain);
	if (ret)
		return ret;

	fence->core = core->index;
	fence->tasks_done = rocket_job_run_tasks(job, core);
	if (fence->tasks_done == job->task_count) {
		fence->status = DRM_ROCKET_JOB_STATUS_DONE;
		rocket_core_release(core, job->vm->domain);
		return 0;
	}

	/* Any client can cause this, and is told, so it is no warning. */
	dev_notice_ratelimited(core->dev, "task %u of %u timed out with events %#x; resetting\n",
			       fence->tasks_done + 1, job->task_count, rocket_pc_events(&core->pc));
	fence->status = DRM_ROCKET_JOB_STATUS_TIMED_OUT;
	rocket_core_reset_and_release(core, job->vm->domain);
	return -ETIMEDOUT;
}

static void rocket_job_work(struct work_struct *work)
{
	struct rocket_job *job = container_of(work, struct rocket_job, work);
	/* The job can be freed as soon as its fence signals. */
	struct dma_fence *fence = dma_fence_get(&job->fence->base);
	int ret = rocket_job_execute(job);

	if (ret)
		dma_fence_set_error(fence, ret);

	dma_fence_signal(fence);
	dma_fence_put(fence);
}

static struct dma_fence *rocket_sched_run_job(struct drm_sched_job *base)
{
	struct rocket_job *job = to_rocket_job(base);

	queue_work(job->rdev->job_queue, &job->work);
	return dma_fence_get(&job->fence->base);
}

static void rocket_sched_free_job(struct drm_sched_job *base)
{
	rocket_job_free(to_rocket_job(base));
}

static const struct drm_sched_backend_ops rocket_sched_ops = {
	.run_job = rocket_sched_run_job,
	.free_job = rocket_sched_free_job,
};

struct rocket_job *rocket_job_create(struct drm_file *file)
{
	struct rocket_file *rfile = to_rocket_file(file);
	struct rocket_fence *fence = kzalloc(sizeof(*fence), GFP_KERNEL_ACCOUNT);
	struct rocket_job *job = kzalloc(sizeof(*job), GFP_KERNEL_ACCOUNT);
	int ret = -ENOMEM;

	if (job && fence)
		ret = drm_sched_job_init(&job->base, &rfile->entity, 1, NULL, file->client_id);
	if (ret) {
		kfree(job);
		kfree(fence);
		return ERR_PTR(ret);
	}

	spin_lock_init(&fence->lock);
	fence->status = DRM_ROCKET_JOB_STATUS_NOT_RUN;
	job->fence = fence;
	job->rdev = rfile->rdev;
	job->vm = rocket_vm_get(rfile->vm);
	INIT_WORK(&job->work, rocket_job_work);
	atomic_inc(&job->rdev->live_jobs);
	return job;
}

/* With the job's buffers locked: does all that can fail. */
int rocket_job_prepare(struct rocket_job *job)
{
	int ret = 0;

	for (u32 i = 0; !ret && i < job->bo_count; i++) {
		ret = dma_resv_reserve_fences(job->bos[i]->resv, ROCKET_FENCES_PER_BO);
		if (!ret)
			ret = drm_sched_job_add_implicit_dependencies(&job->base, job->bos[i],
								      i >= job->read_count);
	}
	return ret;
}

/* With the job's buffers still locked: makes its fences and publishes them. */
void rocket_job_arm(struct rocket_job *job, u64 context, u64 seqno)
{
	dma_fence_init(&job->fence->base, &rocket_fence_ops, &job->fence->lock, context, seqno);
	drm_sched_job_arm(&job->base);

	for (u32 i = 0; i < job->bo_count; i++) {
		bool writes = i >= job->read_count;

		dma_resv_add_fence(job->bos[i]->resv, &job->base.s_fence->finished,
				   writes ? DMA_RESV_USAGE_WRITE : DMA_RESV_USAGE_READ);
	}
}

void rocket_job_free(struct rocket_job *job)
{
	atomic_t *live_jobs = &job->rdev->live_jobs;

	drm_sched_job_cleanup(&job->base);
	if (job->fence->base.ops)
		dma_fence_put(&job->fence->base);
	else
		kfree(job->fence);

	for (u32 i = 0; i < job->bo_count; i++)
		drm_gem_object_put(job->bos[i]);

	rocket_vm_put(job->vm);
	kvfree(job->bos);
	kvfree(job->tasks);
	kfree(job);

	if (atomic_dec_and_test(live_jobs))
		wake_up_var(live_jobs);
}

static void rocket_scheduler_fini(struct drm_device *drm, void *unused)
{
	struct rocket_device *rdev = to_rocket_device(drm);

	/* drm_sched_fini() would leak what is pending. With no core left, that fails at once. */
	wait_var_event(&rdev->live_jobs, !atomic_read(&rdev->live_jobs));
	drm_sched_fini(&rdev->sched);
	destroy_workqueue(rdev->job_queue);
}

int drmm_rocket_scheduler_init(struct rocket_device *rdev)
{
	const struct drm_sched_init_args args = {
		.ops = &rocket_sched_ops,
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
		.credit_limit = 1,
		/* rocket_pc_run() times each task, so a long healthy job is left alone. */
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = "rockchip-npu",
		.dev = rdev->drm.dev,
	};
	int ret;

	rdev->job_queue = alloc_ordered_workqueue("rocket", WQ_FREEZABLE | WQ_HIGHPRI |
						  WQ_MEM_RECLAIM);
	if (!rdev->job_queue)
		return -ENOMEM;

	ret = drm_sched_init(&rdev->sched, &args);
	if (ret) {
		destroy_workqueue(rdev->job_queue);
		return ret;
	}

	return drmm_add_action_or_reset(&rdev->drm, rocket_scheduler_fini, NULL);
}
