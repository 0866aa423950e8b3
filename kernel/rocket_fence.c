// SPDX-License-Identifier: GPL-2.0-only
/* Hardware fences, and the ioctls that report how a job ended. */

#include "rocket_cache.h"
#include "rocket_compat.h"
#include "rocket_fence.h"
#include "rocket_user.h"

static const char *rocket_fence_driver_name(struct dma_fence *fence)
{
	return "rocket";
}

static const char *rocket_fence_timeline_name(struct dma_fence *fence)
{
	return ROCKET_TIMELINE_NAME;
}

static void rocket_fence_release(struct dma_fence *fence)
{
	struct rocket_client *client = container_of(fence, struct rocket_fence, base)->client;

	dma_fence_free(fence);
	rocket_client_put(client);
}

static const struct dma_fence_ops rocket_fence_ops = {
	.get_driver_name = rocket_fence_driver_name,
	.get_timeline_name = rocket_fence_timeline_name,
	.release = rocket_fence_release,
};

void rocket_fence_init(struct rocket_fence *fence, struct rocket_client *client, u64 context,
		       u64 seqno)
{
	spin_lock_init(&fence->lock);
	dma_fence_init(&fence->base, &rocket_fence_ops, &fence->lock, context, seqno);
	fence->client = rocket_client_get(client);
	fence->report.seqno = seqno;
	fence->report.status = DRM_ROCKET_JOB_STATUS_NOT_RUN;
}

struct rocket_job_record rocket_job_record_get(struct dma_fence *finished,
					       struct rocket_fence *hw_fence)
{
	dma_fence_get(&hw_fence->base);
	return (struct rocket_job_record){ dma_fence_get(finished), hw_fence };
}

void rocket_job_record_put(struct rocket_job_record *record)
{
	if (record->finished) {
		dma_fence_put(record->finished);
		dma_fence_put(&record->hw_fence->base);
	}
}

static int rocket_find_record(struct rocket_client *client, u64 seqno,
			      struct rocket_job_record *found)
{
	struct rocket_job_record *slot = &client->history[seqno % DRM_ROCKET_JOB_HISTORY];

	guard(mutex)(&client->lock);

	if (!slot->finished || slot->hw_fence->report.seqno != seqno)
		return -ENOENT;

	*found = rocket_job_record_get(slot->finished, slot->hw_fence);
	return 0;
}

int rocket_ioctl_report_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_report_job *args = data;
	long timeout = drm_timeout_abs_to_jiffies(args->timeout_ns);
	struct rocket_job_record record;
	int ret;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	ret = rocket_find_record(to_rocket_client(file), args->seqno, &record);
	if (ret)
		return rocket_reject(file, ret, "job %llu is unknown or too old", args->seqno);

	ret = rocket_wait_result(dma_fence_wait_timeout(record.finished, true, timeout), timeout);
	if (!ret) {
		const struct drm_rocket_report_job *report = &record.hw_fence->report;

		args->status = report->status;
		args->core = report->core;
		args->tasks_done = report->tasks_done;
		args->facts = report->facts;
		args->fault_address = report->fault_address;
		args->hardware_ns = report->hardware_ns;
	}

	rocket_job_record_put(&record);
	return ret ?: rocket_sync_list(file, args->syncs, args->sync_count, args->sync_struct_size);
}

int rocket_ioctl_wait_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_wait_job *args = data;
	struct drm_rocket_report_job report = { args->seqno, args->timeout_ns, args->reserved };
	int ret = rocket_ioctl_report_job(drm, &report, file);

	if (!ret) {
		args->status = report.status;
		args->core = report.core;
		args->tasks_done = report.tasks_done;
	}
	return ret;
}
