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

/* In any context. */
static void rocket_client_free(struct kref *ref)
{
	kfree(container_of(ref, struct rocket_client, ref));
	module_put(THIS_MODULE);
}

void rocket_client_put(struct rocket_client *client)
{
	kref_put(&client->ref, rocket_client_free);
}

static bool rocket_client_try_room(struct rocket_client *client, u32 jobs)
{
	bool fits;

	spin_lock_irq(&client->room.lock);
	fits = client->jobs + jobs <= DRM_ROCKET_MAX_QUEUED_JOBS;
	if (fits)
		WRITE_ONCE(client->jobs, client->jobs + jobs);
	spin_unlock_irq(&client->room.lock);

	return fits;
}

/* It waits instead of failing, since Mesa takes any error for fatal. */
int rocket_client_take_room(struct rocket_client *client, u32 jobs)
{
	return wait_event_interruptible(client->room, rocket_client_try_room(client, jobs));
}

/* The scheduler calls this as it frees a job, and cannot be torn down from there. */
void rocket_client_give_room(struct rocket_client *client, u32 jobs)
{
	spin_lock_irq(&client->room.lock);
	WRITE_ONCE(client->jobs, client->jobs - jobs);
	wake_up_all_locked(&client->room);
	if (client->closed && !client->jobs)
		queue_work(system_freezable_wq, &client->teardown);
	spin_unlock_irq(&client->room.lock);
}
