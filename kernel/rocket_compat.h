/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_COMPAT_H
#define ROCKET_COMPAT_H

/*
 * All that differs between the kernels that the module builds on. Stable
 * kernels take backports, so their version says little. Kbuild compiles each
 * probe below, and defines ROCKET_HAS_<probe> for those that it could.
 */

#if !IS_ENABLED(CONFIG_DRM_ACCEL)
#error "rocket needs a kernel with CONFIG_DRM_ACCEL"
#elif !IS_ENABLED(CONFIG_DRM_SCHED) || !IS_ENABLED(CONFIG_DRM_GEM_SHMEM_HELPER)
#error "rocket needs CONFIG_DRM_SCHED and CONFIG_DRM_GEM_SHMEM_HELPER; Panfrost selects both"
#elif !IS_ENABLED(CONFIG_PM) || !IS_ENABLED(CONFIG_IOMMU_API)
#error "rocket needs a kernel with CONFIG_PM and CONFIG_ROCKCHIP_IOMMU"
#endif

#include <linux/module.h>
#include <linux/slab.h>
#include <linux/version.h>

#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>

#ifdef ROCKET_PROBE

#ifdef ROCKET_PROBE_SCHED_INIT_ARGS
struct drm_sched_init_args probe;
#endif

#ifdef ROCKET_PROBE_SCHED_CLIENT_ID
static int probe(struct drm_sched_job *job)
{
	return drm_sched_job_init(job, NULL, 1, NULL, 0);
}
#endif

#ifdef ROCKET_PROBE_TIMEOUT_HEADER
#include <drm/drm_timeout.h>
#endif

#ifdef ROCKET_PROBE_BARE_NAMESPACE
MODULE_IMPORT_NS(DMA_BUF);
#endif

#else

#include "rocket_probed.h"

#ifdef ROCKET_HAS_TIMEOUT_HEADER
#include <drm/drm_timeout.h>
#else
#include <drm/drm_utils.h>
#endif

#include <soc/rockchip/pm_domains.h>

/*
 * Our patch names its delay in that header. Mainline's, queued for 7.5, leaves
 * nothing to probe for.
 */
#if defined(ROCKCHIP_PD_NPUTOP_SETTLE_US) || \
	LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL >= 705
#define ROCKET_KERNEL_SETTLES true
#else
#define ROCKET_KERNEL_SETTLES false
#endif

/* Before that, Rockchip's power domains take no supply. */
#define ROCKET_KERNEL_SUPPLIES_DOMAINS \
	(LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL >= 615)

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp) kzalloc(sizeof(object), gfp)
#endif

#ifdef ROCKET_HAS_BARE_NAMESPACE
#define ROCKET_IMPORT_DMA_BUF() MODULE_IMPORT_NS(DMA_BUF)
#else
#define ROCKET_IMPORT_DMA_BUF() MODULE_IMPORT_NS("DMA_BUF")
#endif

/* A scheduler that never times a job out. */
static inline int rocket_sched_init(struct drm_gpu_scheduler *sched,
				    const struct drm_sched_backend_ops *ops,
				    struct workqueue_struct *queue, u32 credits, const char *name,
				    struct device *dev)
{
#ifdef ROCKET_HAS_SCHED_INIT_ARGS
	const struct drm_sched_init_args args = {
		.ops = ops,
		.submit_wq = queue,
		.num_rqs = 1,
		.credit_limit = credits,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = name,
		.dev = dev,
	};

	return drm_sched_init(sched, &args);
#else
	return drm_sched_init(sched, ops, queue, 1, credits, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL,
			      name, dev);
#endif
}

static inline int rocket_sched_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
					struct drm_file *file)
{
#ifdef ROCKET_HAS_SCHED_CLIENT_ID
	return drm_sched_job_init(job, entity, 1, NULL, file->client_id);
#else
	return drm_sched_job_init(job, entity, 1, NULL);
#endif
}

#endif

#endif
