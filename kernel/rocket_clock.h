/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CLOCK_H
#define ROCKET_CLOCK_H

#include <linux/devfreq.h>

struct rocket_core;
struct rocket_device;

/**
 * struct rocket_clock - The speed of all cores.
 * @core: The one through whose node the clock and the rail are reached.
 * @hz: The clock's rate.
 * @clean: At this rate and voltage, two busy cores give right results.
 * @opp_config: The OPP library's token, or 0.
 * @opp_hz: The rate of the present operating point, or 0.
 * @devfreq: Chooses among the operating points, or NULL if there are none.
 * @profile: For @devfreq.
 * @governor: Likewise.
 * @cooling: Lets a thermal zone cap @devfreq, or NULL.
 * @polled_at: When @devfreq last asked for the load.
 * @polled_busy_ns: The arbiter's busy time then.
 */
struct rocket_clock {
	struct rocket_core *core;
	unsigned long hz;
	bool clean;
	int opp_config;
	unsigned long opp_hz;
	struct devfreq *devfreq;
	struct devfreq_dev_profile profile;
	struct devfreq_simple_ondemand_data governor;
	struct thermal_cooling_device *cooling;
	u64 polled_at;
	u64 polled_busy_ns;
};

/* No job may be running. */
void rocket_clock_init(struct rocket_device *rdev, struct rocket_core *core);
void rocket_clock_fini(struct rocket_device *rdev);

#endif
