// SPDX-License-Identifier: GPL-2.0-only
/* The description of each supported SoC. */

#include <linux/module.h>
#include <linux/of_address.h>

#include "rocket_accel.h"
#include "rocket_rk3576.h"
#include "rocket_rk3588.h"
#include "rocket_soc.h"

static const struct rocket_soc rocket_rk3576 = {
	.name = "RK3576",
	.hw_version = DRM_ROCKET_HW_RK3576,
	.core_count = 2,
	.core_addresses = { 0x27700000, 0x27708000 },
	.task_count_bits = 16,
	.task_status = 0x48,
	.counts_tasks = true,
	.allowlist.ranges = rocket_rk3576_registers,
	.allowlist.range_count = ARRAY_SIZE(rocket_rk3576_registers),
	.allowlist.enable_bits = ROCKET_RK3576_ENABLE_BITS,
	.shared_buffer = true,
	.needs_settle_delay = true,
	/* This is the RK3576S's limit. A mainline device tree does not name the variant. */
	.default_hz = 500000000,
	.dtsi_hz = 594000000,
	.overlap_points = { { 600000000, 750000 }, { 800000000, 800000 } },
};

static const struct rocket_soc rocket_rk3588 = {
	.name = "RK3588",
	.hw_version = DRM_ROCKET_HW_RK3588,
	.core_count = 3,
	.task_count_bits = 12,
	.task_status = 0x3c,
	.allowlist.ranges = rocket_rk3588_registers,
	.allowlist.range_count = ARRAY_SIZE(rocket_rk3588_registers),
	.allowlist.enable_bits = ROCKET_RK3588_ENABLE_BITS,
	/* Boards have run for long at this rate, with the voltage that they boot with. */
	.default_hz = 600000000,
	.default_min_uv = 700000,
	.dtsi_hz = 200000000,
	.firmware_clock = true,
};

const struct of_device_id rocket_of_match[] = {
	{ .compatible = "rockchip,rk3576-rknn-core", .data = &rocket_rk3576 },
	{ .compatible = "rockchip,rk3588-rknn-core", .data = &rocket_rk3588 },
	{ }
};
MODULE_DEVICE_TABLE(of, rocket_of_match);

/*
 * The binding has no index, so cores are numbered in address order among all matching
 * nodes, including disabled ones. Their order in the tree cannot be used, because
 * applying an overlay reverses it.
 */
int rocket_soc_core_index(struct device_node *core)
{
	struct device_node *node;
	struct resource own, other;
	int index = 0;

	if (of_address_to_resource(core, 0, &own))
		return -ENODEV;

	for_each_matching_node(node, rocket_of_match)
		index += !of_address_to_resource(node, 0, &other) && other.start < own.start;

	return index;
}
