/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CORE_H
#define ROCKET_CORE_H

#include <linux/workqueue.h>

#include "rocket_domain.h"
#include "rocket_pc.h"
#include "rocket_soc.h"

struct platform_device;
struct rocket_vm;

/* Older device trees list both cores' power domains in each RK3576 core. */
#define ROCKET_MAX_DOMAINS 2

/* Each core counts these from the time that it is bound. See docs/driver.md. */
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
 * struct rocket_core - One NPU core. The struct exists while the core is bound.
 * @dev: Its platform device.
 * @iommu: The platform device of its IOMMU.
 * @soc: The SoC that it is part of.
 * @index: The hardware's number for it.
 * @clocks: All clocks that its device tree node lists.
 * @clock_count: Length of @clocks.
 * @npu_clock: The clock that sets its speed. All cores share it.
 * @resets: All resets that its device tree node lists.
 * @domain_list: Its attached power domains if it has several, and otherwise NULL.
 * @domains: Tracks whether each of its power domains is on.
 * @domain_count: Length of @domains.
 * @after_suspend: Makes sure that the power domains go off after a runtime suspend.
 * @pc: Its command fetcher, which the hardware calls PC.
 * @vm: The attached address space, or NULL. It stays attached between jobs, because
 *	nothing is translated for a moment during a switch. Only the job or power-up request
 *	that the arbiter has assigned the core to may use this field.
 * @devfreq_clock: Lets the devfreq callbacks, which get @dev, find their state.
 * @counters: The statistics in sysfs, indexed by enum rocket_counter.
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

int rocket_core_get_voltage(struct rocket_core *core);

/* The core must be powered for these two calls. */
int rocket_core_attach(struct rocket_core *core, struct rocket_vm *vm);
void rocket_core_reset(struct rocket_core *core);

void rocket_core_detach(struct rocket_core *core);

#endif
