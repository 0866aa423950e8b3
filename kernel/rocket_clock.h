/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CLOCK_H
#define ROCKET_CLOCK_H

struct rocket_clock;
struct rocket_core;
struct rocket_device;

int drmm_rocket_clock_init(struct rocket_device *rdev);

/* No job may be running during these calls. */
void rocket_clock_start(struct rocket_clock *clock, struct rocket_core *core);
void rocket_clock_stop(struct rocket_clock *clock);

#endif
