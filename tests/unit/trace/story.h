/* A seeded run of events of every kind. The same seed tells it again, to check what was read. */
#pragma once

#include "../evtr/scratch.h"

#include "base/arena.h"
#include "base/float_bits.h"
#include "base/labels.h"
#include "trace/event.h"

#define STORY_SITES 20

struct story {
	uint64_t seed;
	size_t told, length;
	uint64_t now;
	struct trace_site sites[STORY_SITES];
	uint32_t site_count, pair_count;
	struct arena lasting, passing;
	struct trace_event event;
};

static inline void story_release(struct story *story)
{
	arena_release(&story->lasting);
	arena_release(&story->passing);
}

static inline uint64_t story_draw(struct story *story, uint64_t limit)
{
	return draw(&story->seed, limit);
}

/* Often one of a few, so that some are interned; of any bytes from `lowest` up. */
static inline char *story_bytes(struct story *story, struct arena *arena, size_t most,
				unsigned int lowest, uint32_t *size)
{
	uint64_t seed = story_draw(story, story_draw(story, 2) ? 8 : 0);
	char *bytes;

	*size = (uint32_t)(draw(&seed, 40) ? draw(&seed, MIN(most, 20U) + 1)
					   : most - draw(&seed, 2));
	bytes = arena_alloc(arena, 1, *size + 1);
	require(bytes);
	for (uint32_t i = 0; i < *size; i++)
		bytes[i] = (char)(lowest + draw(&seed, 256 - lowest));
	return bytes;
}

static inline const char *story_text(struct story *story, struct arena *arena, size_t most)
{
	uint32_t size;
	const char *text = story_bytes(story, arena, most, 1, &size);

	return size ? text : "#%n";
}

static inline const char *story_maybe_text(struct story *story, struct arena *arena, size_t most)
{
	return story_draw(story, 3) ? story_text(story, arena, most) : NULL;
}

static inline const struct labels *story_labels(struct story *story)
{
	struct labels *labels = arena_alloc(&story->lasting, 1, sizeof(*labels));
	struct label *items = arena_alloc(&story->lasting, 3, sizeof(*items));

	require(labels && items);
	*labels = (struct labels){ items, (uint32_t)story_draw(story, 4), story_draw(story, 2) };
	for (uint32_t i = 0; i < labels->count; i++)
		items[i] = (struct label){ story_draw(story, 0),
					   story_text(story, &story->lasting, 2000) };
	return labels;
}

static inline const struct trace_site *story_site(struct story *story)
{
	struct trace_site *site = &story->sites[story->site_count];
	struct arena *arena = &story->lasting;

	if (story->site_count && !story_draw(story, 4)) {
		*site = site[-1];
	} else {
		site->provider = story_text(story, arena, 300);
		site->name = story_text(story, arena, 5000);
		site->probe = arena_printf(arena, "%s:%s", site->provider, site->name);
		site->argument_count = (uint8_t)story_draw(story, ARGS_MAX + 1);
		for (uint8_t i = 0; i < site->argument_count; i++) {
			site->arguments[i].name = story_text(story, arena, 100);
			site->arguments[i].type =
				story_draw(story, 4) ? story_draw(story, TYPE_BYTES + 1) : TYPE_STR;
			if (site->arguments[i].type <= TYPE_PTR && !story_draw(story, 8))
				site->arguments[i].type = value_type_array(site->arguments[i].type);
			if (value_type_is_integer(site->arguments[i].type) && !story_draw(story, 4))
				site->arguments[i].labels = story_labels(story);
			site->positions[i] =
				i < OPERANDS_MAX && story_draw(story, 8) ? i : NO_POSITION;
		}
	}
	site->id = story->site_count++;
	site->binary = story_text(story, arena, 4097);
	site->address = story_draw(story, 0);
	site->function = story_maybe_text(story, arena, 9000);
	site->file = story_maybe_text(story, arena, 4097);
	site->line = (uint32_t)story_draw(story, 100000);
	site->late = story_draw(story, 2);
	site->is_state = site->id % 3 == 1;
	return site;
}

static inline struct value story_value(struct story *story, enum value_type type)
{
	uint8_t size = value_type_size(type);
	uint64_t bits = story_draw(story, 0);
	struct value value = { 0 };

	if (!story_draw(story, 10))
		return (struct value){ VALUE_UNAVAILABLE,
				       .reason = story_text(story, &story->passing, 30) };
	if (value_type_is_float(type)) {
		value.f = bits_to_float(bits, size);
	} else if (!value_type_is_buffer(type)) {
		value.u = type == TYPE_BOOL ? bits & 1
					    : bits_extend(bits, size, value_type_is_signed(type));
	} else if (!story_draw(story, 10)) {
		value.state = VALUE_NULL;
	} else {
		value.bytes = story_bytes(
			story, &story->passing,
			story_draw(story, 10) ? SHORT_TEXT_MAX + story_draw(story, 3) : TEXT_MAX, 0,
			&value.size);
		value.truncated = !story_draw(story, 5);
	}
	return value;
}

static inline const struct trace_stack *story_stack(struct story *story)
{
	uint32_t count = story_draw(story, 50) ? (uint32_t)story_draw(story, 3) : STACK_FRAMES_MAX;
	struct trace_stack *stack = arena_alloc(&story->passing, 1, sizeof(*stack));
	struct trace_frame *frames = arena_alloc(&story->passing, count, sizeof(*frames));

	require(stack && frames);
	for (uint32_t i = 0; i < count; i++) {
		frames[i].address = story_draw(story, 2);
		frames[i].function = story_maybe_text(story, &story->passing, 4097);
		frames[i].binary = story_draw(story, 2) ? "libc" : NULL;
		frames[i].function_offset = story_draw(story, 2);
		frames[i].line = (uint32_t)story_draw(story, 2);
	}
	*stack = (struct trace_stack){ frames, count, story_draw(story, 2) ? "too deep" : NULL };
	return stack;
}

static inline void story_hit(struct story *story, struct trace_hit *hit)
{
	struct value *values = arena_alloc(&story->passing, ARGS_MAX, sizeof(*values));

	require(values);
	hit->site = &story->sites[story_draw(story, story->site_count)];
	for (uint8_t i = 0; i < hit->site->argument_count; i++)
		values[i] = story_value(story, hit->site->arguments[i].type);
	hit->values = values;
	hit->stack_pointer = hit->site->id * 0x10000010U;
	hit->stack = story_draw(story, 4) ? NULL : story_stack(story);
}

static inline void story_place(struct story *story, struct trace_event *event)
{
	static const int32_t cpus[] = { 0, 0, 0, 1, 254, 255, 256, 383, 5000, -1 };
	static const struct trace_thread threads[] = {
		{ 7, 7, "main" },
		{ 7, 7, "renamed" },
		{ 7, 8, "a b\tc\n%s" },
		{ 9, 1032, "" },
		{ 10, 8, "a b\tc\n%s" },
		{ -1, -1, "" },
		{ -1, 4194304, "\xff\xfe" },
		{ 0, 0, "fifteen-letters" },
	};

	event->cpu = cpus[story_draw(story, ARRAY_SIZE(cpus))];
	if (event->type != TRACE_LOST)
		event->thread = threads[story_draw(story, ARRAY_SIZE(threads))];
}

static inline enum trace_event_type story_type(struct story *story)
{
	enum trace_event_type type = TRACE_SITE + story_draw(story, 30);

	if (story->told < 2)
		return story->told ? TRACE_SITE : TRACE_HEADER;
	if (story->told + 1 == story->length)
		return TRACE_END;
	return type > TRACE_SAMPLE || type == TRACE_END ||
			       (type == TRACE_SITE && story->site_count == STORY_SITES)
		       ? TRACE_HIT
		       : type;
}

static inline const struct trace_pair *story_pair(struct story *story)
{
	struct arena *arena = &story->lasting;
	struct trace_pair *pair = arena_alloc(arena, 1, sizeof(*pair));

	require(pair);
	*pair = pair_empty();
	pair->id = story->pair_count++;
	pair->name = "db:query";
	pair->begin = "db:start";
	pair->ends = "db:done,db:abort";
	pair->failing_ends = "db:abort";
	pair->done = "db:ran";
	pair->undone_name = "db:other";
	pair->recursive = pair->id % 2;
	pair->error = pair->id % 2 ? "" : "code";
	pair->key = story_text(story, arena, 3000);
	pair->normalize = story_draw(story, 2);
	return pair;
}

static inline void story_fill(struct story *story, struct trace_event *event)
{
	static const struct trace_header header = { TRACE_VERSION, "1.2", "arch", "host",     "6.1",
						    "sdt record",  384,	  5,	  6,	      0,
						    "bpf",	   true,  99,	  "PASSWORD", "a=b",
						    true,	   "id" };
	const char *text = story_text(story, &story->passing, 8193);
	uint64_t number = story_draw(story, 1000);

	if (event->type == TRACE_HEADER)
		event->header = &header;
	else if (event->type == TRACE_SITE)
		event->site = story_site(story);
	else if (event->type == TRACE_HIT)
		story_hit(story, &event->hit);
	else if (event->type == TRACE_LOST)
		event->loss = (struct trace_loss){ number % 3, number << 30, story->now + 9, text };
	else if (event->type == TRACE_FORK)
		event->child_pid = (int32_t)number;
	else if (event->type == TRACE_EXEC)
		event->exec_path = number % 2 ? text : NULL;
	else if (event->type == TRACE_RENAME)
		event->old_comm = "before";
	else if (event->type == TRACE_EXIT)
		event->exit = (struct trace_exit){ number % 3, (int32_t)number };
	else if (event->type == TRACE_NOTE)
		event->note = (struct trace_note){ number % 2, text };
	else if (event->type == TRACE_WAIT && number % 2)
		event->wait = (struct trace_wait){ number % 3 ? WAIT_RUNNABLE : WAIT_UNKNOWN,
						   number, .waker = NO_THREAD };
	else if (event->type == TRACE_WAIT && number % 3)
		event->wait = (struct trace_wait){ WAIT_BLOCKED, number,	 "poll",
						   NO_THREAD,	 number / 2 % 4, number % 5 == 0 };
	else if (event->type == TRACE_WAIT)
		event->wait = (struct trace_wait){ WAIT_BLOCKED, number, number % 4 ? "read" : NULL,
						   .waker = { 3, 4, "waker" } };
	else if (event->type == TRACE_SAMPLE)
		event->sample =
			(struct trace_sample){ story_stack(story), number << 30, number % 2 };
	else if (event->type == TRACE_PAIR)
		event->pair = story_pair(story);
	else if (event->type == TRACE_RESTART)
		event->restarted = text;
	else if (event->type == TRACE_OMITTED)
		event->omitted = (struct trace_omitted){ text, number, number << 30, number << 40 };
	else
		event->end.reason = text;
}

/* NULL after the end. */
static inline const struct trace_event *story_next(struct story *story)
{
	struct trace_event *event = &story->event;

	if (story->told == story->length)
		return NULL;
	arena_release(&story->passing);
	story->now += story_draw(story, 1000);
	*event =
		(struct trace_event){ story_type(story), -1, story->now, .thread = { -1, -1, "" } };
	if (story->told++ && !story_draw(story, 20))
		event->time_ns = story_draw(story, story->now + 1);
	if ((event->type >= TRACE_HIT && event->type <= TRACE_EXIT) ||
	    event->type == TRACE_THREAD_END || event->type == TRACE_WAIT ||
	    event->type == TRACE_SAMPLE)
		story_place(story, event);
	story_fill(story, event);
	return event;
}
