// SPDX-License-Identifier: GPL-2.0-only
/*
 * Powering a core up, and attaching it to a client's address space.
 *
 * That takes the locks of power domains, clocks, regulators and the IOMMU, whose
 * holders allocate memory, and reclaim may wait for a job's fence. So no fence
 * may depend on this work. It has a queue of its own and never touches a job,
 * and the arbiter fails the jobs if it takes too long.
 */

#include <linux/pm_runtime.h>

#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_power.h"
#include "rocket_vm.h"
#include "rocket_wake.h"

/* On success the core is attached, and held powered. */
static int rocket_wake_core(struct rocket_core *core)
{
	struct rocket_wake *wake = &core->wake;
	int ret;

	if (wake->cores_to_cycle) {
		ret = rocket_power_cycle(wake->rdev, wake->cores_to_cycle);
		if (ret)
			return ret;
	}

	ret = rocket_power_get(core);
	if (ret)
		return ret;

	ret = rocket_core_attach(core, wake->vm);
	if (ret)
		pm_runtime_put_sync_suspend(core->dev);

	return ret;
}

static void rocket_wake_work(struct work_struct *work)
{
	struct rocket_core *core = container_of(work, struct rocket_core, wake.work);
	int ret = rocket_wake_core(core);

	if (ret && ret != -ERESTART)
		dev_err_ratelimited(core->dev, "cannot power up or attach: %d\n", ret);

	rocket_vm_put(core->wake.vm);
	rocket_arbiter_woken(core->wake.rdev, core, ret);
}

void rocket_wake_init(struct rocket_wake *wake)
{
	INIT_WORK(&wake->work, rocket_wake_work);
}

/* Holds an idle core powered, if it is so already and has @vm attached. */
bool rocket_wake_get_if_ready(struct rocket_core *core, struct rocket_vm *vm)
{
	return core->vm == vm && pm_runtime_get_if_active(core->dev) > 0;
}

void rocket_wake_queue(struct rocket_device *rdev, struct rocket_core *core, struct rocket_vm *vm,
		       unsigned long cores_to_cycle)
{
	core->wake.rdev = rdev;
	core->wake.vm = rocket_vm_get(vm);
	core->wake.cores_to_cycle = cores_to_cycle;
	queue_work(rdev->power_queue, &core->wake.work);
}
