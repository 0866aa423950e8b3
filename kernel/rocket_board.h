/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_BOARD_H
#define ROCKET_BOARD_H

int rocket_board_check(void);

#endif
