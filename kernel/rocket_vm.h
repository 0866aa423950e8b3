/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_VM_H
#define ROCKET_VM_H

#include <linux/kref.h>
#include <linux/mutex.h>

#include <drm/drm_mm.h>

struct rocket_device;
struct sg_table;

/**
 * struct rocket_vm - The NPU's address space for one open file.
 * @ref: Held by the file, and by each buffer and job, which can outlast it.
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

struct rocket_vm *rocket_vm_create(struct rocket_device *rdev);
struct rocket_vm *rocket_vm_get(struct rocket_vm *vm);
void rocket_vm_put(struct rocket_vm *vm);

int rocket_vm_reserve(struct rocket_vm *vm, struct drm_mm_node *range, size_t size);
void rocket_vm_unreserve(struct rocket_vm *vm, struct drm_mm_node *range);
int rocket_vm_map(struct rocket_vm *vm, const struct drm_mm_node *range, struct sg_table *pages);
void rocket_vm_unmap(struct rocket_vm *vm, const struct drm_mm_node *range);

#endif
