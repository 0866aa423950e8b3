/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ROCKET_CHECK_H
#define ROCKET_CHECK_H

#include <linux/bits.h>
#include <linux/math.h>
#include <linux/types.h>

/* The enable bits of the blocks that write to memory. */
#define ROCKET_BLOCK_DPU	BIT(3)
#define ROCKET_BLOCK_PPU	BIT(5)

/* The RK3576's convolution buffer has two halves, called windows. This mask has both. */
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
 * struct rocket_task - A run of command words that has been checked.
 * @address: The NPU address of the kernel's copy of the words.
 * @words: The number of words.
 * @blocks: The enable bits of the blocks that the task starts.
 * @windows: A bit for each buffer window that the task may use.
 * @needs_reset: A block may still be running when the task counts as done.
 */
struct rocket_task {
	u32 address;
	u32 words;
	u8 blocks;
	u8 windows;
	bool needs_reset;
};

/* Returns a task's length as the fetcher takes it: the number of word pairs, less one. */
static inline u32 rocket_task_amount(const struct rocket_task *task)
{
	return DIV_ROUND_UP(task->words, 2) - 1;
}

const char *rocket_check_task(const struct rocket_allowlist *allowed, struct rocket_task *task,
			      __le64 *words, const struct rocket_task *next, u32 *bad_word);

#endif
