// SPDX-License-Identifier: GPL-2.0-only
/* A client's reference count, and the limit on its unfinished jobs. */

#include <linux/module.h>
#include <linux/slab.h>

#include "rocket_client.h"

struct rocket_client *rocket_client_get(struct rocket_client *client)
{
	kref_get(&client->ref);
	return client;
}

/* This can run in any context, because a fence may hold the last reference. */
static void rocket_client_free(struct kref *ref)
{
	kfree(container_of(ref, struct rocket_client, ref));
	module_put(THIS_MODULE);
}

void rocket_client_put(struct rocket_client *client)
{
	kref_put(&client->ref, rocket_client_free);
}

/*
 * Waits until the client may have @jobs more jobs. It does not fail when the client is
 * at its limit, because Mesa treats any error as fatal.
 */
int rocket_client_reserve_jobs(struct rocket_client *client, u32 jobs)
{
	const u32 limit = DRM_ROCKET_MAX_QUEUED_JOBS - jobs;
	int ret;

	spin_lock_irq(&client->job_freed.lock);
	ret = wait_event_interruptible_locked_irq(client->job_freed, client->job_count <= limit);
	if (!ret)
		WRITE_ONCE(client->job_count, client->job_count + jobs);
	spin_unlock_irq(&client->job_freed.lock);

	return ret;
}

/*
 * The scheduler calls this when it frees a job. It cannot be destroyed from its own
 * callback, so the teardown is deferred to a work item.
 */
void rocket_client_release_jobs(struct rocket_client *client, u32 jobs)
{
	spin_lock_irq(&client->job_freed.lock);
	WRITE_ONCE(client->job_count, client->job_count - jobs);
	wake_up_all_locked(&client->job_freed);
	if (client->closed && !client->job_count)
		queue_work(system_freezable_wq, &client->teardown);
	spin_unlock_irq(&client->job_freed.lock);
}
