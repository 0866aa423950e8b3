/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_PC_H
#define ROCKET_PC_H

#include <linux/jiffies.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "rocket_soc.h"

struct platform_device;
struct rocket_task;

/* A single task may take this long. */
#define ROCKET_TASK_TIMEOUT_MS 500

/**
 * struct rocket_job_limit - When a job must stop even though its tasks keep completing.
 * @deadline: The deadline of the whole job, in jiffies.
 * @cancelled: Points to a flag that is set if the client's jobs are cancelled.
 */
struct rocket_job_limit {
	unsigned long deadline;
	const bool *cancelled;
};

static inline bool rocket_job_may_continue(const struct rocket_job_limit *limit)
{
	return time_before(jiffies, limit->deadline) && !READ_ONCE(*limit->cancelled);
}

/**
 * struct rocket_fault - An access that the IOMMU refused.
 * @happened: A fault occurred, and the other fields are valid.
 * @write: The access was a write.
 * @address: The NPU address of the access.
 */
struct rocket_fault {
	bool happened;
	bool write;
	u32 address;
};

/**
 * struct rocket_kick_result - How a kick, which is one start of the fetcher, ended.
 * @status: One of DRM_ROCKET_JOB_STATUS_*. After any but DONE, the core needs a reset.
 * @tasks_done: How many of its tasks are known to have completed.
 * @events: The raw interrupt status.
 * @task_status: The last value read from TASK_STATUS.
 * @fault: The first IOMMU fault, if there was one.
 * @irq_lost: The kick completed, but raised no interrupt.
 * @overdue: It timed out only because its job reached its limit.
 */
struct rocket_kick_result {
	u32 status;
	u32 tasks_done;
	u32 events;
	u32 task_status;
	struct rocket_fault fault;
	bool irq_lost;
	bool overdue;
};

/**
 * struct rocket_pc - A core's command fetcher.
 * @soc: The SoC that it is part of.
 * @core_index: The hardware's number for its core.
 * @regs: Its own registers.
 * @cna_regs: The registers of the CNA block.
 * @core_regs: The registers of the CORE block.
 * @irq: The line that it shares with the core's IOMMU.
 * @lock: Protects @armed, @fault and the interrupt mask.
 * @armed: A thread is waiting for the interrupt, and keeps the core powered.
 * @fault: The first IOMMU fault since the latest kick.
 * @wait: Woken by the interrupt or by a fault.
 */
struct rocket_pc {
	const struct rocket_soc *soc;
	unsigned int core_index;
	void __iomem *regs;
	void __iomem *cna_regs;
	void __iomem *core_regs;
	int irq;
	spinlock_t lock; /* See above. */
	bool armed;
	struct rocket_fault fault;
	wait_queue_head_t wait;
};

int devm_rocket_pc_init(struct rocket_pc *pc, struct platform_device *pdev,
			const struct rocket_soc *soc, unsigned int core_index);
void rocket_pc_report_fault(struct rocket_pc *pc, u32 address, bool write);

/* The core must be powered for these two calls. */
u64 rocket_pc_version(struct rocket_pc *pc);
void rocket_pc_run(struct rocket_pc *pc, const struct rocket_task *tasks, u32 count,
		   const struct rocket_job_limit *limit, struct rocket_kick_result *result);

#endif
