// SPDX-License-Identifier: GPL-2.0-only
/*
 * Running a job on its core.
 *
 * One thread takes the job from its first kick to its end, including any reset.
 * Interrupt handlers only wake that thread, so completion, timeout and reset cannot
 * race with each other or with the next job.
 */

#include <linux/moduleparam.h>

#include "rocket_client.h"
#include "rocket_core.h"
#include "rocket_dump.h"
#include "rocket_fence.h"
#include "rocket_job.h"
#include "rocket_power.h"
#include "rocket_run.h"
#include "rocket_trace.h"

#define ROCKET_MAX_JOB_TIMEOUT_MS 600000

static unsigned int job_timeout_ms = 10000;

static int rocket_set_job_timeout(const char *text, const struct kernel_param *param)
{
	return param_set_uint_minmax(text, param, ROCKET_TASK_TIMEOUT_MS,
				     ROCKET_MAX_JOB_TIMEOUT_MS);
}

static const struct kernel_param_ops rocket_job_timeout_ops = {
	.set = rocket_set_job_timeout,
	.get = param_get_uint,
};
module_param_cb(job_timeout_ms, &rocket_job_timeout_ops, &job_timeout_ms, 0644);
MODULE_PARM_DESC(job_timeout_ms, "How long a whole job may run (500 to 600000, default 10000)");

/* Runs the tasks and fills in the job's report. @result is that of the last kick. */
static void rocket_run_tasks(struct rocket_job *job, struct rocket_kick_result *result)
{
	u32 per_kick = job->cmdbuf->chained ? BIT(job->core->soc->task_count_bits) - 1 : 1;
	struct drm_rocket_report_job *report = &job->fence->report;
	const struct rocket_job_limit limit = {
		.deadline = jiffies + msecs_to_jiffies(READ_ONCE(job_timeout_ms)),
		.cancelled = &job->client->cancelled,
	};
	u64 start = ktime_get_ns();
	bool unfinished;

	do {
		const struct rocket_task *first = &job->span.tasks[report->tasks_done];
		u32 count = min(job->span.count - report->tasks_done, per_kick);

		rocket_pc_run(&job->core->pc, first, count, &limit, result);
		rocket_count(job->core, ROCKET_LOST_INTERRUPTS, result->irq_lost);
		report->tasks_done += result->tasks_done;
		unfinished = result->status == DRM_ROCKET_JOB_STATUS_DONE &&
			    report->tasks_done < job->span.count;
	} while (unfinished && rocket_job_may_continue(&limit));

	report->hardware_ns = ktime_get_ns() - start;
	report->core = job->core->index;
	if (unfinished) {
		/* A cancelled job keeps the status NOT_RUN, and needs no reset. */
		if (READ_ONCE(*limit.cancelled))
			return;

		result->status = DRM_ROCKET_JOB_STATUS_TIMED_OUT;
	}

	report->status = result->status;
	if (result->status == DRM_ROCKET_JOB_STATUS_FAULTED) {
		report->fault_address = result->fault.address;
		report->facts = result->fault.write ? DRM_ROCKET_REPORT_FAULT_WRITE : 0;
	} else if (unfinished || result->overdue) {
		report->facts = DRM_ROCKET_REPORT_OVERDUE;
	}
}

/* The error of a job's fence, by the job's status. */
static const int rocket_status_errors[] = {
	[DRM_ROCKET_JOB_STATUS_DONE] = 0,
	[DRM_ROCKET_JOB_STATUS_TIMED_OUT] = -ETIMEDOUT,
	[DRM_ROCKET_JOB_STATUS_NOT_RUN] = -ECANCELED,
	[DRM_ROCKET_JOB_STATUS_FAULTED] = -EFAULT,
	[DRM_ROCKET_JOB_STATUS_DMA_ERROR] = -EIO,
};

static void rocket_run_account(struct rocket_job *job, const struct rocket_kick_result *result)
{
	const struct drm_rocket_report_job *report = &job->fence->report;
	struct rocket_core *core = job->core;

	trace_rocket_job_end(job->client->id, report->seqno, core->index, report->status,
			     report->tasks_done, report->hardware_ns);
	atomic64_add(report->hardware_ns, &job->client->busy_ns);
	rocket_count(core, ROCKET_BUSY_NS, report->hardware_ns);
	rocket_count(core, ROCKET_JOBS, 1);
	if (result->status == DRM_ROCKET_JOB_STATUS_TIMED_OUT)
		rocket_count(core, ROCKET_TIMEOUTS, 1);
	else if (result->status != DRM_ROCKET_JOB_STATUS_DONE)
		rocket_count(core, ROCKET_FAULTS, 1);
}

/**
 * rocket_run_job() - Run a job on its core, and fill in its report.
 * @job: The job. Its core is attached and has a runtime PM reference, which this drops.
 * @was_reset: Set to whether the core was reset. It then needs a power cycle too.
 * @dump: Filled in if the job fails on the core, and otherwise left alone.
 *
 * Return: The error for the job's fence, or 0.
 */
int rocket_run_job(struct rocket_job *job, bool *was_reset, struct rocket_dump *dump)
{
	struct rocket_kick_result result;
	bool failed;

	trace_rocket_job_start(job->client->id, job->fence->report.seqno, job->core->index);
	rocket_run_tasks(job, &result);
	rocket_run_account(job, &result);

	/* The reset stops any DMA that is still going on. */
	failed = result.status != DRM_ROCKET_JOB_STATUS_DONE;
	*was_reset = failed || job->span.needs_reset;
	if (*was_reset)
		rocket_core_reset(job->core);

	rocket_power_put(job->core);
	if (failed)
		rocket_dump_capture(dump, job, &result);

	return rocket_status_errors[job->fence->report.status];
}
