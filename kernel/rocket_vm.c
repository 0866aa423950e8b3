// SPDX-License-Identifier: GPL-2.0-only
/* NPU address spaces, and the mappings of buffers in them. */

#include <linux/iommu.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "rocket_bo.h"
#include "rocket_compat.h"
#include "rocket_vm.h"

/* Takes ownership of @domain, even on failure. */
struct rocket_vm *rocket_vm_create(struct iommu_domain *domain)
{
	struct rocket_vm *vm = kzalloc_obj(*vm, GFP_KERNEL_ACCOUNT);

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

/*
 * On failure nothing stays mapped. The buffers' device has no IOMMU, so DMA addresses
 * are physical. Unlike pages, they are also valid for an imported buffer.
 */
static int rocket_mapping_map_sgt(struct rocket_mapping *mapping, struct sg_table *pages, int prot)
{
	struct iommu_domain *domain = mapping->vm->domain;
	struct drm_mm_node *range = &mapping->range;
	struct scatterlist *sg;
	u64 mapped = 0;
	int i, ret = 0;

	for_each_sgtable_dma_sg(pages, sg, i) {
		u64 size = min_t(u64, sg_dma_len(sg), range->size - mapped);

		if (!size || !IS_ALIGNED(sg_dma_address(sg) | size, SZ_4K))
			break;

		ret = iommu_map(domain, range->start + mapped, sg_dma_address(sg), size, prot,
				GFP_KERNEL_ACCOUNT);
		if (ret)
			break;

		mapped += size;
	}
	if (mapped == range->size)
		return 0;

	if (mapped)
		iommu_unmap(domain, range->start, mapped);

	return ret ?: -EINVAL;
}

static void rocket_mapping_unreserve(struct rocket_mapping *mapping)
{
	scoped_guard(mutex, &mapping->vm->lock)
		drm_mm_remove_node(&mapping->range);

	kfree(mapping);
}

/* Addresses are reserved before pages, so that a request too large to map pins nothing. */
static struct rocket_mapping *rocket_mapping_create(struct rocket_vm *vm, struct rocket_bo *bo,
						    enum drm_mm_insert_mode mode, int prot)
{
	struct rocket_mapping *mapping = kzalloc_obj(*mapping, GFP_KERNEL_ACCOUNT);
	struct sg_table *pages;
	int ret;

	if (!mapping)
		return ERR_PTR(-ENOMEM);

	kref_init(&mapping->ref);
	mapping->vm = vm;
	mapping->bo = bo;

	mutex_lock(&vm->lock);
	ret = drm_mm_insert_node_generic(&vm->addresses, &mapping->range, bo->shmem.base.size,
					 PAGE_SIZE, 0, mode);
	mutex_unlock(&vm->lock);
	if (ret) {
		kfree(mapping);
		return ERR_PTR(ret);
	}

	pages = drm_gem_shmem_get_pages_sgt(&bo->shmem);
	ret = IS_ERR(pages) ? PTR_ERR(pages) : rocket_mapping_map_sgt(mapping, pages, prot);
	if (ret) {
		rocket_mapping_unreserve(mapping);
		return ERR_PTR(ret);
	}

	rocket_vm_get(vm);
	drm_gem_object_get(&bo->shmem.base);
	return mapping;
}

/* A job may use the buffer without listing it, so unmap it before its pages are freed. */
static void rocket_mapping_free(struct kref *ref)
{
	struct rocket_mapping *mapping = container_of(ref, struct rocket_mapping, ref);
	struct rocket_vm *vm = mapping->vm;
	struct rocket_bo *bo = mapping->bo;

	if (mapping->listed) {
		spin_lock(&bo->lock);
		list_del(&mapping->link);
		spin_unlock(&bo->lock);
	}

	iommu_unmap(vm->domain, mapping->range.start, mapping->range.size);
	rocket_mapping_unreserve(mapping);
	rocket_vm_put(vm);
	drm_gem_object_put(&bo->shmem.base);
}

void rocket_mapping_put(struct rocket_mapping *mapping)
{
	if (mapping)
		kref_put(&mapping->ref, rocket_mapping_free);
}

static struct rocket_mapping *rocket_vm_find_bo_locked(struct rocket_vm *vm, struct rocket_bo *bo)
{
	struct rocket_mapping *mapping;

	list_for_each_entry(mapping, &bo->mappings, link) {
		if (mapping->vm == vm && kref_get_unless_zero(&mapping->ref))
			return mapping;
	}
	return NULL;
}

struct rocket_mapping *rocket_vm_find_bo(struct rocket_vm *vm, struct rocket_bo *bo)
{
	struct rocket_mapping *found;

	spin_lock(&bo->lock);
	found = rocket_vm_find_bo_locked(vm, bo);
	spin_unlock(&bo->lock);

	return found;
}

/* Returns the buffer's existing mapping if it has one, so that it is never mapped twice. */
struct rocket_mapping *rocket_vm_map(struct rocket_vm *vm, struct rocket_bo *bo)
{
	struct rocket_mapping *fresh, *found = rocket_vm_find_bo(vm, bo);

	if (found)
		return found;

	fresh = rocket_mapping_create(vm, bo, DRM_MM_INSERT_BEST, IOMMU_READ | IOMMU_WRITE);
	if (IS_ERR(fresh))
		return fresh;

	spin_lock(&bo->lock);
	found = rocket_vm_find_bo_locked(vm, bo);
	if (!found) {
		list_add(&fresh->link, &bo->mappings);
		/* Pairs with rocket_vm_find_range(). */
		smp_store_release(&fresh->listed, true);
	}
	spin_unlock(&bo->lock);

	if (found)
		rocket_mapping_put(fresh);

	return found ?: fresh;
}

/* Maps one of the kernel's own buffers. Those fill the address space from the top. */
struct rocket_mapping *rocket_vm_map_read_only(struct rocket_vm *vm, struct rocket_bo *bo)
{
	return rocket_mapping_create(vm, bo, DRM_MM_INSERT_HIGH, IOMMU_READ);
}

/* Returns the mapping of the client's buffer that holds the whole range, or NULL. */
struct rocket_mapping *rocket_vm_find_range(struct rocket_vm *vm, u64 address, u64 size)
{
	struct drm_mm_node *node;

	guard(mutex)(&vm->lock);

	drm_mm_for_each_node_in_range(node, &vm->addresses, address, address + 1) {
		struct rocket_mapping *mapping = container_of(node, struct rocket_mapping, range);

		if (address + size > node->start + node->size)
			break;

		/* Pairs with rocket_vm_map(). */
		if (smp_load_acquire(&mapping->listed) && kref_get_unless_zero(&mapping->ref))
			return mapping;
	}
	return NULL;
}
