// SPDX-License-Identifier: GPL-2.0-only
/* Creating a job, pushing it to its queue's scheduler, and freeing it. */

#include <linux/dma-resv.h>
#include <linux/slab.h>

#include "rocket_client.h"
#include "rocket_compat.h"
#include "rocket_fence.h"
#include "rocket_gem.h"
#include "rocket_job.h"
#include "rocket_soc.h"
#include "rocket_trace.h"
#include "rocket_vm.h"

/* One call's jobs share a timeline, so a buffer keeps at most one read and one write of them. */
#define ROCKET_FENCES_PER_BO 2

struct rocket_job *rocket_job_create(struct drm_file *file, u32 queue, struct rocket_cmdbuf *cmdbuf,
				     struct rocket_span span)
{
	struct rocket_client *client = to_rocket_client(file);
	struct rocket_fence *fence = kzalloc_obj(*fence, GFP_KERNEL_ACCOUNT);
	struct rocket_job *job = kzalloc_obj(*job, GFP_KERNEL_ACCOUNT);
	int ret = -ENOMEM;

	if (job && fence)
		ret = rocket_sched_job_init(&job->base, &client->queues[queue].entity, file);
	if (ret) {
		kfree(job);
		kfree(fence);
		return ERR_PTR(ret);
	}

	job->client = client;
	job->queue = &client->queues[queue];
	job->fence = fence;
	job->cmdbuf = rocket_cmdbuf_get(cmdbuf);
	job->span = span;
	job->pinned_core = ROCKET_ANY_CORE;
	return job;
}

/* Does every step that can still fail. The job's buffers must be locked. */
int rocket_job_prepare(struct rocket_job *job)
{
	int ret = 0;

	for (u32 i = 0; !ret && i < job->buffer_count; i++) {
		struct drm_gem_object *obj = &job->buffers[i]->bo->shmem.base;
		bool writes = i >= job->read_count;

		ret = dma_resv_reserve_fences(obj->resv, ROCKET_FENCES_PER_BO) ?:
		      drm_sched_job_add_implicit_dependencies(&job->base, obj, writes);
	}
	return ret;
}

/**
 * rocket_job_push() - Publish a job's fence, and hand the job to the scheduler.
 * @job: A prepared job that its client has reserved. Its buffers must still be locked.
 *
 * Return: The job's sequence number. This cannot fail.
 */
u64 rocket_job_push(struct rocket_job *job)
{
	struct rocket_client *client = job->client;
	struct rocket_job_record *slot;
	struct dma_fence *finished;
	u64 seqno;

	guard(mutex)(&client->lock);

	seqno = client->last_seqno + 1;
	WRITE_ONCE(client->last_seqno, seqno);
	rocket_fence_init(job->fence, client, job->queue->fence_context, seqno);
	drm_sched_job_arm(&job->base);
	finished = &job->base.s_fence->finished;

	for (u32 i = 0; i < job->buffer_count; i++)
		dma_resv_add_fence(job->buffers[i]->bo->shmem.base.resv, finished,
				   i < job->read_count ? DMA_RESV_USAGE_READ :
							 DMA_RESV_USAGE_WRITE);
	rocket_out_syncs_install(&job->out_syncs, finished);

	slot = &client->history[seqno % DRM_ROCKET_JOB_HISTORY];
	rocket_job_record_put(slot);
	*slot = rocket_job_record_get(finished, job->fence);

	trace_rocket_job_queue(client->id, seqno, job->queue - client->queues, job->span.count,
			       job->span.windows);
	drm_sched_entity_push_job(&job->base);
	return seqno;
}

void rocket_job_free(struct rocket_job *job)
{
	drm_sched_job_cleanup(&job->base);
	if (job->fence->client)
		dma_fence_put(&job->fence->base);
	else
		kfree(job->fence);

	for (u32 i = 0; i < job->buffer_count; i++)
		rocket_mapping_put(job->buffers[i]);

	rocket_out_syncs_free(&job->out_syncs);
	rocket_cmdbuf_put(job->cmdbuf);
	kvfree(job->buffers);
	kfree(job);
}
