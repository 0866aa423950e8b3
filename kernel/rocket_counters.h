/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_COUNTERS_H
#define ROCKET_COUNTERS_H

struct attribute_group;

extern const struct attribute_group *rocket_counter_groups[];

#endif
