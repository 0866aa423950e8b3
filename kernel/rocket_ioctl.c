// SPDX-License-Identifier: GPL-2.0-only
/* The DRM driver, its file operations and its table of ioctls. */

#include <linux/compat.h>
#include <linux/nospec.h>

#include <drm/drm_accel.h>
#include <drm/drm_ioctl.h>

#include "rocket_accel.h"
#include "rocket_arbiter.h"
#include "rocket_cache.h"
#include "rocket_cmdbuf.h"
#include "rocket_device.h"
#include "rocket_fence.h"
#include "rocket_file.h"
#include "rocket_gem.h"
#include "rocket_ioctl.h"
#include "rocket_submit.h"
#include "rocket_user.h"

static int rocket_ioctl_get_param(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct rocket_device *rdev = to_rocket_device(drm);
	struct drm_rocket_get_param *args = data;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	switch (args->param) {
	case DRM_ROCKET_PARAM_HW_VERSION:
		args->value = rdev->soc->hw_version;
		return 0;
	case DRM_ROCKET_PARAM_FEATURES:
		args->value = DRM_ROCKET_FEATURE_QUEUE_JOB | DRM_ROCKET_FEATURE_CMDBUF |
			      DRM_ROCKET_FEATURE_REPORT_JOB | DRM_ROCKET_FEATURE_SYNC_BO |
			      DRM_ROCKET_FEATURE_SYNCOBJ | DRM_ROCKET_FEATURE_IMPORT |
			      DRM_ROCKET_FEATURE_REPORT_SYNC;
		return 0;
	case DRM_ROCKET_PARAM_CORE_MASK:
		args->value = rocket_device_core_mask(rdev);
		return 0;
	case DRM_ROCKET_PARAM_CLOCK_HZ:
		args->value = READ_ONCE(rdev->clock_hz);
		return 0;
	case DRM_ROCKET_PARAM_CONCURRENCY:
		args->value = rocket_arbiter_concurrency(rdev);
		return 0;
	default:
		return rocket_reject(file, -EINVAL, "unknown parameter %#x", args->param);
	}
}

static const struct drm_ioctl_desc rocket_ioctls[] = {
	DRM_IOCTL_DEF_DRV(ROCKET_CREATE_BO, rocket_ioctl_create_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_SUBMIT, rocket_ioctl_submit, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_PREP_BO, rocket_ioctl_prep_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_FINI_BO, rocket_ioctl_fini_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_GET_PARAM, rocket_ioctl_get_param, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_QUERY_BO, rocket_ioctl_query_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_SYNC_BO, rocket_ioctl_sync_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_REPORT_JOB, rocket_ioctl_report_job, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_RUN_CMDBUF, rocket_ioctl_run_cmdbuf, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_DESTROY_CMDBUF, rocket_ioctl_destroy_cmdbuf, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_CREATE_CMDBUF, rocket_ioctl_create_cmdbuf, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_WAIT_JOB, rocket_ioctl_wait_job, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_QUEUE_JOB, rocket_ioctl_queue_job, 0),
};

/*
 * The DRM core silently drops the fields of a newer client's struct. For the
 * extensions that can grow, require such fields to be zero.
 */
static int rocket_check_unknown_fields(struct drm_file *file, unsigned int cmd, void __user *args)
{
	unsigned int index = DRM_IOCTL_NR(cmd) - DRM_COMMAND_BASE, known;
	int zeroed;

	if (DRM_IOCTL_TYPE(cmd) != DRM_IOCTL_BASE || !(cmd & IOC_IN) ||
	    index <= DRM_ROCKET_GET_PARAM || index >= DRM_ROCKET_WAIT_JOB)
		return 0;

	known = _IOC_SIZE(rocket_ioctls[array_index_nospec(index, DRM_ROCKET_WAIT_JOB)].cmd);
	if (!known || _IOC_SIZE(cmd) <= known)
		return 0;

	zeroed = check_zeroed_user(args + known, _IOC_SIZE(cmd) - known);
	if (zeroed > 0)
		return 0;

	return rocket_reject(file, zeroed ?: -E2BIG, "ioctl %#x: bytes past %u are not zero", index,
			     known);
}

static long rocket_ioctl(struct file *filp, unsigned int cmd, unsigned long args)
{
	return rocket_check_unknown_fields(filp->private_data, cmd, (void __user *)args) ?:
	       drm_ioctl(filp, cmd, args);
}

#ifdef CONFIG_COMPAT
static long rocket_compat_ioctl(struct file *filp, unsigned int cmd, unsigned long args)
{
	return rocket_check_unknown_fields(filp->private_data, cmd, compat_ptr(args)) ?:
	       drm_compat_ioctl(filp, cmd, args);
}
#endif

static int rocket_release(struct inode *inode, struct file *filp)
{
	rocket_file_drain(filp->private_data);
	return drm_release(inode, filp);
}

static const struct file_operations rocket_fops = {
	.owner = THIS_MODULE,
	.fop_flags = FOP_UNSIGNED_OFFSET,
	.open = accel_open,
	.release = rocket_release,
	.unlocked_ioctl = rocket_ioctl,
#ifdef CONFIG_COMPAT
	.compat_ioctl = rocket_compat_ioctl,
#endif
	.poll = drm_poll,
	.read = drm_read,
	.llseek = noop_llseek,
	.mmap = drm_gem_mmap,
	.show_fdinfo = drm_show_fdinfo,
};

/* The version stays 0.0.0, as in mainline, because some clients infer features from it. */
const struct drm_driver rocket_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM | DRIVER_SYNCOBJ |
			   DRIVER_SYNCOBJ_TIMELINE,
	.name = "rocket",
	.desc = "rocket DRM",
	.fops = &rocket_fops,
	.ioctls = rocket_ioctls,
	.num_ioctls = ARRAY_SIZE(rocket_ioctls),
	.open = rocket_file_open,
	.postclose = rocket_file_close,
	.show_fdinfo = rocket_file_show_fdinfo,
	.gem_create_object = rocket_gem_create_object,
	.gem_prime_import_sg_table = drm_gem_shmem_prime_import_sg_table,
};
