/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_SOC_H
#define ROCKET_SOC_H

#include <linux/types.h>

#define ROCKET_MAX_CORES 2

/**
 * struct rocket_soc - What differs from one SoC's NPU to another's.
 * @name: For the log.
 * @hw_version: The answer to DRM_ROCKET_PARAM_HW_VERSION.
 * @core_count: At most ROCKET_MAX_CORES.
 * @task_count_bits: Width of the count in TASK_CON. Its control bits lie above.
 * @task_status: Offset of TASK_STATUS among the PC's registers.
 */
struct rocket_soc {
	const char *name;
	u32 hw_version;
	unsigned int core_count;
	unsigned int task_count_bits;
	unsigned int task_status;
};

#endif
