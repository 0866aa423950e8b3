/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DUMP_H
#define ROCKET_DUMP_H

#include <linux/sched.h>

#include "rocket_accel.h"
#include "rocket_pc.h"

struct rocket_device;
struct rocket_job;

/**
 * struct rocket_dump - What is kept of a job that failed on a core, after the job has gone.
 * @client_id: Whose it was.
 * @pid: As in struct rocket_client.
 * @command: Likewise.
 * @report: What the client is told.
 * @end: How its last kick ended.
 * @task_count: Its tasks.
 * @cmdbuf: A reference that keeps @task.
 * @task: The first that did not complete.
 */
struct rocket_dump {
	u64 client_id;
	pid_t pid;
	char command[TASK_COMM_LEN];
	struct drm_rocket_report_job report;
	struct rocket_kick_end end;
	u32 task_count;
	struct rocket_cmdbuf *cmdbuf;
	const struct rocket_task *task;
};

/* Only the second allocates, so it must come after the job's fence has signalled. */
void rocket_dump_capture(struct rocket_dump *dump, const struct rocket_job *job,
			 const struct rocket_kick_end *end);
void rocket_dump_publish(struct rocket_device *rdev, struct rocket_dump *dump);

#endif
