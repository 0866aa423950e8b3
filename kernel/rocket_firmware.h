/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_FIRMWARE_H
#define ROCKET_FIRMWARE_H

struct rocket_core;

int rocket_firmware_set_rate(struct rocket_core *core, unsigned long hz);
int rocket_firmware_resume(struct rocket_core *core);
void rocket_firmware_suspend(struct rocket_core *core);

#endif
