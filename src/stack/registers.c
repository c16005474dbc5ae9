/*
 * Each register costs room in every record, so a set holds only those that can locate a frame: the
 * ones that calls preserve, and the one in which gcc keeps the old stack pointer while it realigns.
 */
#include "stack/registers.h"

static const struct register_set sets[] = {
	{
		.arch = ARCH_X86_64,
		.count = 8,
		.names = { "bx", "bp", "r12", "r13", "r14", "r15", "r10", "sp" },
		.numbers = { 3, 6, 12, 13, 14, 15, 10, 7 },
		.preserved_count = 6,
		.stack_pointer = "sp",
		.stack_number = 7,
		.frame_number = 6,
		.pc_number = 16,
		.word_size = 8,
		.code_mask = UINT64_MAX,
	},
	{
		.arch = ARCH_I386,
		.count = 6,
		.names = { "bx", "bp", "si", "di", "cx", "sp" },
		.numbers = { 3, 5, 6, 7, 1, 4 },
		.preserved_count = 4,
		.stack_pointer = "sp",
		.stack_number = 4,
		.frame_number = 5,
		.pc_number = 8,
		.word_size = 4,
		.code_mask = UINT32_MAX,
	},
	{
		.arch = ARCH_AARCH64,
		.count = 13,
		.names = { "x19", "x20", "x21", "x22", "x23", "x24", "x25", "x26", "x27", "x28",
			   "x29", "x30", "sp" },
		.numbers = { 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31 },
		.preserved_count = 11,
		.stack_pointer = "sp",
		.stack_number = 31,
		.frame_number = 29,
		.pc_number = 32,
		.word_size = 8,
		.code_mask = (UINT64_C(1) << 48) - 1,
	},
};

const struct register_set *register_set_of(enum arch arch)
{
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		if (sets[i].arch == arch)
			return &sets[i];
	return NULL;
}
