/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_COUNTERS_H
#define ROCKET_COUNTERS_H

#include <linux/atomic.h>

struct attribute_group;

/* Each core's, since it was bound. docs/driver.md says what they count. */
enum rocket_counter {
	ROCKET_JOBS,
	ROCKET_BUSY_NS,
	ROCKET_OVERLAPPED_JOBS,
	ROCKET_TIMEOUTS,
	ROCKET_FAULTS,
	ROCKET_LOST_INTERRUPTS,
	ROCKET_RESETS,
	ROCKET_POWER_CYCLES,
	ROCKET_MISSED_POWER_CYCLES,
	ROCKET_COUNTERS
};

extern const struct attribute_group *rocket_counter_groups[];

#endif
