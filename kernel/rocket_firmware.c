// SPDX-License-Identifier: GPL-2.0-only
/*
 * The rate of a &rocket_soc.firmware_clock. It is raised only while some core is
 * powered, and is back at its resting rate before the last one goes off.
 */

#include <linux/cleanup.h>
#include <linux/clk.h>
#include <linux/device.h>
#include <linux/mutex.h>

#include "rocket_core.h"
#include "rocket_firmware.h"

/* The cores resume before they join a device, so this state cannot be the device's. */
static DEFINE_MUTEX(rocket_firmware_lock);
static unsigned int rocket_powered_cores;
/* The rate to run at, or 0 to leave the clock alone. */
static unsigned long rocket_running_hz;

/**
 * rocket_firmware_set_rate() - Choose the rate at which powered cores run.
 * @core: Any core.
 * @hz: The rate, or 0 to return to the resting rate and stay there.
 *
 * Return: 0, or an error if a core is powered and the clock could not be set.
 */
int rocket_firmware_set_rate(struct rocket_core *core, unsigned long hz)
{
	int ret = 0;

	guard(mutex)(&rocket_firmware_lock);

	if (rocket_powered_cores && hz != rocket_running_hz)
		ret = clk_set_rate(core->npu_clock, hz ?: core->soc->dtsi_hz);
	if (!ret || !hz)
		rocket_running_hz = hz;
	return ret;
}

/* The core's power domain must be on. */
int rocket_firmware_resume(struct rocket_core *core)
{
	int ret = 0;

	guard(mutex)(&rocket_firmware_lock);

	if (!rocket_powered_cores && rocket_running_hz)
		ret = clk_set_rate(core->npu_clock, rocket_running_hz);
	if (!ret)
		rocket_powered_cores++;
	return ret;
}

/* The core's power domain must still be on. */
void rocket_firmware_suspend(struct rocket_core *core)
{
	guard(mutex)(&rocket_firmware_lock);

	if (--rocket_powered_cores || !rocket_running_hz)
		return;
	if (clk_set_rate(core->npu_clock, core->soc->dtsi_hz))
		dev_warn(core->dev, "cannot lower the clock\n");
}
