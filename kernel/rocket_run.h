/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_RUN_H
#define ROCKET_RUN_H

#include <linux/types.h>

struct rocket_dump;
struct rocket_job;

int rocket_run_job(struct rocket_job *job, bool *was_reset, struct rocket_dump *dump);

#endif
