// SPDX-License-Identifier: GPL-2.0-only
/*
 * Would powering the NPU up hang this board? The bus powers a core before it
 * calls probe, so the question is asked before the driver is registered.
 */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/of.h>

#include "rocket_board.h"
#include "rocket_compat.h"
#include "rocket_soc.h"

static bool skip_board_checks;
module_param(skip_board_checks, bool, 0444);
MODULE_PARM_DESC(skip_board_checks,
		 "Load even if the kernel seems to lack the settle delay, or the rail seems unheld");

/* The power controller has a node for each domain, inside that of the domain's parent. */
static struct device_node *rocket_find_domain(struct device_node *parent, u32 id)
{
	struct device_node *found;
	u32 reg;

	for_each_child_of_node_scoped(parent, child) {
		if (!of_property_read_u32(child, "reg", &reg) && reg == id)
			return of_node_get(child);

		found = rocket_find_domain(child, id);
		if (found)
			return found;
	}
	return NULL;
}

/* Whether the core's power domain, or one above it, has the property. */
static bool rocket_domains_have(struct device_node *core, const char *property)
{
	struct of_phandle_args domain;
	struct device_node *node;
	bool found = false;

	if (of_parse_phandle_with_args(core, "power-domains", "#power-domain-cells", 0, &domain))
		return false;

	node = domain.args_count ? rocket_find_domain(domain.np, domain.args[0]) : NULL;
	for (; node && node != domain.np; node = of_get_next_parent(node))
		found |= of_property_present(node, property);

	of_node_put(node);
	of_node_put(domain.np);
	return found;
}

/*
 * It is the write to the QoS registers that comes too early. Nothing shows a
 * backported delay, except that the patch series which carry it also put a
 * reset or a supply in the domains' nodes.
 */
static bool rocket_lacks_settle_delay(struct device_node *core)
{
	return !ROCKET_KERNEL_SETTLES && rocket_domains_have(core, "pm_qos") &&
	       !rocket_domains_have(core, "resets") && !rocket_domains_have(core, "domain-supply");
}

/*
 * Linux cuts an unused rail 30 s into the boot. Enabling it from here would not
 * do: a board whose rail had been cut did not power up again.
 */
static bool rocket_rail_is_unheld(struct device_node *core)
{
	struct device_node *rail __free(device_node) = of_parse_phandle(core, "npu-supply", 0);

	if (!rail || of_property_read_bool(rail, "regulator-always-on"))
		return false;

	/* This kind has no switch. */
	if (of_device_is_compatible(rail, "regulator-fixed") &&
	    !of_property_present(rail, "gpio") && !of_property_present(rail, "gpios"))
		return false;

	return !rocket_domains_have(core, "domain-supply");
}

static const char *rocket_board_danger(struct device_node *core, const struct rocket_soc *soc)
{
	if (soc->must_settle && rocket_lacks_settle_delay(core))
		return "the kernel seems to lack the settle delay; apply kernel/patches/0001";
	if (rocket_rail_is_unheld(core))
		return "nothing holds the NPU's rail on; mark it regulator-always-on";

	return NULL;
}

int rocket_board_check(void)
{
	const struct of_device_id *match;
	struct device_node *core;
	const char *danger;

	if (skip_board_checks)
		return 0;

	for_each_matching_node_and_match(core, rocket_of_match, &match) {
		if (!of_device_is_available(core))
			continue;

		danger = rocket_board_danger(core, match->data);
		if (danger) {
			pr_err("powering %pOF up could hang the board: %s (or set skip_board_checks=1)\n",
			       core, danger);
			of_node_put(core);
			return -ENODEV;
		}
	}
	return 0;
}
