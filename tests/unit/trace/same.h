/* Fails the test unless an event that was read is the one that was written. */
#pragma once

#include "../unit.h"

#include <math.h>
#include <stdio.h>

#include "base/labels.h"
#include "trace/event.h"

static inline bool same_text(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
}

static inline void assert_same_labels(const struct labels *got, const struct labels *put)
{
	require(!got == !put);
	if (!got || !put)
		return;
	require(got->count == put->count && got->are_flags == put->are_flags);
	for (uint32_t i = 0; i < put->count; i++)
		require(got->items[i].value == put->items[i].value &&
			same_text(got->items[i].name, put->items[i].name));
}

static inline void assert_same_site(const struct trace_site *got, const struct trace_site *put)
{
	require(got->id == put->id && got->address == put->address && got->line == put->line);
	require(same_text(got->provider, put->provider) && same_text(got->name, put->name));
	require(same_text(got->probe, put->probe) && same_text(got->binary, put->binary));
	require(same_text(got->function, put->function) && same_text(got->file, put->file));
	require(got->is_state == put->is_state);
	require(got->late == put->late && got->argument_count == put->argument_count);
	for (uint8_t i = 0; i < put->argument_count; i++) {
		require(same_text(got->arguments[i].name, put->arguments[i].name));
		require(got->arguments[i].type == put->arguments[i].type);
		require(got->positions[i] == put->positions[i]);
		assert_same_labels(got->arguments[i].labels, put->arguments[i].labels);
	}
}

static inline void assert_same_value(enum value_type type, const struct value *got,
				     const struct value *put)
{
	require(got->state == put->state && got->truncated == put->truncated);
	if (put->state == VALUE_UNAVAILABLE)
		require(same_text(got->reason, put->reason));
	else if (put->state == VALUE_PRESENT && value_type_is_buffer(type))
		require(got->size == put->size && memcmp(got->bytes, put->bytes, put->size) == 0);
	else if (put->state == VALUE_PRESENT)
		require(got->u == put->u || (type == TYPE_F32 && isnan(got->f) && isnan(put->f)));
}

static inline void assert_same_stack(const struct trace_stack *got, const struct trace_stack *put)
{
	require(got->count == put->count);
	require(same_text(got->cut, put->cut));
	for (uint32_t i = 0; i < put->count; i++) {
		const struct trace_frame *one = &got->frames[i], *other = &put->frames[i];

		require(one->address == other->address && same_text(one->binary, other->binary));
		require(same_text(one->function, other->function));
		require(one->function_offset == other->function_offset && one->line == other->line);
	}
}

static inline void assert_same_hit(const struct trace_hit *got, const struct trace_hit *put)
{
	require(got->site->id == put->site->id && !got->stack == !put->stack);
	require(got->stack_pointer == put->stack_pointer);
	for (uint8_t i = 0; i < put->site->argument_count; i++)
		assert_same_value(put->site->arguments[i].type, &got->values[i], &put->values[i]);
	if (put->stack && got->stack)
		assert_same_stack(got->stack, put->stack);
}

static inline void assert_same_pair(const struct trace_pair *got, const struct trace_pair *put)
{
	require(got->id == put->id && same_text(got->name, put->name));
	require(same_text(got->begin, put->begin) && same_text(got->ends, put->ends));
	require(same_text(got->failing_ends, put->failing_ends));
	require(same_text(got->identity, put->identity) && same_text(got->key, put->key));
	require(got->normalize == put->normalize && same_text(got->done, put->done));
	require(got->recursive == put->recursive);
	for (size_t i = 0; pair_item_at(i); i++)
		require(same_text(pair_item_of(got, pair_item_at(i)),
				  pair_item_of(put, pair_item_at(i))));
}

static inline void assert_same_event(const struct trace_event *got, const struct trace_event *put)
{
	require(got && put && got->type == put->type);
	require(got->time_ns == put->time_ns && got->cpu == put->cpu);
	require(got->thread.pid == put->thread.pid && got->thread.tid == put->thread.tid);
	require(same_text(got->thread.comm, put->thread.comm));
	switch (put->type) {
	case TRACE_HEADER:
		require(same_text(got->header->command_line, put->header->command_line));
		require(got->header->cpu_count == put->header->cpu_count);
		require(same_text(got->header->engine, put->header->engine));
		require(same_text(got->header->secret_words, put->header->secret_words));
		require(same_text(got->header->statements, put->header->statements));
		require(got->header->rotates == put->header->rotates);
		require(same_text(got->header->match, put->header->match));
		require(got->header->has_waits == put->header->has_waits);
		require(got->header->sample_hz == put->header->sample_hz);
		break;
	case TRACE_SITE:
		assert_same_site(got->site, put->site);
		break;
	case TRACE_HIT:
		assert_same_hit(&got->hit, &put->hit);
		break;
	case TRACE_LOST:
		require(got->loss.kind == put->loss.kind && got->loss.count == put->loss.count);
		require(got->loss.until_ns == put->loss.until_ns);
		require(same_text(got->loss.reason, put->loss.reason));
		break;
	case TRACE_FORK:
		require(got->child_pid == put->child_pid);
		break;
	case TRACE_EXEC:
		require(same_text(got->exec_path, put->exec_path));
		break;
	case TRACE_RENAME:
		require(same_text(got->old_comm, put->old_comm));
		break;
	case TRACE_EXIT:
		require(got->exit.kind == put->exit.kind && got->exit.number == put->exit.number);
		break;
	case TRACE_NOTE:
		require(got->note.is_warning == put->note.is_warning);
		require(same_text(got->note.text, put->note.text));
		break;
	case TRACE_THREAD_END:
		break;
	case TRACE_WAIT:
		require(got->wait.kind == put->wait.kind &&
			got->wait.since_ns == put->wait.since_ns);
		require(got->wait.source == put->wait.source &&
			got->wait.goes_on == put->wait.goes_on);
		require(same_text(got->wait.syscall, put->wait.syscall));
		require(memcmp(&got->wait.waker, &put->wait.waker, sizeof(put->wait.waker)) == 0);
		break;
	case TRACE_SAMPLE:
		require(got->sample.period_ns == put->sample.period_ns);
		require(got->sample.in_kernel == put->sample.in_kernel);
		assert_same_stack(got->sample.stack, put->sample.stack);
		break;
	case TRACE_PAIR:
		assert_same_pair(got->pair, put->pair);
		break;
	case TRACE_RESTART:
		require(same_text(got->restarted, put->restarted));
		break;
	case TRACE_OMITTED:
		require(same_text(got->omitted.pair, put->omitted.pair));
		require(got->omitted.slower_than_ns == put->omitted.slower_than_ns);
		require(got->omitted.calls == put->omitted.calls);
		require(got->omitted.total_ns == put->omitted.total_ns);
		break;
	case TRACE_END:
		require(same_text(got->end.reason, put->end.reason));
	}
}

/* By the checker that the scenario tests use, which shares nothing with sdt's reader. */
static inline void assert_obeys_evtr_rules(const char *path)
{
	char command[96];

	snprintf(command, sizeof(command), "python3 -B tests/scenario/evtr_rules.py %s", path);
	assert_int_equal(system(command), 0);
}
