// SPDX-License-Identifier: GPL-2.0-only
/*
 * The command fetcher (PC): starting tasks on a core and waiting for them to end.
 *
 * A kick is one start of the fetcher. It runs a single task, or a chain of linked
 * tasks.
 */

#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/platform_device.h>

#include "rocket_accel.h"
#include "rocket_check.h"
#include "rocket_pc.h"

#define PC_VERSION		0x00
#define PC_VERSION_NUM		0x04
#define PC_OPERATION_ENABLE	0x08
#define PC_BASE_ADDRESS		0x10
#define   PC_SLAVE_MODE		BIT(0)
#define PC_REGISTER_AMOUNTS	0x14
#define PC_INTERRUPT_MASK	0x20
#define PC_INTERRUPT_CLEAR	0x24
#define PC_INTERRUPT_STATUS	0x28
#define PC_INTERRUPT_RAW_STATUS	0x2c
/* A block has a bit for each of its two register groups. */
#define   PC_EVENTS_DPU_DONE	GENMASK(9, 8)
#define   PC_EVENTS_PPU_DONE	GENMASK(11, 10)
#define   PC_EVENTS_DMA_ERROR	GENMASK(13, 12)
#define   PC_EVENTS_ALL		GENMASK(16, 0)
#define PC_TASK_CON		0x30
/* These bits lie above the count: ping-pong, clear the task counter, clear "last layer". */
#define   PC_TASK_CONTROL	0x7
#define PC_TASK_DMA_BASE_ADDR	0x34

/* The CNA and the CORE block both have this register. */
#define S_POINTER		0x04
#define   S_POINTER_PING_PONG	GENMASK(3, 1)
#define   S_POINTER_CORE_SHIFT	28

/* The interrupt stays masked for this long after a task inside a chain has raised it. */
#define ROCKET_REARM_US		50

/*
 * The line is shared with the IOMMU, and reading a core that is off raises an
 * SError. So the registers are touched only on behalf of a waiting thread.
 */
static irqreturn_t rocket_pc_interrupt(int irq, void *data)
{
	struct rocket_pc *pc = data;
	bool ours;

	spin_lock(&pc->lock);
	ours = pc->armed && readl(pc->regs + PC_INTERRUPT_STATUS);
	if (ours) {
		writel(0, pc->regs + PC_INTERRUPT_MASK);
		WRITE_ONCE(pc->armed, false);
		wake_up(&pc->wait);
	}
	spin_unlock(&pc->lock);

	return IRQ_RETVAL(ours);
}

/* Records the first fault of a kick. The IOMMU's interrupt handler calls this. */
void rocket_pc_report_fault(struct rocket_pc *pc, u32 address, bool write)
{
	unsigned long flags;

	spin_lock_irqsave(&pc->lock, flags);
	if (!pc->fault.happened) {
		pc->fault.address = address;
		pc->fault.write = write;
		WRITE_ONCE(pc->fault.happened, true);
		wake_up(&pc->wait);
	}
	spin_unlock_irqrestore(&pc->lock, flags);
}

static void rocket_pc_arm(struct rocket_pc *pc, u32 done_events)
{
	spin_lock_irq(&pc->lock);
	pc->armed = true;
	writel(done_events | PC_EVENTS_DMA_ERROR, pc->regs + PC_INTERRUPT_MASK);
	spin_unlock_irq(&pc->lock);
}

static void rocket_pc_disarm(struct rocket_pc *pc, struct rocket_kick_result *result)
{
	spin_lock_irq(&pc->lock);
	result->irq_lost = pc->armed;
	result->fault = pc->fault;
	pc->armed = false;
	writel(0, pc->regs + PC_INTERRUPT_MASK);
	spin_unlock_irq(&pc->lock);
}

/* A task is over when the last block that writes its output says so. */
static u32 rocket_pc_done_events(const struct rocket_task *task)
{
	return task->blocks & ROCKET_BLOCK_PPU ? PC_EVENTS_PPU_DONE : PC_EVENTS_DPU_DONE;
}

static void rocket_pc_start(struct rocket_pc *pc, const struct rocket_task *tasks, u32 count)
{
	u32 pointer = pc->core_index << S_POINTER_CORE_SHIFT | S_POINTER_PING_PONG;

	spin_lock_irq(&pc->lock);
	pc->fault.happened = false;
	spin_unlock_irq(&pc->lock);

	writel(PC_SLAVE_MODE, pc->regs + PC_BASE_ADDRESS);
	writel(pointer, pc->cna_regs + S_POINTER);
	writel(pointer, pc->core_regs + S_POINTER);

	writel(tasks->address, pc->regs + PC_BASE_ADDRESS);
	writel(rocket_task_amount(tasks), pc->regs + PC_REGISTER_AMOUNTS);
	writel(PC_EVENTS_ALL, pc->regs + PC_INTERRUPT_CLEAR);
	rocket_pc_arm(pc, rocket_pc_done_events(&tasks[count - 1]));
	writel(PC_TASK_CONTROL << pc->soc->task_count_bits | count, pc->regs + PC_TASK_CON);
	writel(0, pc->regs + PC_TASK_DMA_BASE_ADDR);
	writel(1, pc->regs + PC_OPERATION_ENABLE);
}

/*
 * Sets @result->status if the kick has ended. Returns whether it has made progress.
 *
 * The RK3576's TASK_STATUS holds the numbers of tasks started and finished, both
 * modulo the length of the chain. Once a chain has begun, it reads 0 only at the end.
 * Every task raises the same events, so the events alone would end a chain early.
 */
static bool rocket_pc_poll(struct rocket_pc *pc, u32 count, u32 done_events,
			   struct rocket_kick_result *result)
{
	u32 done_before = result->tasks_done;
	bool counts = pc->soc->counts_tasks;

	result->task_status = readl(pc->regs + pc->soc->task_status);
	result->events = readl(pc->regs + PC_INTERRUPT_RAW_STATUS);
	if (counts)
		result->tasks_done = clamp(upper_16_bits(result->task_status), done_before,
					   count - 1);

	if (result->fault.happened) {
		result->status = DRM_ROCKET_JOB_STATUS_FAULTED;
	} else if (result->events & PC_EVENTS_DMA_ERROR) {
		result->status = DRM_ROCKET_JOB_STATUS_DMA_ERROR;
	} else if (result->events & done_events && !(counts && result->task_status)) {
		result->status = DRM_ROCKET_JOB_STATUS_DONE;
		result->tasks_done = count;
	}

	return result->tasks_done > done_before;
}

/**
 * rocket_pc_run() - Run linked tasks with one kick, and wait for them.
 * @pc: The fetcher of a core that is powered and attached.
 * @tasks: The tasks.
 * @count: The number of tasks, which must fit the SoC's TASK_CON field.
 * @limit: Once this is reached, a completed task no longer extends the timeout.
 * @result: Filled in with how the kick ended.
 *
 * The kick times out if no task completes for ROCKET_TASK_TIMEOUT_MS. Where the tasks
 * of a chain cannot be counted, each is taken to have used all of that time.
 */
void rocket_pc_run(struct rocket_pc *pc, const struct rocket_task *tasks, u32 count,
		   const struct rocket_job_limit *limit, struct rocket_kick_result *result)
{
	const unsigned long timeout = msecs_to_jiffies(ROCKET_TASK_TIMEOUT_MS);
	const u32 done_events = rocket_pc_done_events(&tasks[count - 1]);
	u32 unseen = pc->soc->counts_tasks ? 0 : count - 1;
	unsigned long deadline;
	bool expired = false;

	*result = (struct rocket_kick_result){};
	rocket_pc_start(pc, tasks, count);
	deadline = jiffies + timeout;

	for (;;) {
		bool late, progress;

		wait_event_idle_timeout(pc->wait,
					!READ_ONCE(pc->armed) || READ_ONCE(pc->fault.happened),
					max_t(long, deadline - jiffies, 0));
		rocket_pc_disarm(pc, result);

		/* Read the time first, so that a delayed thread cannot blame a task. */
		late = time_after_eq(jiffies, deadline);
		progress = rocket_pc_poll(pc, count, done_events, result);
		if (result->status)
			break;

		if (late && unseen) {
			unseen--;
			progress = true;
		}
		expired |= progress && !rocket_job_may_continue(limit);
		if (progress && !expired) {
			deadline = jiffies + timeout;
		} else if (late) {
			result->status = DRM_ROCKET_JOB_STATUS_TIMED_OUT;
			result->overdue = expired && !READ_ONCE(*limit->cancelled);
			break;
		}

		/*
		 * The next task clears the event when it starts. Clearing it here
		 * could lose the last task's event instead.
		 */
		fsleep(ROCKET_REARM_US);
		rocket_pc_arm(pc, done_events);
	}

	result->irq_lost &= result->status == DRM_ROCKET_JOB_STATUS_DONE;
	writel(0, pc->regs + PC_OPERATION_ENABLE);
}

u64 rocket_pc_version(struct rocket_pc *pc)
{
	return (u64)readl(pc->regs + PC_VERSION) << 32 | readl(pc->regs + PC_VERSION_NUM);
}

int devm_rocket_pc_init(struct rocket_pc *pc, struct platform_device *pdev,
			const struct rocket_soc *soc, unsigned int core_index)
{
	struct device *dev = &pdev->dev;
	const char *name;
	int ret;

	pc->soc = soc;
	pc->core_index = core_index;
	spin_lock_init(&pc->lock);
	init_waitqueue_head(&pc->wait);

	pc->regs = devm_platform_ioremap_resource_byname(pdev, "pc");
	if (IS_ERR(pc->regs))
		return PTR_ERR(pc->regs);

	pc->cna_regs = devm_platform_ioremap_resource_byname(pdev, "cna");
	if (IS_ERR(pc->cna_regs))
		return PTR_ERR(pc->cna_regs);

	pc->core_regs = devm_platform_ioremap_resource_byname(pdev, "core");
	if (IS_ERR(pc->core_regs))
		return PTR_ERR(pc->core_regs);

	pc->irq = platform_get_irq(pdev, 0);
	if (pc->irq < 0)
		return pc->irq;

	/* rocket-test finds a core's line in /proc/interrupts by this name. */
	name = devm_kasprintf(dev, GFP_KERNEL, "rocket-core%u", core_index);
	if (!name)
		return -ENOMEM;

	ret = devm_request_irq(dev, pc->irq, rocket_pc_interrupt, IRQF_SHARED, name, pc);
	return ret ? dev_err_probe(dev, ret, "cannot get the interrupt\n") : 0;
}
