// SPDX-License-Identifier: GPL-2.0-only
/*
 * A job on its core.
 *
 * One work item takes the job from power-up to its fence, recovery included.
 * Interrupt handlers only wake that thread, so completion, timeout and reset
 * cannot race with one another or with the next job.
 */

#include <linux/pm_runtime.h>

#include "rocket_client.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_dump.h"
#include "rocket_job.h"
#include "rocket_power.h"
#include "rocket_run.h"
#include "rocket_trace.h"

/* On success the core is powered and attached. */
static int rocket_run_prepare(struct rocket_job *job)
{
	struct rocket_core *core = job->core;
	int ret;

	if (job->cores_to_cycle) {
		ret = rocket_power_cycle(job->client->rdev, job->cores_to_cycle);
		if (ret)
			return ret;

		rocket_arbiter_cycled(job);
	}

	ret = rocket_power_get(core);
	if (ret)
		return ret;

	ret = rocket_core_attach(core, job->client->vm);
	if (ret)
		pm_runtime_put_sync_suspend(core->dev);

	return ret;
}

/* Fills in the job's report. @end is that of the last kick. */
static void rocket_run_tasks(struct rocket_job *job, struct rocket_kick_end *end)
{
	u32 per_kick = job->cmdbuf->chained ? BIT(job->core->soc->task_count_bits) - 1 : 1;
	struct drm_rocket_report_job *report = &job->fence->report;
	const bool *abandoned = &job->client->abandoned;
	bool cookie = dma_fence_begin_signalling();
	u64 start = ktime_get_ns();

	do {
		const struct rocket_task *first = &job->span.tasks[report->tasks_done];
		u32 count = min(job->span.count - report->tasks_done, per_kick);

		rocket_pc_run(&job->core->pc, first, count, abandoned, end);
		rocket_count(job->core, ROCKET_LOST_INTERRUPTS, end->unannounced);
		report->tasks_done += end->tasks_done;
	} while (end->status == DRM_ROCKET_JOB_STATUS_DONE &&
		 report->tasks_done < job->span.count && !READ_ONCE(*abandoned));

	report->hardware_ns = ktime_get_ns() - start;
	report->core = job->core->index;
	if (end->status != DRM_ROCKET_JOB_STATUS_DONE || report->tasks_done == job->span.count)
		report->status = end->status;
	if (end->status == DRM_ROCKET_JOB_STATUS_FAULTED) {
		report->fault_address = end->fault.address;
		report->facts = end->fault.write ? DRM_ROCKET_REPORT_FAULT_WRITE : 0;
	}

	dma_fence_end_signalling(cookie);
}

static int rocket_status_error(u32 status)
{
	switch (status) {
	case DRM_ROCKET_JOB_STATUS_DONE:
		return 0;
	case DRM_ROCKET_JOB_STATUS_TIMED_OUT:
		return -ETIMEDOUT;
	case DRM_ROCKET_JOB_STATUS_FAULTED:
		return -EFAULT;
	case DRM_ROCKET_JOB_STATUS_DMA_ERROR:
		return -EIO;
	default:
		return -ECANCELED;
	}
}

static void rocket_run_account(struct rocket_job *job, const struct rocket_kick_end *end)
{
	const struct drm_rocket_report_job *report = &job->fence->report;
	struct rocket_core *core = job->core;

	trace_rocket_job_end(job->client->id, report->seqno, core->index, report->status,
			     report->tasks_done, report->hardware_ns);
	atomic64_add(report->hardware_ns, &job->client->busy_ns);
	rocket_count(core, ROCKET_BUSY_NS, report->hardware_ns);
	rocket_count(core, ROCKET_JOBS, 1);
	if (end->status == DRM_ROCKET_JOB_STATUS_TIMED_OUT)
		rocket_count(core, ROCKET_TIMEOUTS, 1);
	else if (end->status != DRM_ROCKET_JOB_STATUS_DONE)
		rocket_count(core, ROCKET_FAULTS, 1);
}

void rocket_run_job(struct work_struct *work)
{
	struct rocket_job *job = container_of(work, struct rocket_job, work);
	struct rocket_device *rdev = job->client->rdev;
	struct rocket_core *core = job->core;
	u64 start = ktime_get_ns();
	struct rocket_kick_end end;
	struct rocket_dump dump;
	bool failed, clean;
	int ret;

	ret = rocket_run_prepare(job);
	if (ret == -ERESTART) {
		rocket_arbiter_put_back(job);
		return;
	}
	if (ret) {
		dev_err_ratelimited(core->dev, "cannot power up or attach: %d\n", ret);
		rocket_arbiter_end_job(job, ret, ktime_get_ns() - start, false);
		return;
	}

	trace_rocket_job_start(job->client->id, job->fence->report.seqno, core->index);
	rocket_run_tasks(job, &end);
	rocket_run_account(job, &end);

	failed = end.status != DRM_ROCKET_JOB_STATUS_DONE;
	clean = !failed && !job->span.untidy;
	if (clean) {
		rocket_power_idle(core);
	} else {
		/* The reset stops the DMA. The next job makes sure that the power went off. */
		rocket_core_reset(core);
		pm_runtime_put_sync_suspend(core->dev);
	}

	if (failed)
		rocket_dump_capture(&dump, job, &end);

	rocket_arbiter_end_job(job, rocket_status_error(job->fence->report.status),
			       ktime_get_ns() - start, clean);
	if (failed)
		rocket_dump_publish(rdev, &dump);
}
