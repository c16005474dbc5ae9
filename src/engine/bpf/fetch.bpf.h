/*
 * Reads a hit's arguments into scratch memory, as the table of fetches says.
 *
 * The functions that are not static are verified once each, and not again at every call, which
 * keeps loading quick. They can take only numbers, so each looks its memory up again.
 */
#pragma once

#include "engine/bpf/output.bpf.h"

#include <asm-generic/errno-base.h>
#include <bpf/bpf_core_read.h>

#define PAGE_BYTES 4096U /* the smallest page; the edges of larger ones are among its edges */
#define KERNEL_ADDRESS_BIT (1ULL << 55)
#define VM_READ 0x1

/* An entry for each CPU: SCRATCH_BLOCKS blocks, and spare bytes that only satisfy the verifier. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
} scratch_memory SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, FETCH_ENTRIES_MAX);
	__type(key, __u32);
	__type(value, struct fetch_entry);
} fetches SEC(".maps");

/* Where a hit's scratch memory is: its CPU in the upper half, and its offset in the lower. */
typedef __u64 scratch_id;

/* Without the barrier, clang may test a copy of the number, and the verifier learns nothing. */
static __always_inline __u64 at_most(__u64 number, __u64 limit)
{
	barrier_var(number);
	if (number > limit)
		number = limit;
	barrier_var(number);
	return number;
}

static __always_inline void *scratch_at(scratch_id id, __u32 offset)
{
	char *memory = entry_of(&scratch_memory, id >> 32);

	if (!memory)
		return NULL;
	return memory + at_most((__u32)id + offset, (__u64)SCRATCH_BLOCKS * constants.block_size);
}

static __always_inline struct scratch *scratch_of(scratch_id id)
{
	return scratch_at(id, 0);
}

static __always_inline void *record_at(scratch_id id, __u32 offset)
{
	return scratch_at(id, __builtin_offsetof(struct scratch, record) + offset);
}

static __always_inline __u64 cut_bits(__u64 bits, struct bit_field field)
{
	bits <<= field.left & 63;
	return field.is_signed ? (__u64)((__s64)bits >> (field.right & 63))
			       : bits >> (field.right & 63);
}

/*
 * The first way is the quicker, but fails on a page that is not resident. The second loads it from
 * its file or from swap, but never waits for userfaultfd: the thread that would supply the page
 * may be this one.
 */
static __always_inline bool read_user(void *to, __u64 size, __u64 address)
{
	return !bpf_probe_read_user(to, size, (void *)address) ||
	       !bpf_copy_from_user_task(to, size, (void *)address, bpf_get_current_task_btf(), 0);
}

/* Leaves the entry's number, or its buffer's address, in the scratch memory. Gives a failure. */
__noinline int follow_steps(scratch_id id, __u32 index)
{
	const struct fetch_entry *entry = entry_of(&fetches, index);
	struct scratch *scratch = scratch_of(id);
	__u64 number;

	if (!entry || !scratch)
		return FAILURE_UNAVAILABLE;
	number = scratch->registers[at_most(entry->base, NO_REGISTER)] >> (entry->shift & 63);
	number += entry->scale * cut_bits(scratch->registers[at_most(entry->index, NO_REGISTER)],
					  entry->index_bits);
	number = (number + entry->constant) & entry->mask;
	for (__u32 i = 0; i < FETCH_STEPS_MAX && i < entry->step_count; i++) {
		const struct fetch_step *step = &entry->steps[i];

		if (!number && step->if_zero)
			return step->if_zero;
		number += step->offset;
		if (entry->has_short_pointers)
			number = (__u32)number;
		if (!step->size)
			break;
		scratch->number = 0;
		if (!read_user(&scratch->number, at_most(step->size, sizeof(number)), number))
			return FAILURE_UNREADABLE;
		number = scratch->number;
	}
	scratch->number = number;
	return FAILURE_NONE;
}

/*
 * A step of bpf_loop(), which goes on while it gives 0. It takes one element of a text, and if
 * those are bytes, also the rest of their page.
 */
static long copy_elements(__u32 round, const scratch_id *id)
{
	struct scratch *scratch = scratch_of(*id);
	__u32 element = 0, *to;
	__u64 address, size;
	long got;

	if (!scratch || scratch->copy.done >= scratch->copy.size)
		return 1;
	address = scratch->copy.address + scratch->copy.done;
	to = record_at(*id, scratch->copy.offset + scratch->copy.done);
	scratch->copy.has_failed =
		!read_user(&element, at_most(scratch->copy.unit, sizeof(element)), address);
	if (!to || !element)
		return 1;
	if (scratch->copy.unit == 1) {
		/* The helper reads one byte more than it keeps, so the page's last is left out. */
		size = at_most(scratch->copy.size - scratch->copy.done + 1,
			       PAGE_BYTES - address % PAGE_BYTES);
		got = bpf_probe_read_user_str(to, at_most(size, PAGE_BYTES), (void *)address);
		if (got > 1) {
			scratch->copy.done += got - 1;
			return 0;
		}
	}
	*to = element;
	scratch->copy.done += scratch->copy.unit;
	return 0;
}

static long note_readable(struct task_struct *task, struct vm_area_struct *area, bool *is_readable)
{
	*is_readable = area->vm_flags & VM_READ;
	return 0;
}

/* Whether the program itself could not read there either. False if that cannot be told now. */
static __always_inline bool is_out_of_bounds(__u64 address)
{
	bool is_readable = true;

	return bpf_find_vma(bpf_get_current_task_btf(), address, note_readable, &is_readable, 0) ==
		       -ENOENT ||
	       !is_readable;
}

/* Gives the size of a text, or -1. One that runs to the end of its mapping ends there. */
__noinline int copy_text(scratch_id id, __u64 address, __u32 offset, __u32 size, __u32 unit)
{
	struct scratch *scratch = scratch_of(id);
	void *to = record_at(id, offset);
	long got;

	if (!scratch || !to)
		return -1;
	if (unit == 1) {
		got = bpf_probe_read_user_str(to, at_most(size + 1, COPY_MAX), (void *)address);
		if (got > 0)
			return got - 1;
	}
	/* Wide text, or a page that is not resident. No page after the text's end is touched. */
	scratch->copy = (struct copy){ address, offset, size, 0, unit };
	bpf_loop(COPY_MAX, copy_elements, &id, 0);
	if (scratch->copy.has_failed &&
	    (!scratch->copy.done || !is_out_of_bounds(address + scratch->copy.done + unit - 1)))
		return -1;
	return scratch->copy.done;
}

static __always_inline bool is_address(__u64 number)
{
	return number >= PAGE_BYTES && !(number & KERNEL_ADDRESS_BIT);
}

/* Call it once the bytes are at the record's end. */
static __always_inline void append_buffer(struct scratch *scratch, const struct fetch_entry *entry,
					  __u64 size)
{
	scratch->number = scratch->size | size << 32;
	scratch->size += at_most(size, entry->limit);
}

/* Appends the buffer at the address that follow_steps() found, and leaves its word there. */
__noinline int fetch_buffer(scratch_id id, __u32 index)
{
	const struct fetch_entry *entry = entry_of(&fetches, index);
	struct scratch *scratch = scratch_of(id);
	__u64 address, size;
	int result;

	if (!entry || !scratch)
		return FAILURE_UNAVAILABLE;
	address = scratch->number;
	size = entry->size;
	if (entry->form == FETCH_FORM_COUNTED_RUN) {
		if ((result = follow_steps(id, entry->counter)))
			return result;
		size = cut_bits(scratch->number, entry->counter_bits);
		if (entry->counter_bits.is_signed && (__s64)size < 0)
			return FAILURE_NEGATIVE_SIZE;
		size = at_most(size, COPY_MAX) * entry->unit;
	}
	if (size && !is_address(address))
		return FAILURE_NO_ADDRESS;
	if (entry->form == FETCH_FORM_TEXT) {
		result = copy_text(id, address, scratch->size, size, entry->unit);
		if (result < 0)
			return FAILURE_UNREADABLE;
		size = result;
	} else if (size) {
		void *to = record_at(id, scratch->size);

		if (!to || !read_user(to, at_most(at_most(size, entry->limit), COPY_MAX), address))
			return FAILURE_UNREADABLE;
	}
	append_buffer(scratch, entry, size);
	return FAILURE_NONE;
}

/* Leaves the argument's word in the scratch memory. Gives a failure. */
__noinline int fetch_argument(scratch_id id, __u32 index)
{
	const struct fetch_entry *entry = entry_of(&fetches, index);
	int failure;

	if (!entry || entry->form == FETCH_FORM_UNAVAILABLE)
		return FAILURE_UNAVAILABLE;
	failure = follow_steps(id, index);
	return failure || entry->form == FETCH_FORM_NUMBER ? failure : fetch_buffer(id, index);
}

/* The short cut for an entry that `is_direct`. False if only the long way can do it. */
static __always_inline bool fetch_directly(scratch_id id, struct scratch *scratch,
					   const struct fetch_entry *entry)
{
	__u64 number = scratch->registers[at_most(entry->base, NO_REGISTER)] + entry->constant;
	void *to;
	long got;

	scratch->number = number;
	if (entry->form == FETCH_FORM_NUMBER)
		return true;
	if (!is_address(number) || !(to = record_at(id, scratch->size)))
		return false;
	got = bpf_probe_read_user_str(to, at_most(entry->size + 1, COPY_MAX), (void *)number);
	if (got > 0)
		append_buffer(scratch, entry, got - 1);
	return got > 0;
}

/* Fetches the arguments whose bits are in `wanted`. */
static __always_inline void fetch_arguments(scratch_id id, struct scratch *scratch,
					    __u32 first_fetch, __u32 wanted)
{
#pragma nounroll
	for (__u32 i = 0; i < ARGUMENT_WORDS && wanted >> i; i++) {
		const struct fetch_entry *entry = entry_of(&fetches, first_fetch + i);
		int failure = FAILURE_NONE;

		if (!entry || !(wanted >> i & 1))
			continue;
		if (!entry->is_direct || !fetch_directly(id, scratch, entry))
			failure = fetch_argument(id, first_fetch + i);
		scratch->record.words[i] = failure ? failure : scratch->number;
		if (failure)
			scratch->record.head.failed |= 1 << i;
	}
}
