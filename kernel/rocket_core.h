/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CORE_H
#define ROCKET_CORE_H

#include <linux/pm.h>

#include "rocket_pc.h"
#include "rocket_soc.h"

struct iommu_domain;
struct platform_device;

/**
 * struct rocket_core - One NPU core. It lives as long as it is bound.
 * @dev: Its platform device.
 * @soc: The SoC that it is part of.
 * @index: The hardware's number for it.
 * @clocks: All that its node lists.
 * @clock_count: Length of @clocks.
 * @resets: All that its node lists.
 * @pc: Its command fetcher.
 */
struct rocket_core {
	struct device *dev;
	const struct rocket_soc *soc;
	unsigned int index;
	struct clk_bulk_data *clocks;
	int clock_count;
	struct reset_control *resets;
	struct rocket_pc pc;
};

extern const struct dev_pm_ops rocket_core_pm_ops;

struct rocket_core *devm_rocket_core_create(struct platform_device *pdev,
					    const struct rocket_soc *soc, unsigned int index);

int rocket_core_enable_pm(struct rocket_core *core);
void rocket_core_disable_pm(struct rocket_core *core);

int rocket_core_acquire(struct rocket_core *core, struct iommu_domain *domain);
void rocket_core_release(struct rocket_core *core, struct iommu_domain *domain);
void rocket_core_reset_and_release(struct rocket_core *core, struct iommu_domain *domain);

#endif
