/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_PC_H
#define ROCKET_PC_H

#include <linux/jiffies.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "rocket_soc.h"

struct platform_device;
struct rocket_task;

/* How long one task may take. */
#define ROCKET_TASK_TIMEOUT_MS 500

/**
 * struct rocket_job_limit - When a job must stop, though its tasks keep completing.
 * @deadline: In jiffies.
 * @abandoned: Becomes true if its client no longer wants it.
 */
struct rocket_job_limit {
	unsigned long deadline;
	const bool *abandoned;
};

static inline bool rocket_job_may_go_on(const struct rocket_job_limit *limit)
{
	return time_before(jiffies, limit->deadline) && !READ_ONCE(*limit->abandoned);
}

/**
 * struct rocket_fault - An access that the IOMMU refused.
 * @happened: There was one.
 * @write: It was a write.
 * @address: What it reached for.
 */
struct rocket_fault {
	bool happened;
	bool write;
	u32 address;
};

/**
 * struct rocket_kick_end - How a kick ended.
 * @status: One of DRM_ROCKET_JOB_STATUS_*. After any but DONE, the core needs a reset.
 * @tasks_done: How many of its tasks are known to have completed.
 * @events: The raw interrupt status.
 * @task_status: The register of that name.
 * @fault: The first one.
 * @unannounced: It was done, but no interrupt said so.
 * @overdue: It timed out only because its job reached its limit.
 */
struct rocket_kick_end {
	u32 status;
	u32 tasks_done;
	u32 events;
	u32 task_status;
	struct rocket_fault fault;
	bool unannounced;
	bool overdue;
};

/**
 * struct rocket_pc - A core's command fetcher.
 * @soc: The SoC that it is part of.
 * @core_index: The hardware's number for its core.
 * @regs: Its own registers.
 * @cna_regs: Those of the CNA block.
 * @core_regs: Those of the CORE block.
 * @irq: The line that it shares with the core's IOMMU.
 * @lock: Protects what follows, and the interrupt mask.
 * @armed: A thread that holds the core powered waits for the interrupt.
 * @fault: The first since the latest kick.
 * @wait: Where that thread waits.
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

/* These need the core powered. */
u64 rocket_pc_version(struct rocket_pc *pc);
void rocket_pc_run(struct rocket_pc *pc, const struct rocket_task *tasks, u32 count,
		   const struct rocket_job_limit *limit, struct rocket_kick_end *end);

#endif
