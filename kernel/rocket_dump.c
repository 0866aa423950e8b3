// SPDX-License-Identifier: GPL-2.0-only
/* Reports a failed job with a log message and a device coredump. */

#include <linux/ctype.h>
#include <linux/devcoredump.h>
#include <linux/vmalloc.h>

#include <drm/drm_print.h>

#include "rocket_client.h"
#include "rocket_device.h"
#include "rocket_dump.h"
#include "rocket_fence.h"
#include "rocket_gem.h"
#include "rocket_job.h"
#include "rocket_vm.h"

/* This is twice the length of the longest known task, which loads a lookup table. */
#define ROCKET_DUMP_WORDS	2400U
#define ROCKET_DUMP_BYTES	(1024 + ROCKET_DUMP_WORDS * sizeof("0123456789abcdef"))

void rocket_dump_capture(struct rocket_dump *dump, const struct rocket_job *job,
			 const struct rocket_kick_result *result)
{
	*dump = (struct rocket_dump){
		.client_id = job->client->id,
		.pid = job->client->pid,
		.report = job->fence->report,
		.result = *result,
		.task_count = job->span.count,
		.cmdbuf = rocket_cmdbuf_get(job->cmdbuf),
		.task = &job->span.tasks[job->fence->report.tasks_done],
	};

	/* A process chooses its own name, and must not be able to add lines with it. */
	for (int i = 0; job->client->command[i]; i++)
		dump->command[i] = isprint(job->client->command[i]) ? job->client->command[i] : '?';
}

static void rocket_dump_cause(const struct rocket_dump *dump, char *text, size_t size)
{
	if (dump->result.status == DRM_ROCKET_JOB_STATUS_FAULTED)
		snprintf(text, size, "faulted %s %#x",
			 dump->result.fault.write ? "writing" : "reading",
			 dump->result.fault.address);
	else if (dump->result.status == DRM_ROCKET_JOB_STATUS_DMA_ERROR)
		strscpy(text, "met a DMA error", size);
	else if (dump->report.facts & DRM_ROCKET_REPORT_OVERDUE)
		strscpy(text, "ran past job_timeout_ms", size);
	else
		strscpy(text, "timed out", size);
}

/* The "rocket dump" command parses this format. */
static void rocket_dump_print(struct drm_printer *p, struct rocket_device *rdev,
			      const struct rocket_dump *dump, const char *cause)
{
	const struct rocket_mapping *copy = dump->cmdbuf->copy;
	const struct rocket_task *task = dump->task;
	size_t start = task->address - copy->range.start;

	drm_printf(p, "# rocket: %s core %u at %lu Hz\n", rdev->soc->name, dump->report.core,
		   READ_ONCE(rdev->clock_hz));
	drm_printf(p, "# job %llu of client %llu, %s[%d]\n", dump->report.seqno, dump->client_id,
		   dump->command, dump->pid);
	drm_printf(p, "# task %u of %u %s after %llu ns\n", dump->report.tasks_done + 1,
		   dump->task_count, cause, dump->report.hardware_ns);
	drm_printf(p, "# events %#x, task status %#x\n", dump->result.events,
		   dump->result.task_status);
	drm_printf(p, "# %u words at %#x\n", task->words, task->address);

	for (u32 i = 0; i < min(task->words, ROCKET_DUMP_WORDS); i++) {
		__le64 word;

		rocket_bo_read(copy->bo, start + i * sizeof(word), &word, sizeof(word));
		drm_printf(p, "%016llx\n", le64_to_cpu(word));
	}
}

static void rocket_dump_save(struct rocket_device *rdev, const struct rocket_dump *dump,
			     const char *cause)
{
	struct drm_print_iterator text = { .remain = ROCKET_DUMP_BYTES };
	struct drm_printer p = drm_coredump_printer(&text);

	text.data = __vmalloc(ROCKET_DUMP_BYTES, GFP_KERNEL | __GFP_NOWARN);
	if (!text.data)
		return;

	rocket_dump_print(&p, rdev, dump, cause);

	guard(mutex)(&rdev->dump_lock);
	dev_coredumpv(rdev->drm.dev, text.data, ROCKET_DUMP_BYTES - text.remain, GFP_KERNEL);
}

/*
 * Does nothing unless a job was captured. Any client can cause a failure and is told
 * about it, so the message is a notice and not a warning.
 */
void rocket_dump_publish(struct rocket_device *rdev, struct rocket_dump *dump)
{
	char cause[32];

	if (!dump->cmdbuf)
		return;

	if (__ratelimit(&rdev->failure_rate)) {
		rocket_dump_cause(dump, cause, sizeof(cause));
		drm_notice(&rdev->drm, "core %u was reset: task %u of %u from %s[%d] %s, events %#x\n",
			   dump->report.core, dump->report.tasks_done + 1, dump->task_count,
			   dump->command, dump->pid, cause, dump->result.events);
		if (IS_ENABLED(CONFIG_DEV_COREDUMP))
			rocket_dump_save(rdev, dump, cause);
	}
	rocket_cmdbuf_put(dump->cmdbuf);
}
