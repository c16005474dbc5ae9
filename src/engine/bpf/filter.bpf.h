/* Runs the tests of a filter on the arguments that were fetched for it. */
#pragma once

#include "engine/bpf/fetch.bpf.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, TESTS_MAX);
	__type(key, __u32);
	__type(value, struct filter_test);
} tests SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, PATTERNS_MAX);
	__type(key, __u32);
	__type(value, struct text_pattern);
} patterns SEC(".maps");

struct text_walk {
	const __u8 *text;
	const struct text_pattern *pattern;
	__u64 state;
};

static long compare_byte(__u32 at, struct text_walk *walk)
{
	__u8 left = walk->text[at_most(at, COPY_MAX)];
	__u8 right = walk->pattern->bytes[at_most(at, PATTERN_BYTES_MAX - 1)];

	if (left == right)
		return 0;
	walk->state = left < right ? ORDER_LESS : ORDER_GREATER;
	return 1;
}

/* It stops once no later byte can change the answer. */
static long match_byte(__u32 at, struct text_walk *walk)
{
	const struct text_pattern *pattern = walk->pattern;
	__u64 state = walk->state;

	state = (state << 1 & pattern->steps[walk->text[at_most(at, COPY_MAX)]]) |
		(state & pattern->stars);
	walk->state = state;
	if (!state || (state & pattern->stars) >> (pattern->size & 63))
		return 1;
	return 0;
}

__noinline int text_passes(scratch_id id, __u32 index, __u32 scratch_offset, __u32 size)
{
	const struct filter_test *test = entry_of(&tests, index);
	struct text_walk walk = { scratch_at(id, scratch_offset),
				  test ? entry_of(&patterns, test->pattern) : NULL };

	if (!test || !walk.text || !walk.pattern)
		return false;
	if (test->form == TEST_FORM_MATCH) {
		walk.state = 1;
		bpf_loop(size, match_byte, &walk, 0);
		return walk.state >> (walk.pattern->size & 63) & 1;
	}
	bpf_loop(at_most(size, walk.pattern->size), compare_byte, &walk, 0);
	if (walk.state)
		return !!(test->first & walk.state);
	if (size > walk.pattern->size)
		return !!(test->first & ORDER_GREATER);
	return !!(test->first & (size < walk.pattern->size ? ORDER_LESS : ORDER_EQUAL));
}

static __always_inline bool number_passes(const struct filter_test *test, __u64 number)
{
	number = cut_bits(cut_bits(number, test->own_bits), test->typed_bits);
	if (test->is_bool)
		number = number != 0;
	if (test->form == TEST_FORM_MASK)
		return number & test->first;
	number ^= test->flip;
	return (test->first <= number && number <= test->last) ||
	       (test->has_twin && number == test->twin);
}

/* Gives the next test, or the verdict. What a cut text means for a filter is left to sdt. */
__noinline int run_test(scratch_id id, __u32 index)
{
	const struct filter_test *test = entry_of(&tests, index);
	struct scratch *scratch = scratch_of(id);
	bool passes;
	__u64 word;

	if (!test || !scratch)
		return VERDICT_KEEP;
	if (test->subject == SUBJECT_COMM) {
		__u32 size = 0;

		bpf_get_current_comm(scratch->comm, sizeof(scratch->comm));
		while (size < sizeof(scratch->comm) && scratch->comm[size])
			size++;
		if (!size)
			return test->if_null;
		return text_passes(id, index, __builtin_offsetof(struct scratch, comm), size)
			       ? test->if_true
			       : test->if_false;
	}
	if (test->subject == SUBJECT_PID)
		word = bpf_get_current_pid_tgid() >> 32;
	else if (test->subject == SUBJECT_TID)
		word = scratch->record.head.global_id;
	else if (test->subject == SUBJECT_CPU)
		word = id >> 32;
	else if (scratch->record.head.failed >> test->subject % ARGUMENT_WORDS & 1)
		return test->if_null;
	else
		word = scratch->record.words[at_most(test->subject, ARGUMENT_WORDS)];
	if (test->form == TEST_FORM_PRESENT)
		passes = true;
	else if (test->form != TEST_FORM_COMPARE && test->form != TEST_FORM_MATCH)
		passes = number_passes(test, word);
	else if (word >> 32 > test->limit)
		return VERDICT_KEEP;
	else
		passes = text_passes(id, index,
				     __builtin_offsetof(struct scratch, record) + (__u32)word,
				     word >> 32);
	return passes ? test->if_true : test->if_false;
}

struct filter_walk {
	scratch_id id;
	__u32 next;
};

static long take_test(__u32 round, struct filter_walk *walk)
{
	if (walk->next >= TESTS_MAX)
		return 1;
	walk->next = run_test(walk->id, walk->next);
	return 0;
}

__noinline int filter_keeps(scratch_id id, __u32 first_test)
{
	struct filter_walk walk = { id, first_test };

	bpf_loop(TESTS_MAX, take_test, &walk, 0);
	return walk.next != VERDICT_DROP;
}
