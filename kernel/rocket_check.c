// SPDX-License-Identifier: GPL-2.0-only
/*
 * Validation of command words.
 *
 * A command word names a register by its offset. The IOMMU, the other core and the
 * command fetcher's control registers all have offsets that a word can name, and it is
 * not known whether the hardware would write them. So only the known registers of the
 * compute blocks are allowed. Their values need no check, because every address goes
 * through the IOMMU.
 */

#include <linux/bitfield.h>
#include <linux/bsearch.h>
#include <linux/kernel.h>

#include "rocket_check.h"

#define WORD_TARGET		GENMASK_ULL(63, 48)
#define WORD_VALUE		GENMASK_ULL(47, 16)
#define WORD_OFFSET		GENMASK_ULL(15, 0)

#define TARGET_SYNC		0x0041
#define TARGET_ENABLE		0x0081
#define TARGET_PC		0x0101

/* These offsets lie within the 4 KiB page of the PC or of a block. */
#define OFFSET_IN_PAGE		GENMASK(11, 0)
#define OFFSET_ENABLE		0x08
#define OFFSET_NEXT_ADDRESS	0x10
#define OFFSET_NEXT_AMOUNT	0x14

/* A convolution enables CNA, CORE and DPU, with or without the DPU's operand fetch. */
#define BLOCKS_CONVOLUTION	0x0d
#define BLOCK_DPU_RDMA		BIT(4)
#define BLOCKS_USING_BUFFER	(BIT(0) | BIT(2))

/**
 * struct rocket_window_rule - A field that shows which buffer window a task uses.
 * @offset: The offset of its register.
 * @mask: Its bits in that register.
 * @required: A task that does not write it could inherit a value for either window.
 * @min: Its lowest value in each window, shifted into place.
 * @max: Its highest value in each window, shifted into place.
 */
struct rocket_window_rule {
	u16 offset;
	u32 mask;
	bool required;
	u32 min[2];
	u32 max[2];
};

/* A window is 7 banks of 0x400 granules. */
static const struct rocket_window_rule rocket_window_rules[] = {
	/* Set when one layer is split between the cores, across both windows. */
	{ 0x1014, BIT(28) },
	/* The first bank of the weights. */
	{ 0x1018, 0x000000ff, true, { 4, 11 }, { 6, 13 } },
	/* The end bank, and a flag. The two top bits only say what is not fetched again. */
	{ 0x1038, 0x3fffffff, true, { 0x007, 0x10e }, { 0x007, 0x10e } },
	/* The first granule, the first granule to be fetched, and the end of the features. */
	{ 0x103c, 0x0000ffff, true, { 0, 0x1c00 }, { 0x1bff, 0x37ff } },
	{ 0x1040, 0x0000ffff, true, { 0, 0x1c00 }, { 0x1bff, 0x37ff } },
	{ 0x1040, 0xffff0000, true, { 0x10000000, 0x2c000000 }, { 0x18000000, 0x30000000 } },
	/* The first granule and bank again. */
	{ 0x2818, 0xffffffff, false, { 0, 0x1c000000 }, { 0, 0x1c000000 } },
	{ 0x2820, 0xffffffff, false, { 0, 0x38 }, { 0, 0x38 } },
};

/**
 * struct rocket_scan - The state of the scan over one task's words.
 * @allowed: What the words may write.
 * @next: The task to link to, or NULL.
 * @enabled: The blocks that the words have started.
 * @fits: A bit for each window that all values so far fit.
 * @rules_seen: A bit for each window rule whose field has been written.
 * @needs_reset: A block has been started twice.
 * @has_address: The next task's address has been written.
 * @has_amount: The next task's length has been written.
 */
struct rocket_scan {
	const struct rocket_allowlist *allowed;
	const struct rocket_task *next;
	u32 enabled;
	u8 fits;
	u8 rules_seen;
	bool needs_reset;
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
	const struct rocket_registers *range = element;
	u16 offset = *(const u16 *)key;

	return (offset > range->last) - (offset < range->first);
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
			if (field < rule->min[window] || field > rule->max[window])
				scan->fits &= ~BIT(window);
		}
	}
}

/*
 * Returns the windows that the task may use. Only CNA and CORE reach the buffer, so a
 * table load, a pool or arithmetic on the DPU takes none. A task in doubt takes both.
 */
static u8 rocket_scan_windows(const struct rocket_scan *scan)
{
	if (!(scan->enabled & BLOCKS_USING_BUFFER) && !scan->rules_seen)
		return 0;
	if ((scan->enabled & ~BLOCK_DPU_RDMA) != BLOCKS_CONVOLUTION)
		return ROCKET_BOTH_WINDOWS;

	for (int i = 0; i < ARRAY_SIZE(rocket_window_rules); i++) {
		if (rocket_window_rules[i].required && !(scan->rules_seen & BIT(i)))
			return ROCKET_BOTH_WINDOWS;
	}
	return scan->fits ?: ROCKET_BOTH_WINDOWS;
}

/* A block that is started twice keeps running after its first run has ended the task. */
static void rocket_scan_enable(struct rocket_scan *scan, u32 bits)
{
	scan->needs_reset |= !!(scan->enabled & bits);
	scan->enabled |= bits;
}

static bool rocket_scan_register(struct rocket_scan *scan, u16 target, u16 offset, u32 value)
{
	const struct rocket_registers *range;

	range = __inline_bsearch(&offset, scan->allowed->ranges, scan->allowed->range_count,
				 sizeof(*range), rocket_compare_offset);
	if (!range || range->target != target || offset % 4)
		return false;

	if ((offset & OFFSET_IN_PAGE) == OFFSET_ENABLE && value)
		rocket_scan_enable(scan, range->block);

	rocket_scan_window(scan, offset, value);
	return true;
}

/*
 * Replaces a word of the link to the next task with the kernel's own. A task that was
 * written without a successor has a null word in place of the address, just before the
 * length.
 */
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
		/* The other bits of this word are reported to mean nothing, so clear them. */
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
 * @task: The task, with &rocket_task.words set. This fills in all but its address.
 * @words: A copy of the words that only the kernel can change.
 * @next: The task to link to, or NULL for none.
 * @bad_word: Set on failure to the index of the refused word, or of the last word if
 *	the link is missing.
 *
 * Return: NULL, or why the task is refused.
 */
const char *rocket_check_task(const struct rocket_allowlist *allowed, struct rocket_task *task,
			      __le64 *words, const struct rocket_task *next, u32 *bad_word)
{
	const u32 writers = ROCKET_BLOCK_DPU | ROCKET_BLOCK_PPU;
	struct rocket_scan scan = { .allowed = allowed, .next = next, .fits = ROCKET_BOTH_WINDOWS };

	static_assert(ARRAY_SIZE(rocket_window_rules) <= BITS_PER_TYPE(scan.rules_seen));

	for (u32 i = 0; i < task->words; i++) {
		if (!rocket_scan_word(&scan, words, i)) {
			*bad_word = i;
			return "this SoC does not allow the word";
		}
	}
	if (next && !(scan.has_address && scan.has_amount)) {
		*bad_word = task->words - 1;
		return "a chained task has no words for its link";
	}

	task->blocks = scan.enabled;
	task->windows = rocket_scan_windows(&scan);
	/* Only one writing block is waited for, so the other may still be running. */
	task->needs_reset = scan.needs_reset || (scan.enabled & writers) == writers;
	return NULL;
}
