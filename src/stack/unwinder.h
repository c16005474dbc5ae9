/*
 * User stacks, from the registers and the top of the stack that a hit or sample carries. The
 * caller replays each process's life in the order of time, so a stack is unwound against the
 * mappings of its moment, also after the process has ended.
 */
#pragma once

#include "base/proc.h"
#include "base/word.h"
#include "stack/registers.h"
#include "trace/event.h"

struct unwinder;

struct sdt_error *unwinder_new(struct unwinder **unwinder);
void unwinder_free(struct unwinder *unwinder);

/* Replaces a process's mappings by those in /proc. One that is gone is no error. */
struct sdt_error *unwinder_seed(struct unwinder *unwinder, int32_t pid);
/* A new executable mapping, which replaces what it overlaps. */
struct sdt_error *unwinder_map(struct unwinder *unwinder, int32_t pid,
			       const struct mapping *mapping);
struct sdt_error *unwinder_fork(struct unwinder *unwinder, int32_t parent, int32_t child);
/* The process has compiled a function. Its perf map needs no such call. */
struct sdt_error *unwinder_name_code(struct unwinder *unwinder, int32_t pid, uint64_t start,
				     uint64_t size, struct word name);
/* The process has execed or ended. */
void unwinder_forget(struct unwinder *unwinder, int32_t pid);

struct stack_sample {
	const struct register_set *registers;
	uint64_t values[REGISTERS_MAX]; /* in the order of the set's names */
	uint64_t site_address;		/* or that of a sample, in the process */
	const void *bytes;		/* from the stack pointer up; zeros where unreadable */
	size_t size;
	uint32_t below;	    /* so many of the bytes lie before the stack pointer */
	const void *python; /* a struct python_stack; none if no interpreter was known */
	size_t python_size;
};

/* The stack is valid until the next call of any of these functions. */
struct sdt_error *unwinder_walk(struct unwinder *unwinder, int32_t pid,
				const struct stack_sample *sample, struct trace_stack *stack);
