/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_COMPAT_H
#define ROCKET_COMPAT_H

/*
 * This file holds all that differs between the supported kernels. Stable kernels take
 * backports, so version numbers are unreliable. Instead, Kbuild compiles each probe
 * below, and defines ROCKET_HAS_<probe> if that succeeds.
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
 * Our patch defines its delay in the header above. Mainline's fix, queued for 7.5,
 * changes no header, so only the version shows it.
 */
#if defined(ROCKCHIP_PD_NPUTOP_SETTLE_US) || \
	LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL >= 705
#define ROCKET_HAS_SETTLE_DELAY true
#else
#define ROCKET_HAS_SETTLE_DELAY false
#endif

/* Rockchip's power domains accept a domain-supply from Linux 6.15 on. */
#define ROCKET_HAS_DOMAIN_SUPPLY \
	(LINUX_VERSION_MAJOR * 100 + LINUX_VERSION_PATCHLEVEL >= 615)

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp) kzalloc(sizeof(object), gfp)
#endif

#ifdef ROCKET_HAS_BARE_NAMESPACE
#define ROCKET_IMPORT_DMA_BUF() MODULE_IMPORT_NS(DMA_BUF)
#else
#define ROCKET_IMPORT_DMA_BUF() MODULE_IMPORT_NS("DMA_BUF")
#endif

/* Initialises a scheduler that never times a job out. */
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
