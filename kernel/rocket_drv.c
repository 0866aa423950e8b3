// SPDX-License-Identifier: GPL-2.0-only
/* The module, and the platform driver that binds each NPU core. */

#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>

#include "rocket_accel.h"
#include "rocket_core.h"
#include "rocket_device.h"

static const struct rocket_soc rocket_rk3576 = {
	.name = "RK3576",
	.hw_version = DRM_ROCKET_HW_RK3576,
	.core_count = 2,
	.task_count_bits = 16,
	.task_status = 0x48,
};

static const struct of_device_id rocket_of_match[] = {
	{ .compatible = "rockchip,rk3576-rknn-core", .data = &rocket_rk3576 },
	{ }
};
MODULE_DEVICE_TABLE(of, rocket_of_match);

/*
 * The binding has no index. A core's number is its place among the matching
 * nodes, disabled ones included, whatever the order of probing.
 */
static int rocket_core_index(struct device *dev)
{
	struct device_node *node;
	int index = 0;

	for_each_matching_node(node, rocket_of_match) {
		if (node == dev->of_node) {
			of_node_put(node);
			return index;
		}
		index++;
	}
	return -ENODEV;
}

static int rocket_probe(struct platform_device *pdev)
{
	const struct rocket_soc *soc = of_device_get_match_data(&pdev->dev);
	int index = rocket_core_index(&pdev->dev);
	struct rocket_core *core;
	int ret;

	if (!soc || index < 0)
		return -ENODEV;
	if (index >= soc->core_count)
		return dev_err_probe(&pdev->dev, -EINVAL, "the %s has only %u cores\n",
				     soc->name, soc->core_count);

	core = devm_rocket_core_create(pdev, soc, index);
	if (IS_ERR(core))
		return PTR_ERR(core);

	ret = rocket_core_enable_pm(core);
	if (ret)
		return ret;

	ret = rocket_device_add_core(core);
	if (ret)
		rocket_core_disable_pm(core);

	return ret;
}

static void rocket_remove(struct platform_device *pdev)
{
	struct rocket_core *core = platform_get_drvdata(pdev);

	rocket_device_remove_core(core);
	rocket_core_disable_pm(core);
}

static struct platform_driver rocket_platform_driver = {
	.probe = rocket_probe,
	.remove = rocket_remove,
	.driver = {
		.name = "rocket",
		.of_match_table = rocket_of_match,
		.pm = pm_ptr(&rocket_core_pm_ops),
	},
};
module_platform_driver(rocket_platform_driver);

MODULE_DESCRIPTION("DRM accel driver for the Rockchip RK3576 NPU");
MODULE_LICENSE("GPL");
