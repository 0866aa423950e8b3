/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CMDBUF_H
#define ROCKET_CMDBUF_H

#include <linux/kref.h>

#include "rocket_check.h"

struct drm_device;
struct drm_file;
struct drm_rocket_job;
struct rocket_client;

/**
 * struct rocket_span - The consecutive tasks of a command buffer that one job runs.
 * @tasks: The first task.
 * @count: The number of tasks.
 * @windows: The buffer windows that any of the tasks may use.
 * @needs_reset: At least one of the tasks needs a reset afterwards.
 */
struct rocket_span {
	const struct rocket_task *tasks;
	u32 count;
	u8 windows;
	bool needs_reset;
};

/**
 * struct rocket_cmdbuf - Checked tasks, which never change once they are created.
 * @ref: Held by the client's table of ids, if it is registered, and by each job.
 * @copy: The buffer with the words. It has no handle, and the NPU cannot write it.
 * @chained: Each task links to the next.
 * @all: The span that covers all of @tasks.
 * @tasks: The tasks of one ioctl. A SUBMIT divides them among its jobs.
 */
struct rocket_cmdbuf {
	struct kref ref;
	struct rocket_mapping *copy;
	bool chained;
	struct rocket_span all;
	struct rocket_task tasks[];
};

/**
 * struct rocket_bad_word - The place of a command word that was refused.
 * @task: The index of its task.
 * @word: Its index in that task. Failures that no word caused leave this unchanged.
 */
struct rocket_bad_word {
	u32 task;
	u32 word;
};

struct rocket_cmdbuf *rocket_cmdbuf_create(struct drm_file *file, const struct drm_rocket_job *jobs,
					   u32 job_count, bool chained,
					   struct rocket_bad_word *bad);
struct rocket_cmdbuf *rocket_cmdbuf_find(struct rocket_client *client, u32 id);
struct rocket_cmdbuf *rocket_cmdbuf_get(struct rocket_cmdbuf *cmdbuf);
void rocket_cmdbuf_put(struct rocket_cmdbuf *cmdbuf);
struct rocket_span rocket_cmdbuf_span(const struct rocket_cmdbuf *cmdbuf, u32 first, u32 count);

int rocket_ioctl_create_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_destroy_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file);

#endif
