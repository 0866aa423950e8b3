/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_SOC_H
#define ROCKET_SOC_H

#include <linux/of.h>

#include "rocket_check.h"

#define ROCKET_MAX_CORES	3
#define ROCKET_ANY_CORE		(~0U)

/**
 * struct rocket_operating_point - A limit within which two busy cores computed correctly.
 * @max_hz: The highest clock rate.
 * @min_uv: The lowest supply voltage.
 */
struct rocket_operating_point {
	unsigned long max_hz;
	int min_uv;
};

/**
 * struct rocket_soc - What differs from one SoC's NPU to another's.
 * @name: The name for log messages.
 * @hw_version: The answer to DRM_ROCKET_PARAM_HW_VERSION.
 * @core_count: The number of cores, at most ROCKET_MAX_CORES.
 * @core_addresses: The correct address of each core, or 0 if it is not checked. Some
 *	device trees are known to be wrong.
 * @task_count_bits: Width of the count in TASK_CON. Its control bits lie above.
 * @task_status: Offset of TASK_STATUS among the PC's registers.
 * @counts_tasks: TASK_STATUS counts a chain's tasks, and must be read to tell its
 *	end. Otherwise a chain raises one interrupt.
 * @allowlist: What command words may write.
 * @shared_buffer: The cores share one convolution buffer.
 * @needs_settle_delay: Powering up needs a delay that older kernels lack.
 * @default_hz: The clock rate unless the device tree chooses one. Every variant of the
 *	SoC can run at it.
 * @default_min_uv: The lowest supply voltage at which a @firmware_clock is raised to that.
 * @dtsi_hz: The rate that the SoC's upstream dtsi assigns to every variant. The driver
 *	does not treat it as a board's choice.
 * @firmware_clock: Above @dtsi_hz, the clock comes from inside the NPU's power domain. The
 *	firmware hangs if it is asked about the clock while that is off.
 * @overlap_points: The limits within which cores with a @shared_buffer may run at once.
 */
struct rocket_soc {
	const char *name;
	u32 hw_version;
	unsigned int core_count;
	u64 core_addresses[ROCKET_MAX_CORES];
	unsigned int task_count_bits;
	unsigned int task_status;
	bool counts_tasks;
	struct rocket_allowlist allowlist;
	bool shared_buffer;
	bool needs_settle_delay;
	unsigned long default_hz;
	int default_min_uv;
	unsigned long dtsi_hz;
	bool firmware_clock;
	struct rocket_operating_point overlap_points[2];
};

extern const struct of_device_id rocket_of_match[];

int rocket_soc_core_index(struct device_node *core);

#endif
