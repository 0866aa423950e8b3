// SPDX-License-Identifier: GPL-2.0-only
/*
 * Checks of the NPU's power description in the device tree.
 *
 * On some boards, powering the NPU up hangs the system. The platform bus powers a core
 * before it calls probe, so the checks run before the driver is registered.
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

/* The power controller has a node for each domain, nested in its parent domain's node. */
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

/*
 * Returns the node of the core's first power domain, or NULL. The caller must put both
 * that node and @spec->np.
 */
static struct device_node *rocket_own_domain(struct device_node *core, struct of_phandle_args *spec)
{
	spec->np = NULL;
	if (of_parse_phandle_with_args(core, "power-domains", "#power-domain-cells", 0, spec) ||
	    spec->args_count != 1)
		return NULL;

	return rocket_find_domain(spec->np, spec->args[0]);
}

/* Fills in @spec for the parent of the core's power domain. On success, put @spec->np. */
bool rocket_board_parent_domain(struct device_node *core, struct of_phandle_args *spec)
{
	struct device_node *parent __free(device_node) =
		of_get_next_parent(rocket_own_domain(core, spec));

	if (parent && parent != spec->np && !of_property_read_u32(parent, "reg", &spec->args[0]))
		return true;

	of_node_put(spec->np);
	return false;
}

/* Returns whether the core's power domain, or any of its ancestors, has the property. */
static bool rocket_domains_have(struct device_node *core, const char *property)
{
	struct of_phandle_args spec;
	struct device_node *node = rocket_own_domain(core, &spec);
	bool found = false;

	for (; node && node != spec.np; node = of_get_next_parent(node))
		found |= of_property_present(node, property);

	of_node_put(node);
	of_node_put(spec.np);
	return found;
}

/*
 * Without the settle delay, the power domain's driver writes the QoS registers too
 * early and the bus hangs. A backported delay cannot be detected directly, but the
 * patch series that carry it also add a reset or a supply to the domains' nodes.
 */
static bool rocket_lacks_settle_delay(struct device_node *core)
{
	return !ROCKET_HAS_SETTLE_DELAY && rocket_domains_have(core, "pm_qos") &&
	       !rocket_domains_have(core, "resets") && !rocket_domains_have(core, "domain-supply");
}

/*
 * Linux disables an unused regulator 30 s into the boot. Enabling it again from here
 * is not enough: a board whose rail had been cut is reported not to have powered up
 * again.
 */
static bool rocket_supply_may_turn_off(struct device_node *core)
{
	struct device_node *rail __free(device_node) = of_parse_phandle(core, "npu-supply", 0);

	if (!rail || of_property_read_bool(rail, "regulator-always-on"))
		return false;

	/* A fixed regulator without a GPIO cannot be switched off. */
	if (of_device_is_compatible(rail, "regulator-fixed") &&
	    !of_property_present(rail, "gpio") && !of_property_present(rail, "gpios"))
		return false;

	return !ROCKET_HAS_DOMAIN_SUPPLY || !rocket_domains_have(core, "domain-supply");
}

static const char *rocket_board_hazard(struct device_node *core, const struct rocket_soc *soc)
{
	if (soc->needs_settle_delay && rocket_lacks_settle_delay(core))
		return "the kernel seems to lack the settle delay; apply kernel/patches/0001";
	if (rocket_supply_may_turn_off(core))
		return "nothing holds the NPU's rail on; mark it regulator-always-on";

	return NULL;
}

int rocket_board_check(void)
{
	const struct of_device_id *match;
	struct device_node *core;
	const char *hazard;

	if (skip_board_checks)
		return 0;

	for_each_matching_node_and_match(core, rocket_of_match, &match) {
		if (!of_device_is_available(core))
			continue;

		hazard = rocket_board_hazard(core, match->data);
		if (hazard) {
			pr_err("powering %pOF up could hang the board: %s (or set skip_board_checks=1)\n",
			       core, hazard);
			of_node_put(core);
			return -ENODEV;
		}
	}
	return 0;
}
