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
 * struct rocket_span - The tasks of one job.
 * @tasks: The first.
 * @count: Their number.
 * @windows: Those that any of them may touch.
 * @untidy: One of them is.
 */
struct rocket_span {
	const struct rocket_task *tasks;
	u32 count;
	u8 windows;
	bool untidy;
};

/**
 * struct rocket_cmdbuf - Checked tasks. It never changes once it is made.
 * @ref: Held by its id, if it has one, and by each job.
 * @copy: Their words. No client has a handle for it, and the NPU cannot write it.
 * @chained: Each task links to the next.
 * @all: All of @tasks.
 * @tasks: The tasks of one call, which may make several jobs of them.
 */
struct rocket_cmdbuf {
	struct kref ref;
	struct rocket_mapping *copy;
	bool chained;
	struct rocket_span all;
	struct rocket_task tasks[];
};

/**
 * struct rocket_refusal - Which command word did not pass.
 * @task: Its task.
 * @word: Its index there. It is left alone if the failure was no word's.
 */
struct rocket_refusal {
	u32 task;
	u32 word;
};

struct rocket_cmdbuf *rocket_cmdbuf_create(struct rocket_client *client,
					   const struct drm_rocket_job *jobs, u32 job_count,
					   bool chained, struct rocket_refusal *refusal);
struct rocket_cmdbuf *rocket_cmdbuf_find(struct rocket_client *client, u32 id);
struct rocket_cmdbuf *rocket_cmdbuf_get(struct rocket_cmdbuf *cmdbuf);
void rocket_cmdbuf_put(struct rocket_cmdbuf *cmdbuf);
struct rocket_span rocket_cmdbuf_span(const struct rocket_cmdbuf *cmdbuf, u32 first, u32 count);

int rocket_ioctl_create_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file);
int rocket_ioctl_destroy_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file);

#endif
