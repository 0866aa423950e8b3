/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_WAKE_H
#define ROCKET_WAKE_H

#include <linux/workqueue.h>

struct rocket_core;
struct rocket_device;
struct rocket_vm;

/**
 * struct rocket_wake - A request to make a core ready. It can outlive the job that it is for.
 * @work: Carries it out, on &rocket_device.power_queue.
 * @rdev: The device.
 * @vm: A reference to the address space to attach.
 * @cores_to_cycle: A mask of the cores whose power must be cycled first.
 */
struct rocket_wake {
	struct work_struct work;
	struct rocket_device *rdev;
	struct rocket_vm *vm;
	unsigned long cores_to_cycle;
};

void rocket_wake_init(struct rocket_wake *wake);

/* Neither of these sleeps. The second ends in a call of rocket_arbiter_woken(). */
bool rocket_wake_get_if_ready(struct rocket_core *core, struct rocket_vm *vm);
void rocket_wake_queue(struct rocket_device *rdev, struct rocket_core *core, struct rocket_vm *vm,
		       unsigned long cores_to_cycle);

#endif
