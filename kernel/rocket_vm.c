// SPDX-License-Identifier: GPL-2.0-only
/* Address spaces. */

#include <linux/iommu.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_vm.h"

static struct iommu_domain *rocket_vm_alloc_domain(struct rocket_device *rdev)
{
	struct rocket_core *core;

	guard(mutex)(&rdev->cores_lock);

	core = rocket_device_find_core(rdev, ROCKET_ANY_CORE);
	return core ? iommu_paging_domain_alloc(core->dev) : ERR_PTR(-ENODEV);
}

struct rocket_vm *rocket_vm_create(struct rocket_device *rdev)
{
	struct iommu_domain *domain = rocket_vm_alloc_domain(rdev);
	struct rocket_vm *vm;

	if (IS_ERR(domain))
		return ERR_CAST(domain);

	vm = kzalloc(sizeof(*vm), GFP_KERNEL);
	if (!vm) {
		iommu_domain_free(domain);
		return ERR_PTR(-ENOMEM);
	}

	kref_init(&vm->ref);
	vm->domain = domain;
	mutex_init(&vm->lock);
	/* The first page stays unmapped, so that an address left at 0 faults. */
	drm_mm_init(&vm->addresses, PAGE_SIZE, SZ_4G - PAGE_SIZE);
	return vm;
}

static void rocket_vm_free(struct kref *ref)
{
	struct rocket_vm *vm = container_of(ref, struct rocket_vm, ref);

	drm_mm_takedown(&vm->addresses);
	mutex_destroy(&vm->lock);
	iommu_domain_free(vm->domain);
	kfree(vm);
}

struct rocket_vm *rocket_vm_get(struct rocket_vm *vm)
{
	kref_get(&vm->ref);
	return vm;
}

void rocket_vm_put(struct rocket_vm *vm)
{
	kref_put(&vm->ref, rocket_vm_free);
}

int rocket_vm_reserve(struct rocket_vm *vm, struct drm_mm_node *range, size_t size)
{
	guard(mutex)(&vm->lock);

	return drm_mm_insert_node_generic(&vm->addresses, range, size, PAGE_SIZE, 0,
					  DRM_MM_INSERT_BEST);
}

void rocket_vm_unreserve(struct rocket_vm *vm, struct drm_mm_node *range)
{
	guard(mutex)(&vm->lock);

	drm_mm_remove_node(range);
}

/* On failure nothing stays mapped. */
int rocket_vm_map(struct rocket_vm *vm, const struct drm_mm_node *range, struct sg_table *pages)
{
	ssize_t mapped = iommu_map_sgtable(vm->domain, range->start, pages,
					   IOMMU_READ | IOMMU_WRITE);

	return mapped < 0 ? mapped : 0;
}

void rocket_vm_unmap(struct rocket_vm *vm, const struct drm_mm_node *range)
{
	iommu_unmap(vm->domain, range->start, range->size);
}
