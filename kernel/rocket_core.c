// SPDX-License-Identifier: GPL-2.0-only
/* The resources of one NPU core, its reset, and attaching it to an address space. */

#include <linux/clk.h>
#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/iommu.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/pm_domain.h>
#include <linux/regulator/consumer.h>
#include <linux/reset.h>

#include "rocket_core.h"
#include "rocket_trace.h"
#include "rocket_vm.h"

#define ROCKET_RESET_US 10

static int rocket_core_check_address(struct rocket_core *core, struct platform_device *pdev)
{
	struct resource *pc = platform_get_resource_byname(pdev, IORESOURCE_MEM, "pc");
	const struct rocket_soc *soc = core->soc;
	u64 address;

	if (core->index >= soc->core_count)
		return dev_err_probe(core->dev, -EINVAL, "the %s has only %u cores\n", soc->name,
				     soc->core_count);

	address = soc->core_addresses[core->index];
	if (pc && address && pc->start != address)
		return dev_err_probe(core->dev, -EINVAL,
				     "the device tree is wrong: core %u is at %#llx\n", core->index,
				     address);
	return 0;
}

static void rocket_core_put_iommu(void *iommu)
{
	put_device(iommu);
}

static int rocket_core_get_iommu(struct rocket_core *core)
{
	struct device_node *node __free(device_node) =
		of_parse_phandle(core->dev->of_node, "iommus", 0);
	struct platform_device *iommu = NULL;

	if (node && device_iommu_mapped(core->dev))
		iommu = of_find_device_by_node(node);
	if (!iommu)
		return dev_err_probe(core->dev, -ENODEV, "no IOMMU; is its node enabled?\n");

	core->iommu = &iommu->dev;
	return devm_add_action_or_reset(core->dev, rocket_core_put_iommu, core->iommu);
}

static struct clk *rocket_core_find_clock(struct rocket_core *core, const char *name)
{
	for (int i = 0; i < core->clock_count; i++) {
		if (core->clocks[i].id && !strcmp(core->clocks[i].id, name))
			return core->clocks[i].clk;
	}
	return NULL;
}

static int rocket_core_get_clocks(struct rocket_core *core)
{
	core->clock_count = devm_clk_bulk_get_all(core->dev, &core->clocks);
	if (core->clock_count < 0)
		return dev_err_probe(core->dev, core->clock_count, "cannot get the clocks\n");

	/* Without pclk, the first read of a register raises an SError. */
	core->npu_clock = rocket_core_find_clock(core, "npu");
	if (!core->npu_clock || !rocket_core_find_clock(core, "pclk"))
		return dev_err_probe(core->dev, -ENOENT, "the node lacks the npu or pclk clock\n");

	return 0;
}

/*
 * Returns microvolts, or an error. The regulator is released again, because the OPP
 * library may need it and a device can get it only once.
 */
int rocket_core_get_voltage(struct rocket_core *core)
{
	struct regulator *supply = regulator_get_optional(core->dev, "npu");
	int uv;

	if (IS_ERR(supply))
		return PTR_ERR(supply);

	uv = regulator_get_voltage(supply);
	regulator_put(supply);
	return uv;
}

static int rocket_core_check_supply(struct rocket_core *core)
{
	if (rocket_core_get_voltage(core) == -EPROBE_DEFER)
		return dev_err_probe(core->dev, -EPROBE_DEFER, "the supply is not there yet\n");

	return 0;
}

static int rocket_core_get_resets(struct rocket_core *core)
{
	core->resets = devm_reset_control_array_get_exclusive(core->dev);
	if (IS_ERR(core->resets))
		return dev_err_probe(core->dev, PTR_ERR(core->resets), "cannot get the resets\n");

	return 0;
}

static int rocket_core_get_domains(struct rocket_core *core)
{
	struct device *dev = core->dev;
	struct of_phandle_args spec;
	int ret = 0;

	/* The platform bus attaches a single power domain itself, but not several. */
	if (!dev->pm_domain)
		ret = devm_pm_domain_attach_list(dev, NULL, &core->domain_list);

	for (int i = 0; ret >= 0 && i < ROCKET_MAX_DOMAINS; i++) {
		if (of_parse_phandle_with_args(dev->of_node, "power-domains", "#power-domain-cells",
					       i, &spec))
			break;

		ret = devm_rocket_domain_watch(dev, &core->domains[core->domain_count++], &spec, i);
		of_node_put(spec.np);
	}
	return ret < 0 ? dev_err_probe(dev, ret, "cannot attach the power domains\n") : 0;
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

	ret = rocket_core_check_address(core, pdev) ?:
	      rocket_core_get_iommu(core) ?:
	      rocket_core_get_clocks(core) ?:
	      rocket_core_check_supply(core) ?:
	      rocket_core_get_resets(core) ?:
	      rocket_core_get_domains(core) ?:
	      devm_rocket_pc_init(&core->pc, pdev, soc, index);

	return ret ? ERR_PTR(ret) : core;
}

/**
 * rocket_core_attach() - Attach a core to an address space.
 * @core: The core, which must not be attached to another. It must be powered: an IOMMU
 *	that is off only records the domain, so a failure to program it would go unseen.
 * @vm: The address space.
 *
 * Return: 0, or an error, after which nothing may be started.
 */
int rocket_core_attach(struct rocket_core *core, struct rocket_vm *vm)
{
	int ret;

	if (core->vm)
		return core->vm == vm ? 0 : -EBUSY;

	ret = iommu_attach_device(vm->domain, core->dev);
	if (!ret)
		core->vm = rocket_vm_get(vm);

	return ret;
}

void rocket_core_detach(struct rocket_core *core)
{
	if (!core->vm)
		return;

	iommu_detach_device(core->vm->domain, core->dev);
	rocket_vm_put(core->vm);
	core->vm = NULL;
}

/*
 * A reset also clears the registers of the core's IOMMU, on the RK3576 sometimes only
 * in part, and the IOMMU's driver is not told. Its interrupt handler shares our line
 * and would follow the cleared page table pointer, so the line is disabled meanwhile.
 */
void rocket_core_reset(struct rocket_core *core)
{
	trace_rocket_reset(core->index);
	rocket_count(core, ROCKET_RESETS, 1);

	disable_irq(core->pc.irq);
	reset_control_assert(core->resets);
	fsleep(ROCKET_RESET_US);
	reset_control_deassert(core->resets);
	fsleep(ROCKET_RESET_US);
	enable_irq(core->pc.irq);
}
