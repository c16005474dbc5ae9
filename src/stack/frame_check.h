/*
 * libdw makes room for as many registers as a rule's number says, and for every remembered state,
 * so a few hostile bytes cost it gigabytes. These checks come before it sees a table.
 */
#pragma once

#include "probe-cache/elf/elf_file.h"

#define FRAME_REGISTERS_MAX 256
#define FRAME_STATES_MAX 64

struct frame_table {
	const struct elf_file *file;
	Elf_Data *data;
	bool is_eh_frame;
	/* For .eh_frame: its address, and the index in .eh_frame_hdr, which may be NULL. */
	uint64_t address, index_address;
	const Elf_Data *index;
};

/* Whether each entry has a known form and fits the limits, and the index leads only to them. */
bool frame_table_is_safe(const struct frame_table *table);
/* How far into its entry an address is that a safe table covers; 0 if there is no index. */
uint64_t frame_table_offset(const struct frame_table *table, uint64_t address);
