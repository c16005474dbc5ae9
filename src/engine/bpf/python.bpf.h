/*
 * Appends the Python frames of the current thread to a record, if sdt has found an interpreter in
 * its process. The thread stands still meanwhile, but others may not, so any pointer can be stale:
 * that gives a failed read, and every loop has a limit.
 */
#pragma once

#include "engine/bpf/fetch.bpf.h"

/* CPython's own numbers, which are the same in all the versions that sdt reads. */
#define OBJECT_LENGTH 16
#define BYTES_CONTENTS 32
#define TEXT_STATE 32
#define TEXT_IS_COMPACT 0x20
#define TEXT_IS_ASCII 0x40
#define OWNED_BY_C_STACK 3

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, struct python_process);
	__type(value, struct python_layout);
} python_processes SEC(".maps");

/* A sample is taken in an interrupt, which cannot wait for a page. */
static __always_inline bool read_as(bool may_sleep, void *to, __u64 size, __u64 address)
{
	return may_sleep ? read_user(to, size, address)
			 : !bpf_probe_read_user(to, size, (void *)address);
}

/* 0 if it cannot be read. */
static __always_inline __u64 word_at(bool may_sleep, __u64 address)
{
	__u64 word;

	return read_as(may_sleep, &word, sizeof(word), address) ? word : 0;
}

/* Before 3.13 a thread points to a _PyCFrame on its stack, and that to the Python frame. */
static __always_inline __u64 frame_of_thread(struct python_walk *walk)
{
	walk->entry = word_at(false, walk->thread + walk->layout.thread_frame);
	if (walk->layout.minor >= 13)
		return walk->entry;
	return word_at(false, walk->entry + (walk->layout.minor == 11 ? 8 : 0));
}

/* A step of bpf_loop(). A thread's id is its pthread_t, which lies next to its thread pointer. */
static long try_next_thread(__u32 round, const scratch_id *id)
{
	struct scratch *scratch = scratch_of(*id);
	struct python_walk *walk;

	if (!scratch)
		return 1;
	walk = &scratch->python;
	if (!walk->thread) {
		if (!walk->interpreter)
			return 1;
		walk->thread = word_at(false, walk->interpreter + walk->layout.interpreter_threads);
		walk->interpreter =
			word_at(false, walk->interpreter + walk->layout.interpreter_next);
		return 0;
	}
	if (walk->thread_pointer - word_at(false, walk->thread + walk->layout.thread_id) <
	    PAGE_BYTES)
		walk->frame = frame_of_thread(walk);
	walk->thread = word_at(false, walk->thread + walk->layout.thread_next);
	return walk->frame != 0;
}

/* Appends the contents of the object that `member` points to. Gives false if that fails. */
static __always_inline bool append_part(bool may_sleep, scratch_id id, struct scratch *scratch,
					__u64 member, struct python_frame *frame,
					enum python_part part)
{
	__u64 object = word_at(may_sleep, member), contents = object + BYTES_CONTENTS;
	__u64 size = word_at(may_sleep, object + OBJECT_LENGTH);
	void *to = record_at(id, scratch->size);

	if (part == PYTHON_LINES) {
		/* Only the start is needed, and an instruction of 2 bytes takes at most 32 here. */
		size = at_most(size, ((__u64)(__u32)frame->instruction + 2) * 16);
	} else {
		__u64 state = word_at(may_sleep, object + TEXT_STATE);

		if (!(state & TEXT_IS_COMPACT))
			return false;
		frame->widths[part] = state >> 2 & 7;
		size = at_most(size * (state >> 2 & 7), PYTHON_TEXT_MAX);
		contents = object + (state & TEXT_IS_ASCII ? scratch->python.layout.ascii_size
							   : scratch->python.layout.compact_size);
	}
	if (!to || !size || size > scratch->python.end - scratch->size ||
	    !read_as(may_sleep, to, at_most(size, PYTHON_BYTES_MAX), contents))
		return false;
	frame->sizes[part] = size;
	scratch->size += size;
	return true;
}

static __always_inline bool describe_frame(bool may_sleep, scratch_id id, struct scratch *scratch,
					   struct python_frame *frame)
{
	const struct python_layout *layout = &scratch->python.layout;
	__u64 code = word_at(false, scratch->python.frame + layout->frame_code);
	__s64 instruction = word_at(false, scratch->python.frame + layout->frame_instruction) -
			    code - layout->code_instructions;

	frame->instruction = instruction > 0 ? instruction : 0;
	return read_as(may_sleep, &frame->first_line, sizeof(frame->first_line),
		       code + layout->code_first_line) &&
	       (!frame->first_line ||
		(append_part(may_sleep, id, scratch, code + layout->code_name, frame,
			     PYTHON_NAME) &&
		 append_part(may_sleep, id, scratch, code + layout->code_file, frame,
			     PYTHON_FILE) &&
		 append_part(may_sleep, id, scratch, code + layout->code_lines, frame,
			     PYTHON_LINES)));
}

/* Gives true while there are more. A frame that fails leaves nothing in the record. */
static __always_inline bool append_frame(bool may_sleep, scratch_id id)
{
	struct scratch *scratch = scratch_of(id);
	struct python_frame *frame;
	struct python_walk *walk;
	__u32 start;
	__u8 entry;

	if (!scratch)
		return false;
	walk = &scratch->python;
	start = scratch->size;
	frame = record_at(id, start);
	if (!frame || start + sizeof(*frame) > walk->end)
		return false;
	*frame = (struct python_frame){ 0 };
	scratch->size += sizeof(*frame);
	entry = word_at(false, walk->frame + walk->layout.frame_entry);
	if (walk->layout.minor > 11 && entry == OWNED_BY_C_STACK) {
		frame->entry = walk->frame;
	} else if (!describe_frame(may_sleep, id, scratch, frame)) {
		scratch->size = start;
		return false;
	} else if (walk->layout.minor == 11 && entry) {
		frame->entry = walk->entry;
		walk->entry = word_at(false, walk->entry + 16);
	}
	scratch->size = (scratch->size + 7) & ~7U;
	walk->frame = word_at(false, walk->frame + walk->layout.frame_previous);
	return walk->frame != 0;
}

/* These are global, so that the verifier looks at each only once. */
__noinline int append_frame_of_hit(scratch_id id)
{
	return append_frame(true, id);
}

__noinline int append_frame_of_sample(scratch_id id)
{
	return append_frame(false, id);
}

static long next_frame_of_hit(__u32 round, const scratch_id *id)
{
	return !append_frame_of_hit(*id);
}

static long next_frame_of_sample(__u32 round, const scratch_id *id)
{
	return !append_frame_of_sample(*id);
}

/* The record's size is a multiple of 8, before and after. */
static __always_inline void copy_python(bool may_sleep, scratch_id id, struct scratch *scratch,
					struct python_process process, __u64 code_start,
					__u64 thread_pointer)
{
	const struct python_layout *layout = bpf_map_lookup_elem(&python_processes, &process);
	struct python_stack *stack = record_at(id, scratch->size);
	struct python_walk *walk = &scratch->python;

	if (layout) {
		code_start = 0;
	} else {
		process = (struct python_process){ 0, process.code_end - code_start };
		layout = bpf_map_lookup_elem(&python_processes, &process);
	}
	if (!layout || !stack)
		return;
	walk->layout = *layout;
	walk->layout.code += code_start;
	walk->thread_pointer = thread_pointer;
	walk->interpreter = word_at(false, code_start + layout->interpreters);
	walk->thread = walk->frame = 0;
	bpf_loop(PYTHON_THREADS_MAX, try_next_thread, &id, 0);
	walk->end = scratch->size + PYTHON_BYTES_MAX;
	scratch->size += sizeof(*stack);
	/* A stack keeps 128 frames, and each may come with one of the interpreter's own. */
	if (walk->frame)
		bpf_loop(2 * 128 + 1, may_sleep ? next_frame_of_hit : next_frame_of_sample, &id, 0);
	*stack = (struct python_stack){ walk->layout.code, !walk->frame };
}
