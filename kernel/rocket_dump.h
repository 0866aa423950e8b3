/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DUMP_H
#define ROCKET_DUMP_H

#include <linux/sched.h>

#include "rocket_accel.h"
#include "rocket_pc.h"

struct rocket_device;
struct rocket_job;

/**
 * struct rocket_dump - A snapshot of a job that failed on a core, which outlives the job.
 * @client_id: The DRM client id of its file.
 * @pid: The process that opened the file.
 * @command: The name of that process, with only printable characters.
 * @report: The report that the client gets.
 * @result: How its last kick ended.
 * @task_count: The number of tasks in the job.
 * @cmdbuf: A reference that keeps @task alive, or NULL if nothing was captured.
 * @task: The first task that did not complete.
 */
struct rocket_dump {
	u64 client_id;
	pid_t pid;
	char command[TASK_COMM_LEN];
	struct drm_rocket_report_job report;
	struct rocket_kick_result result;
	u32 task_count;
	struct rocket_cmdbuf *cmdbuf;
	const struct rocket_task *task;
};

/* Publishing allocates memory, so it must wait until the job's fence has signalled. */
void rocket_dump_capture(struct rocket_dump *dump, const struct rocket_job *job,
			 const struct rocket_kick_result *result);
void rocket_dump_publish(struct rocket_device *rdev, struct rocket_dump *dump);

#endif
