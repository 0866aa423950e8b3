// SPDX-License-Identifier: GPL-2.0-only
/* Runtime PM, and the power cycles that clear the NPU's state between clients. */

#include <linux/clk.h>
#include <linux/delay.h>
#include <linux/pm_domain.h>
#include <linux/pm_runtime.h>

#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_firmware.h"
#include "rocket_power.h"
#include "rocket_trace.h"

#define ROCKET_AUTOSUSPEND_MS	50
/* Other code keeps the power on briefly, as the IOMMU's driver does to unmap a buffer. */
#define ROCKET_POWER_OFF_MS	1000
#define ROCKET_POWER_OFF_US	1000

atomic_t rocket_cores_probing;

/* After a failed resume, runtime PM refuses the device until its status is set again. */
int rocket_power_get(struct rocket_core *core)
{
	int ret = pm_runtime_resume_and_get(core->dev);

	if (ret) {
		pm_runtime_set_suspended(core->dev);
		pm_runtime_set_suspended(core->iommu);
	}
	return ret;
}

void rocket_power_put(struct rocket_core *core)
{
	pm_runtime_mark_last_busy(core->dev);
	pm_runtime_put_autosuspend(core->dev);
}

/* Suspends the core's suppliers now. Runtime PM would do that later, from a workqueue. */
static void rocket_power_suspend_suppliers(struct rocket_core *core)
{
	pm_runtime_suspend(core->iommu);
	for (u32 i = 0; core->domain_list && i < core->domain_list->num_pds; i++)
		pm_runtime_suspend(core->domain_list->pd_devs[i]);
}

/*
 * Runtime PM suspends a core's suppliers all at once, which can leave a domain
 * on, and with it the rail. See rocket_domain_try_off().
 */
static void rocket_power_after_suspend(struct work_struct *work)
{
	struct rocket_core *core = container_of(work, struct rocket_core, after_suspend);

	/* This waits for the suspend that queued the work, without starting another early. */
	pm_runtime_autosuspend(core->dev);
	if (!pm_runtime_suspended(core->dev))
		return;

	rocket_power_suspend_suppliers(core);
	for (int i = 0; i < core->domain_count; i++)
		rocket_domain_try_off(&core->domains[i]);
}

int rocket_power_init(struct rocket_core *core)
{
	struct device *dev = core->dev;
	int ret;

	INIT_WORK(&core->after_suspend, rocket_power_after_suspend);
	pm_runtime_set_autosuspend_delay(dev, ROCKET_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);

	ret = rocket_power_get(core);
	if (ret) {
		rocket_power_fini(core);
		return dev_err_probe(dev, ret, "cannot power up\n");
	}

	dev_info(dev, "%s core %u, version %#llx\n", core->soc->name, core->index,
		 rocket_pc_version(&core->pc));
	rocket_power_put(core);
	return 0;
}

/**
 * rocket_power_fini() - Stop a core's runtime PM, and leave it suspended.
 * @core: The core.
 *
 * This cannot be a managed action. The bus may detach the power domain before
 * those run, and a suspend that races with that uses the domain's freed data,
 * or cuts the power under the IOMMU.
 */
void rocket_power_fini(struct rocket_core *core)
{
	pm_runtime_dont_use_autosuspend(core->dev);
	/* Unlike a plain disable, this stops the clocks of a core that is held active. */
	pm_runtime_force_suspend(core->dev);
	cancel_work_sync(&core->after_suspend);
}

static bool rocket_power_domains_off(struct rocket_core *core)
{
	for (int i = 0; i < core->domain_count; i++) {
		if (!rocket_domain_try_off(&core->domains[i]))
			return false;
	}
	return core->domain_count > 0;
}

/* Suspends the cores. Returns whether their domains and that of their buffer are now off. */
bool rocket_power_off(struct rocket_device *rdev, unsigned long cores)
{
	unsigned int i;

	for_each_set_bit(i, &cores, ROCKET_MAX_CORES) {
		pm_runtime_suspend(rdev->cores[i]->dev);
		rocket_power_suspend_suppliers(rdev->cores[i]);
	}

	for_each_set_bit(i, &cores, ROCKET_MAX_CORES) {
		if (!rocket_power_domains_off(rdev->cores[i]))
			return false;
	}
	return rocket_domain_try_off(&rdev->buffer_domain);
}

static bool rocket_power_can_go_off(struct rocket_device *rdev, unsigned long cores)
{
	/* An RK3588's first core stays on for as long as another is. */
	bool possible = rdev->soc->shared_buffer && !rdev->power_stuck;
	unsigned int i;

	for_each_set_bit(i, &cores, ROCKET_MAX_CORES)
		possible &= rdev->cores[i]->dev->power.runtime_auto &&
			 rdev->cores[i]->iommu->power.runtime_auto;

	return possible;
}

/* Returns 0 once the power is off, -EBUSY if it stays on, or -ERESTART if the device is paused. */
static int rocket_power_wait_off(struct rocket_device *rdev, unsigned long cores)
{
	unsigned long deadline = jiffies + msecs_to_jiffies(ROCKET_POWER_OFF_MS);

	while (!rocket_power_off(rdev, cores)) {
		if (!rocket_power_can_go_off(rdev, cores))
			return -EBUSY;
		if (READ_ONCE(rdev->paused))
			return -ERESTART;
		if (atomic_read(&rocket_cores_probing))
			deadline = jiffies + msecs_to_jiffies(ROCKET_POWER_OFF_MS);
		else if (time_after(jiffies, deadline))
			rdev->power_stuck = true;

		fsleep(ROCKET_POWER_OFF_US);
	}

	rdev->power_stuck = false;
	return 0;
}

/* The reset comes first, because the IOMMU of a core that is still faulting cannot be stalled. */
static int rocket_power_reset_fallback(struct rocket_core *core)
{
	int ret = rocket_power_get(core);

	if (ret)
		return ret;

	if (core->soc->shared_buffer)
		dev_notice_once(core->dev, "something holds the power on, so clients are less well kept apart\n");

	rocket_core_reset(core);
	rocket_core_detach(core);
	rocket_power_put(core);
	return 0;
}

/**
 * rocket_power_cycle() - Clear what earlier jobs left in some cores, and detach them.
 * @rdev: The device.
 * @cores: The cores. The resume that follows completes the cycle.
 *
 * Detaching while the power is off touches no register, so it works whatever
 * state a reset left the IOMMU in. If the power stays on, the cores are reset instead.
 *
 * Return: 0, or an error if a core may still hold old state. -ERESTART means that a
 * core is being bound or unbound, which keeps the power on and waits for this call.
 */
static int rocket_power_cycle(struct rocket_device *rdev, unsigned long cores)
{
	int ret = rocket_power_wait_off(rdev, cores);
	bool off = !ret;
	unsigned int i;

	if (ret == -ERESTART)
		return ret;

	ret = 0;
	trace_rocket_power_cycle(cores, off);
	for_each_set_bit(i, &cores, ROCKET_MAX_CORES) {
		struct rocket_core *core = rdev->cores[i];

		rocket_count(core, off ? ROCKET_POWER_CYCLES : ROCKET_MISSED_POWER_CYCLES, 1);
		if (off)
			rocket_core_detach(core);
		else
			ret = rocket_power_reset_fallback(core) ?: ret;
	}
	return ret;
}

/* Takes a runtime PM reference if the idle @core is already powered and attached to @vm. */
bool rocket_power_get_if_ready(struct rocket_core *core, struct rocket_vm *vm)
{
	return core->vm == vm && pm_runtime_get_if_active(core->dev) > 0;
}

/**
 * rocket_power_up() - Power a core up and attach it to an address space.
 * @rdev: The device.
 * @core: The core.
 * @vm: The address space.
 * @cycle_mask: The cores to power-cycle first, or 0.
 *
 * This takes the locks of power domains, clocks, regulators and the IOMMU. Their
 * holders allocate memory, and reclaim may wait for a job's fence, so no fence
 * may depend on this call returning.
 *
 * Return: 0 with a runtime PM reference held, -ERESTART if the call has to be
 * repeated once the device is no longer paused, or another error.
 */
int rocket_power_up(struct rocket_device *rdev, struct rocket_core *core, struct rocket_vm *vm,
		    unsigned long cycle_mask)
{
	int ret = cycle_mask ? rocket_power_cycle(rdev, cycle_mask) : 0;

	if (!ret)
		ret = rocket_power_get(core);
	if (ret)
		return ret;

	ret = rocket_core_attach(core, vm);
	if (ret)
		pm_runtime_put_sync_suspend(core->dev);

	return ret;
}

static int rocket_runtime_resume(struct device *dev)
{
	struct rocket_core *core = dev_get_drvdata(dev);
	int ret;

	ret = clk_bulk_prepare_enable(core->clock_count, core->clocks);
	if (ret)
		return ret;

	ret = rocket_firmware_resume(core);
	if (ret)
		clk_bulk_disable_unprepare(core->clock_count, core->clocks);
	return ret;
}

static int rocket_runtime_suspend(struct device *dev)
{
	struct rocket_core *core = dev_get_drvdata(dev);

	rocket_firmware_suspend(core);
	clk_bulk_disable_unprepare(core->clock_count, core->clocks);
	queue_work(system_freezable_wq, &core->after_suspend);
	return 0;
}

/* No job runs during a system suspend: their workqueues are frozen first. */
const struct dev_pm_ops rocket_pm_ops = {
	RUNTIME_PM_OPS(rocket_runtime_suspend, rocket_runtime_resume, NULL)
	SYSTEM_SLEEP_PM_OPS(pm_runtime_force_suspend, pm_runtime_force_resume)
};
