// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which job runs next, and where.
 *
 * Each queue has a scheduler that waits for dependencies. None of them can know
 * the rest, which is settled here:
 *
 * - The RK3576's cores share one convolution buffer, and jobs that use the same
 *   window of it at once corrupt each other.
 * - Registers, tables and that buffer keep what a job left in them. So when the
 *   client changes, the power is cycled, on the RK3576 that of both cores.
 * - A job cannot be interrupted, so fairness comes from choosing the client that
 *   has had the least time, however many jobs the others have queued.
 * - Nothing on the way to a fence waits for power. A job whose core is not ready
 *   is set aside until rocket_wake.c says that it is, or a watchdog gives up.
 */

#include <drm/drm_managed.h>
#include <drm/drm_print.h>

#include "rocket_arbiter.h"
#include "rocket_client.h"
#include "rocket_core.h"
#include "rocket_device.h"
#include "rocket_dump.h"
#include "rocket_fence.h"
#include "rocket_job.h"
#include "rocket_power.h"
#include "rocket_run.h"
#include "rocket_vm.h"

/* A client keeps the NPU until it is this far ahead: some 20 times the cost of a power cycle. */
#define ROCKET_SLICE_NS (5 * NSEC_PER_MSEC)
/* The watchdog counts seconds instead of sleeping through them, so a system suspend is only one. */
#define ROCKET_POWER_TIMEOUT_S 5

/**
 * struct rocket_power_request - A request to power a core up for a job.
 * @work: Carries it out, on &rocket_device.power_queue.
 * @rdev: The device.
 * @core: The core.
 * @vm: The address space to attach. The request holds its own reference, because
 *	it outlives the job and the client if the watchdog fails the job.
 * @cycle_mask: The cores to power-cycle first, or 0.
 */
struct rocket_power_request {
	struct work_struct work;
	struct rocket_device *rdev;
	struct rocket_core *core;
	struct rocket_vm *vm;
	unsigned long cycle_mask;
};

/**
 * struct rocket_arbiter - Gives cores to the jobs that are ready.
 * @rdev: The device.
 * @lock: Protects all this. It is taken on the way to a fence's signal, so no
 *	memory may be allocated under it.
 * @ready: Jobs whose dependencies are met, oldest first.
 * @running: The job of each core, or NULL.
 * @running_count: How many there are.
 * @owners: For each set of cores that share their state, the id of the one client
 *	that has used them since their last power cycle. 0 if they need another.
 * @changing: Moreover none runs, and a core is being added or removed.
 * @waking: A mask of the cores that are being made ready.
 * @power_up: The latest power-up request of each core.
 * @watchdog: Ticks while @changing or @waking, which no fence may depend on.
 * @ticks: How often it has done so since either last changed.
 * @stalled: That was too often, so jobs fail until both are over.
 * @may_overlap: The clock and voltage let cores with a shared buffer run at once.
 * @floor_ns: The least virtual time of a client that has been idle.
 * @busy_ns: For how long any core has had a job, up to @busy_since.
 * @busy_since: When @running_count last changed.
 * @job_ended: Where to wait for @running_count to fall.
 */
struct rocket_arbiter {
	struct rocket_device *rdev;
	struct mutex lock; /* See above. */
	struct list_head ready;
	struct rocket_job *running[ROCKET_MAX_CORES];
	unsigned int running_count;
	u64 owners[ROCKET_MAX_CORES];
	bool changing;
	unsigned long waking;
	struct rocket_power_request power_up[ROCKET_MAX_CORES];
	struct delayed_work watchdog;
	unsigned int ticks;
	bool stalled;
	bool may_overlap;
	u64 floor_ns;
	u64 busy_ns;
	u64 busy_since;
	wait_queue_head_t job_ended;
};

/* Whoever holds the lock may signal a fence, and lockdep is told so. */
DEFINE_LOCK_GUARD_1(arbiter, struct rocket_arbiter,
		    _T->cookie = dma_fence_begin_signalling(); mutex_lock(&_T->lock->lock),
		    mutex_unlock(&_T->lock->lock); dma_fence_end_signalling(_T->cookie),
		    bool cookie)

static u64 *rocket_owner(struct rocket_device *rdev, unsigned int core)
{
	return &rdev->arbiter->owners[rdev->soc->shared_buffer ? 0 : core];
}

static s64 rocket_claim(struct rocket_device *rdev, const struct rocket_client *client)
{
	for (int i = 0; i < ROCKET_MAX_CORES; i++) {
		if (rdev->arbiter->owners[i] == client->id)
			return client->virtual_ns - ROCKET_SLICE_NS;
	}
	return client->virtual_ns;
}

/* Why the job can never run, or 0. */
static int rocket_doom(struct rocket_device *rdev, const struct rocket_job *job)
{
	u32 wanted = job->pinned_core == ROCKET_ANY_CORE ? ~0U : BIT(job->pinned_core);

	if (job->client->abandoned)
		return -ECANCELED;
	if (rdev->arbiter->stalled)
		return -EBUSY;

	return rocket_device_core_mask(rdev) & wanted ? 0 : -ENODEV;
}

/* Of the jobs whose turn it is in their queue: one that is doomed, or else the most deserving. */
static struct rocket_job *rocket_next_job(struct rocket_device *rdev)
{
	struct rocket_job *job, *best = NULL;

	list_for_each_entry(job, &rdev->arbiter->ready, link) {
		if (job->turn != job->queue->ended)
			continue;
		if (rocket_doom(rdev, job))
			return job;
		if (!best || rocket_claim(rdev, job->client) < rocket_claim(rdev, best->client))
			best = job;
	}
	return best;
}

static bool rocket_needs_cycle(struct rocket_device *rdev, const struct rocket_job *job,
			       unsigned int core)
{
	return job->wants_power_cycle || *rocket_owner(rdev, core) != job->client->id;
}

static bool rocket_may_join(struct rocket_device *rdev, const struct rocket_job *job)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	if (!rdev->soc->shared_buffer || !arbiter->running_count)
		return true;
	if (!arbiter->may_overlap || rocket_needs_cycle(rdev, job, 0))
		return false;

	for (int i = 0; i < ROCKET_MAX_CORES; i++) {
		if (arbiter->running[i] && arbiter->running[i]->span.windows & job->span.windows)
			return false;
	}
	return true;
}

/* An idle core: the client's own, else nobody's, else any. Of equals the lowest, to save power. */
static struct rocket_core *rocket_choose_core(struct rocket_device *rdev,
					      const struct rocket_job *job)
{
	struct rocket_core *best = NULL;
	int best_rank = -1;

	for (u32 i = 0; i < ROCKET_MAX_CORES; i++) {
		u64 owner = *rocket_owner(rdev, i);
		int rank = owner == job->client->id ? 2 : !owner;

		if (!rdev->cores[i] || rdev->arbiter->running[i] || rank <= best_rank ||
		    (job->pinned_core != i && job->pinned_core != ROCKET_ANY_CORE))
			continue;

		best = rdev->cores[i];
		best_rank = rank;
	}
	return best;
}

static void rocket_note_busy(struct rocket_arbiter *arbiter)
{
	u64 now = ktime_get_ns();

	if (arbiter->running_count)
		arbiter->busy_ns += now - arbiter->busy_since;

	arbiter->busy_since = now;
}

/* After any change of &rocket_arbiter.waking or &rocket_arbiter.changing. */
static void rocket_reset_watchdog(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	arbiter->ticks = 0;
	if (arbiter->waking || arbiter->changing) {
		mod_delayed_work(rdev->run_queue, &arbiter->watchdog, HZ);
	} else {
		cancel_delayed_work(&arbiter->watchdog);
		arbiter->stalled = false;
	}
}

static void rocket_start(struct rocket_device *rdev, struct rocket_job *job,
			 struct rocket_core *core)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;
	struct rocket_power_request *request = &arbiter->power_up[core->index];
	s64 claim = rocket_claim(rdev, job->client);
	unsigned long cores_to_cycle = 0;

	arbiter->floor_ns = max_t(s64, arbiter->floor_ns, claim);
	job->core = core;
	job->started_ns = ktime_get_ns();
	if (rocket_needs_cycle(rdev, job, core->index)) {
		cores_to_cycle = rocket_device_siblings(rdev, core);
		/* Until rocket_power_up_done(), this also keeps a second job off. */
		*rocket_owner(rdev, core->index) = 0;
	}

	rocket_note_busy(arbiter);
	arbiter->running[core->index] = job;
	arbiter->running_count++;
	for (int i = 0; arbiter->running_count > 1 && i < ROCKET_MAX_CORES; i++) {
		if (arbiter->running[i])
			arbiter->running[i]->overlapped = true;
	}

	if (!cores_to_cycle && rocket_power_get_if_ready(core, job->client->vm)) {
		queue_work(rdev->run_queue, &job->work);
		return;
	}

	__set_bit(core->index, &arbiter->waking);
	rocket_reset_watchdog(rdev);
	request->core = core;
	request->vm = rocket_vm_get(job->client->vm);
	request->cycle_mask = cores_to_cycle;
	queue_work(rdev->power_queue, &request->work);
}

/* The job can be freed from here on. */
static void rocket_signal(struct rocket_job *job, int error)
{
	struct dma_fence *fence = dma_fence_get(&job->fence->base);

	job->queue->ended++;
	if (error)
		dma_fence_set_error(fence, error);

	dma_fence_signal(fence);
	dma_fence_put(fence);
}

/* No job overtakes the most deserving one, which could otherwise wait for ever. */
static void rocket_dispatch(struct rocket_device *rdev)
{
	struct rocket_job *job;

	lockdep_assert_held(&rdev->arbiter->lock);

	while ((!rdev->paused || rdev->arbiter->stalled) && (job = rocket_next_job(rdev))) {
		int error = rocket_doom(rdev, job);
		struct rocket_core *core = rocket_choose_core(rdev, job);

		if (!error && !(core && rocket_may_join(rdev, job)))
			break;

		list_del(&job->link);
		if (error)
			rocket_signal(job, error);
		else
			rocket_start(rdev, job, core);
	}
}

static void rocket_vacate(struct rocket_arbiter *arbiter, struct rocket_job *job)
{
	rocket_note_busy(arbiter);
	arbiter->running[job->core->index] = NULL;
	arbiter->running_count--;
	wake_up_all(&arbiter->job_ended);
}

/* With @cycle, the core is power-cycled before its next job, even one of the same client. */
static void rocket_finish(struct rocket_device *rdev, struct rocket_job *job, int error, bool cycle)
{
	rocket_vacate(rdev->arbiter, job);
	if (cycle)
		*rocket_owner(rdev, job->core->index) = 0;
	if (job->overlapped) {
		job->fence->report.facts |= DRM_ROCKET_REPORT_OVERLAPPED;
		rocket_count(job->core, ROCKET_OVERLAPPED_JOBS, 1);
	}

	job->client->virtual_ns += ktime_get_ns() - job->started_ns;
	rocket_signal(job, error);
}

/* Goes on with the job that was waiting for @core. @error is the result of rocket_power_up(). */
static void rocket_power_up_done(struct rocket_device *rdev, struct rocket_core *core, int error)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;
	struct rocket_job *job;

	guard(arbiter)(arbiter);

	job = arbiter->running[core->index];
	if (!job) {
		/* The watchdog has failed it. */
		if (!error)
			rocket_power_idle(core);
	} else if (error == -ERESTART) {
		rocket_vacate(arbiter, job);
		list_add(&job->link, &arbiter->ready);
	} else if (error) {
		rocket_finish(rdev, job, error, true);
	} else {
		if (arbiter->power_up[core->index].cycle_mask)
			*rocket_owner(rdev, core->index) = job->client->id;

		queue_work(rdev->run_queue, &job->work);
	}

	__clear_bit(core->index, &arbiter->waking);
	rocket_reset_watchdog(rdev);
	rocket_dispatch(rdev);
}

/* No fence may depend on this work, so it only touches the job once the power-up has returned. */
static void rocket_power_up_work(struct work_struct *work)
{
	struct rocket_power_request *request = container_of(work, typeof(*request), work);
	int ret = rocket_power_up(request->rdev, request->core, request->vm, request->cycle_mask);

	if (ret && ret != -ERESTART)
		dev_err_ratelimited(request->core->dev, "cannot power up or attach: %d\n", ret);

	rocket_vm_put(request->vm);
	rocket_power_up_done(request->rdev, request->core, ret);
}

static void rocket_watchdog_tick(struct work_struct *work)
{
	struct rocket_arbiter *arbiter = container_of(work, typeof(*arbiter), watchdog.work);
	struct rocket_device *rdev = arbiter->rdev;
	unsigned int i;

	guard(arbiter)(arbiter);

	if (!arbiter->waking && !arbiter->changing)
		return;

	if (++arbiter->ticks < ROCKET_POWER_TIMEOUT_S) {
		queue_delayed_work(rdev->run_queue, &arbiter->watchdog, HZ);
		return;
	}

	drm_err(&rdev->drm, "no core has become ready in %d s; jobs fail until one does\n",
		ROCKET_POWER_TIMEOUT_S);
	arbiter->stalled = true;
	for_each_set_bit(i, &arbiter->waking, ROCKET_MAX_CORES) {
		if (arbiter->running[i])
			rocket_finish(rdev, arbiter->running[i], -EBUSY, true);
	}
	rocket_dispatch(rdev);
}

static void rocket_job_work(struct work_struct *work)
{
	struct rocket_job *job = container_of(work, struct rocket_job, work);
	struct rocket_device *rdev = job->client->rdev;
	bool cookie = dma_fence_begin_signalling();
	struct rocket_dump dump = {};
	bool was_reset;
	int error;

	error = rocket_run_job(job, &was_reset, &dump);
	scoped_guard(arbiter, rdev->arbiter) {
		rocket_finish(rdev, job, error, was_reset);
		rocket_dispatch(rdev);
	}

	dma_fence_end_signalling(cookie);
	rocket_dump_publish(rdev, &dump);
}

void rocket_arbiter_add_job(struct rocket_job *job)
{
	struct rocket_client *client = job->client;
	struct rocket_arbiter *arbiter = client->rdev->arbiter;

	guard(arbiter)(arbiter);

	/* Time spent idle is not saved up. */
	client->virtual_ns = max(client->virtual_ns, arbiter->floor_ns);
	INIT_WORK(&job->work, rocket_job_work);
	job->turn = job->queue->handed_over++;
	list_add_tail(&job->link, &arbiter->ready);
	rocket_dispatch(client->rdev);
}

void rocket_arbiter_abandon(struct rocket_client *client)
{
	guard(arbiter)(client->rdev->arbiter);

	WRITE_ONCE(client->abandoned, true);
	rocket_dispatch(client->rdev);
}

void rocket_arbiter_pause(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	scoped_guard(arbiter, arbiter)
		WRITE_ONCE(rdev->paused, true);

	flush_workqueue(rdev->power_queue);
	wait_event_idle(arbiter->job_ended, !READ_ONCE(arbiter->running_count));

	scoped_guard(arbiter, arbiter) {
		arbiter->changing = true;
		rocket_reset_watchdog(rdev);
	}

	/* A failed job's work goes on to save a coredump. */
	flush_workqueue(rdev->run_queue);
}

/* Nobody knows what a core that has just come holds. */
void rocket_arbiter_resume(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	guard(arbiter)(arbiter);

	memset(arbiter->owners, 0, sizeof(arbiter->owners));
	WRITE_ONCE(rdev->paused, false);
	arbiter->changing = false;
	rocket_reset_watchdog(rdev);
	rocket_dispatch(rdev);
}

void rocket_arbiter_allow_overlap(struct rocket_device *rdev, bool allow)
{
	guard(arbiter)(rdev->arbiter);

	WRITE_ONCE(rdev->arbiter->may_overlap, allow);
	rocket_dispatch(rdev);
}

/* Forbids it. Returns false if two jobs are still running a second later. */
bool rocket_arbiter_end_overlap(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	rocket_arbiter_allow_overlap(rdev, false);
	return wait_event_timeout(arbiter->job_ended, READ_ONCE(arbiter->running_count) < 2, HZ);
}

unsigned int rocket_arbiter_concurrency(struct rocket_device *rdev)
{
	unsigned int cores = hweight32(rocket_device_core_mask(rdev));

	return rdev->soc->shared_buffer && !READ_ONCE(rdev->arbiter->may_overlap) ? 1 : cores;
}

u64 rocket_arbiter_busy_ns(struct rocket_device *rdev)
{
	guard(arbiter)(rdev->arbiter);

	rocket_note_busy(rdev->arbiter);
	return rdev->arbiter->busy_ns;
}

int drmm_rocket_arbiter_init(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = drmm_kzalloc(&rdev->drm, sizeof(*arbiter), GFP_KERNEL);

	if (!arbiter)
		return -ENOMEM;

	rdev->arbiter = arbiter;
	arbiter->rdev = rdev;
	INIT_LIST_HEAD(&arbiter->ready);
	INIT_DELAYED_WORK(&arbiter->watchdog, rocket_watchdog_tick);
	init_waitqueue_head(&arbiter->job_ended);
	for (int i = 0; i < ROCKET_MAX_CORES; i++) {
		arbiter->power_up[i].rdev = rdev;
		INIT_WORK(&arbiter->power_up[i].work, rocket_power_up_work);
	}
	return drmm_mutex_init(&rdev->drm, &arbiter->lock);
}
