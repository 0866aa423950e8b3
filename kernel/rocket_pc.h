/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_PC_H
#define ROCKET_PC_H

#include <linux/completion.h>
#include <linux/spinlock.h>

#include "rocket_soc.h"

struct drm_rocket_task;
struct platform_device;

/* How long one task may take. */
#define ROCKET_TASK_TIMEOUT_MS 500

/**
 * struct rocket_pc - A core's command fetcher.
 * @soc: The SoC that it is part of.
 * @core_index: The hardware's number for its core.
 * @regs: Its own registers.
 * @cna_regs: Those of the CNA block.
 * @core_regs: Those of the CORE block.
 * @lock: Protects @armed and the interrupt mask.
 * @armed: A thread that holds the core powered waits for the interrupt.
 * @interrupted: What that thread waits on.
 */
struct rocket_pc {
	const struct rocket_soc *soc;
	unsigned int core_index;
	void __iomem *regs;
	void __iomem *cna_regs;
	void __iomem *core_regs;
	spinlock_t lock; /* See above. */
	bool armed;
	struct completion interrupted;
};

int devm_rocket_pc_init(struct rocket_pc *pc, struct platform_device *pdev,
			const struct rocket_soc *soc, unsigned int core_index);

/* These need the core powered. */
u64 rocket_pc_version(struct rocket_pc *pc);
u32 rocket_pc_events(struct rocket_pc *pc);
u32 rocket_pc_run(struct rocket_pc *pc, const struct drm_rocket_task *first, u32 count);

#endif
