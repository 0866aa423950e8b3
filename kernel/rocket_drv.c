// SPDX-License-Identifier: GPL-2.0-only
/* The module, and the platform driver that binds each NPU core. */

/**
 * DOC: Job life cycle
 *
 * A task is a run of command words, each of which writes an NPU register. A job is a
 * list of tasks that runs on one core without interruption. A client is an open file.
 *
 * 1. Check. rocket_cmdbuf_create() copies the words to memory that neither the client
 *    nor the NPU can write, and checks the copy. CREATE_CMDBUF does this once for many
 *    runs, and SUBMIT and QUEUE_JOB do it on every call.
 * 2. Submit. The ioctl creates the job, looks up its buffers and sync objects, and
 *    waits if the client has too many jobs. With the buffers locked,
 *    rocket_job_prepare() adds the implicit dependencies and rocket_job_push()
 *    publishes the fence. Nothing can fail once the first job is pushed.
 * 3. Wait. The DRM scheduler of the job's queue waits for the dependencies, and then
 *    calls rocket_arbiter_add_job() on &rocket_device.sched_queue.
 * 4. Dispatch. The arbiter assigns a core when the job is first in its queue, its
 *    client has the lowest virtual runtime, and it conflicts with no running job. The
 *    job fails here instead if it was cancelled, has no core left to run on, or the
 *    watchdog has expired.
 * 5. Power up. Unless the core is already powered and attached to the client's address
 *    space, and needs no power cycle, rocket_power_up() runs on
 *    &rocket_device.power_queue. The job fails if that fails or the watchdog expires,
 *    and returns to step 4 if a core's binding or unbinding interrupts the power cycle.
 * 6. Run. rocket_run_job() runs on &rocket_device.run_queue. It starts the tasks and
 *    sleeps until an interrupt, an IOMMU fault or a timeout. It resets the core if the
 *    job failed or may have left a block running.
 * 7. Finish. The same work item releases the core, signals the hardware fence and
 *    dispatches the next job. Only then does it log a failure and save the coredump.
 * 8. Free. The scheduler signals its finished fence and frees the job. The fences stay
 *    in &rocket_client.history, where REPORT_JOB and WAIT_JOB find the result.
 */

/**
 * DOC: Lock order
 *
 * A lock may be taken while the ones to its left are held::
 *
 *   rocket_instance_lock -> devfreq's lock -> rocket_arbiter.lock -> rocket_fence.lock
 *   rocket_instance_lock -> rocket_device.cores_lock
 *   rocket_instance_lock -> the lock in rocket_domain_try_off() -> genpd's locks
 *   devfreq's lock       -> rocket_firmware_lock -> the clock framework's lock
 *   buffer reservations  -> rocket_client.lock
 *
 * No other lock of the driver is taken under rocket_device.cores_lock,
 * rocket_device.dump_lock, rocket_vm.lock, rocket_bo.lock, rocket_pc.lock, or the locks
 * of rocket_client.job_freed and rocket_client.cmdbufs. Interrupt handlers take only
 * rocket_pc.lock.
 *
 * Everything under rocket_arbiter.lock, and steps 6 and 7 up to the coredump, is a
 * fence signalling section and is annotated as one. It must not allocate memory, lock a
 * reservation or wait for a runtime resume.
 *
 * Binding or unbinding a core waits for the power and run workqueues under
 * rocket_instance_lock, so their work items must not take that lock.
 */

#include <linux/devcoredump.h>
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>

#include "rocket_arbiter.h"
#include "rocket_board.h"
#include "rocket_clock.h"
#include "rocket_compat.h"
#include "rocket_core.h"
#include "rocket_counters.h"
#include "rocket_device.h"
#include "rocket_ioctl.h"
#include "rocket_power.h"

#define ROCKET_PHYSICAL_BITS 40

/* Protects rocket_instance. */
static DEFINE_MUTEX(rocket_instance_lock);
static struct rocket_device *rocket_instance;

static void rocket_device_put_parent(struct device *parent)
{
	devres_release_group(parent, NULL);
	platform_device_unregister(to_platform_device(parent));
}

/*
 * The device tree has no node for the NPU as a whole, so the parent is a virtual
 * device. It has no IOMMU, which lets the DMA API do cache maintenance on buffers
 * without using up addresses in a core's default domain.
 */
static struct device *rocket_device_get_parent(void)
{
	const struct platform_device_info info = {
		.name = "rknn",
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(ROCKET_PHYSICAL_BITS),
	};
	struct platform_device *pdev = platform_device_register_full(&info);

	if (IS_ERR(pdev))
		return ERR_CAST(pdev);

	/* No driver binds to it, so nothing else would release its resources. */
	if (!devres_open_group(&pdev->dev, NULL, GFP_KERNEL)) {
		platform_device_unregister(pdev);
		return ERR_PTR(-ENOMEM);
	}

	dma_set_max_seg_size(&pdev->dev, UINT_MAX);
	return &pdev->dev;
}

static int rocket_device_register(struct device *parent, struct rocket_core *first)
{
	struct rocket_device *rdev;
	int ret;

	rdev = devm_drm_dev_alloc(parent, &rocket_drm_driver, struct rocket_device, drm);
	if (IS_ERR(rdev))
		return PTR_ERR(rdev);

	/* The arbiter comes first, so that it is freed after the workqueues that use it. */
	ret = drmm_rocket_arbiter_init(rdev) ?:
	      drmm_rocket_clock_init(rdev) ?:
	      drmm_rocket_device_init(rdev, first);
	if (ret)
		return ret;

	rocket_clock_start(rdev->clock, first);
	ret = drm_dev_register(&rdev->drm, 0);
	if (ret)
		rocket_clock_stop(rdev->clock);
	else
		rocket_instance = rdev;

	return ret;
}

/*
 * Binds a core at @index, or unbinds it if @core is NULL. Running jobs end first.
 * Queued jobs move to another core, or fail if they are pinned to the one that leaves.
 */
static void rocket_device_set_core(struct rocket_device *rdev, u32 index, struct rocket_core *core)
{
	struct rocket_core *leaving = rdev->cores[index], *first;

	rocket_arbiter_pause(rdev);
	rocket_clock_stop(rdev->clock);

	if (leaving) {
		rocket_power_off(rdev, rocket_device_siblings(rdev, leaving));
		rocket_core_detach(leaving);
	}

	scoped_guard(mutex, &rdev->cores_lock)
		WRITE_ONCE(rdev->cores[index], core);
	if (leaving)
		synchronize_rcu();

	first = rocket_device_first_core(rdev);
	if (first)
		rocket_clock_start(rdev->clock, first);

	rocket_arbiter_resume(rdev);
}

/* The accel node appears with the first core, and goes away with the last. */
static int rocket_device_add_core(struct rocket_core *core)
{
	struct device *parent;
	int ret;

	guard(mutex)(&rocket_instance_lock);

	if (rocket_instance) {
		rocket_device_set_core(rocket_instance, core->index, core);
		return 0;
	}

	parent = rocket_device_get_parent();
	if (IS_ERR(parent))
		return PTR_ERR(parent);

	ret = rocket_device_register(parent, core);
	if (ret)
		rocket_device_put_parent(parent);

	return ret;
}

static void rocket_device_remove_core(struct rocket_core *core)
{
	struct rocket_device *rdev;

	guard(mutex)(&rocket_instance_lock);

	rdev = rocket_instance;
	rocket_device_set_core(rdev, core->index, NULL);
	if (rocket_device_core_mask(rdev))
		return;

	rocket_instance = NULL;
	drm_dev_unplug(&rdev->drm);
	dev_coredump_put(rdev->drm.dev);
	rocket_device_put_parent(rdev->drm.dev);
}

static int rocket_probe_core(struct platform_device *pdev)
{
	const struct rocket_soc *soc = of_device_get_match_data(&pdev->dev);
	struct rocket_core *core;
	int index, ret;

	index = soc ? rocket_soc_core_index(pdev->dev.of_node) : -ENODEV;
	if (index < 0)
		return index;

	core = devm_rocket_core_create(pdev, soc, index);
	if (IS_ERR(core))
		return PTR_ERR(core);

	ret = rocket_power_init(core);
	if (ret)
		return ret;

	ret = rocket_device_add_core(core);
	if (ret)
		rocket_power_fini(core);

	return ret;
}

static int rocket_probe(struct platform_device *pdev)
{
	int ret;

	atomic_inc(&rocket_cores_probing);
	ret = rocket_probe_core(pdev);
	atomic_dec(&rocket_cores_probing);
	return ret;
}

static void rocket_remove(struct platform_device *pdev)
{
	struct rocket_core *core = platform_get_drvdata(pdev);

	rocket_device_remove_core(core);
	rocket_power_fini(core);
}

static struct platform_driver rocket_platform_driver = {
	.probe = rocket_probe,
	.remove = rocket_remove,
	/* The IOMMU stops translating next, so no job may be left running. */
	.shutdown = rocket_remove,
	.driver = {
		.name = "rocket",
		.of_match_table = rocket_of_match,
		.dev_groups = rocket_counter_groups,
		.pm = &rocket_pm_ops,
	},
};

static int __init rocket_init(void)
{
	return rocket_board_check() ?: platform_driver_register(&rocket_platform_driver);
}
module_init(rocket_init);

static void __exit rocket_exit(void)
{
	platform_driver_unregister(&rocket_platform_driver);
}
module_exit(rocket_exit);

MODULE_DESCRIPTION("DRM accel driver for the Rockchip RK3576 and RK3588 NPUs");
MODULE_LICENSE("GPL");
MODULE_SOFTDEP("pre: governor_simpleondemand");
ROCKET_IMPORT_DMA_BUF();
