/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_USER_H
#define ROCKET_USER_H

/* Helpers for ioctls: reading user arrays, and returning errors. */

#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include <drm/drm_device.h>
#include <drm/drm_file.h>
#include <drm/drm_print.h>

/* Evaluates to @error, and logs why the call is refused if drm.debug has the driver bit set. */
#define rocket_reject(file, error, fmt, ...) ({ \
	drm_dbg((file)->minor->dev, "refused pid %d: " fmt "\n", current->tgid, ##__VA_ARGS__); \
	error; \
})

/* Use these flags for allocations whose size the client chooses. */
#define ROCKET_GFP_CLIENT (GFP_KERNEL_ACCOUNT | __GFP_NOWARN)

/* Reads an element of a user array. As in the mainline ABI, bytes past @size are ignored. */
static inline int rocket_copy_element(struct drm_file *file, void *to, size_t size, u64 array,
				      u32 stride, u32 index)
{
	if (copy_from_user(to, u64_to_user_ptr(array + (u64)stride * index), size))
		return rocket_reject(file, -EFAULT, "cannot read element %u at %#llx", index,
				     array);

	return 0;
}

/* Reads an element of a user array. As in all extensions, bytes past @size must be zero. */
static inline int rocket_copy_extensible(struct drm_file *file, void *to, size_t size, u64 array,
					 u32 stride, u32 index)
{
	int ret;

	if (stride > PAGE_SIZE)
		return rocket_reject(file, -E2BIG, "the stride %u exceeds a page", stride);

	ret = copy_struct_from_user(to, size, u64_to_user_ptr(array + (u64)stride * index), stride);
	if (ret)
		return rocket_reject(file, ret, "element %u at %#llx %s", index, array,
				     ret == -E2BIG ? "sets unknown fields" : "is unreadable");

	return 0;
}

/* Converts the result of a fence wait of @timeout jiffies to the result of an ioctl. */
static inline int rocket_wait_result(long left, long timeout)
{
	if (left)
		return left < 0 ? left : 0;

	return timeout ? -ETIMEDOUT : -EBUSY;
}

#endif
