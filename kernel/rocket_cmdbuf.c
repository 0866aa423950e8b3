// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's copies of command words. Checking them in place would be no use:
 * the client or one of its jobs could change them afterwards.
 */

#include <linux/dma-mapping.h>
#include <linux/sched/signal.h>

#include <drm/drm_print.h>

#include "rocket_accel.h"
#include "rocket_client.h"
#include "rocket_cmdbuf.h"
#include "rocket_device.h"
#include "rocket_gem.h"
#include "rocket_trace.h"
#include "rocket_user.h"
#include "rocket_vm.h"

/* The least stride is ABI: it stays as it is if the struct grows. */
#define ROCKET_TASK_BYTES	8
#define ROCKET_TASK_ALIGNMENT	16

static_assert(sizeof(struct drm_rocket_task) == ROCKET_TASK_BYTES);

/* The fetcher reads pairs of words. The one after an odd task stays null. */
static size_t rocket_task_room(const struct rocket_task *task)
{
	return ALIGN(task->words * sizeof(u64), ROCKET_TASK_ALIGNMENT);
}

static int rocket_count_tasks(const struct drm_rocket_job *jobs, u32 job_count)
{
	u32 total = 0;

	for (u32 i = 0; i < job_count; i++) {
		if (!jobs[i].task_count || jobs[i].task_count > DRM_ROCKET_MAX_TASKS ||
		    jobs[i].task_struct_size < ROCKET_TASK_BYTES)
			return -EINVAL;

		total += jobs[i].task_count;
		if (total > DRM_ROCKET_MAX_SUBMIT_TASKS)
			return -EINVAL;
	}
	return total;
}

/* Gives each task the client's address for now. Returns the room that they need, or an error. */
static ssize_t rocket_read_tasks(struct rocket_task *to, const struct drm_rocket_job *jobs,
				 u32 job_count)
{
	size_t room = 0;

	for (const struct drm_rocket_job *job = jobs; job < jobs + job_count; job++) {
		for (u32 i = 0; i < job->task_count; i++, to++) {
			struct drm_rocket_task task;

			if (rocket_copy_element(&task, sizeof(task), job->tasks,
						job->task_struct_size, i))
				return -EFAULT;
			if (!IS_ALIGNED(task.regcmd, ROCKET_TASK_ALIGNMENT) || !task.regcmd_count ||
			    task.regcmd_count > DRM_ROCKET_MAX_TASK_WORDS)
				return -EINVAL;

			to->address = task.regcmd;
			to->words = task.regcmd_count;
			room += rocket_task_room(to);
			if (room > DRM_ROCKET_MAX_COMMAND_BYTES)
				return -EINVAL;
		}
		cond_resched();
	}
	return room;
}

/* Mesa lists no buffer for its words, so theirs is found by address. */
static int rocket_fetch_words(struct rocket_client *client, const struct rocket_task *task,
			      __le64 *words)
{
	size_t size = task->words * sizeof(*words);
	struct rocket_mapping *source = rocket_vm_find_range(client->vm, task->address, size);
	bool readable = source && !rocket_bo_is_foreign(source->bo);

	if (readable)
		rocket_bo_read(source->bo, task->address - source->range.start, words, size);
	else
		drm_dbg(&client->rdev->drm, "no buffer of ours holds %zu bytes at %#x\n", size,
			task->address);

	rocket_mapping_put(source);
	return readable ? 0 : -EINVAL;
}

static int rocket_copy_task(struct rocket_client *client, struct rocket_cmdbuf *cmdbuf, u32 index,
			    size_t offset, __le64 *words, struct rocket_refusal *refusal)
{
	bool links = cmdbuf->chained && index + 1 < cmdbuf->all.count;
	struct rocket_task *task = &cmdbuf->tasks[index];
	struct rocket_task next = {};
	int ret;

	ret = rocket_fetch_words(client, task, words);
	if (ret)
		return ret;

	task->address = cmdbuf->copy->range.start + offset;
	if (links) {
		next.address = task->address + rocket_task_room(task);
		next.words = task[1].words;
	}

	ret = rocket_check_task(&client->rdev->soc->allowlist, task, words, links ? &next : NULL,
				&refusal->word);
	if (ret) {
		refusal->task = index;
		drm_dbg(&client->rdev->drm, "task %u: word %u is refused: %#018llx\n", index,
			refusal->word, le64_to_cpu(words[refusal->word]));
		return ret;
	}

	rocket_bo_write(cmdbuf->copy->bo, offset, words, task->words * sizeof(*words));
	return 0;
}

static int rocket_copy_tasks(struct rocket_client *client, struct rocket_cmdbuf *cmdbuf,
			     struct rocket_refusal *refusal)
{
	size_t offset = 0;
	u32 longest = 0;
	__le64 *words;
	int ret = 0;

	for (u32 i = 0; i < cmdbuf->all.count; i++)
		longest = max(longest, cmdbuf->tasks[i].words);

	words = kvmalloc_array(longest, sizeof(*words), ROCKET_GFP_CLIENT);
	if (!words)
		return -ENOMEM;

	for (u32 i = 0; !ret && i < cmdbuf->all.count; i++) {
		ret = fatal_signal_pending(current) ? -EINTR :
		      rocket_copy_task(client, cmdbuf, i, offset, words, refusal);
		offset += rocket_task_room(&cmdbuf->tasks[i]);
		cond_resched();
	}

	kvfree(words);
	return ret;
}

static int rocket_alloc_copy(struct rocket_client *client, struct rocket_cmdbuf *cmdbuf,
			     size_t size)
{
	struct drm_gem_shmem_object *shmem = drm_gem_shmem_create(&client->rdev->drm, size);
	struct rocket_mapping *copy;

	if (IS_ERR(shmem))
		return PTR_ERR(shmem);

	copy = rocket_vm_map_read_only(client->vm, to_rocket_bo(&shmem->base));
	drm_gem_object_put(&shmem->base);
	if (IS_ERR(copy))
		return PTR_ERR(copy);

	cmdbuf->copy = copy;
	return 0;
}

/**
 * rocket_cmdbuf_create() - Copy and check the tasks of some jobs, one after another.
 * @client: Whose they are.
 * @jobs: Only their tasks are looked at.
 * @job_count: Length of @jobs.
 * @chained: Link each task to the next.
 * @refusal: Where to name a word that does not pass.
 *
 * Return: The command buffer, or an error pointer.
 */
struct rocket_cmdbuf *rocket_cmdbuf_create(struct rocket_client *client,
					   const struct drm_rocket_job *jobs, u32 job_count,
					   bool chained, struct rocket_refusal *refusal)
{
	int count = rocket_count_tasks(jobs, job_count);
	struct rocket_cmdbuf *cmdbuf;
	ssize_t size;
	int ret;

	if (count < 0)
		return ERR_PTR(count);

	cmdbuf = kvzalloc(struct_size(cmdbuf, tasks, count), ROCKET_GFP_CLIENT);
	if (!cmdbuf)
		return ERR_PTR(-ENOMEM);

	kref_init(&cmdbuf->ref);
	cmdbuf->chained = chained;
	cmdbuf->all.count = count;

	size = rocket_read_tasks(cmdbuf->tasks, jobs, job_count);
	ret = size < 0 ? size : rocket_alloc_copy(client, cmdbuf, size);
	if (!ret)
		ret = rocket_copy_tasks(client, cmdbuf, refusal);
	if (ret) {
		rocket_cmdbuf_put(cmdbuf);
		return ERR_PTR(ret);
	}

	dma_sync_sgtable_for_device(client->rdev->drm.dev, cmdbuf->copy->bo->shmem.sgt,
				    DMA_BIDIRECTIONAL);
	cmdbuf->all = rocket_cmdbuf_span(cmdbuf, 0, count);
	atomic64_add(size, &client->checked_bytes);
	trace_rocket_check(client->id, count, cmdbuf->copy->range.start, size);
	return cmdbuf;
}

struct rocket_span rocket_cmdbuf_span(const struct rocket_cmdbuf *cmdbuf, u32 first, u32 count)
{
	struct rocket_span span = { &cmdbuf->tasks[first], count };

	for (u32 i = 0; i < count; i++) {
		span.windows |= span.tasks[i].windows;
		span.untidy |= span.tasks[i].untidy;
	}
	return span;
}

struct rocket_cmdbuf *rocket_cmdbuf_get(struct rocket_cmdbuf *cmdbuf)
{
	kref_get(&cmdbuf->ref);
	return cmdbuf;
}

static void rocket_cmdbuf_free(struct kref *ref)
{
	struct rocket_cmdbuf *cmdbuf = container_of(ref, struct rocket_cmdbuf, ref);

	rocket_mapping_put(cmdbuf->copy);
	kvfree(cmdbuf);
}

void rocket_cmdbuf_put(struct rocket_cmdbuf *cmdbuf)
{
	kref_put(&cmdbuf->ref, rocket_cmdbuf_free);
}

/* Gives a reference, or NULL. */
struct rocket_cmdbuf *rocket_cmdbuf_find(struct rocket_client *client, u32 id)
{
	struct rocket_cmdbuf *cmdbuf;

	xa_lock(&client->cmdbufs);
	cmdbuf = xa_load(&client->cmdbufs, id);
	if (cmdbuf)
		rocket_cmdbuf_get(cmdbuf);
	xa_unlock(&client->cmdbufs);

	return cmdbuf;
}

int rocket_ioctl_create_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_create_cmdbuf *args = data;
	const struct drm_rocket_job job = {
		.tasks = args->tasks,
		.task_count = args->task_count,
		.task_struct_size = args->task_struct_size,
	};
	struct rocket_refusal refusal = { .word = DRM_ROCKET_NO_WORD };
	struct rocket_client *client = to_rocket_client(file);
	struct rocket_cmdbuf *cmdbuf = ERR_PTR(-EINVAL);
	int ret;

	if (!(args->flags & ~DRM_ROCKET_CMDBUF_CHAIN))
		cmdbuf = rocket_cmdbuf_create(client, &job, 1, args->flags, &refusal);

	args->bad_task = refusal.task;
	args->bad_word = refusal.word;
	if (IS_ERR(cmdbuf))
		return PTR_ERR(cmdbuf);

	ret = xa_alloc(&client->cmdbufs, &args->id, cmdbuf, XA_LIMIT(1, DRM_ROCKET_MAX_CMDBUFS),
		       GFP_KERNEL_ACCOUNT);
	if (ret)
		rocket_cmdbuf_put(cmdbuf);

	return ret == -EBUSY ? -ENOSPC : ret;
}

int rocket_ioctl_destroy_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_destroy_cmdbuf *args = data;
	struct rocket_cmdbuf *cmdbuf;

	if (args->reserved)
		return -EINVAL;

	cmdbuf = xa_erase(&to_rocket_client(file)->cmdbufs, args->id);
	if (!cmdbuf)
		return -ENOENT;

	rocket_cmdbuf_put(cmdbuf);
	return 0;
}
