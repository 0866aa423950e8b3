// SPDX-License-Identifier: GPL-2.0-only
/*
 * Tracks whether a power domain has really gone off, which runtime PM does not report.
 *
 * Only a member of a domain can register a notifier on it, so this adds a virtual
 * device. That device stays suspended, so it does not keep the domain on.
 */

#include <linux/device.h>
#include <linux/mutex.h>
#include <linux/of.h>
#include <linux/pm_domain.h>
#include <linux/pm_runtime.h>

#include "rocket_domain.h"

static int rocket_domain_notify(struct notifier_block *notifier, unsigned long event, void *unused)
{
	struct rocket_domain *domain = container_of(notifier, struct rocket_domain, notifier);

	if (event == GENPD_NOTIFY_ON || event == GENPD_NOTIFY_OFF)
		WRITE_ONCE(domain->on, event == GENPD_NOTIFY_ON);

	return NOTIFY_OK;
}

static void rocket_domain_unwatch(void *data)
{
	struct rocket_domain *domain = data;
	struct device_node *node = domain->dev->of_node;

	if (domain->notifier.notifier_call)
		dev_pm_genpd_remove_notifier(domain->dev);
	if (domain->dev->pm_domain)
		pm_genpd_remove_device(domain->dev);

	pm_runtime_disable(domain->dev);
	root_device_unregister(domain->dev);
	of_node_put(node);
}

/**
 * devm_rocket_domain_watch() - Start to watch a power domain.
 * @owner: The device whose managed resources include the watch.
 * @domain: The zeroed struct to fill in.
 * @spec: The domain's specifier from the device tree.
 * @index: Makes the virtual device's name unique among those of @owner.
 *
 * Return: 0 or an error.
 */
int devm_rocket_domain_watch(struct device *owner, struct rocket_domain *domain,
			     const struct of_phandle_args *spec, unsigned int index)
{
	const char *name = devm_kasprintf(owner, GFP_KERNEL, "%s-domain%u", dev_name(owner), index);
	struct device *dev = name ? root_device_register(name) : ERR_PTR(-ENOMEM);
	int ret;

	if (IS_ERR(dev))
		return PTR_ERR(dev);

	/* The domain takes a member's clocks from its node. The controller's node has none. */
	device_set_node(dev, of_fwnode_handle(of_node_get(spec->np)));
	pm_runtime_enable(dev);
	domain->dev = dev;
	ret = devm_add_action_or_reset(owner, rocket_domain_unwatch, domain) ?:
	      of_genpd_add_device(spec, dev) ?:
	      pm_runtime_resume_and_get(dev);
	if (ret)
		return ret;

	domain->on = true;
	domain->notifier.notifier_call = rocket_domain_notify;
	ret = dev_pm_genpd_add_notifier(dev, &domain->notifier);
	if (ret)
		domain->notifier.notifier_call = NULL;

	pm_runtime_put_sync_suspend(dev);
	return ret;
}

/**
 * rocket_domain_try_off() - Turn a domain off if all of its members are suspended.
 * @domain: The domain.
 *
 * When two members suspend at the same moment, such as a core and its IOMMU, each
 * sees the other as active and leaves the domain on. genpd checks again only when
 * another member suspends, so this resumes and suspends the virtual device.
 *
 * Return: Whether it is off.
 */
bool rocket_domain_try_off(struct rocket_domain *domain)
{
	/* Several virtual devices share a domain, and must not suspend together either. */
	static DEFINE_MUTEX(lock);

	guard(mutex)(&lock);

	if (READ_ONCE(domain->on) && !pm_runtime_resume_and_get(domain->dev))
		pm_runtime_put_sync_suspend(domain->dev);

	return !READ_ONCE(domain->on);
}
