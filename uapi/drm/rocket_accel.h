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
 *
 * An extension's struct can grow at its end, as can the elements of an array
 * that comes with a stride. Bytes that the caller leaves out count as zero.
 * Bytes that the driver does not know must be zero, or the call gives E2BIG.
 * So does a stride of more than a page. Only WAIT_JOB, QUEUE_JOB and struct
 * drm_rocket_task ignore such bytes, as mainline's ioctls do.
 *
 * With bit 0x2 of drm.debug set, the kernel's log says why a call was refused.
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

#define DRM_ROCKET_QUERY_BO		0x58
#define DRM_ROCKET_SYNC_BO		0x59
#define DRM_ROCKET_REPORT_JOB		0x5a
#define DRM_ROCKET_RUN_CMDBUF		0x5b
#define DRM_ROCKET_DESTROY_CMDBUF	0x5c
#define DRM_ROCKET_CREATE_CMDBUF	0x5d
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
#define DRM_IOCTL_ROCKET_QUERY_BO \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_QUERY_BO, struct drm_rocket_query_bo)
#define DRM_IOCTL_ROCKET_SYNC_BO \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ROCKET_SYNC_BO, struct drm_rocket_sync_bo)
#define DRM_IOCTL_ROCKET_REPORT_JOB \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_REPORT_JOB, struct drm_rocket_report_job)
#define DRM_IOCTL_ROCKET_RUN_CMDBUF \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_RUN_CMDBUF, struct drm_rocket_run_cmdbuf)
#define DRM_IOCTL_ROCKET_DESTROY_CMDBUF \
	DRM_IOW(DRM_COMMAND_BASE + DRM_ROCKET_DESTROY_CMDBUF, struct drm_rocket_destroy_cmdbuf)
#define DRM_IOCTL_ROCKET_CREATE_CMDBUF \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_CREATE_CMDBUF, struct drm_rocket_create_cmdbuf)
#define DRM_IOCTL_ROCKET_WAIT_JOB \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_WAIT_JOB, struct drm_rocket_wait_job)
#define DRM_IOCTL_ROCKET_QUEUE_JOB \
	DRM_IOWR(DRM_COMMAND_BASE + DRM_ROCKET_QUEUE_JOB, struct drm_rocket_queue_job)

/* A count beyond its limit gives EINVAL. */
#define DRM_ROCKET_MAX_JOBS		4096	/* in one SUBMIT */
#define DRM_ROCKET_MAX_TASKS		65535	/* in one job */
#define DRM_ROCKET_MAX_HANDLES		65535	/* in each list of a job */
#define DRM_ROCKET_MAX_TASK_WORDS	131072
#define DRM_ROCKET_MAX_SUBMIT_TASKS	0x100000	/* in all jobs of one SUBMIT */
#define DRM_ROCKET_MAX_SUBMIT_HANDLES	0x100000	/* in all jobs of one SUBMIT */
#define DRM_ROCKET_MAX_COMMAND_BYTES	0x10000000	/* in all tasks of one call */
#define DRM_ROCKET_MAX_RANGES		4096	/* in one SYNC_BO */
#define DRM_ROCKET_MAX_REPORT_SYNCS	64	/* in one REPORT_JOB */
#define DRM_ROCKET_MAX_SYNCOBJS		256	/* in each list of a job */
#define DRM_ROCKET_MAX_QUEUES		3	/* of one file */

/* A file can register this many command buffers. One more gives ENOSPC. */
#define DRM_ROCKET_MAX_CMDBUFS		65535
/* A file can have this many unfinished jobs. A call that would add more waits for room. */
#define DRM_ROCKET_MAX_QUEUED_JOBS	8192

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
 *
 * The words must lie within one buffer that this driver allocated. They are
 * copied and checked during the call, so later changes to them have no effect.
 * A word that writes no known register of the NPU's blocks gives EINVAL. The
 * driver replaces the words that give the next task's address and length.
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
	/** @task_count: Length of @tasks, at least 1. */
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
/* The rate of the cores' clock now. */
#define DRM_ROCKET_PARAM_CLOCK_HZ	0x80000002
/* How many jobs can run at once at the present clock and voltage. */
#define DRM_ROCKET_PARAM_CONCURRENCY	0x80000003

#define DRM_ROCKET_HW_RK3588		1
#define DRM_ROCKET_HW_RK3576		2

/* QUEUE_JOB, with both of its flags, and WAIT_JOB. */
#define DRM_ROCKET_FEATURE_QUEUE_JOB	0x1
/* CREATE_CMDBUF, DESTROY_CMDBUF and RUN_CMDBUF. All command words are checked. */
#define DRM_ROCKET_FEATURE_CMDBUF	0x2
/* REPORT_JOB. */
#define DRM_ROCKET_FEATURE_REPORT_JOB	0x4
/* SYNC_BO. */
#define DRM_ROCKET_FEATURE_SYNC_BO	0x8
/* DRM sync objects, binary and timeline, and their lists in RUN_CMDBUF. */
#define DRM_ROCKET_FEATURE_SYNCOBJ	0x10
/* An imported dma-buf is mapped for the NPU, and QUERY_BO says where. */
#define DRM_ROCKET_FEATURE_IMPORT	0x20
/* The list of syncs in REPORT_JOB. */
#define DRM_ROCKET_FEATURE_REPORT_SYNC	0x40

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
/* Link the tasks and start them as one chain. Each but the last needs a trailer for its link. */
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
/* A task took over 500 ms or the whole job was overdue, and the core was reset. */
#define DRM_ROCKET_JOB_STATUS_TIMED_OUT	2
/*
 * The job never started, because its core is gone or could not be powered or attached,
 * or it was cancelled with its file. A cancelled job may have run some of its tasks.
 */
#define DRM_ROCKET_JOB_STATUS_NOT_RUN	3
/* A task accessed an unmapped address or wrote a read-only one, and the core was reset. */
#define DRM_ROCKET_JOB_STATUS_FAULTED	4
/* The core reported a failed transfer, and was reset. */
#define DRM_ROCKET_JOB_STATUS_DMA_ERROR	5

/* A file remembers this many of its latest jobs. An older one gives ENOENT. */
#define DRM_ROCKET_JOB_HISTORY		256

/**
 * struct drm_rocket_wait_job - Wait for a job to end, and learn how it did.
 *
 * Gives EBUSY and ETIMEDOUT as PREP_BO does. It maintains no cache.
 */
struct drm_rocket_wait_job {
	/** @seqno: From QUEUE_JOB or RUN_CMDBUF. */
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

/* The access that faulted was a write. */
#define DRM_ROCKET_REPORT_FAULT_WRITE	0x1
/* Another job ran on another core for some of the time. */
#define DRM_ROCKET_REPORT_OVERLAPPED	0x2
/* Its tasks kept completing, but it ran for longer than the module's job_timeout_ms. */
#define DRM_ROCKET_REPORT_OVERDUE	0x4

/**
 * struct drm_rocket_report_job - WAIT_JOB, with all that the driver knows of the job.
 */
struct drm_rocket_report_job {
	/** @seqno: As in struct drm_rocket_wait_job. */
	__u64 seqno;
	/** @timeout_ns: As in struct drm_rocket_wait_job. */
	__s64 timeout_ns;
	/** @reserved: Zero. */
	__u64 reserved;
	/** @status: Out: as in struct drm_rocket_wait_job. */
	__u32 status;
	/** @core: Out: as in struct drm_rocket_wait_job. */
	__u32 core;
	/** @tasks_done: Out: as in struct drm_rocket_wait_job. */
	__u32 tasks_done;
	/** @facts: Out: DRM_ROCKET_REPORT_* bits. Ignore those that you do not know. */
	__u32 facts;
	/** @fault_address: Out: with STATUS_FAULTED, the NPU's address of the access. */
	__u64 fault_address;
	/** @hardware_ns: Out: the time from the first task's start to the job's end. */
	__u64 hardware_ns;
	/**
	 * @syncs: Pointer to struct drm_rocket_sync_bo. Once the job has ended,
	 * however it did, each is carried out as by SYNC_BO. The first that
	 * fails gives the call its error.
	 */
	__u64 syncs;
	/** @sync_count: Length of @syncs. */
	__u32 sync_count;
	/** @sync_struct_size: Stride of @syncs; at least 32 unless it is empty. */
	__u32 sync_struct_size;
};

/* This has the same meaning as DRM_ROCKET_QUEUE_CHAIN. */
#define DRM_ROCKET_CMDBUF_CHAIN		0x1

/* The failure was not caused by a command word. */
#define DRM_ROCKET_NO_WORD		0xffffffff

/**
 * struct drm_rocket_create_cmdbuf - Copy and check a job's tasks once, to run them many times.
 *
 * The buffers that held the words can be reused or freed afterwards.
 */
struct drm_rocket_create_cmdbuf {
	/** @tasks: As in struct drm_rocket_job. */
	__u64 tasks;
	/** @task_count: As in struct drm_rocket_job. */
	__u32 task_count;
	/** @task_struct_size: As in struct drm_rocket_job. */
	__u32 task_struct_size;
	/** @flags: DRM_ROCKET_CMDBUF_* bits. */
	__u32 flags;
	/** @id: Out: the command buffer's number in this file, never 0. */
	__u32 id;
	/** @bad_task: Out, also on EINVAL: the task of @bad_word. */
	__u32 bad_task;
	/** @bad_word: Out, also on EINVAL: the word that was refused, or DRM_ROCKET_NO_WORD. */
	__u32 bad_word;
};

/**
 * struct drm_rocket_destroy_cmdbuf - Forget a command buffer. Its queued jobs still run.
 */
struct drm_rocket_destroy_cmdbuf {
	/** @id: From CREATE_CMDBUF. */
	__u32 id;
	/** @reserved: Zero. */
	__u32 reserved;
};

/**
 * struct drm_rocket_syncobj - A sync object, or a point on its timeline.
 */
struct drm_rocket_syncobj {
	/** @handle: The sync object. */
	__u32 handle;
	/** @reserved: Zero. */
	__u32 reserved;
	/** @point: Zero for a binary sync object. */
	__u64 point;
};

/* This has the same meaning as DRM_ROCKET_QUEUE_PIN_CORE. */
#define DRM_ROCKET_RUN_PIN_CORE		0x1
/* Power-cycle the NPU first, which clears what earlier jobs left in it. */
#define DRM_ROCKET_RUN_POWER_CYCLE	0x2

/**
 * struct drm_rocket_run_cmdbuf - Queue a command buffer as one job.
 *
 * The jobs of one queue run in order. Those of different queues are ordered
 * only by their buffers and sync objects, and may run at once.
 */
struct drm_rocket_run_cmdbuf {
	/** @in_bo_handles: As in struct drm_rocket_job. */
	__u64 in_bo_handles;
	/** @out_bo_handles: As in struct drm_rocket_job. */
	__u64 out_bo_handles;
	/**
	 * @in_syncobjs: Pointer to the struct drm_rocket_syncobj that the job
	 * waits for. Each must have its fence already (else EINVAL).
	 */
	__u64 in_syncobjs;
	/**
	 * @out_syncobjs: Pointer to those that get the job's fence. A binary
	 * one shows its error if the job fails.
	 */
	__u64 out_syncobjs;
	/** @in_bo_handle_count: As in struct drm_rocket_job. */
	__u32 in_bo_handle_count;
	/** @out_bo_handle_count: As in struct drm_rocket_job. */
	__u32 out_bo_handle_count;
	/** @in_syncobj_count: Length of @in_syncobjs. */
	__u32 in_syncobj_count;
	/** @out_syncobj_count: Length of @out_syncobjs. */
	__u32 out_syncobj_count;
	/** @syncobj_struct_size: Stride of both lists; at least 16 unless both are empty. */
	__u32 syncobj_struct_size;
	/** @id: From CREATE_CMDBUF. */
	__u32 id;
	/** @queue: Below DRM_ROCKET_MAX_QUEUES. SUBMIT and QUEUE_JOB use queue 0. */
	__u32 queue;
	/** @flags: DRM_ROCKET_RUN_* bits. */
	__u32 flags;
	/** @core: As in struct drm_rocket_queue_job. */
	__u32 core;
	/** @reserved: Zero. */
	__u32 reserved;
	/** @seqno: Out: as in struct drm_rocket_queue_job. */
	__u64 seqno;
};

/**
 * struct drm_rocket_range - A range of bytes in a buffer.
 */
struct drm_rocket_range {
	/** @offset: The offset of the first byte. */
	__u64 offset;
	/** @size: The number of bytes, at least 1. */
	__u64 size;
};

/* Wait for the buffer's jobs and hand the ranges to the CPU, as PREP_BO does. */
#define DRM_ROCKET_SYNC_TO_CPU		0x1
/* Hand the ranges to the NPU, as FINI_BO does. */
#define DRM_ROCKET_SYNC_TO_NPU		0x2

/**
 * struct drm_rocket_sync_bo - PREP_BO or FINI_BO for parts of a buffer.
 *
 * Caches work in lines of 64 bytes. While a job writes part of a line, the CPU
 * must not write the rest of it. An imported buffer is synced whole.
 */
struct drm_rocket_sync_bo {
	/** @ranges: Pointer to struct drm_rocket_range: ascending, disjoint, within the buffer. */
	__u64 ranges;
	/** @range_count: Length of @ranges, at least 1. */
	__u32 range_count;
	/** @range_struct_size: Stride of @ranges, at least 16. */
	__u32 range_struct_size;
	/** @handle: The buffer. */
	__u32 handle;
	/** @flags: Exactly one DRM_ROCKET_SYNC_* bit. */
	__u32 flags;
	/** @timeout_ns: With TO_CPU, as in struct drm_rocket_prep_bo. Otherwise zero. */
	__s64 timeout_ns;
};

/**
 * struct drm_rocket_query_bo - Describe a buffer, such as one from PRIME_FD_TO_HANDLE.
 */
struct drm_rocket_query_bo {
	/** @handle: The buffer. */
	__u32 handle;
	/** @reserved: Zero. */
	__u32 reserved;
	/** @size: Out: bytes, in whole pages. */
	__u64 size;
	/** @dma_address: Out: as in struct drm_rocket_create_bo. Each file has its own. */
	__u64 dma_address;
	/** @offset: Out: as in struct drm_rocket_create_bo. */
	__u64 offset;
};

#if defined(__cplusplus)
}
#endif

#endif /* _UAPI_ROCKET_ACCEL_H_ */
