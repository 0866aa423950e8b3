/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CHECK_H
#define ROCKET_CHECK_H

#include <linux/bits.h>
#include <linux/math.h>
#include <linux/types.h>

/* The blocks that write to memory, as an enable word names them. */
#define ROCKET_BLOCK_DPU	BIT(3)
#define ROCKET_BLOCK_PPU	BIT(5)

/* The two windows of the RK3576's convolution buffer. */
#define ROCKET_BOTH_WINDOWS	GENMASK(1, 0)

/**
 * struct rocket_registers - A range of registers that command words may write.
 * @first: Offset of the first register.
 * @last: Offset of the last register.
 * @target: The target field that a word must have to write them.
 * @block: The bit of their block in an enable word.
 */
struct rocket_registers {
	u16 first;
	u16 last;
	u16 target;
	u8 block;
};

/**
 * struct rocket_allowlist - What command words may write on one SoC.
 * @ranges: The registers, sorted by offset.
 * @range_count: Length of @ranges.
 * @enable_bits: The bits that an enable word may set.
 */
struct rocket_allowlist {
	const struct rocket_registers *ranges;
	size_t range_count;
	u32 enable_bits;
};

/**
 * struct rocket_task - Checked command words.
 * @address: Where the NPU finds the kernel's copy of them.
 * @words: Their number.
 * @blocks: Those that they start.
 * @windows: A bit for each window that they may touch.
 * @untidy: They may leave something running when the task counts as done.
 */
struct rocket_task {
	u32 address;
	u32 words;
	u8 blocks;
	u8 windows;
	bool untidy;
};

/* A task's length as the fetcher takes it: in pairs of words, less one. */
static inline u32 rocket_task_amount(const struct rocket_task *task)
{
	return DIV_ROUND_UP(task->words, 2) - 1;
}

int rocket_check_task(const struct rocket_allowlist *allowed, struct rocket_task *task,
		      __le64 *words, const struct rocket_task *next, u32 *bad_word);

#endif
