/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_VM_H
#define ROCKET_VM_H

#include <linux/kref.h>
#include <linux/mutex.h>

#include <drm/drm_mm.h>

struct iommu_domain;
struct rocket_bo;

/**
 * struct rocket_vm - The NPU's address space for one open file.
 * @ref: Held by the client, by each mapping, and by each core that it is attached to.
 * @domain: The page tables. Any core can attach to them.
 * @lock: Protects @addresses.
 * @addresses: The ranges in use.
 */
struct rocket_vm {
	struct kref ref;
	struct iommu_domain *domain;
	struct mutex lock; /* See above. */
	struct drm_mm addresses;
};

/**
 * struct rocket_mapping - A buffer in an address space.
 * @ref: Held by the file's handle, and by each job that lists it.
 * @vm: The address space.
 * @bo: The buffer, which it keeps alive.
 * @range: The addresses that it occupies.
 * @link: Its entry in &rocket_bo.mappings. The kernel's own buffers are not listed
 *	there.
 * @listed: The mapping is complete and is in that list.
 */
struct rocket_mapping {
	struct kref ref;
	struct rocket_vm *vm;
	struct rocket_bo *bo;
	struct drm_mm_node range;
	struct list_head link;
	bool listed;
};

struct rocket_vm *rocket_vm_create(struct iommu_domain *domain);
struct rocket_vm *rocket_vm_get(struct rocket_vm *vm);
void rocket_vm_put(struct rocket_vm *vm);

/*
 * Each of these returns a new reference. On failure the map functions return an error
 * pointer, and the find functions return NULL.
 */
struct rocket_mapping *rocket_vm_map(struct rocket_vm *vm, struct rocket_bo *bo);
struct rocket_mapping *rocket_vm_map_read_only(struct rocket_vm *vm, struct rocket_bo *bo);
struct rocket_mapping *rocket_vm_find_bo(struct rocket_vm *vm, struct rocket_bo *bo);
struct rocket_mapping *rocket_vm_find_range(struct rocket_vm *vm, u64 address, u64 size);
void rocket_mapping_put(struct rocket_mapping *mapping);

#endif
