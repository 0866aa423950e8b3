// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arbiter decides which job runs next, and on which core.
 *
 * Each queue's DRM scheduler only waits for dependencies. The arbiter handles what
 * involves more than one queue:
 *
 * - The RK3576's cores share one convolution buffer, and jobs that use the same
 *   window of it at once corrupt each other.
 * - Registers, lookup tables and that buffer keep what a job left in them. So the
 *   core is power-cycled when the client changes; on the RK3576, both cores are.
 * - A job cannot be preempted. For fairness, the next job comes from the client with
 *   the lowest virtual runtime, however many jobs the others have queued.
 * - No fence may depend on a power-up. A separate work item does that, and a watchdog
 *   fails the waiting job if it takes too long.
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

/*
 * A client keeps the NPU until it is this far ahead of another. A power cycle costs
 * about a twentieth of that.
 */
#define ROCKET_SLICE_NS (5 * NSEC_PER_MSEC)
/*
 * The watchdog counts one-second ticks instead of reading a clock, so a system suspend
 * counts as one tick.
 */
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
 * struct rocket_arbiter - Assigns cores to the jobs that are ready to run.
 * @rdev: The device.
 * @lock: Protects the fields below. Fences are signalled under it, so its holder must
 *	not allocate memory.
 * @ready: Jobs whose dependencies are met, oldest first.
 * @running: The job that each core is assigned to, or NULL. The core may still be
 *	powering up.
 * @running_count: The number of jobs in @running.
 * @owners: For each set of cores that share their state, the id of the only client that
 *	has used them since their last power cycle, or 0 if they need a power cycle.
 * @rebinding: The device is paused, all jobs have left the cores, and a core is being
 *	bound or unbound.
 * @powering_up: A mask of the cores whose power-up request has not returned.
 * @power_up: The latest power-up request of each core.
 * @watchdog: Ticks while @rebinding or @powering_up is set, because no fence may wait
 *	indefinitely for either.
 * @ticks: The number of ticks since either last changed.
 * @stalled: The watchdog has expired. All jobs fail until both are clear.
 * @may_overlap: The clock and voltage allow cores with a shared buffer to run at once.
 * @min_vruntime_ns: The lowest virtual runtime that a client may have when it adds a
 *	job.
 * @busy_ns: The total time during which any core had a job, up to @busy_since.
 * @busy_since: When @busy_ns was last updated.
 * @job_ended: Woken when @running_count falls.
 */
struct rocket_arbiter {
	struct rocket_device *rdev;
	struct mutex lock; /* See above. */
	struct list_head ready;
	struct rocket_job *running[ROCKET_MAX_CORES];
	unsigned int running_count;
	u64 owners[ROCKET_MAX_CORES];
	bool rebinding;
	unsigned long powering_up;
	struct rocket_power_request power_up[ROCKET_MAX_CORES];
	struct delayed_work watchdog;
	unsigned int ticks;
	bool stalled;
	bool may_overlap;
	u64 min_vruntime_ns;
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

/* Returns the virtual runtime to schedule by. A client that owns a core gets a head start. */
static s64 rocket_vruntime(struct rocket_device *rdev, const struct rocket_client *client)
{
	for (int i = 0; i < ROCKET_MAX_CORES; i++) {
		if (rdev->arbiter->owners[i] == client->id)
			return client->vruntime_ns - ROCKET_SLICE_NS;
	}
	return client->vruntime_ns;
}

/* Returns the error that the job must fail with instead of starting, or 0. */
static int rocket_job_start_error(struct rocket_device *rdev, const struct rocket_job *job)
{
	u32 wanted = job->pinned_core == ROCKET_ANY_CORE ? ~0U : BIT(job->pinned_core);

	if (job->client->cancelled)
		return -ECANCELED;
	if (rdev->arbiter->stalled)
		return -EBUSY;

	return rocket_device_core_mask(rdev) & wanted ? 0 : -ENODEV;
}

/*
 * Considers only the jobs at the head of their queues. Returns one that must fail if
 * there is one, and otherwise the one whose client has the lowest virtual runtime.
 */
static struct rocket_job *rocket_next_job(struct rocket_device *rdev)
{
	struct rocket_job *job, *best = NULL;

	list_for_each_entry(job, &rdev->arbiter->ready, link) {
		if (job->queue_index != job->queue->jobs_ended)
			continue;
		if (rocket_job_start_error(rdev, job))
			return job;
		if (!best ||
		    rocket_vruntime(rdev, job->client) < rocket_vruntime(rdev, best->client))
			best = job;
	}
	return best;
}

static bool rocket_needs_cycle(struct rocket_device *rdev, const struct rocket_job *job,
			       unsigned int core)
{
	return job->wants_power_cycle || *rocket_owner(rdev, core) != job->client->id;
}

/* Returns whether the job may start beside the jobs that are already running. */
static bool rocket_can_run_now(struct rocket_device *rdev, const struct rocket_job *job)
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

/*
 * Returns an idle core that the job may use, or NULL. A core that the client owns
 * comes first, then one without an owner. Ties go to the lowest index, to save power.
 */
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

static void rocket_update_busy_time(struct rocket_arbiter *arbiter)
{
	u64 now = ktime_get_ns();

	if (arbiter->running_count)
		arbiter->busy_ns += now - arbiter->busy_since;

	arbiter->busy_since = now;
}

/* Call this after any change of &rocket_arbiter.powering_up or &rocket_arbiter.rebinding. */
static void rocket_reset_watchdog(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	arbiter->ticks = 0;
	if (arbiter->powering_up || arbiter->rebinding) {
		mod_delayed_work(rdev->run_queue, &arbiter->watchdog, HZ);
	} else {
		cancel_delayed_work(&arbiter->watchdog);
		arbiter->stalled = false;
	}
}

static void rocket_start_job(struct rocket_device *rdev, struct rocket_job *job,
			     struct rocket_core *core)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;
	struct rocket_power_request *request = &arbiter->power_up[core->index];
	s64 vruntime = rocket_vruntime(rdev, job->client);
	unsigned long cycle_mask = 0;

	arbiter->min_vruntime_ns = max_t(s64, arbiter->min_vruntime_ns, vruntime);
	job->core = core;
	job->started_ns = ktime_get_ns();
	if (rocket_needs_cycle(rdev, job, core->index)) {
		cycle_mask = rocket_device_siblings(rdev, core);
		/* Until rocket_power_up_done() sets the owner, no second job can join. */
		*rocket_owner(rdev, core->index) = 0;
	}

	rocket_update_busy_time(arbiter);
	arbiter->running[core->index] = job;
	arbiter->running_count++;
	for (int i = 0; arbiter->running_count > 1 && i < ROCKET_MAX_CORES; i++) {
		if (arbiter->running[i])
			arbiter->running[i]->overlapped = true;
	}

	if (!cycle_mask && rocket_power_get_if_ready(core, job->client->vm)) {
		queue_work(rdev->run_queue, &job->work);
		return;
	}

	__set_bit(core->index, &arbiter->powering_up);
	rocket_reset_watchdog(rdev);
	request->core = core;
	request->vm = rocket_vm_get(job->client->vm);
	request->cycle_mask = cycle_mask;
	queue_work(rdev->power_queue, &request->work);
}

/* The scheduler may free the job as soon as its fence has signalled. */
static void rocket_signal_job(struct rocket_job *job, int error)
{
	struct dma_fence *fence = dma_fence_get(&job->fence->base);

	job->queue->jobs_ended++;
	if (error)
		dma_fence_set_error(fence, error);

	dma_fence_signal(fence);
	dma_fence_put(fence);
}

/*
 * Starts or fails jobs until the next one has to wait. No other job may overtake that
 * one, or it could starve.
 */
static void rocket_dispatch(struct rocket_device *rdev)
{
	struct rocket_job *job;

	lockdep_assert_held(&rdev->arbiter->lock);

	while ((!rdev->paused || rdev->arbiter->stalled) && (job = rocket_next_job(rdev))) {
		int error = rocket_job_start_error(rdev, job);
		struct rocket_core *core = rocket_choose_core(rdev, job);

		if (!error && !(core && rocket_can_run_now(rdev, job)))
			break;

		list_del(&job->link);
		if (error) {
			drm_dbg(&rdev->drm, "job %llu of pid %d is not run: %pe\n",
				job->fence->report.seqno, job->client->pid, ERR_PTR(error));
			rocket_signal_job(job, error);
		} else {
			rocket_start_job(rdev, job, core);
		}
	}
}

static void rocket_release_core(struct rocket_arbiter *arbiter, struct rocket_job *job)
{
	rocket_update_busy_time(arbiter);
	arbiter->running[job->core->index] = NULL;
	arbiter->running_count--;
	wake_up_all(&arbiter->job_ended);
}

/* With @cycle, the core is power-cycled before its next job, even one of the same client. */
static void rocket_finish_job(struct rocket_device *rdev, struct rocket_job *job, int error,
			      bool cycle)
{
	rocket_release_core(rdev->arbiter, job);
	if (cycle)
		*rocket_owner(rdev, job->core->index) = 0;
	if (job->overlapped) {
		job->fence->report.facts |= DRM_ROCKET_REPORT_OVERLAPPED;
		rocket_count(job->core, ROCKET_OVERLAPPED_JOBS, 1);
	}

	job->client->vruntime_ns += ktime_get_ns() - job->started_ns;
	rocket_signal_job(job, error);
}

/* Goes on with the job that was waiting for @core. @error is the result of rocket_power_up(). */
static void rocket_power_up_done(struct rocket_device *rdev, struct rocket_core *core, int error)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;
	struct rocket_job *job;

	guard(arbiter)(arbiter);

	job = arbiter->running[core->index];
	if (!job) {
		/* The watchdog has already failed the job. */
		if (!error)
			rocket_power_put(core);
	} else if (error == -ERESTART) {
		rocket_release_core(arbiter, job);
		list_add(&job->link, &arbiter->ready);
	} else if (error) {
		rocket_finish_job(rdev, job, error, true);
	} else {
		if (arbiter->power_up[core->index].cycle_mask)
			*rocket_owner(rdev, core->index) = job->client->id;

		queue_work(rdev->run_queue, &job->work);
	}

	__clear_bit(core->index, &arbiter->powering_up);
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

	if (!arbiter->powering_up && !arbiter->rebinding)
		return;

	if (++arbiter->ticks < ROCKET_POWER_TIMEOUT_S) {
		queue_delayed_work(rdev->run_queue, &arbiter->watchdog, HZ);
		return;
	}

	drm_err(&rdev->drm, "no core has become ready in %d s; jobs fail until one does\n",
		ROCKET_POWER_TIMEOUT_S);
	arbiter->stalled = true;
	for_each_set_bit(i, &arbiter->powering_up, ROCKET_MAX_CORES) {
		if (arbiter->running[i])
			rocket_finish_job(rdev, arbiter->running[i], -EBUSY, true);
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
		rocket_finish_job(rdev, job, error, was_reset);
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

	/* A client earns no credit while it is idle. */
	client->vruntime_ns = max(client->vruntime_ns, arbiter->min_vruntime_ns);
	INIT_WORK(&job->work, rocket_job_work);
	job->queue_index = job->queue->jobs_received++;
	list_add_tail(&job->link, &arbiter->ready);
	rocket_dispatch(client->rdev);
}

void rocket_arbiter_cancel_jobs(struct rocket_client *client)
{
	guard(arbiter)(client->rdev->arbiter);

	WRITE_ONCE(client->cancelled, true);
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
		arbiter->rebinding = true;
		rocket_reset_watchdog(rdev);
	}

	/* A failed job's work item may still be saving its coredump. */
	flush_workqueue(rdev->run_queue);
}

/* The state of a newly bound core is unknown, so all cores lose their owner. */
void rocket_arbiter_resume(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	guard(arbiter)(arbiter);

	memset(arbiter->owners, 0, sizeof(arbiter->owners));
	WRITE_ONCE(rdev->paused, false);
	arbiter->rebinding = false;
	rocket_reset_watchdog(rdev);
	rocket_dispatch(rdev);
}

void rocket_arbiter_allow_overlap(struct rocket_device *rdev, bool allow)
{
	guard(arbiter)(rdev->arbiter);

	WRITE_ONCE(rdev->arbiter->may_overlap, allow);
	rocket_dispatch(rdev);
}

/* Forbids overlap. Returns false if two jobs are still running a second later. */
bool rocket_arbiter_end_overlap(struct rocket_device *rdev)
{
	struct rocket_arbiter *arbiter = rdev->arbiter;

	rocket_arbiter_allow_overlap(rdev, false);
	return wait_event_timeout(arbiter->job_ended, READ_ONCE(arbiter->running_count) < 2, HZ);
}

/* Returns how many jobs can run at once at the current clock and voltage. */
unsigned int rocket_arbiter_concurrency(struct rocket_device *rdev)
{
	unsigned int cores = hweight32(rocket_device_core_mask(rdev));

	return rdev->soc->shared_buffer && !READ_ONCE(rdev->arbiter->may_overlap) ? 1 : cores;
}

u64 rocket_arbiter_busy_ns(struct rocket_device *rdev)
{
	guard(arbiter)(rdev->arbiter);

	rocket_update_busy_time(rdev->arbiter);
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
