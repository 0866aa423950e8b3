// SPDX-License-Identifier: GPL-2.0-only
/* The module, and the platform driver that binds each NPU core. */

#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>

#include "rocket_board.h"
#include "rocket_compat.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_power.h"

static int rocket_probe_core(struct platform_device *pdev)
{
	const struct rocket_soc *soc = of_device_get_match_data(&pdev->dev);
	struct rocket_core *core;
	int index, ret;

	index = soc ? rocket_soc_core_index(pdev->dev.of_node) : -ENODEV;
	if (index < 0)
		return index;

	core = devm_rocket_core_create(pdev, soc, index);
	if (IS_ERR(core))
		return PTR_ERR(core);

	ret = rocket_power_init(core);
	if (ret)
		return ret;

	ret = rocket_device_add_core(core);
	if (ret)
		rocket_power_fini(core);

	return ret;
}

static int rocket_probe(struct platform_device *pdev)
{
	int ret;

	atomic_inc(&rocket_cores_probing);
	ret = rocket_probe_core(pdev);
	atomic_dec(&rocket_cores_probing);
	return ret;
}

static void rocket_remove(struct platform_device *pdev)
{
	struct rocket_core *core = platform_get_drvdata(pdev);

	rocket_device_remove_core(core);
	rocket_power_fini(core);
}

static struct platform_driver rocket_platform_driver = {
	.probe = rocket_probe,
	.remove = rocket_remove,
	/* The IOMMU stops translating next, so no job may be left running. */
	.shutdown = rocket_remove,
	.driver = {
		.name = "rocket",
		.of_match_table = rocket_of_match,
		.dev_groups = rocket_counter_groups,
		.pm = &rocket_pm_ops,
	},
};

static int __init rocket_init(void)
{
	return rocket_board_check() ?: platform_driver_register(&rocket_platform_driver);
}
module_init(rocket_init);

static void __exit rocket_exit(void)
{
	platform_driver_unregister(&rocket_platform_driver);
}
module_exit(rocket_exit);

MODULE_DESCRIPTION("DRM accel driver for the Rockchip RK3576 and RK3588 NPUs");
MODULE_LICENSE("GPL");
MODULE_SOFTDEP("pre: governor_simpleondemand");
ROCKET_IMPORT_DMA_BUF();
