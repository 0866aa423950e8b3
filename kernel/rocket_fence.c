// SPDX-License-Identifier: GPL-2.0-only
/* How jobs ended. */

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

struct rocket_outcome rocket_outcome_get(struct dma_fence *finished, struct rocket_fence *run)
{
	dma_fence_get(&run->base);
	return (struct rocket_outcome){ dma_fence_get(finished), run };
}

void rocket_outcome_put(struct rocket_outcome *outcome)
{
	if (outcome->finished) {
		dma_fence_put(outcome->finished);
		dma_fence_put(&outcome->run->base);
	}
}

static int rocket_find_outcome(struct rocket_client *client, u64 seqno,
			       struct rocket_outcome *found)
{
	struct rocket_outcome *slot = &client->history[seqno % DRM_ROCKET_JOB_HISTORY];

	guard(mutex)(&client->lock);

	if (!slot->finished || slot->run->report.seqno != seqno)
		return -ENOENT;

	*found = rocket_outcome_get(slot->finished, slot->run);
	return 0;
}

int rocket_ioctl_report_job(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_report_job *args = data;
	long timeout = drm_timeout_abs_to_jiffies(args->timeout_ns);
	struct rocket_outcome outcome;
	int ret;

	if (args->reserved)
		return -EINVAL;

	ret = rocket_find_outcome(to_rocket_client(file), args->seqno, &outcome);
	if (ret)
		return ret;

	ret = rocket_wait_result(dma_fence_wait_timeout(outcome.finished, true, timeout), timeout);
	if (!ret) {
		const struct drm_rocket_report_job *report = &outcome.run->report;

		args->status = report->status;
		args->core = report->core;
		args->tasks_done = report->tasks_done;
		args->facts = report->facts;
		args->fault_address = report->fault_address;
		args->hardware_ns = report->hardware_ns;
	}

	rocket_outcome_put(&outcome);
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
