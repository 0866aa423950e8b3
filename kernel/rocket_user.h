/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_USER_H
#define ROCKET_USER_H

/* Reading a client's arrays. */

#include <linux/slab.h>
#include <linux/uaccess.h>

/* For allocations whose size the client chooses. */
#define ROCKET_GFP_CLIENT (GFP_KERNEL_ACCOUNT | __GFP_NOWARN)

static inline void __user *rocket_user_element(u64 array, u32 stride, u32 index)
{
	return u64_to_user_ptr(array + (u64)stride * index);
}

/* As mainline reads an element: bytes past @size are ignored. */
static inline int rocket_copy_element(void *to, size_t size, u64 array, u32 stride, u32 index)
{
	return copy_from_user(to, rocket_user_element(array, stride, index), size) ? -EFAULT : 0;
}

/* As the extensions do: bytes past @size must be zero. */
static inline int rocket_copy_extensible(void *to, size_t size, u64 array, u32 stride, u32 index)
{
	if (stride > PAGE_SIZE)
		return -E2BIG;

	return copy_struct_from_user(to, size, rocket_user_element(array, stride, index), stride);
}

/* An ioctl's result, from that of a fence wait that was given @timeout jiffies. */
static inline int rocket_wait_result(long left, long timeout)
{
	if (left)
		return left < 0 ? left : 0;

	return timeout ? -ETIMEDOUT : -EBUSY;
}

#endif
