/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CORE_H
#define ROCKET_CORE_H

#include <linux/workqueue.h>

#include "rocket_domain.h"
#include "rocket_pc.h"
#include "rocket_soc.h"

struct platform_device;
struct rocket_vm;

/* Older device trees give an RK3576 core the other core's as well. */
#define ROCKET_MAX_DOMAINS 2

/* Each core's, since it was bound. docs/driver.md says what they count. */
enum rocket_counter {
	ROCKET_JOBS,
	ROCKET_BUSY_NS,
	ROCKET_OVERLAPPED_JOBS,
	ROCKET_TIMEOUTS,
	ROCKET_FAULTS,
	ROCKET_LOST_INTERRUPTS,
	ROCKET_RESETS,
	ROCKET_POWER_CYCLES,
	ROCKET_MISSED_POWER_CYCLES,
	ROCKET_COUNTERS
};

/**
 * struct rocket_core - One NPU core. It lives as long as it is bound.
 * @dev: Its platform device.
 * @iommu: That of its IOMMU.
 * @soc: The SoC that it is part of.
 * @index: The hardware's number for it.
 * @clocks: All that its node lists.
 * @clock_count: Length of @clocks.
 * @npu_clock: The one that sets its speed. All cores share it.
 * @resets: All that its node lists.
 * @domain_list: Holds its power domains on, if it has several.
 * @domains: Watches them.
 * @domain_count: Length of @domains.
 * @after_suspend: Sees to it that they go off once it has suspended.
 * @pc: Its command fetcher.
 * @vm: The address space that is attached, or NULL. It stays so from job to job,
 *	since a switch passes through a moment in which nothing is translated.
 *	It belongs to whoever the arbiter has given the core to.
 * @devfreq_clock: Lets the devfreq callbacks, which get @dev, find their state.
 * @counters: By enum rocket_counter.
 */
struct rocket_core {
	struct device *dev;
	struct device *iommu;
	const struct rocket_soc *soc;
	unsigned int index;
	struct clk_bulk_data *clocks;
	int clock_count;
	struct clk *npu_clock;
	struct reset_control *resets;
	struct dev_pm_domain_list *domain_list;
	struct rocket_domain domains[ROCKET_MAX_DOMAINS];
	int domain_count;
	struct work_struct after_suspend;
	struct rocket_pc pc;
	struct rocket_vm *vm;
	struct rocket_clock *devfreq_clock;
	atomic64_t counters[ROCKET_COUNTERS];
};

static inline void rocket_count(struct rocket_core *core, enum rocket_counter counter, u64 amount)
{
	atomic64_add(amount, &core->counters[counter]);
}

struct rocket_core *devm_rocket_core_create(struct platform_device *pdev,
					    const struct rocket_soc *soc, unsigned int index);

int rocket_core_read_rail(struct rocket_core *core);

/* These two need the core powered. */
int rocket_core_attach(struct rocket_core *core, struct rocket_vm *vm);
void rocket_core_reset(struct rocket_core *core);

void rocket_core_detach(struct rocket_core *core);

#endif
