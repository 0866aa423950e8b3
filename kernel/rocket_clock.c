// SPDX-License-Identifier: GPL-2.0-only
/*
 * The clock and supply that all cores share. They are scaled by devfreq if the device
 * tree has operating points, and are otherwise fixed.
 */

#include <linux/clk.h>
#include <linux/devfreq.h>
#include <linux/devfreq_cooling.h>
#include <linux/of.h>
#include <linux/pm_opp.h>

#include <drm/drm_managed.h>

#include "rocket_arbiter.h"
#include "rocket_clock.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_firmware.h"
#include "rocket_power.h"
#include "rocket_trace.h"

#define ROCKET_POLL_MS		50
/* A client that waits for each job leaves the NPU idle for much of the time. */
#define ROCKET_FULL_SPEED_LOAD	40
#define ROCKET_LOAD_HYSTERESIS	15

/**
 * struct rocket_clock - The state of frequency scaling.
 * @rdev: The device.
 * @core: The core whose device tree node provides the clock and the supply.
 * @overlap_safe: Two busy cores compute correctly at the current rate and voltage.
 * @opp_config: The OPP library's token, or 0.
 * @opp_hz: The rate of the current operating point, or 0 if it is unknown.
 * @devfreq: Chooses among the operating points, or NULL if there are none.
 * @profile: The profile of @devfreq.
 * @governor: The thresholds for the governor of @devfreq.
 * @cooling: The cooling device that lets a thermal zone cap @devfreq, or NULL.
 * @polled_at: When @devfreq last asked for the load.
 * @polled_busy_ns: The arbiter's busy time at @polled_at.
 */
struct rocket_clock {
	struct rocket_device *rdev;
	struct rocket_core *core;
	bool overlap_safe;
	int opp_config;
	unsigned long opp_hz;
	struct devfreq *devfreq;
	struct devfreq_dev_profile profile;
	struct devfreq_simple_ondemand_data governor;
	struct thermal_cooling_device *cooling;
	u64 polled_at;
	u64 polled_busy_ns;
};

static bool rocket_overlap_is_safe(const struct rocket_soc *soc, unsigned long hz, int uv)
{
	for (int i = 0; i < ARRAY_SIZE(soc->overlap_points); i++) {
		const struct rocket_operating_point *point = &soc->overlap_points[i];

		if (hz && hz <= point->max_hz && uv >= point->min_uv)
			return true;
	}
	return false;
}

/* Records the current rate. @uv is a lower bound on the voltage, and 0 or less if unknown. */
static void rocket_clock_update(struct rocket_clock *clock, int uv)
{
	unsigned long hz = clock->opp_hz;

	/* Under devfreq, the NPU may be off now. */
	if (!clock->core->soc->firmware_clock || !clock->opp_config)
		hz = clk_get_rate(clock->core->npu_clock);

	WRITE_ONCE(clock->rdev->clock_hz, hz);
	clock->overlap_safe = rocket_overlap_is_safe(clock->core->soc, hz, uv);
	trace_rocket_clock(hz, uv, clock->overlap_safe);
}

static struct rocket_clock *to_rocket_clock(struct device *dev)
{
	return ((struct rocket_core *)dev_get_drvdata(dev))->devfreq_clock;
}

/*
 * The OPP library raises the voltage before the clock, and lowers it afterwards. So a
 * change between two points that are safe for overlap is safe throughout.
 */
static int rocket_set_opp(struct rocket_clock *clock, unsigned long *hz, u32 flags)
{
	struct dev_pm_opp *opp = devfreq_recommended_opp(clock->core->dev, hz, flags);
	int uv, ret = 0;

	if (IS_ERR(opp))
		return PTR_ERR(opp);

	uv = dev_pm_opp_get_voltage(opp);
	dev_pm_opp_put(opp);

	if (*hz != clock->opp_hz) {
		/* If two jobs still run, overlap stays forbidden and the next poll tries again. */
		if (clock->core->soc->shared_buffer &&
		    !rocket_overlap_is_safe(clock->core->soc, *hz, uv) &&
		    !rocket_arbiter_end_overlap(clock->rdev)) {
			*hz = clock->opp_hz;
			return 0;
		}

		ret = dev_pm_opp_set_rate(clock->core->dev, *hz);
		clock->opp_hz = ret ? 0 : *hz;
		rocket_clock_update(clock, ret ? 0 : uv);
	}

	rocket_arbiter_allow_overlap(clock->rdev, clock->overlap_safe);
	return ret;
}

static int rocket_devfreq_target(struct device *dev, unsigned long *hz, u32 flags)
{
	return rocket_set_opp(to_rocket_clock(dev), hz, flags);
}

static int rocket_devfreq_status(struct device *dev, struct devfreq_dev_status *status)
{
	struct rocket_clock *clock = to_rocket_clock(dev);
	u64 busy_ns = rocket_arbiter_busy_ns(clock->rdev), now = ktime_get_ns();

	status->current_frequency = clock->opp_hz;
	status->busy_time = busy_ns - clock->polled_busy_ns;
	status->total_time = now - clock->polled_at;
	clock->polled_busy_ns = busy_ns;
	clock->polled_at = now;
	return 0;
}

/* Selects the fastest operating point up to the SoC's default rate, or else the slowest. */
static int rocket_set_default_opp(struct rocket_clock *clock)
{
	unsigned long hz = clock->core->soc->default_hz;

	clock->opp_hz = 0;
	return rocket_set_opp(clock, &hz, DEVFREQ_FLAG_LEAST_UPPER_BOUND);
}

static int rocket_config_firmware_clock(struct device *dev, struct opp_table *table,
					struct dev_pm_opp *opp, void *hz, bool scaling_down)
{
	return rocket_firmware_set_rate(dev_get_drvdata(dev), *(unsigned long *)hz);
}

static int rocket_add_opps(struct rocket_clock *clock)
{
	struct dev_pm_opp_config config = {
		.clk_names = (const char *const[]){ "npu", NULL },
		.regulator_names = (const char *const[]){ "npu", NULL },
	};
	int token, ret;

	if (clock->core->soc->firmware_clock)
		config.config_clks = rocket_config_firmware_clock;

	token = dev_pm_opp_set_config(clock->core->dev, &config);
	if (token < 0)
		return token;

	ret = dev_pm_opp_of_add_table(clock->core->dev);
	if (ret)
		dev_pm_opp_clear_config(token);
	else
		clock->opp_config = token;

	return ret;
}

/* On failure, rocket_clock_stop() undoes what was done. */
static int rocket_start_scaling(struct rocket_clock *clock)
{
	struct device *dev = clock->core->dev;
	struct thermal_cooling_device *cooling;
	struct devfreq *devfreq;
	int ret;

	ret = rocket_add_opps(clock) ?: rocket_set_default_opp(clock);
	if (ret)
		return ret;

	clock->core->devfreq_clock = clock;
	clock->polled_busy_ns = rocket_arbiter_busy_ns(clock->rdev);
	clock->polled_at = ktime_get_ns();
	clock->governor.upthreshold = ROCKET_FULL_SPEED_LOAD;
	clock->governor.downdifferential = ROCKET_LOAD_HYSTERESIS;
	clock->profile = (struct devfreq_dev_profile){
		.initial_freq = clock->opp_hz,
		.polling_ms = ROCKET_POLL_MS,
		.timer = DEVFREQ_TIMER_DELAYED,
		.target = rocket_devfreq_target,
		.get_dev_status = rocket_devfreq_status,
	};

	devfreq = devfreq_add_device(dev, &clock->profile, DEVFREQ_GOV_SIMPLE_ONDEMAND,
				     &clock->governor);
	if (IS_ERR(devfreq))
		return PTR_ERR(devfreq);

	clock->devfreq = devfreq;
	if (!IS_ENABLED(CONFIG_DEVFREQ_THERMAL))
		return 0;

	cooling = of_devfreq_cooling_register(dev->of_node, devfreq);
	if (IS_ERR(cooling))
		return PTR_ERR(cooling);

	clock->cooling = cooling;
	return 0;
}

static bool rocket_rate_was_chosen(struct rocket_core *core)
{
	return of_property_present(core->dev->of_node, "assigned-clock-rates") &&
	       clk_get_rate(core->npu_clock) != core->soc->dtsi_hz;
}

/*
 * An RK3576 boots with 786 MHz, which is too fast for its voltage. An RK3588 boots
 * with a fifth of what it can do.
 */
static int rocket_set_default_rate(struct rocket_core *core)
{
	const struct rocket_soc *soc = core->soc;

	if (rocket_rate_was_chosen(core))
		return 0;
	if (soc->firmware_clock) {
		if (rocket_core_get_voltage(core) < soc->default_min_uv)
			return 0;
		return rocket_firmware_set_rate(core, soc->default_hz);
	}
	if (clk_get_rate(core->npu_clock) <= soc->default_hz)
		return 0;
	return clk_set_rate(core->npu_clock, soc->default_hz);
}

static void rocket_clock_choose(struct rocket_clock *clock, struct rocket_core *core)
{
	struct device_node *node = core->dev->of_node;
	int ret;

	if (IS_ENABLED(CONFIG_PM_DEVFREQ) && of_property_present(node, "operating-points-v2")) {
		ret = rocket_start_scaling(clock);
		if (!ret)
			return;

		dev_warn(core->dev, "cannot scale the clock: %d\n", ret);
		rocket_clock_stop(clock);
	}

	ret = rocket_set_default_rate(core);
	if (ret)
		dev_warn(core->dev, "cannot set the clock: %d\n", ret);
	rocket_clock_update(clock, rocket_core_get_voltage(core));
	rocket_arbiter_allow_overlap(clock->rdev, clock->overlap_safe);
}

/* This cannot fail, because the NPU still works at a fixed rate if scaling does not. */
void rocket_clock_start(struct rocket_clock *clock, struct rocket_core *core)
{
	bool needs_power = core->soc->firmware_clock;

	clock->core = core;
	if (needs_power && rocket_power_get(core)) {
		dev_warn(core->dev, "cannot power up to set the clock\n");
		return;
	}
	rocket_clock_choose(clock, core);
	if (needs_power)
		rocket_power_put(core);
}

void rocket_clock_stop(struct rocket_clock *clock)
{
	if (clock->cooling)
		devfreq_cooling_unregister(clock->cooling);
	if (clock->devfreq)
		devfreq_remove_device(clock->devfreq);
	if (clock->opp_config) {
		rocket_set_default_opp(clock);
		dev_pm_opp_of_remove_table(clock->core->dev);
		dev_pm_opp_clear_config(clock->opp_config);
	}

	if (clock->core->soc->firmware_clock)
		rocket_firmware_set_rate(clock->core, 0);
	clock->cooling = NULL;
	clock->devfreq = NULL;
	clock->opp_config = 0;
}

int drmm_rocket_clock_init(struct rocket_device *rdev)
{
	rdev->clock = drmm_kzalloc(&rdev->drm, sizeof(*rdev->clock), GFP_KERNEL);
	if (!rdev->clock)
		return -ENOMEM;

	rdev->clock->rdev = rdev;
	return 0;
}
