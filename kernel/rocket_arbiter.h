/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_ARBITER_H
#define ROCKET_ARBITER_H

#include <linux/types.h>

struct rocket_client;
struct rocket_device;
struct rocket_job;

int drmm_rocket_arbiter_init(struct rocket_device *rdev);

void rocket_arbiter_add_job(struct rocket_job *job);
void rocket_arbiter_cancel_jobs(struct rocket_client *client);

/* No job runs between these calls, so the set of cores may change. They do not nest. */
void rocket_arbiter_pause(struct rocket_device *rdev);
void rocket_arbiter_resume(struct rocket_device *rdev);

void rocket_arbiter_allow_overlap(struct rocket_device *rdev, bool allow);
bool rocket_arbiter_end_overlap(struct rocket_device *rdev);
unsigned int rocket_arbiter_concurrency(struct rocket_device *rdev);
u64 rocket_arbiter_busy_ns(struct rocket_device *rdev);

#endif
