// SPDX-License-Identifier: GPL-2.0-only
/*
 * The ioctls that queue jobs. A call queues all of its jobs or none, so that a call
 * that is restarted after a signal runs nothing twice.
 */

#include <linux/sort.h>

#include "rocket_client.h"
#include "rocket_device.h"
#include "rocket_gem.h"
#include "rocket_job.h"
#include "rocket_submit.h"
#include "rocket_user.h"
#include "rocket_vm.h"

/* The minimum stride is ABI, and must not change if the struct grows. */
#define ROCKET_MIN_JOB_STRIDE 40

static_assert(sizeof(struct drm_rocket_job) == ROCKET_MIN_JOB_STRIDE);
static_assert(DRM_ROCKET_MAX_JOBS <= DRM_ROCKET_MAX_QUEUED_JOBS);

static int rocket_append_buffers(struct rocket_job *job, struct drm_file *file, u64 handles,
				 u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct rocket_mapping *mapping;
		u32 handle;

		if (rocket_copy_element(file, &handle, sizeof(handle), handles, sizeof(handle), i))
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
		return rocket_reject(file, -EINVAL, "too many handles in a job's list");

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

/* Sorts @bos and removes duplicates. Returns the new length. */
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

/* Fills @bos with the jobs' buffers, each once. Returns their number, or an error. */
static int rocket_gather_bos(struct drm_file *file, struct rocket_job **jobs, u32 job_count,
			     struct drm_gem_object **bos)
{
	u32 count = 0;

	for (u32 i = 0; i < job_count; i++) {
		u32 listed = jobs[i]->buffer_count;

		for (u32 j = 0; j < listed; j++)
			bos[count + j] = &jobs[i]->buffers[j]->bo->shmem.base;
		if (rocket_drop_duplicates(&bos[count], listed) != listed)
			return rocket_reject(file, -EALREADY, "job %u lists a buffer twice", i);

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
static int rocket_queue_jobs(struct drm_file *file, struct rocket_job **jobs, u32 job_count,
			     u64 *seqno)
{
	struct rocket_client *client = to_rocket_client(file);
	struct drm_gem_object **bos __free(kvfree) = NULL;
	size_t listed = 0;
	int bo_count, ret;

	for (u32 i = 0; i < job_count; i++)
		listed += jobs[i]->buffer_count;

	bos = kvmalloc_array(listed, sizeof(*bos), ROCKET_GFP_CLIENT);
	if (!bos)
		return -ENOMEM;

	bo_count = rocket_gather_bos(file, jobs, job_count, bos);
	ret = bo_count < 0 ? bo_count : rocket_client_reserve_jobs(client, job_count);
	if (ret)
		return ret;

	ret = rocket_push_jobs(jobs, job_count, bos, bo_count, seqno);
	if (ret)
		rocket_client_release_jobs(client, job_count);

	return ret;
}

/* The jobs take their tasks from @cmdbuf, one after another. */
static int rocket_submit_jobs(struct drm_file *file, const struct drm_rocket_job *list, u32 count,
			      struct rocket_cmdbuf *cmdbuf)
{
	struct rocket_job **jobs __free(kvfree) =
		kvmalloc_array(count, sizeof(*jobs), ROCKET_GFP_CLIENT);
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
		ret = rocket_queue_jobs(file, jobs, count, &seqno);
	while (ret && made)
		rocket_job_free(jobs[--made]);

	return ret;
}

int rocket_ioctl_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_job *list __free(kvfree) = NULL;
	struct drm_rocket_submit *args = data;
	struct rocket_bad_word bad;
	struct rocket_cmdbuf *cmdbuf;
	u64 handles = 0;
	int ret;

	if (!args->job_count)
		return 0;
	if (args->job_count > DRM_ROCKET_MAX_JOBS)
		return rocket_reject(file, -EINVAL, "invalid job_count %u", args->job_count);
	if (args->job_struct_size < ROCKET_MIN_JOB_STRIDE)
		return rocket_reject(file, -EINVAL, "job_struct_size is too small");
	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	list = kvmalloc_array(args->job_count, sizeof(*list), ROCKET_GFP_CLIENT);
	if (!list)
		return -ENOMEM;

	for (u32 i = 0; i < args->job_count; i++) {
		if (rocket_copy_element(file, &list[i], sizeof(*list), args->jobs,
					args->job_struct_size, i))
			return -EFAULT;

		handles += (u64)list[i].in_bo_handle_count + list[i].out_bo_handle_count;
	}
	if (handles > DRM_ROCKET_MAX_SUBMIT_HANDLES)
		return rocket_reject(file, -EINVAL, "too many handles in one call");

	cmdbuf = rocket_cmdbuf_create(file, list, args->job_count, false, &bad);
	if (IS_ERR(cmdbuf))
		return PTR_ERR(cmdbuf);

	ret = rocket_submit_jobs(file, list, args->job_count, cmdbuf);
	rocket_cmdbuf_put(cmdbuf);
	return ret;
}

static int rocket_check_core(struct drm_file *file, bool pinned, u32 core)
{
	u32 present = rocket_device_core_mask(to_rocket_client(file)->rdev);

	if (!pinned && core)
		return rocket_reject(file, -EINVAL, "core is set without PIN_CORE");
	if (pinned && (core >= ROCKET_MAX_CORES || !(present & BIT(core))))
		return rocket_reject(file, -ENXIO, "core %u is not present", core);

	return 0;
}

/* Consumes the caller's reference to @cmdbuf, and ignores @args->id. */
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
	      rocket_read_syncobjs(&job->out_syncs, &job->base, file, args) ?:
	      rocket_queue_jobs(file, &job, 1, &args->seqno);
	if (ret)
		rocket_job_free(job);

	return ret;
}

int rocket_ioctl_run_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_run_cmdbuf *args = data;
	struct rocket_cmdbuf *cmdbuf;
	int ret;

	if (args->flags & ~(DRM_ROCKET_RUN_PIN_CORE | DRM_ROCKET_RUN_POWER_CYCLE))
		return rocket_reject(file, -EINVAL, "unknown flags in %#x", args->flags);
	if (args->queue >= DRM_ROCKET_MAX_QUEUES)
		return rocket_reject(file, -EINVAL, "invalid queue %u", args->queue);
	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	ret = rocket_check_core(file, args->flags & DRM_ROCKET_RUN_PIN_CORE, args->core);
	if (ret)
		return ret;

	cmdbuf = rocket_cmdbuf_find(to_rocket_client(file), args->id);
	if (!cmdbuf)
		return rocket_reject(file, -ENOENT, "no command buffer has the id %u", args->id);

	return rocket_queue_cmdbuf(file, cmdbuf, args);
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
	struct rocket_bad_word bad;
	struct rocket_cmdbuf *cmdbuf;
	int ret;

	if (args->flags & ~(DRM_ROCKET_QUEUE_PIN_CORE | DRM_ROCKET_QUEUE_CHAIN))
		return rocket_reject(file, -EINVAL, "unknown flags in %#x", args->flags);

	ret = rocket_check_core(file, pinned, args->core);
	if (ret)
		return ret;

	cmdbuf = rocket_cmdbuf_create(file, &tasks, 1, args->flags & DRM_ROCKET_QUEUE_CHAIN,
				      &bad);
	ret = PTR_ERR_OR_ZERO(cmdbuf) ?: rocket_queue_cmdbuf(file, cmdbuf, &run);
	if (!ret)
		args->seqno = run.seqno;

	return ret;
}
