// SPDX-License-Identifier: GPL-2.0-only
/* Opening and closing a file, and the DRM schedulers that each file has. */

#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_print.h>

#include "rocket_arbiter.h"
#include "rocket_client.h"
#include "rocket_cmdbuf.h"
#include "rocket_compat.h"
#include "rocket_device.h"
#include "rocket_fence.h"
#include "rocket_file.h"
#include "rocket_job.h"
#include "rocket_pc.h"
#include "rocket_vm.h"

/* The arbiter sees this many jobs of each queue, so that a busy client never looks idle. */
#define ROCKET_QUEUE_CREDITS	16
/* The jobs of a process that exits may continue for this long. */
#define ROCKET_EXIT_GRACE_MS	1000

static struct rocket_job *to_rocket_job(struct drm_sched_job *base)
{
	return container_of(base, struct rocket_job, base);
}

static struct dma_fence *rocket_sched_run_job(struct drm_sched_job *base)
{
	struct rocket_job *job = to_rocket_job(base);
	struct dma_fence *fence = dma_fence_get(&job->fence->base);

	rocket_arbiter_add_job(job);
	return fence;
}

static void rocket_sched_free_job(struct drm_sched_job *base)
{
	struct rocket_job *job = to_rocket_job(base);
	struct rocket_client *client = job->client;

	rocket_job_free(job);
	rocket_client_release_jobs(client, 1);
}

static const struct drm_sched_backend_ops rocket_sched_ops = {
	.run_job = rocket_sched_run_job,
	.free_job = rocket_sched_free_job,
};

static int rocket_queue_init(struct rocket_queue *queue, struct rocket_device *rdev)
{
	struct drm_gpu_scheduler *sched = &queue->sched;
	int ret;

	/* A scheduler timeout would include the wait for a core, so rocket_run.c times jobs. */
	ret = rocket_sched_init(sched, &rocket_sched_ops, rdev->sched_queue, ROCKET_QUEUE_CREDITS,
				ROCKET_TIMELINE_NAME, rdev->drm.dev);
	if (ret)
		return ret;

	/* An entity with one scheduler keeps no pointer to the list. */
	ret = drm_sched_entity_init(&queue->entity, DRM_SCHED_PRIORITY_KERNEL, &sched, 1, NULL);
	if (ret)
		drm_sched_fini(sched);
	else
		queue->fence_context = dma_fence_context_alloc(1);

	return ret;
}

/* The queues must have no jobs left. */
static void rocket_queues_fini(struct rocket_queue *queues, int count)
{
	while (count--) {
		drm_sched_entity_fini(&queues[count].entity);
		drm_sched_fini(&queues[count].sched);
	}
}

static void rocket_client_teardown(struct work_struct *work)
{
	struct rocket_client *client = container_of(work, struct rocket_client, teardown);

	rocket_queues_fini(client->queues, DRM_ROCKET_MAX_QUEUES);
	rocket_vm_put(client->vm);
	mutex_destroy(&client->lock);
	drm_dev_put(&client->rdev->drm);
	rocket_client_put(client);
}

int rocket_file_open(struct drm_device *drm, struct drm_file *file)
{
	struct rocket_device *rdev = to_rocket_device(drm);
	struct rocket_client *client;
	int queues, ret;

	client = kzalloc_obj(*client, GFP_KERNEL_ACCOUNT);
	if (!client)
		return -ENOMEM;

	client->vm = rocket_device_create_vm(rdev);
	if (IS_ERR(client->vm)) {
		ret = PTR_ERR(client->vm);
		goto free_client;
	}

	for (queues = 0; queues < DRM_ROCKET_MAX_QUEUES; queues++) {
		ret = rocket_queue_init(&client->queues[queues], rdev);
		if (ret)
			goto fini_queues;
	}

	__module_get(THIS_MODULE);
	drm_dev_get(drm);
	kref_init(&client->ref);
	client->rdev = rdev;
	client->id = file->client_id;
	client->pid = task_tgid_nr(current);
	get_task_comm(client->command, current);
	xa_init_flags(&client->cmdbufs, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
	mutex_init(&client->lock);
	init_waitqueue_head(&client->job_freed);
	INIT_WORK(&client->teardown, rocket_client_teardown);
	file->driver_priv = client;
	return 0;

fini_queues:
	rocket_queues_fini(client->queues, queues);
	rocket_vm_put(client->vm);
free_client:
	kfree(client);
	return ret;
}

/**
 * rocket_file_drain() - Wait for the jobs of a file that is being closed.
 * @file: The file, whose handles must still exist. Otherwise each job that uses a
 *	buffer without listing it would fault and cost a reset.
 *
 * close() waits for all jobs. A process that exits waits ROCKET_EXIT_GRACE_MS, and
 * one that is killed does not wait. The remaining jobs are then cancelled. A running
 * task is always allowed to finish, because a reset is the greater risk.
 */
void rocket_file_drain(struct drm_file *file)
{
	struct rocket_client *client = to_rocket_client(file);

	if (!(current->flags & PF_EXITING))
		wait_event_state(client->job_freed, !READ_ONCE(client->job_count),
				 (TASK_KILLABLE | TASK_FREEZABLE));
	else if (!(current->exit_code & 0x7f))
		wait_event_timeout(client->job_freed, !READ_ONCE(client->job_count),
				   msecs_to_jiffies(ROCKET_EXIT_GRACE_MS));

	if (!READ_ONCE(client->job_count))
		return;

	rocket_arbiter_cancel_jobs(client);
	/* A job that waits for another driver's fence can outlast this timeout. */
	wait_event_timeout(client->job_freed, !READ_ONCE(client->job_count),
			   msecs_to_jiffies(2 * ROCKET_TASK_TIMEOUT_MS));
}

void rocket_file_close(struct drm_device *drm, struct drm_file *file)
{
	struct rocket_client *client = to_rocket_client(file);
	struct rocket_cmdbuf *cmdbuf;
	unsigned long id;
	bool idle;

	xa_for_each(&client->cmdbufs, id, cmdbuf)
		rocket_cmdbuf_put(cmdbuf);
	xa_destroy(&client->cmdbufs);

	for (int i = 0; i < DRM_ROCKET_JOB_HISTORY; i++)
		rocket_job_record_put(&client->history[i]);

	spin_lock_irq(&client->job_freed.lock);
	client->closed = true;
	idle = !client->job_count;
	spin_unlock_irq(&client->job_freed.lock);

	if (idle)
		rocket_client_teardown(&client->teardown);
}

void rocket_file_show_fdinfo(struct drm_printer *p, struct drm_file *file)
{
	struct rocket_client *client = to_rocket_client(file);
	struct rocket_device *rdev = client->rdev;

	drm_printf(p, "drm-engine-npu:\t%lld ns\n", atomic64_read(&client->busy_ns));
	drm_printf(p, "drm-engine-capacity-npu:\t%u\n", rdev->soc->core_count);
	drm_printf(p, "drm-curfreq-npu:\t%lu Hz\n", READ_ONCE(rdev->clock_hz));
	drm_show_memory_stats(p, file);
	drm_printf(p, "rocket-jobs:\t%llu\n", READ_ONCE(client->last_seqno));
	drm_printf(p, "rocket-synced-bytes:\t%lld\n", atomic64_read(&client->synced_bytes));
	drm_printf(p, "rocket-sync-calls:\t%lld\n", atomic64_read(&client->sync_calls));
	drm_printf(p, "rocket-checked-bytes:\t%lld\n", atomic64_read(&client->checked_bytes));
}
