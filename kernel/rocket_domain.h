/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_DOMAIN_H
#define ROCKET_DOMAIN_H

#include <linux/notifier.h>

struct device;
struct of_phandle_args;

/**
 * struct rocket_domain - Tracks whether a power domain is on.
 * @dev: The virtual device that is a member of the domain, or NULL if none is tracked.
 * @notifier: Keeps @on up to date.
 * @on: Whether the domain has power.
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
