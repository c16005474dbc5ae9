/* The registers that unwinding starts from. */
#pragma once

#include "probe-cache/binary.h"

#define REGISTERS_MAX 20
/* Above every DWARF number in a set. */
#define REGISTER_NUMBERS 33

struct register_set {
	enum arch arch;
	uint8_t count;
	const char *names[REGISTERS_MAX]; /* as the kernel names them */
	const char *stack_pointer;	  /* one of the names */

	/* DWARF's numbers: of each name, of the stack and frame pointers, and of the program
	 * counter. */
	uint8_t numbers[REGISTERS_MAX], stack_number, frame_number, pc_number;
	uint8_t preserved_count; /* so many of the first names keep their values across a call */
	uint8_t word_size;
	uint64_t code_mask; /* the bits of a return address that are not a signature */
};

/* NULL for an architecture that sdt cannot unwind. */
const struct register_set *register_set_of(enum arch arch);
