// SPDX-License-Identifier: GPL-2.0-only
/* The accel node. It appears with the first core and goes with the last. */

#include <linux/devcoredump.h>
#include <linux/dma-mapping.h>
#include <linux/platform_device.h>

#include <drm/drm_drv.h>
#include <drm/drm_managed.h>

#include "rocket_board.h"
#include "rocket_core.h"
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
 * The device tree has no node for the NPU as a whole, so the parent is made up.
 * Having no IOMMU, it also lets the DMA API maintain the buffers' caches
 * without using up addresses in some core's default domain.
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

static void rocket_destroy_workqueue(struct drm_device *drm, void *queue)
{
	destroy_workqueue(queue);
}

static int drmm_rocket_own_workqueue(struct rocket_device *rdev, struct workqueue_struct *queue)
{
	if (!queue)
		return -ENOMEM;

	return drmm_add_action_or_reset(&rdev->drm, rocket_destroy_workqueue, queue);
}

/* All are frozen before a system suspend, so no job runs and no buffer is unmapped during one. */
static int drmm_rocket_workqueues_init(struct rocket_device *rdev)
{
	const unsigned int flags = WQ_FREEZABLE | WQ_HIGHPRI | WQ_MEM_RECLAIM;
	int ret;

	rdev->sched_queue = alloc_ordered_workqueue("rocket-sched", flags);
	ret = drmm_rocket_own_workqueue(rdev, rdev->sched_queue);
	if (ret)
		return ret;

	rdev->run_queue = alloc_workqueue("rocket-run", flags | WQ_UNBOUND, 0);
	ret = drmm_rocket_own_workqueue(rdev, rdev->run_queue);
	if (ret)
		return ret;

	rdev->power_queue = alloc_ordered_workqueue("rocket-power", flags);
	return drmm_rocket_own_workqueue(rdev, rdev->power_queue);
}

static int rocket_device_watch_buffer(struct rocket_device *rdev, struct rocket_core *core)
{
	struct of_phandle_args spec;
	int ret;

	if (!rdev->soc->shared_buffer || !rocket_board_parent_domain(core->dev->of_node, &spec))
		return 0;

	ret = devm_rocket_domain_watch(rdev->drm.dev, &rdev->buffer_domain, &spec, 0);
	of_node_put(spec.np);
	return ret;
}

static int rocket_device_register(struct device *parent, struct rocket_core *first)
{
	struct rocket_device *rdev;
	int ret;

	rdev = devm_drm_dev_alloc(parent, &rocket_drm_driver, struct rocket_device, drm);
	if (IS_ERR(rdev))
		return PTR_ERR(rdev);

	rdev->soc = first->soc;
	rdev->cores[first->index] = first;
	ratelimit_default_init(&rdev->failure_rate);
	ratelimit_set_flags(&rdev->failure_rate, RATELIMIT_MSG_ON_RELEASE);

	ret = drmm_mutex_init(&rdev->drm, &rdev->cores_lock) ?:
	      drmm_mutex_init(&rdev->drm, &rdev->dump_lock) ?:
	      drmm_rocket_arbiter_init(rdev) ?:
	      drmm_rocket_workqueues_init(rdev) ?:
	      rocket_device_watch_buffer(rdev, first);
	if (ret)
		return ret;

	rocket_clock_init(rdev, first);
	ret = drm_dev_register(&rdev->drm, 0);
	if (ret)
		rocket_clock_fini(rdev);
	else
		rocket_instance = rdev;

	return ret;
}

/* Running jobs end first. Later ones move to another core, or fail if they are pinned. */
static void rocket_device_set_core(struct rocket_device *rdev, u32 index, struct rocket_core *core)
{
	struct rocket_core *leaving = rdev->cores[index], *first;

	rocket_arbiter_pause(rdev);
	rocket_clock_fini(rdev);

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
		rocket_clock_init(rdev, first);

	rocket_arbiter_resume(rdev);
}

int rocket_device_add_core(struct rocket_core *core)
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

void rocket_device_remove_core(struct rocket_core *core)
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

u32 rocket_device_core_mask(struct rocket_device *rdev)
{
	u32 mask = 0;

	for (u32 i = 0; i < ROCKET_MAX_CORES; i++) {
		if (READ_ONCE(rdev->cores[i]))
			mask |= BIT(i);
	}
	return mask;
}

/* The bound cores that share their state with @core, itself included. */
u32 rocket_device_siblings(struct rocket_device *rdev, const struct rocket_core *core)
{
	return rdev->soc->shared_buffer ? rocket_device_core_mask(rdev) : BIT(core->index);
}

/* Or NULL. See &rocket_device.cores_lock for how long it lasts. */
struct rocket_core *rocket_device_first_core(struct rocket_device *rdev)
{
	u32 mask = rocket_device_core_mask(rdev);

	return mask ? rdev->cores[__ffs(mask)] : NULL;
}
