/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_BOARD_H
#define ROCKET_BOARD_H

#include <linux/of.h>

int rocket_board_check(void);
bool rocket_board_parent_domain(struct device_node *core, struct of_phandle_args *spec);

#endif
