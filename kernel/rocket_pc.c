// SPDX-License-Identifier: GPL-2.0-only
/* Starting tasks on a core, and learning that they have ended. */

#include <linux/delay.h>
#include <linux/interrupt.h>
#include <linux/io.h>
#include <linux/platform_device.h>

#include "rocket_accel.h"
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
/* DPU or PPU done, in either register group: the block that writes the output has. */
#define   PC_EVENTS_DONE	GENMASK(11, 8)
#define   PC_EVENTS_ALL		GENMASK(16, 0)
#define PC_TASK_CON		0x30
/* Above the count: ping-pong, clear the count of tasks run, clear "last layer". */
#define   PC_TASK_CONTROL	0x7
#define PC_TASK_DMA_BASE_ADDR	0x34

/* In both the CNA and the CORE block. */
#define S_POINTER		0x04
#define   S_POINTER_PING_PONG	GENMASK(3, 1)
#define   S_POINTER_CORE_SHIFT	28

/* How long to stay masked after an interrupt from inside a chain. */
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
		pc->armed = false;
		complete(&pc->interrupted);
	}
	spin_unlock(&pc->lock);

	return IRQ_RETVAL(ours);
}

static void rocket_pc_set_armed(struct rocket_pc *pc, bool armed)
{
	spin_lock_irq(&pc->lock);
	reinit_completion(&pc->interrupted);
	pc->armed = armed;
	writel(armed ? PC_EVENTS_DONE : 0, pc->regs + PC_INTERRUPT_MASK);
	spin_unlock_irq(&pc->lock);
}

static void rocket_pc_start(struct rocket_pc *pc, const struct drm_rocket_task *first, u32 count)
{
	u32 pointer = pc->core_index << S_POINTER_CORE_SHIFT | S_POINTER_PING_PONG;

	writel(PC_SLAVE_MODE, pc->regs + PC_BASE_ADDRESS);
	writel(pointer, pc->cna_regs + S_POINTER);
	writel(pointer, pc->core_regs + S_POINTER);

	writel(first->regcmd, pc->regs + PC_BASE_ADDRESS);
	writel(DIV_ROUND_UP(first->regcmd_count, 2) - 1, pc->regs + PC_REGISTER_AMOUNTS);
	writel(PC_EVENTS_ALL, pc->regs + PC_INTERRUPT_CLEAR);
	rocket_pc_set_armed(pc, true);
	writel(PC_TASK_CONTROL << pc->soc->task_count_bits | count, pc->regs + PC_TASK_CON);
	writel(0, pc->regs + PC_TASK_DMA_BASE_ADDR);
	writel(1, pc->regs + PC_OPERATION_ENABLE);
}

/*
 * TASK_STATUS holds the tasks started and finished, both modulo their number.
 * Once a chain has begun, it reads 0 only at the end. An inner task sets the
 * same events as the last one, so the events alone would end a chain early.
 */
static u32 rocket_pc_tasks_done(struct rocket_pc *pc, u32 count)
{
	u32 status = readl(pc->regs + pc->soc->task_status);

	if (!status && rocket_pc_events(pc) & PC_EVENTS_DONE)
		return count;

	return min(upper_16_bits(status), count - 1);
}

/**
 * rocket_pc_run() - Run linked tasks with one kick, and wait for them.
 * @pc: The fetcher of a core that is powered and attached.
 * @first: The first task.
 * @count: The number of tasks.
 *
 * Gives up when ROCKET_TASK_TIMEOUT_MS pass in which no task completes.
 *
 * Return: The number of tasks completed. Short of @count, the core needs a reset.
 */
u32 rocket_pc_run(struct rocket_pc *pc, const struct drm_rocket_task *first, u32 count)
{
	const unsigned long timeout = msecs_to_jiffies(ROCKET_TASK_TIMEOUT_MS);
	unsigned long deadline;
	u32 done = 0;

	rocket_pc_start(pc, first, count);
	deadline = jiffies + timeout;

	for (;;) {
		u32 before = done;
		bool late;

		wait_for_completion_timeout(&pc->interrupted, max_t(long, deadline - jiffies, 0));
		rocket_pc_set_armed(pc, false);

		/* The clock first, so that a thread that was held up blames no task. */
		late = time_after_eq(jiffies, deadline);
		done = max(before, rocket_pc_tasks_done(pc, count));
		if (done == count || (late && done == before))
			break;
		if (done > before)
			deadline = jiffies + timeout;

		/*
		 * The next task withdraws the event. Clearing it from here could
		 * lose the last task's instead.
		 */
		fsleep(ROCKET_REARM_US);
		rocket_pc_set_armed(pc, true);
	}

	writel(0, pc->regs + PC_OPERATION_ENABLE);
	return done;
}

u32 rocket_pc_events(struct rocket_pc *pc)
{
	return readl(pc->regs + PC_INTERRUPT_RAW_STATUS);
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
	int irq, ret;

	pc->soc = soc;
	pc->core_index = core_index;
	spin_lock_init(&pc->lock);
	init_completion(&pc->interrupted);

	pc->regs = devm_platform_ioremap_resource_byname(pdev, "pc");
	if (IS_ERR(pc->regs))
		return PTR_ERR(pc->regs);

	pc->cna_regs = devm_platform_ioremap_resource_byname(pdev, "cna");
	if (IS_ERR(pc->cna_regs))
		return PTR_ERR(pc->cna_regs);

	pc->core_regs = devm_platform_ioremap_resource_byname(pdev, "core");
	if (IS_ERR(pc->core_regs))
		return PTR_ERR(pc->core_regs);

	irq = platform_get_irq(pdev, 0);
	if (irq < 0)
		return irq;

	/* rocket-test finds a core's line in /proc/interrupts by this name. */
	name = devm_kasprintf(dev, GFP_KERNEL, "rocket-core%u", core_index);
	if (!name)
		return -ENOMEM;

	ret = devm_request_irq(dev, irq, rocket_pc_interrupt, IRQF_SHARED, name, pc);
	return ret ? dev_err_probe(dev, ret, "cannot get the interrupt\n") : 0;
}
