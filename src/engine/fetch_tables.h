/*
 * How the BPF program and the jump engine's library read a hit's arguments, and the record that
 * they make of them. This file is also compiled for BPF, so it uses only the kernel's types.
 */
#pragma once

#include "stack/runtime/python_frames.h"

/* The words of the largest struct pt_regs. One more follows them, which is always 0. */
#define REGISTER_WORDS 34
#define NO_REGISTER REGISTER_WORDS
#define ARGUMENT_WORDS 16
#define COPY_MAX (65536 + 8)

/* Cuts a field out of 64 bits: a shift to the left, and then one to the right. */
struct bit_field {
	__u8 left, right, is_signed;
};

enum fetch_failure {
	FAILURE_NONE,
	FAILURE_NULL,	     /* the buffer's own pointer is NULL */
	FAILURE_NULL_ON_WAY, /* an earlier one is */
	FAILURE_UNREADABLE,
	FAILURE_NO_ADDRESS,
	FAILURE_NEGATIVE_SIZE,
	FAILURE_UNAVAILABLE, /* as was known when the site was planned */
};

/* Adds an offset to the number so far, and reads the next number from that address. */
struct fetch_step {
	__s32 offset;
	__u8 size;    /* 0 to keep the address itself */
	__u8 if_zero; /* the failure if the number so far is 0 */
};

#define FETCH_STEPS_MAX 9
#define FETCH_ENTRIES_MAX 65536

enum fetch_form {
	FETCH_FORM_UNAVAILABLE,
	FETCH_FORM_NUMBER,
	FETCH_FORM_RUN,		/* `size` bytes */
	FETCH_FORM_COUNTED_RUN, /* as many elements as the entry `counter` gives */
	FETCH_FORM_TEXT,	/* up to an element that is 0, and at most `size` bytes */
};

/*
 * How to read one argument. The first number is ((base >> shift) + index * scale + constant) &
 * mask, and the steps lead from there to the argument, or to the address of a buffer.
 */
struct fetch_entry {
	__u8 form, base, index, shift, scale;
	struct bit_field index_bits;
	__u64 constant, mask;
	__u8 step_count, has_short_pointers;
	__u8 is_direct; /* base + constant is the number, or the address of a text of bytes */
	__u8 unit;	/* the bytes of an element */
	struct bit_field counter_bits;
	__u32 counter;
	__u32 size, limit; /* no more than `limit` bytes of a buffer are kept */
	struct fetch_step steps[FETCH_STEPS_MAX];
};

struct record_head {
	__u64 time_ns;
	__u32 lost; /* the low bits of this CPU's count of lost hits so far */
	__s32 global_id;
	__u32 kind : 4;
	/* Of a hit: */
	__u32 stack_pointer : 28; /* in units of 16 bytes */
	__u16 site;
	__u16 failed; /* a bit for each argument whose word is an enum fetch_failure */
};

/*
 * There are as many words as arguments. A number's word has its bits. A buffer's has its offset in
 * the record, and in the upper half its size, which is over the limit if it was cut. With a stack,
 * one more word gives the offset of a struct stack_copy.
 */
struct hit_record {
	struct record_head head;
	__u64 words[ARGUMENT_WORDS + 1];
};

#define RED_ZONE_BYTES 128

/* The stack's bytes follow it. From the next word on, a python_stack may fill the record. */
struct stack_copy {
	__u64 registers[REGISTER_WORDS];
	__u32 size, below; /* so many bytes, and of them so many before the stack pointer */
};

/* The most that a stack adds to a record. */
static inline __u32 stack_copy_size(__u32 stack_size)
{
	return sizeof(struct stack_copy) + stack_size + PYTHON_BYTES_MAX + 3 * sizeof(__u64);
}
