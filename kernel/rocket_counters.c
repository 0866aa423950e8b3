// SPDX-License-Identifier: GPL-2.0-only
/* A core's number and counters in sysfs. */

#include <linux/device.h>

#include "rocket_core.h"
#include "rocket_counters.h"

struct rocket_counter_attribute {
	struct device_attribute base;
	enum rocket_counter counter;
};

static ssize_t rocket_counter_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct rocket_counter_attribute *ours = container_of(attr, typeof(*ours), base);
	struct rocket_core *core = dev_get_drvdata(dev);

	return sysfs_emit(text, "%lld\n", atomic64_read(&core->counters[ours->counter]));
}

#define ROCKET_COUNTER(_name, _counter) \
	(&((struct rocket_counter_attribute){ \
		__ATTR(_name, 0444, rocket_counter_show, NULL), _counter \
	}).base.attr)

static struct attribute *rocket_counter_attrs[] = {
	ROCKET_COUNTER(jobs, ROCKET_JOBS),
	ROCKET_COUNTER(busy_ns, ROCKET_BUSY_NS),
	ROCKET_COUNTER(overlapped_jobs, ROCKET_OVERLAPPED_JOBS),
	ROCKET_COUNTER(timeouts, ROCKET_TIMEOUTS),
	ROCKET_COUNTER(faults, ROCKET_FAULTS),
	ROCKET_COUNTER(lost_interrupts, ROCKET_LOST_INTERRUPTS),
	ROCKET_COUNTER(resets, ROCKET_RESETS),
	ROCKET_COUNTER(power_cycles, ROCKET_POWER_CYCLES),
	ROCKET_COUNTER(missed_power_cycles, ROCKET_MISSED_POWER_CYCLES),
	NULL
};

static const struct attribute_group rocket_counter_group = {
	.name = "counters",
	.attrs = rocket_counter_attrs,
};

static ssize_t core_show(struct device *dev, struct device_attribute *attr, char *text)
{
	struct rocket_core *core = dev_get_drvdata(dev);

	return sysfs_emit(text, "%u\n", core->index);
}
static DEVICE_ATTR_RO(core);

static struct attribute *rocket_core_attrs[] = { &dev_attr_core.attr, NULL };

static const struct attribute_group rocket_core_group = { .attrs = rocket_core_attrs };

const struct attribute_group *rocket_counter_groups[] = {
	&rocket_core_group,
	&rocket_counter_group,
	NULL
};
