// SPDX-License-Identifier: GPL-2.0-only
/* The accel node. It appears with the first core and goes with the last. */

#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#include <drm/drm_accel.h>
#include <drm/drm_drv.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_managed.h>

#include "rocket_accel.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_file.h"
#include "rocket_gem.h"
#include "rocket_job.h"
#include "rocket_submit.h"

#define ROCKET_PHYSICAL_BITS 40

/* Protects rocket_instance. */
static DEFINE_MUTEX(rocket_instance_lock);
static struct rocket_device *rocket_instance;

static int rocket_ioctl_get_param(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct rocket_device *rdev = to_rocket_device(drm);
	struct drm_rocket_get_param *args = data;

	if (args->reserved)
		return -EINVAL;

	switch (args->param) {
	case DRM_ROCKET_PARAM_HW_VERSION:
		args->value = rdev->soc->hw_version;
		return 0;
	case DRM_ROCKET_PARAM_FEATURES:
		args->value = DRM_ROCKET_FEATURE_QUEUE_JOB;
		return 0;
	case DRM_ROCKET_PARAM_CORE_MASK:
		args->value = rocket_device_core_mask(rdev);
		return 0;
	default:
		return -EINVAL;
	}
}

static const struct drm_ioctl_desc rocket_ioctls[] = {
	DRM_IOCTL_DEF_DRV(ROCKET_CREATE_BO, rocket_ioctl_create_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_SUBMIT, rocket_ioctl_submit, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_PREP_BO, rocket_ioctl_prep_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_FINI_BO, rocket_ioctl_fini_bo, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_GET_PARAM, rocket_ioctl_get_param, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_WAIT_JOB, rocket_ioctl_wait_job, 0),
	DRM_IOCTL_DEF_DRV(ROCKET_QUEUE_JOB, rocket_ioctl_queue_job, 0),
};

DEFINE_DRM_ACCEL_FOPS(rocket_fops);

/* The version stays 0.0.0, as in mainline: some clients read any other as a list of features. */
static const struct drm_driver rocket_drm_driver = {
	.driver_features = DRIVER_COMPUTE_ACCEL | DRIVER_GEM,
	.name = "rocket",
	.desc = "rocket DRM",
	.fops = &rocket_fops,
	.ioctls = rocket_ioctls,
	.num_ioctls = ARRAY_SIZE(rocket_ioctls),
	.open = rocket_file_open,
	.postclose = rocket_file_close,
	.gem_create_object = rocket_gem_create_object,
};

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

static int rocket_device_register(struct device *parent, struct rocket_core *first)
{
	struct rocket_device *rdev;
	int ret;

	rdev = devm_drm_dev_alloc(parent, &rocket_drm_driver, struct rocket_device, drm);
	if (IS_ERR(rdev))
		return PTR_ERR(rdev);

	rdev->soc = first->soc;
	rdev->cores[first->index] = first;

	ret = drmm_mutex_init(&rdev->drm, &rdev->cores_lock);
	if (!ret)
		ret = drmm_rocket_scheduler_init(rdev);
	if (!ret)
		ret = drm_dev_register(&rdev->drm, 0);
	if (!ret)
		rocket_instance = rdev;

	return ret;
}

static void rocket_device_set_core(struct rocket_device *rdev, u32 index, struct rocket_core *core)
{
	guard(mutex)(&rdev->cores_lock);

	/* Pairs with rocket_device_find_core(). */
	smp_store_release(&rdev->cores[index], core);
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

/* A job on the core ends first. Later ones move to another core, or fail if they are pinned. */
void rocket_device_remove_core(struct rocket_core *core)
{
	struct rocket_device *rdev;

	guard(mutex)(&rocket_instance_lock);

	rdev = rocket_instance;
	rocket_device_set_core(rdev, core->index, NULL);
	flush_workqueue(rdev->job_queue);
	if (rocket_device_core_mask(rdev))
		return;

	rocket_instance = NULL;
	drm_dev_unplug(&rdev->drm);
	rocket_device_put_parent(rdev->drm.dev);
}

/**
 * rocket_device_find_core() - Look up a bound core.
 * @rdev: The device.
 * @index: A core's number, or ROCKET_ANY_CORE for the lowest. Jobs run one at a
 *	time, so spreading them would only keep more cores powered.
 *
 * Return: The core, or NULL. See &rocket_device.cores_lock for how long it lasts.
 */
struct rocket_core *rocket_device_find_core(struct rocket_device *rdev, u32 index)
{
	for (u32 i = 0; i < ROCKET_MAX_CORES; i++) {
		/* Pairs with rocket_device_set_core(). */
		struct rocket_core *core = smp_load_acquire(&rdev->cores[i]);

		if (core && (index == i || index == ROCKET_ANY_CORE))
			return core;
	}
	return NULL;
}

u32 rocket_device_core_mask(struct rocket_device *rdev)
{
	u32 mask = 0;

	for (u32 i = 0; i < ROCKET_MAX_CORES; i++) {
		if (rocket_device_find_core(rdev, i))
			mask |= BIT(i);
	}
	return mask;
}
