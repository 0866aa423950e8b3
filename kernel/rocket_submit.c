// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a client's request to queued jobs. A call queues all of its jobs or none,
 * so that one restarted after a signal runs nothing twice.
 */

#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/uaccess.h>

#include <drm/drm_gem.h>

#include "rocket_device.h"
#include "rocket_file.h"
#include "rocket_job.h"
#include "rocket_submit.h"

/* The least strides are ABI: they stay as they are if a struct grows. */
#define ROCKET_JOB_BYTES	40
#define ROCKET_TASK_BYTES	8
#define ROCKET_TASK_ALIGNMENT	16

/* For allocations whose size the client chooses. */
#define ROCKET_GFP_CLIENT	(GFP_KERNEL_ACCOUNT | __GFP_NOWARN)

static_assert(sizeof(struct drm_rocket_job) == ROCKET_JOB_BYTES);
static_assert(sizeof(struct drm_rocket_task) == ROCKET_TASK_BYTES);

static int rocket_copy_element(void *to, size_t size, u64 array, u32 stride, u32 index)
{
	u64 address = array + (u64)stride * index;

	return copy_from_user(to, u64_to_user_ptr(address), size) ? -EFAULT : 0;
}

static int rocket_read_tasks(struct rocket_job *job, const struct drm_rocket_job *args)
{
	if (!args->task_count || args->task_count > DRM_ROCKET_MAX_TASKS ||
	    args->task_struct_size < ROCKET_TASK_BYTES)
		return -EINVAL;

	job->tasks = kvmalloc_array(args->task_count, sizeof(*job->tasks), ROCKET_GFP_CLIENT);
	if (!job->tasks)
		return -ENOMEM;

	for (; job->task_count < args->task_count; job->task_count++) {
		struct drm_rocket_task *task = &job->tasks[job->task_count];

		if (rocket_copy_element(task, sizeof(*task), args->tasks, args->task_struct_size,
					job->task_count))
			return -EFAULT;

		/* Bit 0 of the address would put the core in slave mode. */
		if (!IS_ALIGNED(task->regcmd, ROCKET_TASK_ALIGNMENT) || !task->regcmd_count ||
		    task->regcmd_count > DRM_ROCKET_MAX_TASK_WORDS)
			return -EINVAL;
	}
	return 0;
}

static int rocket_append_bos(struct rocket_job *job, struct drm_file *file, u64 handles, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct drm_gem_object *obj;
		u32 handle;

		if (rocket_copy_element(&handle, sizeof(handle), handles, sizeof(handle), i))
			return -EFAULT;

		obj = drm_gem_object_lookup(file, handle);
		if (!obj)
			return -ENOENT;

		job->bos[job->bo_count++] = obj;
	}
	return 0;
}

static int rocket_read_bos(struct rocket_job *job, struct drm_file *file,
			   const struct drm_rocket_job *args)
{
	if (args->in_bo_handle_count > DRM_ROCKET_MAX_HANDLES ||
	    args->out_bo_handle_count > DRM_ROCKET_MAX_HANDLES)
		return -EINVAL;

	job->read_count = args->in_bo_handle_count;
	job->bos = kvmalloc_array(job->read_count + args->out_bo_handle_count, sizeof(*job->bos),
				  ROCKET_GFP_CLIENT);
	if (!job->bos)
		return -ENOMEM;

	return rocket_append_bos(job, file, args->in_bo_handles, args->in_bo_handle_count) ?:
	       rocket_append_bos(job, file, args->out_bo_handles, args->out_bo_handle_count);
}

static struct rocket_job *rocket_read_job(struct drm_file *file, const struct drm_rocket_job *args,
					  u32 core, bool chained)
{
	struct rocket_job *job = rocket_job_create(file);
	int ret;

	if (IS_ERR(job))
		return job;

	job->core = core;
	job->chained = chained;
	ret = rocket_read_tasks(job, args) ?: rocket_read_bos(job, file, args);
	if (ret) {
		rocket_job_free(job);
		return ERR_PTR(ret);
	}
	return job;
}

static int rocket_compare_pointers(const void *a, const void *b)
{
	const void *left = *(const void *const *)a, *right = *(const void *const *)b;

	return (left > right) - (left < right);
}

/* Returns the new length. */
static u32 rocket_drop_duplicates(struct drm_gem_object **bos, u32 count)
{
	u32 kept = 0;

	sort(bos, count, sizeof(*bos), rocket_compare_pointers, NULL);
	for (u32 i = 0; i < count; i++) {
		if (!kept || bos[i] != bos[kept - 1])
			bos[kept++] = bos[i];
	}
	return kept;
}

/* Lists each buffer of the jobs once. Returns their number, or an error. */
static int rocket_gather_bos(struct rocket_job **jobs, u32 job_count, struct drm_gem_object **bos)
{
	u32 count = 0;

	for (u32 i = 0; i < job_count; i++) {
		u32 listed = jobs[i]->bo_count;

		memcpy(&bos[count], jobs[i]->bos, listed * sizeof(*bos));
		if (rocket_drop_duplicates(&bos[count], listed) != listed)
			return -EALREADY;

		count += listed;
	}
	return rocket_drop_duplicates(bos, count);
}

/* On success the jobs belong to the scheduler, and @seqno is the last one's number. */
static int rocket_queue_jobs(struct drm_file *file, struct rocket_job **jobs, u32 job_count,
			     u64 *seqno)
{
	struct drm_gem_object **bos;
	struct ww_acquire_ctx ctx;
	size_t listed = 0;
	int bo_count, ret;

	for (u32 i = 0; i < job_count; i++)
		listed += jobs[i]->bo_count;

	bos = kvmalloc_array(listed, sizeof(*bos), ROCKET_GFP_CLIENT);
	if (!bos)
		return -ENOMEM;

	bo_count = rocket_gather_bos(jobs, job_count, bos);
	ret = bo_count < 0 ? bo_count : drm_gem_lock_reservations(bos, bo_count, &ctx);
	if (ret)
		goto free_list;

	/* A pushed job may end and drop the last reference before its buffers are unlocked. */
	for (int i = 0; i < bo_count; i++)
		drm_gem_object_get(bos[i]);

	/* These jobs need no fences between them: their queue keeps them in order. */
	for (u32 i = 0; !ret && i < job_count; i++)
		ret = rocket_job_prepare(jobs[i]);
	for (u32 i = 0; !ret && i < job_count; i++)
		*seqno = rocket_file_push_job(to_rocket_file(file), jobs[i]);

	drm_gem_unlock_reservations(bos, bo_count, &ctx);
	for (int i = 0; i < bo_count; i++)
		drm_gem_object_put(bos[i]);

free_list:
	kvfree(bos);
	return ret;
}

int rocket_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_submit *args = data;
	struct rocket_job **jobs;
	u32 count = 0;
	int ret = 0;
	u64 seqno;

	if (!args->job_count)
		return 0;
	if (args->job_count > DRM_ROCKET_MAX_JOBS || args->job_struct_size < ROCKET_JOB_BYTES ||
	    args->reserved)
		return -EINVAL;

	jobs = kvmalloc_array(args->job_count, sizeof(*jobs), ROCKET_GFP_CLIENT);
	if (!jobs)
		return -ENOMEM;

	for (; count < args->job_count; count++) {
		struct drm_rocket_job job;

		ret = rocket_copy_element(&job, sizeof(job), args->jobs, args->job_struct_size,
					  count);
		if (ret)
			break;

		jobs[count] = rocket_read_job(file, &job, ROCKET_ANY_CORE, false);
		ret = PTR_ERR_OR_ZERO(jobs[count]);
		if (ret)
			break;

		cond_resched();
	}

	if (!ret)
		ret = rocket_queue_jobs(file, jobs, count, &seqno);
	while (ret && count)
		rocket_job_free(jobs[--count]);

	kvfree(jobs);
	return ret;
}

int rocket_ioctl_queue_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_queue_job *args = data;
	const struct drm_rocket_job common = {
		.tasks = args->tasks,
		.in_bo_handles = args->in_bo_handles,
		.out_bo_handles = args->out_bo_handles,
		.task_count = args->task_count,
		.task_struct_size = args->task_struct_size,
		.in_bo_handle_count = args->in_bo_handle_count,
		.out_bo_handle_count = args->out_bo_handle_count,
	};
	unsigned long present = rocket_device_core_mask(to_rocket_device(drm));
	bool pinned = args->flags & DRM_ROCKET_QUEUE_PIN_CORE;
	struct rocket_job *job;
	int ret;

	if (args->flags & ~(DRM_ROCKET_QUEUE_PIN_CORE | DRM_ROCKET_QUEUE_CHAIN) ||
	    (args->core && !pinned))
		return -EINVAL;
	if (pinned && (args->core >= ROCKET_MAX_CORES || !(present & BIT(args->core))))
		return -ENXIO;

	job = rocket_read_job(file, &common, pinned ? args->core : ROCKET_ANY_CORE,
			      args->flags & DRM_ROCKET_QUEUE_CHAIN);
	if (IS_ERR(job))
		return PTR_ERR(job);

	ret = rocket_queue_jobs(file, &job, 1, &args->seqno);
	if (ret)
		rocket_job_free(job);

	return ret;
}
