/* Appends what sdt unwinds to the record of a hit or a sample: struct stack_copy says what. */
#pragma once

#include "engine/bpf/python.bpf.h"

/* libbpf finds these fields in the running kernel's types, and ignores what follows "___". */
struct mm_struct___stack {
	unsigned long start_stack, start_code, end_code;
} __attribute__((preserve_access_index));

struct thread_struct___stack {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value; /* arm64 */
	} __attribute__((preserve_access_index)) uw;
} __attribute__((preserve_access_index));

struct task_struct___stack {
	unsigned int flags;
	struct mm_struct___stack *mm;
	struct thread_struct___stack thread;
} __attribute__((preserve_access_index));

static __always_inline __u64 thread_pointer_of(const struct task_struct___stack *task)
{
	if (bpf_core_field_exists(task->thread.fsbase))
		return task->thread.fsbase;
	return bpf_core_field_exists(task->thread.uw.tp_value) ? task->thread.uw.tp_value : 0;
}

/*
 * A step of bpf_loop(). A page that a sample cannot read is mostly the unused middle of a large
 * buffer, and becomes zeros. It ends the copy only where nothing else tells the stack's end.
 */
static __always_inline long copy_page(bool may_sleep, scratch_id id)
{
	struct scratch *scratch = scratch_of(id);
	__u64 address, size;
	void *to;

	if (!scratch)
		return 1;
	address = scratch->copy.address + scratch->copy.done;
	size = at_most(scratch->copy.size - scratch->copy.done, PAGE_BYTES - address % PAGE_BYTES);
	to = record_at(id, scratch->copy.offset + scratch->copy.done);
	if (!size || !to ||
	    (!read_as(may_sleep, to, at_most(size, PAGE_BYTES), address) &&
	     (may_sleep ||
	      (scratch->copy.done && scratch->copy.size == constants.sample_stack_size))))
		return 1;
	scratch->copy.done += size;
	return 0;
}

static long copy_page_of_hit(__u32 round, const scratch_id *id)
{
	return copy_page(true, *id);
}

static long copy_page_of_sample(__u32 round, const scratch_id *id)
{
	return copy_page(false, *id);
}

/*
 * A process's first stack ends where its arguments start. The C library puts another thread's
 * stack right below its thread pointer. Any other stack is copied until its mapping ends. `word`
 * gets the offset of the copy.
 */
static __always_inline void append_stack(bool may_sleep, scratch_id id, __u32 word, __u32 limit)
{
	const struct task_struct___stack *task = (const void *)bpf_get_current_task_btf();
	const struct python_process process = { task->mm->start_stack, task->mm->end_code };
	__u64 thread_pointer = thread_pointer_of(task), start, size;
	struct scratch *scratch = scratch_of(id);
	struct stack_copy *copy;

	if (!scratch)
		return;
	scratch->size = (scratch->size + 7) & ~7U;
	copy = record_at(id, scratch->size);
	if (!copy)
		return;
	scratch->record.words[at_most(word, ARGUMENT_WORDS)] = scratch->size;
	__builtin_memcpy(copy->registers, scratch->registers, sizeof(copy->registers));
	/* A sample can come after a function has popped registers, which then lie there. */
	copy->below = may_sleep ? 0 : RED_ZONE_BYTES;
	start = scratch->registers[constants.sp_register] - copy->below;
	size = at_most(process.stack_start + 2 * sizeof(__u64) - start, limit);
	scratch->copy = (struct copy){ start, scratch->size + sizeof(*copy),
				       at_most(thread_pointer - start, size) };
	bpf_loop(limit / PAGE_BYTES + 2, may_sleep ? copy_page_of_hit : copy_page_of_sample, &id,
		 0);
	copy->size = scratch->copy.done;
	scratch->size = (scratch->copy.offset + scratch->copy.done + 7) & ~7U;
	copy_python(may_sleep, id, scratch, process, task->mm->start_code, thread_pointer);
}

__noinline int copy_stack(scratch_id id, __u32 word)
{
	append_stack(true, id, word, constants.stack_size);
	return 0;
}

__noinline int copy_stack_of_sample(scratch_id id)
{
	append_stack(false, id, 0, constants.sample_stack_size);
	return 0;
}
