/* An operand as a tree: where the compiler put a value, whatever the assembler's syntax. */
#pragma once

#include "base/word.h"
#include "probe-cache/binary.h"

struct cpu_register {
	const char *name; /* as the kernel names the whole register; NULL for none */
	uint8_t size;	  /* of the part that the operand names */
	uint8_t shift;
};

enum location_kind {
	LOCATION_UNREACHABLE, /* see `reason` */
	LOCATION_CONSTANT,    /* symbol + number */
	LOCATION_REGISTER,    /* base */
	LOCATION_MEMORY,      /* at symbol + number + base + index * scale */
};

/* What a symbol stands for in the sum. */
enum symbol_use {
	SYMBOL_ADDRESS,
	SYMBOL_FROM_PC,	 /* sym(%rip): its address, wherever the file is loaded */
	SYMBOL_FROM_GOT, /* sym@GOTOFF: its distance from the global offset table */
	SYMBOL_LOW_12,	 /* :lo12:sym: the low 12 bits of symbol + number */
};

struct location {
	enum location_kind kind;
	enum symbol_use use;
	struct word symbol; /* of size 0 for none */
	uint64_t number;
	struct cpu_register base, index;
	uint8_t scale;
	bool index_signed;
	const char *reason;
};

#define REASON_SYNTAX "sdt does not understand this operand"
#define REASON_VECTOR "a probe cannot read floating-point or vector registers"
#define REASON_THREAD_LOCAL "a probe cannot find thread-local variables"

/*
 * A bare number on x86 is an address in AT&T's syntax and a constant in Intel's. Unless it is
 * small, only the other operands of its note can tell which.
 */
enum x86_syntax {
	SYNTAX_UNKNOWN,
	SYNTAX_ATT,
	SYNTAX_INTEL,
};

/* Each takes an operand without its size. Texts in the result point into `text`. */
struct location x86_parse(const char *text, enum arch arch, enum x86_syntax syntax);
struct location aarch64_parse(const char *text);
/* What one operand shows of the syntax of its note. */
enum x86_syntax x86_syntax_of(const char *text, enum arch arch);

static inline struct location location_unreachable(const char *reason)
{
	return (struct location){ .kind = LOCATION_UNREACHABLE, .reason = reason };
}
