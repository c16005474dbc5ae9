#include "record/keep/event_copy.h"

#include "calls/hit_copy.h"

/* Where an event has its one text; NULL if it has none. */
static const char **text_of(struct trace_event *event)
{
	switch (event->type) {
	case TRACE_LOST:
		return &event->loss.reason;
	case TRACE_EXEC:
		return &event->exec_path;
	case TRACE_RENAME:
		return &event->old_comm;
	case TRACE_NOTE:
		return &event->note.text;
	case TRACE_END:
		return &event->end.reason;
	case TRACE_WAIT:
		return &event->wait.syscall;
	case TRACE_RESTART:
		return &event->restarted;
	case TRACE_OMITTED:
		return &event->omitted.pair;
	case TRACE_HEADER:
	case TRACE_SITE:
	case TRACE_HIT:
	case TRACE_SAMPLE:
	case TRACE_FORK:
	case TRACE_EXIT:
	case TRACE_THREAD_END:
	case TRACE_PAIR:
		break;
	}
	return NULL;
}

static size_t text_size(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

/* Replaces the text by a copy at `room`, and returns the end of that. */
static char *move_text(const char **text, char *room)
{
	const char *original = *text;

	if (!original)
		return room;
	*text = room;
	return stpcpy(room, original) + 1;
}

static size_t stack_size(const struct trace_stack *stack)
{
	size_t size =
		sizeof(*stack) + stack->count * sizeof(*stack->frames) + text_size(stack->cut);

	for (uint32_t i = 0; i < stack->count; i++)
		size += text_size(stack->frames[i].function) + text_size(stack->frames[i].binary);
	return (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
}

static const struct trace_stack *copy_stack(const struct trace_stack *stack, void *room)
{
	struct trace_stack *copy = room;
	struct trace_frame *frames = (struct trace_frame *)(copy + 1);
	char *texts = (char *)(frames + stack->count);

	*copy = *stack;
	copy->frames = frames;
	for (uint32_t i = 0; i < stack->count; i++) {
		frames[i] = stack->frames[i];
		texts = move_text(&frames[i].binary, move_text(&frames[i].function, texts));
	}
	move_text(&copy->cut, texts);
	return copy;
}

size_t event_copy_size(const struct trace_event *event)
{
	const char **text = text_of((struct trace_event *)event);

	if (event->type == TRACE_SAMPLE)
		return stack_size(event->sample.stack);
	if (event->type != TRACE_HIT)
		return text ? text_size(*text) : 0;
	return hit_copy_size(&event->hit) + (event->hit.stack ? stack_size(event->hit.stack) : 0);
}

void event_copy(struct trace_event *copy, void *room, const struct trace_event *event)
{
	const char **text;

	if (event->type != TRACE_HIT) {
		*copy = *event;
		text = text_of(copy);
		if (text)
			move_text(text, room);
		if (event->type == TRACE_SAMPLE)
			copy->sample.stack = copy_stack(event->sample.stack, room);
	} else if (event->hit.stack) {
		hit_copy(copy, (void *)((char *)room + stack_size(event->hit.stack)), event);
		copy->hit.stack = copy_stack(event->hit.stack, room);
	} else {
		hit_copy(copy, room, event);
	}
}
