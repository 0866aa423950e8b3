/* SPDX-License-Identifier: MIT */
/*
 * The rocket accel driver's interface: the ABI of mainline Linux, then this
 * driver's extensions.
 *
 * Every struct has the same layout for 32-bit and 64-bit callers. Pointers
 * travel as __u64. Reserved fields and unknown flags must be zero.
 *
 * Mainline numbers its ioctls and parameters upwards, so the extensions count
 * down from the last driver ioctl and use parameters from 0x80000000. Find them
 * through DRM_ROCKET_PARAM_FEATURES, not through the driver's version.
 */
#ifndef _UAPI_ROCKET_ACCEL_H_
#define _UAPI_ROCKET_ACCEL_H_

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include "drm.h"
#endif

#if defined(__cplusplus)
extern "C" {
#endif

#define DRM_ROCKET_CREATE_BO		0x00
#define DRM_ROCKET_SUBMIT		0x01
#define DRM_ROCKET_PREP_BO		0x02
#define DRM_ROCKET_FINI_BO		0x03
#define DRM_ROCKET_GET_PARAM		0x04

#define DRM_ROCKET_WAIT_JOB		0x5e
#define DRM_ROCKET_QUEUE_JOB		0x5f

#define DRM_IOCTL_ROCKET_CREATE_BO \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_CREATE_BO, struct drm_rocket_create_bo)
#define DRM_IOCTL_ROCKET_SUBMIT \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ROCKET_SUBMIT, struct drm_rocket_submit)
#define DRM_IOCTL_ROCKET_PREP_BO \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ROCKET_PREP_BO, struct drm_rocket_prep_bo)
#define DRM_IOCTL_ROCKET_FINI_BO \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ROCKET_FINI_BO, struct drm_rocket_fini_bo)
#define DRM_IOCTL_ROCKET_GET_PARAM \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_GET_PARAM, struct drm_rocket_get_param)
#define DRM_IOCTL_ROCKET_WAIT_JOB \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_WAIT_JOB, struct drm_rocket_wait_job)
#define DRM_IOCTL_ROCKET_QUEUE_JOB \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_QUEUE_JOB, struct drm_rocket_queue_job)

/* A count beyond its limit gives EINVAL. */
#define DRM_ROCKET_MAX_JOBS		4096	/* in one SUBMIT */
#define DRM_ROCKET_MAX_TASKS		65535	/* in one job */
#define DRM_ROCKET_MAX_HANDLES		65535	/* in each list of a job */
#define DRM_ROCKET_MAX_TASK_WORDS	131072

/**
 * struct drm_rocket_create_bo - Allocate a buffer.
 *
 * The memory is zeroed, cached for the CPU, and mapped for the NPU in this
 * file's address space until it is freed with GEM_CLOSE.
 */
struct drm_rocket_create_bo {
	/** @size: In: bytes, at least 1. Rounded up to whole pages. */
	__u32 size;
	/** @handle: Out: the GEM handle. */
	__u32 handle;
	/** @dma_address: Out: the NPU's address for it, below 4 GiB and never 0. */
	__u64 dma_address;
	/** @offset: Out: the offset to give to mmap(). */
	__u64 offset;
};

/**
 * struct drm_rocket_prep_bo - Wait for a buffer's jobs and hand it to the CPU.
 *
 * Gives EBUSY for a poll of a busy buffer and ETIMEDOUT at the deadline. It
 * succeeds whether or not the jobs did.
 */
struct drm_rocket_prep_bo {
	/** @handle: The buffer. */
	__u32 handle;
	/** @reserved: Zero. */
	__u32 reserved;
	/** @timeout_ns: Deadline on CLOCK_MONOTONIC. A time in the past polls. */
	__s64 timeout_ns;
};

/**
 * struct drm_rocket_fini_bo - Make the CPU's writes to a buffer visible to the NPU.
 */
struct drm_rocket_fini_bo {
	/** @handle: The buffer. */
	__u32 handle;
	/** @reserved: Zero. */
	__u32 reserved;
};

/**
 * struct drm_rocket_task - One run of command words.
 */
struct drm_rocket_task {
	/** @regcmd: The NPU's address for the words, a multiple of 16. */
	__u32 regcmd;
	/** @regcmd_count: Number of 64-bit words, the trailer included. */
	__u32 regcmd_count;
};

/**
 * struct drm_rocket_job - Tasks that run in order on one core, with nothing between them.
 *
 * The handle lists order jobs and keep buffers alive. They do not limit what
 * the tasks can reach. A buffer may appear once, in one of them (EALREADY).
 */
struct drm_rocket_job {
	/** @tasks: Pointer to an array of struct drm_rocket_task. */
	__u64 tasks;
	/** @in_bo_handles: Pointer to the __u32 handles of buffers that the job reads. */
	__u64 in_bo_handles;
	/** @out_bo_handles: Pointer to the __u32 handles of buffers that it writes. */
	__u64 out_bo_handles;
	/** @task_count: At least 1. */
	__u32 task_count;
	/** @task_struct_size: Stride of @tasks, at least 8. Further bytes are ignored. */
	__u32 task_struct_size;
	/** @in_bo_handle_count: Length of @in_bo_handles. */
	__u32 in_bo_handle_count;
	/** @out_bo_handle_count: Length of @out_bo_handles. */
	__u32 out_bo_handle_count;
};

/**
 * struct drm_rocket_submit - Queue jobs, to run in order.
 *
 * If any job is malformed, none is queued.
 */
struct drm_rocket_submit {
	/** @jobs: Pointer to an array of struct drm_rocket_job. */
	__u64 jobs;
	/** @job_count: Length of @jobs. */
	__u32 job_count;
	/** @job_struct_size: Stride of @jobs, at least 40. Further bytes are ignored. */
	__u32 job_struct_size;
	/** @reserved: Zero. */
	__u64 reserved;
};

/* One of DRM_ROCKET_HW_*. */
#define DRM_ROCKET_PARAM_HW_VERSION	0
/* DRM_ROCKET_FEATURE_* bits. */
#define DRM_ROCKET_PARAM_FEATURES	0x80000000
/* Bit N is set if the hardware's core N can take jobs. */
#define DRM_ROCKET_PARAM_CORE_MASK	0x80000001

#define DRM_ROCKET_HW_RK3588		1
#define DRM_ROCKET_HW_RK3576		2

/* QUEUE_JOB, with both of its flags, and WAIT_JOB. */
#define DRM_ROCKET_FEATURE_QUEUE_JOB	0x1

/**
 * struct drm_rocket_get_param - Ask about the device. An unknown parameter gives EINVAL.
 */
struct drm_rocket_get_param {
	/** @param: One of DRM_ROCKET_PARAM_*. */
	__u32 param;
	/** @reserved: Zero. */
	__u32 reserved;
	/** @value: Out: the answer. */
	__u64 value;
};

/* Run on the core named in the request. */
#define DRM_ROCKET_QUEUE_PIN_CORE	0x1
/* Each task's trailer links to the next task, so start them all with one kick. */
#define DRM_ROCKET_QUEUE_CHAIN		0x2

/**
 * struct drm_rocket_queue_job - Queue one job whose outcome WAIT_JOB can report.
 *
 * It joins the same queue as the jobs of SUBMIT.
 */
struct drm_rocket_queue_job {
	/** @tasks: As in struct drm_rocket_job. */
	__u64 tasks;
	/** @in_bo_handles: As in struct drm_rocket_job. */
	__u64 in_bo_handles;
	/** @out_bo_handles: As in struct drm_rocket_job. */
	__u64 out_bo_handles;
	/** @task_count: As in struct drm_rocket_job. */
	__u32 task_count;
	/** @task_struct_size: As in struct drm_rocket_job. */
	__u32 task_struct_size;
	/** @in_bo_handle_count: As in struct drm_rocket_job. */
	__u32 in_bo_handle_count;
	/** @out_bo_handle_count: As in struct drm_rocket_job. */
	__u32 out_bo_handle_count;
	/** @flags: DRM_ROCKET_QUEUE_* bits. */
	__u32 flags;
	/** @core: With PIN_CORE, a core that is present (else ENXIO). Otherwise zero. */
	__u32 core;
	/** @seqno: Out: the job's number in this file, never 0. */
	__u64 seqno;
};

/* Every task completed. */
#define DRM_ROCKET_JOB_STATUS_DONE	1
/* A task did not complete within 500 ms, and the core was reset. */
#define DRM_ROCKET_JOB_STATUS_TIMED_OUT	2
/* The job never started: its core is gone, or could not be powered or attached. */
#define DRM_ROCKET_JOB_STATUS_NOT_RUN	3

/* A file remembers this many of its latest jobs. An older one gives ENOENT. */
#define DRM_ROCKET_JOB_HISTORY		256

/**
 * struct drm_rocket_wait_job - Wait for a job to end, and learn how it did.
 *
 * Gives EBUSY and ETIMEDOUT as PREP_BO does. It maintains no cache.
 */
struct drm_rocket_wait_job {
	/** @seqno: From QUEUE_JOB. */
	__u64 seqno;
	/** @timeout_ns: Deadline on CLOCK_MONOTONIC. A time in the past polls. */
	__s64 timeout_ns;
	/** @status: Out: one of DRM_ROCKET_JOB_STATUS_*. Any but DONE is a failure. */
	__u32 status;
	/** @core: Out: the core that ran the job, if one did. */
	__u32 core;
	/** @tasks_done: Out: how many of its tasks completed. */
	__u32 tasks_done;
	/** @reserved: Zero. */
	__u32 reserved;
};

#if defined(__cplusplus)
}
#endif

#endif /* _UAPI_ROCKET_ACCEL_H_ */
