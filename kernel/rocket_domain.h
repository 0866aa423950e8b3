/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DOMAIN_H
#define ROCKET_DOMAIN_H

#include <linux/notifier.h>

struct device;
struct of_phandle_args;

/**
 * struct rocket_domain - A power domain that is watched.
 * @dev: A made-up member of it, or NULL for a domain that is not.
 * @notifier: Keeps @on true.
 * @on: Whether it has power.
 */
struct rocket_domain {
	struct device *dev;
	struct notifier_block notifier;
	bool on;
};

int devm_rocket_domain_watch(struct device *owner, struct rocket_domain *domain,
			     const struct of_phandle_args *spec, unsigned int index);
bool rocket_domain_try_off(struct rocket_domain *domain);

#endif
