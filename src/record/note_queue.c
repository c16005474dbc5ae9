#include "record/note_queue.h"

static void keep(void *context, enum notice_level level, const char *text)
{
	struct note_queue *queue = context;
	AUTO_PTR(sdt_error) error = vec_reserve(&queue->notes, queue->notes.count + 1);
	char *copy = error ? NULL : strdup(text);

	notify(queue->user, level, "%s", text);
	if (copy)
		queue->notes.items[queue->notes.count++] =
			(struct trace_note){ level == NOTICE_WARNING, copy };
}

void note_queue_init(struct note_queue *queue, const struct notifier *user)
{
	*queue = (struct note_queue){ .notifier = { keep, queue }, .user = user };
}

void note_queue_release(struct note_queue *queue)
{
	vec_each(note, &queue->notes)
		free((char *)note->text);
	vec_free(&queue->notes);
}

struct sdt_error *note_queue_flush(struct note_queue *queue, const struct trace_sink *sink,
				   uint64_t time_ns)
{
	struct trace_event event = {
		.type = TRACE_NOTE, .cpu = -1, .time_ns = time_ns, .thread = NO_THREAD
	};
	struct sdt_error *error = NULL;

	for (size_t i = 0; !error && i < queue->notes.count; i++) {
		event.note = queue->notes.items[i];
		error = sink->put(sink->context, &event);
	}
	note_queue_release(queue);
	return error;
}
