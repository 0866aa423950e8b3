/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_POWER_H
#define ROCKET_POWER_H

#include <linux/atomic.h>
#include <linux/pm.h>

struct rocket_core;
struct rocket_device;
struct rocket_vm;

extern const struct dev_pm_ops rocket_pm_ops;
/*
 * Counts the probes under way. A probe keeps the power on, for seconds on a busy
 * system, so a power cycle extends its timeout meanwhile.
 */
extern atomic_t rocket_cores_probing;

int rocket_power_init(struct rocket_core *core);
void rocket_power_fini(struct rocket_core *core);

bool rocket_power_get_if_ready(struct rocket_core *core, struct rocket_vm *vm);
int rocket_power_up(struct rocket_device *rdev, struct rocket_core *core, struct rocket_vm *vm,
		    unsigned long cycle_mask);
int rocket_power_get(struct rocket_core *core);
void rocket_power_put(struct rocket_core *core);

/* @cores is a mask of cores that are bound and are not running a job. */
bool rocket_power_off(struct rocket_device *rdev, unsigned long cores);

#endif
