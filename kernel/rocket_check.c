// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a command word may do.
 *
 * Nobody knows whether one can reach the IOMMU, the other core or the fetcher's
 * control registers, all of which have offsets that a word can name. So only
 * the blocks' known registers pass. Their values need no check: whatever address
 * they hold goes through the IOMMU.
 */

#include <linux/bitfield.h>
#include <linux/bsearch.h>
#include <linux/errno.h>
#include <linux/kernel.h>

#include "rocket_check.h"

#define WORD_TARGET		GENMASK_ULL(63, 48)
#define WORD_VALUE		GENMASK_ULL(47, 16)
#define WORD_OFFSET		GENMASK_ULL(15, 0)

#define TARGET_SYNC		0x0041
#define TARGET_ENABLE		0x0081
#define TARGET_PC		0x0101

/* In the PC's page and in each block's. */
#define OFFSET_IN_PAGE		GENMASK(11, 0)
#define OFFSET_ENABLE		0x08
#define OFFSET_NEXT_ADDRESS	0x10
#define OFFSET_NEXT_AMOUNT	0x14

/* CNA, CORE and DPU, with or without the DPU's operand fetch. */
#define BLOCKS_CONVOLUTION	0x0d
#define BLOCK_DPU_RDMA		BIT(4)

/**
 * struct rocket_window_rule - A field that depends on the window.
 * @offset: Its register.
 * @mask: Its bits.
 * @required: A task that does not write it could inherit either window's.
 * @least: Its lowest value in each window, in place.
 * @most: Its highest.
 */
struct rocket_window_rule {
	u16 offset;
	u32 mask;
	bool required;
	u32 least[2];
	u32 most[2];
};

/* A window is 7 banks of 0x400 granules. */
static const struct rocket_window_rule rocket_window_rules[] = {
	/* Set when one layer is split between the cores, across both windows. */
	{ 0x1014, BIT(28) },
	/* The first bank of the weights. */
	{ 0x1018, 0x000000ff, true, { 4, 11 }, { 6, 13 } },
	/* The end bank, and a flag. */
	{ 0x1038, 0x7fffffff, true, { 0x007, 0x10e }, { 0x007, 0x10e } },
	/* The first granule; the first to be fetched; the end of the features. */
	{ 0x103c, 0x0000ffff, true, { 0, 0x1c00 }, { 0x1bff, 0x37ff } },
	{ 0x1040, 0x0000ffff, true, { 0, 0x1c00 }, { 0x1bff, 0x37ff } },
	{ 0x1040, 0xffff0000, true, { 0x10000000, 0x2c000000 }, { 0x18000000, 0x30000000 } },
	/* The first granule and bank again. */
	{ 0x2818, 0xffffffff, false, { 0, 0x1c000000 }, { 0, 0x1c000000 } },
	{ 0x2820, 0xffffffff, false, { 0, 0x38 }, { 0, 0x38 } },
};

/**
 * struct rocket_scan - What a task's words have done so far.
 * @allowed: What they may write.
 * @next: The task to link to, or NULL.
 * @enabled: The enable bits that they set.
 * @fits: A bit for each window that all of their values fit.
 * @rules_seen: A bit for each window rule whose field they wrote.
 * @untidy: As in struct rocket_task.
 * @has_address: The link's address is in place.
 * @has_amount: So is its length.
 */
struct rocket_scan {
	const struct rocket_allowlist *allowed;
	const struct rocket_task *next;
	u32 enabled;
	u8 fits;
	u8 rules_seen;
	bool untidy;
	bool has_address;
	bool has_amount;
};

static __le64 rocket_word(u16 target, u16 offset, u32 value)
{
	return cpu_to_le64(FIELD_PREP(WORD_TARGET, target) | FIELD_PREP(WORD_VALUE, value) |
			   FIELD_PREP(WORD_OFFSET, offset));
}

static int rocket_compare_offset(const void *key, const void *element)
{
	const struct rocket_registers *run = element;
	u16 offset = *(const u16 *)key;

	return (offset > run->last) - (offset < run->first);
}

static void rocket_scan_window(struct rocket_scan *scan, u16 offset, u32 value)
{
	for (int i = 0; i < ARRAY_SIZE(rocket_window_rules); i++) {
		const struct rocket_window_rule *rule = &rocket_window_rules[i];
		u32 field = value & rule->mask;

		if (rule->offset != offset)
			continue;

		scan->rules_seen |= BIT(i);
		for (int window = 0; window < 2; window++) {
			if (field < rule->least[window] || field > rule->most[window])
				scan->fits &= ~BIT(window);
		}
	}
}

/* Nobody knows whether other tasks than convolutions are safe beside another job. */
static u8 rocket_scan_windows(const struct rocket_scan *scan)
{
	if ((scan->enabled & ~BLOCK_DPU_RDMA) != BLOCKS_CONVOLUTION)
		return ROCKET_BOTH_WINDOWS;

	for (int i = 0; i < ARRAY_SIZE(rocket_window_rules); i++) {
		if (rocket_window_rules[i].required && !(scan->rules_seen & BIT(i)))
			return ROCKET_BOTH_WINDOWS;
	}
	return scan->fits ?: ROCKET_BOTH_WINDOWS;
}

/* A block that is started twice runs on after its first run has ended the task. */
static void rocket_scan_enable(struct rocket_scan *scan, u32 bits)
{
	scan->untidy |= !!(scan->enabled & bits);
	scan->enabled |= bits;
}

static bool rocket_scan_register(struct rocket_scan *scan, u16 target, u16 offset, u32 value)
{
	const struct rocket_registers *run;

	run = __inline_bsearch(&offset, scan->allowed->ranges, scan->allowed->range_count,
			       sizeof(*run), rocket_compare_offset);
	if (!run || run->target != target || offset % 4)
		return false;

	if ((offset & OFFSET_IN_PAGE) == OFFSET_ENABLE && value)
		rocket_scan_enable(scan, run->block);

	rocket_scan_window(scan, offset, value);
	return true;
}

/* A task with no successor has a null word where the address would be, just before the amount. */
static bool rocket_scan_link(struct rocket_scan *scan, __le64 *words, u32 index, u16 offset)
{
	const struct rocket_task *next = scan->next;
	__le64 address = next ? rocket_word(TARGET_PC, OFFSET_NEXT_ADDRESS, next->address) : 0;

	if (offset == OFFSET_NEXT_ADDRESS) {
		words[index] = address;
		scan->has_address = true;
		return true;
	}
	if (offset != OFFSET_NEXT_AMOUNT)
		return false;

	words[index] = rocket_word(TARGET_PC, offset, next ? rocket_task_amount(next) : 0);
	scan->has_amount = true;
	if (index && !words[index - 1]) {
		words[index - 1] = address;
		scan->has_address = true;
	}
	return true;
}

static bool rocket_scan_word(struct rocket_scan *scan, __le64 *words, u32 index)
{
	u64 word = le64_to_cpu(words[index]);
	u16 target = FIELD_GET(WORD_TARGET, word), offset = FIELD_GET(WORD_OFFSET, word);
	u32 value = FIELD_GET(WORD_VALUE, word);

	switch (target) {
	case 0:
		return !word;
	case TARGET_SYNC:
		/* Its other bits are said to mean nothing, so they are not passed on. */
		words[index] = rocket_word(TARGET_SYNC, 0, 0);
		return true;
	case TARGET_ENABLE:
		rocket_scan_enable(scan, value);
		return offset == OFFSET_ENABLE && !(value & ~scan->allowed->enable_bits);
	case TARGET_PC:
		return rocket_scan_link(scan, words, index, offset);
	default:
		return rocket_scan_register(scan, target, offset, value);
	}
}

/**
 * rocket_check_task() - Check a task's words, and write its link.
 * @allowed: What the words may write.
 * @task: Has its number of words. The rest but its address is filled in.
 * @words: A copy that only the kernel can change.
 * @next: The task to link to, or NULL for none.
 * @bad_word: On failure, the index of the word. For a missing link, that of the last.
 *
 * Return: 0 or -EINVAL.
 */
int rocket_check_task(const struct rocket_allowlist *allowed, struct rocket_task *task,
		      __le64 *words, const struct rocket_task *next, u32 *bad_word)
{
	const u32 writers = ROCKET_BLOCK_DPU | ROCKET_BLOCK_PPU;
	struct rocket_scan scan = { .allowed = allowed, .next = next, .fits = ROCKET_BOTH_WINDOWS };

	static_assert(ARRAY_SIZE(rocket_window_rules) <= BITS_PER_TYPE(scan.rules_seen));

	for (u32 i = 0; i < task->words; i++) {
		if (!rocket_scan_word(&scan, words, i)) {
			*bad_word = i;
			return -EINVAL;
		}
	}
	if (next && !(scan.has_address && scan.has_amount)) {
		*bad_word = task->words - 1;
		return -EINVAL;
	}

	task->blocks = scan.enabled;
	task->windows = rocket_scan_windows(&scan);
	/* Only one writer's end is waited for. */
	task->untidy = scan.untidy || (scan.enabled & writers) == writers;
	return 0;
}
