// SPDX-License-Identifier: GPL-2.0-only
/*
 * From a client's request to queued jobs. A call queues all of its jobs or none,
 * so that one restarted after a signal runs nothing twice.
 */

#include <linux/sort.h>

#include "rocket_client.h"
#include "rocket_device.h"
#include "rocket_gem.h"
#include "rocket_job.h"
#include "rocket_submit.h"
#include "rocket_user.h"
#include "rocket_vm.h"

/* The least stride is ABI: it stays as it is if the struct grows. */
#define ROCKET_JOB_BYTES 40

static_assert(sizeof(struct drm_rocket_job) == ROCKET_JOB_BYTES);
static_assert(DRM_ROCKET_MAX_JOBS <= DRM_ROCKET_MAX_QUEUED_JOBS);

static int rocket_append_buffers(struct rocket_job *job, struct drm_file *file, u64 handles,
				 u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct rocket_mapping *mapping;
		u32 handle;

		if (rocket_copy_element(&handle, sizeof(handle), handles, sizeof(handle), i))
			return -EFAULT;

		mapping = rocket_gem_find_mapping(file, handle);
		if (!mapping)
			return -ENOENT;

		job->buffers[job->buffer_count++] = mapping;
	}
	return 0;
}

static int rocket_read_buffers(struct rocket_job *job, struct drm_file *file,
			       const struct drm_rocket_job *args)
{
	if (args->in_bo_handle_count > DRM_ROCKET_MAX_HANDLES ||
	    args->out_bo_handle_count > DRM_ROCKET_MAX_HANDLES)
		return -EINVAL;

	job->read_count = args->in_bo_handle_count;
	job->buffers = kvmalloc_array(job->read_count + args->out_bo_handle_count,
				      sizeof(*job->buffers), ROCKET_GFP_CLIENT);
	if (!job->buffers)
		return -ENOMEM;

	return rocket_append_buffers(job, file, args->in_bo_handles, args->in_bo_handle_count) ?:
	       rocket_append_buffers(job, file, args->out_bo_handles, args->out_bo_handle_count);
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
		u32 listed = jobs[i]->buffer_count;

		for (u32 j = 0; j < listed; j++)
			bos[count + j] = &jobs[i]->buffers[j]->bo->shmem.base;
		if (rocket_drop_duplicates(&bos[count], listed) != listed)
			return -EALREADY;

		count += listed;
	}
	return rocket_drop_duplicates(bos, count);
}

static int rocket_push_jobs(struct rocket_job **jobs, u32 job_count, struct drm_gem_object **bos,
			    int bo_count, u64 *seqno)
{
	struct ww_acquire_ctx ctx;
	int ret;

	ret = drm_gem_lock_reservations(bos, bo_count, &ctx);
	if (ret)
		return ret;

	/* A pushed job may end and drop the last reference before its buffers are unlocked. */
	for (int i = 0; i < bo_count; i++)
		drm_gem_object_get(bos[i]);

	/* These jobs need no fences between them: their queue keeps them in order. */
	for (u32 i = 0; !ret && i < job_count; i++)
		ret = rocket_job_prepare(jobs[i]);
	for (u32 i = 0; !ret && i < job_count; i++)
		*seqno = rocket_job_push(jobs[i]);

	drm_gem_unlock_reservations(bos, bo_count, &ctx);
	for (int i = 0; i < bo_count; i++)
		drm_gem_object_put(bos[i]);

	return ret;
}

/* On success the jobs belong to the scheduler, and @seqno is the last one's number. */
static int rocket_queue_jobs(struct rocket_client *client, struct rocket_job **jobs, u32 job_count,
			     u64 *seqno)
{
	struct drm_gem_object **bos;
	size_t listed = 0;
	int bo_count, ret;

	for (u32 i = 0; i < job_count; i++)
		listed += jobs[i]->buffer_count;

	bos = kvmalloc_array(listed, sizeof(*bos), ROCKET_GFP_CLIENT);
	if (!bos)
		return -ENOMEM;

	bo_count = rocket_gather_bos(jobs, job_count, bos);
	ret = bo_count < 0 ? bo_count : rocket_client_take_room(client, job_count);
	if (!ret) {
		ret = rocket_push_jobs(jobs, job_count, bos, bo_count, seqno);
		if (ret)
			rocket_client_give_room(client, job_count);
	}

	kvfree(bos);
	return ret;
}

static int rocket_read_jobs(struct drm_rocket_job *list, const struct drm_rocket_submit *args)
{
	u64 handles = 0;

	for (u32 i = 0; i < args->job_count; i++) {
		if (rocket_copy_element(&list[i], sizeof(*list), args->jobs,
					args->job_struct_size, i))
			return -EFAULT;

		handles += (u64)list[i].in_bo_handle_count + list[i].out_bo_handle_count;
	}
	return handles > DRM_ROCKET_MAX_SUBMIT_HANDLES ? -EINVAL : 0;
}

/* The jobs take their tasks from @cmdbuf, one after another. */
static int rocket_submit_jobs(struct drm_file *file, const struct drm_rocket_job *list, u32 count,
			      struct rocket_cmdbuf *cmdbuf)
{
	struct rocket_job **jobs = kvmalloc_array(count, sizeof(*jobs), ROCKET_GFP_CLIENT);
	u32 made = 0, first_task = 0;
	int ret = 0;
	u64 seqno;

	if (!jobs)
		return -ENOMEM;

	while (!ret && made < count) {
		const struct drm_rocket_job *args = &list[made];
		struct rocket_span span = rocket_cmdbuf_span(cmdbuf, first_task, args->task_count);
		struct rocket_job *job = rocket_job_create(file, 0, cmdbuf, span);

		ret = PTR_ERR_OR_ZERO(job);
		if (ret)
			break;

		jobs[made++] = job;
		first_task += args->task_count;
		ret = rocket_read_buffers(job, file, args);
		cond_resched();
	}

	if (!ret)
		ret = rocket_queue_jobs(to_rocket_client(file), jobs, count, &seqno);
	while (ret && made)
		rocket_job_free(jobs[--made]);

	kvfree(jobs);
	return ret;
}

int rocket_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_submit *args = data;
	struct rocket_refusal refusal;
	struct rocket_cmdbuf *cmdbuf;
	struct drm_rocket_job *list;
	int ret;

	if (!args->job_count)
		return 0;
	if (args->job_count > DRM_ROCKET_MAX_JOBS || args->job_struct_size < ROCKET_JOB_BYTES ||
	    args->reserved)
		return -EINVAL;

	list = kvmalloc_array(args->job_count, sizeof(*list), ROCKET_GFP_CLIENT);
	if (!list)
		return -ENOMEM;

	ret = rocket_read_jobs(list, args);
	if (ret)
		goto free_list;

	cmdbuf = rocket_cmdbuf_create(to_rocket_client(file), list, args->job_count, false,
				      &refusal);
	ret = PTR_ERR_OR_ZERO(cmdbuf);
	if (ret)
		goto free_list;

	ret = rocket_submit_jobs(file, list, args->job_count, cmdbuf);
	rocket_cmdbuf_put(cmdbuf);
free_list:
	kvfree(list);
	return ret;
}

static int rocket_check_core(struct drm_device *drm, bool pinned, u32 core)
{
	u32 present = rocket_device_core_mask(to_rocket_device(drm));

	if (!pinned)
		return core ? -EINVAL : 0;

	return core < ROCKET_MAX_CORES && present & BIT(core) ? 0 : -ENXIO;
}

/* It takes over the reference to @cmdbuf, and does not look at @args' id. */
static int rocket_queue_cmdbuf(struct drm_file *file, struct rocket_cmdbuf *cmdbuf,
			       struct drm_rocket_run_cmdbuf *args)
{
	const struct drm_rocket_job lists = {
		.in_bo_handles = args->in_bo_handles,
		.out_bo_handles = args->out_bo_handles,
		.in_bo_handle_count = args->in_bo_handle_count,
		.out_bo_handle_count = args->out_bo_handle_count,
	};
	struct rocket_job *job = rocket_job_create(file, args->queue, cmdbuf, cmdbuf->all);
	int ret;

	rocket_cmdbuf_put(cmdbuf);
	if (IS_ERR(job))
		return PTR_ERR(job);

	if (args->flags & DRM_ROCKET_RUN_PIN_CORE)
		job->pinned_core = args->core;
	job->wants_power_cycle = args->flags & DRM_ROCKET_RUN_POWER_CYCLE;

	ret = rocket_read_buffers(job, file, &lists) ?:
	      rocket_read_syncobjs(&job->signals, &job->base, file, args) ?:
	      rocket_queue_jobs(to_rocket_client(file), &job, 1, &args->seqno);
	if (ret)
		rocket_job_free(job);

	return ret;
}

int rocket_ioctl_run_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_run_cmdbuf *args = data;
	struct rocket_cmdbuf *cmdbuf;
	int ret;

	if (args->flags & ~(DRM_ROCKET_RUN_PIN_CORE | DRM_ROCKET_RUN_POWER_CYCLE) ||
	    args->queue >= DRM_ROCKET_MAX_QUEUES || args->reserved)
		return -EINVAL;

	ret = rocket_check_core(drm, args->flags & DRM_ROCKET_RUN_PIN_CORE, args->core);
	if (ret)
		return ret;

	cmdbuf = rocket_cmdbuf_find(to_rocket_client(file), args->id);
	return cmdbuf ? rocket_queue_cmdbuf(file, cmdbuf, args) : -ENOENT;
}

int rocket_ioctl_queue_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_queue_job *args = data;
	bool pinned = args->flags & DRM_ROCKET_QUEUE_PIN_CORE;
	const struct drm_rocket_job tasks = {
		.tasks = args->tasks,
		.task_count = args->task_count,
		.task_struct_size = args->task_struct_size,
	};
	struct drm_rocket_run_cmdbuf run = {
		.in_bo_handles = args->in_bo_handles,
		.out_bo_handles = args->out_bo_handles,
		.in_bo_handle_count = args->in_bo_handle_count,
		.out_bo_handle_count = args->out_bo_handle_count,
		.flags = pinned ? DRM_ROCKET_RUN_PIN_CORE : 0,
		.core = args->core,
	};
	struct rocket_refusal refusal;
	struct rocket_cmdbuf *cmdbuf;
	int ret;

	if (args->flags & ~(DRM_ROCKET_QUEUE_PIN_CORE | DRM_ROCKET_QUEUE_CHAIN))
		return -EINVAL;

	ret = rocket_check_core(drm, pinned, args->core);
	if (ret)
		return ret;

	cmdbuf = rocket_cmdbuf_create(to_rocket_client(file), &tasks, 1,
				      args->flags & DRM_ROCKET_QUEUE_CHAIN, &refusal);
	ret = PTR_ERR_OR_ZERO(cmdbuf) ?: rocket_queue_cmdbuf(file, cmdbuf, &run);
	if (!ret)
		args->seqno = run.seqno;

	return ret;
}
