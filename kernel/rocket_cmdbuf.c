// SPDX-License-Identifier: GPL-2.0-only
/*
 * Command buffers: the kernel's checked copies of command words.
 *
 * Checking the words in place would not be enough, because the client or one of its
 * jobs could change them afterwards.
 */

#include <linux/dma-mapping.h>
#include <linux/sched/signal.h>

#include "rocket_accel.h"
#include "rocket_client.h"
#include "rocket_cmdbuf.h"
#include "rocket_device.h"
#include "rocket_gem.h"
#include "rocket_trace.h"
#include "rocket_user.h"
#include "rocket_vm.h"

/* The minimum stride is ABI, and must not change if the struct grows. */
#define ROCKET_MIN_TASK_STRIDE	8
#define ROCKET_TASK_ALIGNMENT	16

static_assert(sizeof(struct drm_rocket_task) == ROCKET_MIN_TASK_STRIDE);

/* The fetcher reads pairs of words, so a task of odd length is padded with a null word. */
static size_t rocket_task_size(const struct rocket_task *task)
{
	return ALIGN(task->words * sizeof(u64), ROCKET_TASK_ALIGNMENT);
}

static int rocket_count_tasks(struct drm_file *file, const struct drm_rocket_job *jobs, u32 count)
{
	u32 total = 0;

	for (const struct drm_rocket_job *job = jobs; job < jobs + count; job++) {
		if (!job->task_count || job->task_count > DRM_ROCKET_MAX_TASKS)
			return rocket_reject(file, -EINVAL, "invalid task_count %u",
					     job->task_count);
		if (job->task_struct_size < ROCKET_MIN_TASK_STRIDE)
			return rocket_reject(file, -EINVAL, "task_struct_size is too small");

		total += job->task_count;
		if (total > DRM_ROCKET_MAX_SUBMIT_TASKS)
			return rocket_reject(file, -EINVAL, "too many tasks in one call");
	}
	return total;
}

/*
 * Reads the task arrays. Each address is that of the client's words until they are
 * copied. Returns the size that the copy needs, or an error.
 */
static ssize_t rocket_read_tasks(struct drm_file *file, struct rocket_task *to,
				 const struct drm_rocket_job *jobs, u32 job_count)
{
	size_t size = 0;

	for (const struct drm_rocket_job *job = jobs; job < jobs + job_count; job++) {
		for (u32 i = 0; i < job->task_count; i++, to++) {
			struct drm_rocket_task task;

			if (rocket_copy_element(file, &task, sizeof(task), job->tasks,
						job->task_struct_size, i))
				return -EFAULT;
			if (!IS_ALIGNED(task.regcmd, ROCKET_TASK_ALIGNMENT))
				return rocket_reject(file, -EINVAL, "task %u: unaligned regcmd", i);
			if (!task.regcmd_count || task.regcmd_count > DRM_ROCKET_MAX_TASK_WORDS)
				return rocket_reject(file, -EINVAL, "task %u: bad regcmd_count", i);

			to->address = task.regcmd;
			to->words = task.regcmd_count;
			size += rocket_task_size(to);
			if (size > DRM_ROCKET_MAX_COMMAND_BYTES)
				return rocket_reject(file, -EINVAL, "too many command words");
		}
		cond_resched();
	}
	return size;
}

/* Mesa does not list the buffer that holds its words, so it is found by address. */
static int rocket_fetch_words(struct drm_file *file, const struct rocket_task *task, __le64 *words)
{
	size_t size = task->words * sizeof(*words);
	struct rocket_mapping *source;
	int ret = 0;

	source = rocket_vm_find_range(to_rocket_client(file)->vm, task->address, size);
	if (source && !rocket_bo_is_imported(source->bo))
		rocket_bo_read(source->bo, task->address - source->range.start, words, size);
	else
		ret = rocket_reject(file, -EINVAL, "no buffer of ours holds %zu bytes at %#x", size,
				    task->address);

	rocket_mapping_put(source);
	return ret;
}

static int rocket_copy_task(struct drm_file *file, struct rocket_cmdbuf *cmdbuf, u32 index,
			    size_t offset, __le64 *words, struct rocket_bad_word *bad)
{
	const struct rocket_allowlist *allowed = &to_rocket_client(file)->rdev->soc->allowlist;
	bool links = cmdbuf->chained && index + 1 < cmdbuf->all.count;
	struct rocket_task *task = &cmdbuf->tasks[index];
	struct rocket_task next = {};
	const char *cause;
	int ret;

	ret = rocket_fetch_words(file, task, words);
	if (ret)
		return ret;

	task->address = cmdbuf->copy->range.start + offset;
	if (links) {
		next.address = task->address + rocket_task_size(task);
		next.words = task[1].words;
	}

	cause = rocket_check_task(allowed, task, words, links ? &next : NULL, &bad->word);
	if (cause) {
		bad->task = index;
		return rocket_reject(file, -EINVAL, "task %u, word %u (%#018llx): %s", index,
				     bad->word, le64_to_cpu(words[bad->word]), cause);
	}

	rocket_bo_write(cmdbuf->copy->bo, offset, words, task->words * sizeof(*words));
	return 0;
}

static int rocket_copy_tasks(struct drm_file *file, struct rocket_cmdbuf *cmdbuf,
			     struct rocket_bad_word *bad)
{
	__le64 *words __free(kvfree) = NULL;
	size_t offset = 0;
	u32 longest = 0;
	int ret = 0;

	for (u32 i = 0; i < cmdbuf->all.count; i++)
		longest = max(longest, cmdbuf->tasks[i].words);

	words = kvmalloc_array(longest, sizeof(*words), ROCKET_GFP_CLIENT);
	if (!words)
		return -ENOMEM;

	for (u32 i = 0; !ret && i < cmdbuf->all.count; i++) {
		ret = fatal_signal_pending(current) ? -EINTR :
		      rocket_copy_task(file, cmdbuf, i, offset, words, bad);
		offset += rocket_task_size(&cmdbuf->tasks[i]);
		cond_resched();
	}
	return ret;
}

static int rocket_alloc_copy(struct drm_file *file, struct rocket_cmdbuf *cmdbuf, size_t size)
{
	struct drm_gem_shmem_object *shmem = drm_gem_shmem_create(file->minor->dev, size);
	struct rocket_mapping *copy;

	if (IS_ERR(shmem))
		return PTR_ERR(shmem);

	copy = rocket_vm_map_read_only(to_rocket_client(file)->vm, to_rocket_bo(&shmem->base));
	drm_gem_object_put(&shmem->base);
	if (IS_ERR(copy))
		return rocket_reject(file, PTR_ERR(copy), "cannot map %zu bytes of commands: %pe",
				     size, copy);

	cmdbuf->copy = copy;
	return 0;
}

/**
 * rocket_cmdbuf_create() - Copy and check the tasks of one or more jobs.
 * @file: The file that submits them.
 * @jobs: The jobs. Only the fields that describe their tasks are used.
 * @job_count: Length of @jobs.
 * @chained: Whether to link each task to the next, so that one kick runs them all.
 * @bad: Set to the place of the word, if a word is refused.
 *
 * Return: The command buffer, or an error pointer.
 */
struct rocket_cmdbuf *rocket_cmdbuf_create(struct drm_file *file, const struct drm_rocket_job *jobs,
					   u32 job_count, bool chained, struct rocket_bad_word *bad)
{
	struct rocket_client *client = to_rocket_client(file);
	int count = rocket_count_tasks(file, jobs, job_count);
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

	size = rocket_read_tasks(file, cmdbuf->tasks, jobs, job_count);
	ret = size < 0 ? size : rocket_alloc_copy(file, cmdbuf, size);
	if (!ret)
		ret = rocket_copy_tasks(file, cmdbuf, bad);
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
		span.needs_reset |= span.tasks[i].needs_reset;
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

/* Returns a new reference, or NULL. */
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
	struct rocket_bad_word bad = { .word = DRM_ROCKET_NO_WORD };
	struct rocket_cmdbuf *cmdbuf;
	int ret;

	if (args->flags & ~DRM_ROCKET_CMDBUF_CHAIN)
		cmdbuf = ERR_PTR(rocket_reject(file, -EINVAL, "unknown flags in %#x", args->flags));
	else
		cmdbuf = rocket_cmdbuf_create(file, &job, 1, args->flags, &bad);

	args->bad_task = bad.task;
	args->bad_word = bad.word;
	if (IS_ERR(cmdbuf))
		return PTR_ERR(cmdbuf);

	ret = xa_alloc(&to_rocket_client(file)->cmdbufs, &args->id, cmdbuf,
		       XA_LIMIT(1, DRM_ROCKET_MAX_CMDBUFS), GFP_KERNEL_ACCOUNT);
	if (ret)
		rocket_cmdbuf_put(cmdbuf);

	return ret == -EBUSY ? rocket_reject(file, -ENOSPC, "too many command buffers") : ret;
}

int rocket_ioctl_destroy_cmdbuf(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_rocket_destroy_cmdbuf *args = data;
	struct rocket_cmdbuf *cmdbuf;

	if (args->reserved)
		return rocket_reject(file, -EINVAL, "reserved is not zero");

	cmdbuf = xa_erase(&to_rocket_client(file)->cmdbufs, args->id);
	if (!cmdbuf)
		return rocket_reject(file, -ENOENT, "no command buffer has the id %u", args->id);

	rocket_cmdbuf_put(cmdbuf);
	return 0;
}
