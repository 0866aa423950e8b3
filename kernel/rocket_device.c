// SPDX-License-Identifier: GPL-2.0-only
/* The state that all cores and clients share. */

#include <linux/iommu.h>

#include <drm/drm_managed.h>

#include "rocket_board.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_vm.h"

static void rocket_destroy_workqueue(struct drm_device *drm, void *queue)
{
	destroy_workqueue(queue);
}

/* Has @wq destroyed with the device. Returns @wq, or NULL on failure. */
static struct workqueue_struct *drmm_own_wq(struct drm_device *drm, struct workqueue_struct *wq)
{
	return wq && !drmm_add_action_or_reset(drm, rocket_destroy_workqueue, wq) ? wq : NULL;
}

/*
 * All workqueues are frozen before a system suspend, so that no job runs and no buffer
 * is unmapped during one.
 */
static int drmm_rocket_workqueues_init(struct rocket_device *rdev)
{
	const unsigned int flags = WQ_FREEZABLE | WQ_HIGHPRI | WQ_MEM_RECLAIM;
	struct drm_device *drm = &rdev->drm;

	rdev->sched_queue = drmm_own_wq(drm, alloc_ordered_workqueue("rocket-sched", flags));
	rdev->run_queue = drmm_own_wq(drm, alloc_workqueue("rocket-run", flags | WQ_UNBOUND, 0));
	rdev->power_queue = drmm_own_wq(drm, alloc_ordered_workqueue("rocket-power", flags));
	return rdev->sched_queue && rdev->run_queue && rdev->power_queue ? 0 : -ENOMEM;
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

int drmm_rocket_device_init(struct rocket_device *rdev, struct rocket_core *first)
{
	rdev->soc = first->soc;
	rdev->cores[first->index] = first;
	ratelimit_default_init(&rdev->failure_rate);
	ratelimit_set_flags(&rdev->failure_rate, RATELIMIT_MSG_ON_RELEASE);

	return drmm_mutex_init(&rdev->drm, &rdev->cores_lock) ?:
	       drmm_mutex_init(&rdev->drm, &rdev->dump_lock) ?:
	       drmm_rocket_workqueues_init(rdev) ?:
	       rocket_device_watch_buffer(rdev, first);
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

/* Returns a mask of the bound cores that share their state with @core, including @core. */
u32 rocket_device_siblings(struct rocket_device *rdev, const struct rocket_core *core)
{
	return rdev->soc->shared_buffer ? rocket_device_core_mask(rdev) : BIT(core->index);
}

/* Returns NULL if no core is bound. See &rocket_device.cores_lock for how long it is valid. */
struct rocket_core *rocket_device_first_core(struct rocket_device *rdev)
{
	u32 mask = rocket_device_core_mask(rdev);

	return mask ? rdev->cores[__ffs(mask)] : NULL;
}

/* Runs in hard interrupt context. Rockchip's driver passes the IOMMU's device, not the core's. */
static int rocket_iommu_fault(struct iommu_domain *domain, struct device *dev,
			      unsigned long address, int flags, void *token)
{
	struct rocket_device *rdev = token;

	rcu_read_lock();
	for (int i = 0; i < ROCKET_MAX_CORES; i++) {
		struct rocket_core *core = READ_ONCE(rdev->cores[i]);

		if (core && (dev == core->iommu || dev == core->dev))
			rocket_pc_report_fault(&core->pc, address, flags & IOMMU_FAULT_WRITE);
	}
	rcu_read_unlock();

	return 0;
}

/* Creates an address space whose page faults are reported to the core that caused them. */
struct rocket_vm *rocket_device_create_vm(struct rocket_device *rdev)
{
	struct iommu_domain *domain;
	struct rocket_core *core;

	guard(mutex)(&rdev->cores_lock);

	core = rocket_device_first_core(rdev);
	domain = core ? iommu_paging_domain_alloc(core->dev) : ERR_PTR(-ENODEV);
	if (IS_ERR(domain))
		return ERR_CAST(domain);

	iommu_set_fault_handler(domain, rocket_iommu_fault, rdev);
	return rocket_vm_create(domain);
}
