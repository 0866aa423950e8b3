/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_RUN_H
#define ROCKET_RUN_H

struct work_struct;

/* The function of &rocket_job.work. It takes over the reference that holds the core powered. */
void rocket_run_job(struct work_struct *work);

#endif
