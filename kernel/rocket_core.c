// SPDX-License-Identifier: GPL-2.0-only
/* A core's clocks, resets, power and IOMMU. */

#include <linux/clk.h>
#include <linux/delay.h>
#include <linux/iommu.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_domain.h>
#include <linux/pm_runtime.h>
#include <linux/reset.h>

#include "rocket_core.h"

#define ROCKET_AUTOSUSPEND_MS	50
#define ROCKET_RESET_US		10

/* The bus attaches a lone power domain. Older device trees list two. */
static int rocket_core_attach_power_domains(struct device *dev)
{
	struct dev_pm_domain_list *domains;
	int ret;

	if (of_count_phandle_with_args(dev->of_node, "power-domains", "#power-domain-cells") < 2)
		return 0;

	ret = devm_pm_domain_attach_list(dev, NULL, &domains);
	return ret < 0 ? dev_err_probe(dev, ret, "cannot attach the power domains\n") : 0;
}

static int rocket_core_get_resources(struct rocket_core *core)
{
	struct device *dev = core->dev;

	if (!device_iommu_mapped(dev))
		return dev_err_probe(dev, -ENODEV, "no IOMMU; is its node enabled?\n");

	core->clock_count = devm_clk_bulk_get_all(dev, &core->clocks);
	if (core->clock_count <= 0)
		return dev_err_probe(dev, core->clock_count ?: -ENOENT, "cannot get the clocks\n");

	core->resets = devm_reset_control_array_get_exclusive(dev);
	if (IS_ERR(core->resets))
		return dev_err_probe(dev, PTR_ERR(core->resets), "cannot get the resets\n");

	return rocket_core_attach_power_domains(dev);
}

static void rocket_core_idle(struct rocket_core *core)
{
	pm_runtime_mark_last_busy(core->dev);
	pm_runtime_put_autosuspend(core->dev);
}

/**
 * rocket_core_disable_pm() - Stop a core's runtime PM, and leave it suspended.
 * @core: The core.
 *
 * This cannot be a managed action. The bus may detach the power domain before
 * those run, and a suspend that races with that uses the domain's freed data,
 * or cuts the power under the IOMMU.
 */
void rocket_core_disable_pm(struct rocket_core *core)
{
	pm_runtime_dont_use_autosuspend(core->dev);
	/* Unlike a plain disable, this stops the clocks of a core that is held active. */
	pm_runtime_force_suspend(core->dev);
}

int rocket_core_enable_pm(struct rocket_core *core)
{
	struct device *dev = core->dev;
	int ret;

	pm_runtime_set_autosuspend_delay(dev, ROCKET_AUTOSUSPEND_MS);
	pm_runtime_use_autosuspend(dev);
	pm_runtime_enable(dev);

	ret = pm_runtime_resume_and_get(dev);
	if (ret) {
		rocket_core_disable_pm(core);
		return dev_err_probe(dev, ret, "cannot power up\n");
	}

	dev_info(dev, "%s core %u, version %#llx\n", core->soc->name, core->index,
		 rocket_pc_version(&core->pc));
	rocket_core_idle(core);
	return 0;
}

struct rocket_core *devm_rocket_core_create(struct platform_device *pdev,
					    const struct rocket_soc *soc, unsigned int index)
{
	struct rocket_core *core;
	int ret;

	core = devm_kzalloc(&pdev->dev, sizeof(*core), GFP_KERNEL);
	if (!core)
		return ERR_PTR(-ENOMEM);

	core->dev = &pdev->dev;
	core->soc = soc;
	core->index = index;
	platform_set_drvdata(pdev, core);

	ret = rocket_core_get_resources(core);
	if (!ret)
		ret = devm_rocket_pc_init(&core->pc, pdev, soc, index);

	return ret ? ERR_PTR(ret) : core;
}

/**
 * rocket_core_acquire() - Make a core ready to run tasks in an address space.
 * @core: The core.
 * @domain: The address space.
 *
 * Power comes first: attaching to an IOMMU that is off only records the domain,
 * so a failure to program it would go unseen.
 *
 * Return: 0, or an error, after which nothing may be started.
 */
int rocket_core_acquire(struct rocket_core *core, struct iommu_domain *domain)
{
	int ret;

	ret = pm_runtime_resume_and_get(core->dev);
	if (ret) {
		dev_err_ratelimited(core->dev, "cannot power up: %d\n", ret);
		return ret;
	}

	ret = iommu_attach_device(domain, core->dev);
	if (ret) {
		dev_err_ratelimited(core->dev, "cannot attach the address space: %d\n", ret);
		pm_runtime_put_sync_suspend(core->dev);
	}
	return ret;
}

void rocket_core_release(struct rocket_core *core, struct iommu_domain *domain)
{
	iommu_detach_device(domain, core->dev);
	rocket_core_idle(core);
}

/*
 * The reset comes before the detach, because the IOMMU of a core that is still
 * faulting cannot be stalled. It also wipes that IOMMU, on the RK3576 sometimes
 * only in part, so the core is then suspended at once to let its power go off.
 */
void rocket_core_reset_and_release(struct rocket_core *core, struct iommu_domain *domain)
{
	reset_control_assert(core->resets);
	fsleep(ROCKET_RESET_US);
	reset_control_deassert(core->resets);
	fsleep(ROCKET_RESET_US);

	iommu_detach_device(domain, core->dev);
	pm_runtime_put_sync_suspend(core->dev);
}

static int rocket_core_runtime_resume(struct device *dev)
{
	struct rocket_core *core = dev_get_drvdata(dev);

	return clk_bulk_prepare_enable(core->clock_count, core->clocks);
}

static int rocket_core_runtime_suspend(struct device *dev)
{
	struct rocket_core *core = dev_get_drvdata(dev);

	clk_bulk_disable_unprepare(core->clock_count, core->clocks);
	return 0;
}

/* No job runs during a system suspend: their workqueue is frozen first. */
const struct dev_pm_ops rocket_core_pm_ops = {
	RUNTIME_PM_OPS(rocket_core_runtime_suspend, rocket_core_runtime_resume, NULL)
	SYSTEM_SLEEP_PM_OPS(pm_runtime_force_suspend, pm_runtime_force_resume)
};
