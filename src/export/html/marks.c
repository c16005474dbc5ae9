#include "export/html/marks.h"

#include "base/json.h"
#include "base/units.h"
#include "export/html/tables.h"
#include "export/timeline.h"
#include "views/print/render.h"
#include "views/report/call_text.h"

/* What a browser still opens with ease. The tables and the flame graph always cover all hits. */
#define MARKS_MAX 4000000
#define TEXTS_SIZE_MAX (24 * MIB)

/* In place of the number of a text. An empty text is -1. */
#define TEXT_LEFT_OUT (-2)

/* As State in page/data.js. */
enum mark_state {
	MARK_CALL,
	MARK_GUESSED,
	MARK_FAILED,
	MARK_WAIT,
	MARK_OPEN,
	MARK_HIT,
	MARK_NO_BEGIN,
	MARK_SPANS_LOSS,
};

enum text_kind {
	TEXT_KIND, /* a pair, a probe or a kind of wait */
	TEXT_ARGUMENTS,
	TEXT_KEY,
	TEXT_STACK,
	TEXT_PART, /* an inner pair or "self"; with waits, a tab and the state */
	TEXT_THREAD,
	TEXT_KIND_COUNT,
};

/* Distinct texts, numbered from 0, as the items of a JSON array. */
struct texts {
	struct strmap numbers; /* each plus 1 */
	struct buf json;
};

struct html_marks {
	const struct export_options *options;
	struct output_buffer *output;
	struct timeline *timeline;
	VEC(const struct track *) tracks;
	struct texts texts[TEXT_KIND_COUNT];
	struct buf text, key;
	uint64_t count, previous_ns;
	bool has_waits;
};

static void put_number(struct html_marks *marks, int64_t number)
{
	json_signed(&marks->output->buf, ",", number);
}

/* Times stand as differences to the start of the mark. */
static void put_time(struct html_marks *marks, uint64_t time_ns)
{
	put_number(marks, (int64_t)(time_ns - marks->previous_ns));
}

/* Writes the number of marks->text, and empties that. */
static struct sdt_error *put_text(struct html_marks *marks, enum text_kind kind)
{
	struct texts *texts = &marks->texts[kind];
	const char *text = buf_text(&marks->text);
	size_t size = marks->text.size;
	intptr_t number = (intptr_t)strmap_get(&texts->numbers, text, size) - 1;

	TRY(buf_check(&marks->text));
	marks->text.size = 0;
	if (number < 0 && (size || kind == TEXT_KIND)) {
		number = texts->json.size > TEXTS_SIZE_MAX ? TEXT_LEFT_OUT
							   : (intptr_t)texts->numbers.count;
		if (number >= 0) {
			buf_puts(&texts->json, number ? "," : "");
			escape_json(&texts->json, text, size);
			TRY(strmap_put(&texts->numbers, text, size, (void *)(number + 1)));
		}
	}
	put_number(marks, number);
	return NULL;
}

static struct sdt_error *put_parts(struct html_marks *marks, const struct shares *shares)
{
	put_number(marks, (int64_t)shares->count);
	vec_each(share, shares) {
		buf_puts(&marks->text, share->pair ? share->pair->name : "self");
		buf_puts(&marks->text, marks->has_waits ? "\t" : "");
		if (share->state != SHARE_ON_CPU)
			export_wait_name(&marks->text, share->state == SHARE_BLOCKED,
					 share->syscall);
		else if (marks->has_waits)
			buf_puts(&marks->text, "on CPU");
		TRY(put_text(marks, TEXT_PART));
		put_number(marks, (int64_t)share->ns);
	}
	return NULL;
}

/* With the call that it was in; else with its last one before, if there is one. */
static struct sdt_error *put_waker(struct html_marks *marks, const struct waker *waker)
{
	const struct call *call = waker->call ? waker->call : waker->before[0];
	uint64_t since_ns = call ? call->begin->time_ns : waker->time_ns;

	put_number(marks, waker->thread.pid);
	put_number(marks, waker->thread.tid);
	escape_terminal(&marks->text, waker->thread.comm, strlen(waker->thread.comm));
	TRY(put_text(marks, TEXT_THREAD));
	put_time(marks, waker->time_ns);
	put_number(marks, waker->call ? 1 : call ? 2 : 0);
	put_time(marks, call ? call->begin->time_ns : marks->previous_ns);
	for (size_t i = 0; i < WAKER_CALLS_MAX && waker->before[i]; i++)
		since_ns = waker->before[i]->begin->time_ns;
	put_time(marks, since_ns);
	if (call)
		export_arguments(&marks->text, marks->options, call);
	return put_text(marks, TEXT_ARGUMENTS);
}

static struct sdt_error *put_wakers(struct html_marks *marks, const struct woken_wait *wait)
{
	put_number(marks, wait ? wait->waker_count : 0);
	if (!wait || !wait->waker_count)
		return NULL;
	put_number(marks, (int64_t)wait->duration_ns);
	put_number(marks, wait->left_out);
	for (uint8_t i = 0; i < wait->waker_count; i++)
		TRY(put_waker(marks, &wait->wakers[i]));
	return NULL;
}

/* All but the parts and the wakers. */
static struct sdt_error *put_head(struct html_marks *marks, const struct mark *mark,
				  enum mark_state state, uint64_t start_ns, uint64_t duration_ns)
{
	const struct call *call = mark->call;

	json_unsigned(&marks->output->buf, marks->count > 1 ? "," : "", mark->track->index);
	put_number(marks, state);
	put_time(marks, start_ns);
	marks->previous_ns = start_ns;
	put_number(marks, (int64_t)MIN(duration_ns, (uint64_t)INT64_MAX));
	buf_puts(&marks->text, call ? call->pair->name : mark->name);
	TRY(put_text(marks, TEXT_KIND));
	if (call && call_is_timed(call))
		call_arguments(&marks->text, call);
	else if (state != MARK_WAIT)
		call_arguments_text(&marks->text, &mark->event->hit, NULL);
	TRY(put_text(marks, TEXT_ARGUMENTS));
	if (call && call->pair->key->count) {
		call_key(call, &marks->key);
		TRY(buf_check(&marks->key));
		export_key_text(&marks->text, marks->options, call->pair->key, marks->key.data);
	}
	TRY(put_text(marks, TEXT_KEY));
	buf_puts(&marks->text, mark->stack ? mark->stack : "");
	return put_text(marks, TEXT_STACK);
}

static struct sdt_error *put_slice(void *context, const struct mark *mark)
{
	struct html_marks *marks = context;
	const struct call *call = mark->call;
	const struct shares *shares = &call->parts.shares;
	bool is_all_own = shares->count == 1 && shares->items[0].state == SHARE_ON_CPU;

	if (marks->count++ >= MARKS_MAX)
		return NULL;
	TRY(put_head(marks, mark,
		     call->outcome == CALL_FAILED ? MARK_FAILED
		     : call->guessed		  ? MARK_GUESSED
						  : MARK_CALL,
		     call->begin->time_ns, call->duration_ns));
	TRY(put_parts(marks, is_all_own ? &(struct shares){ 0 } : shares));
	TRY(put_wakers(marks, call->longest_wait));
	return output_buffer_flush_if_full(marks->output);
}

static struct sdt_error *put_instant(void *context, const struct mark *mark)
{
	static const enum mark_state states[] = {
		[CALL_SPANS_LOSS] = MARK_SPANS_LOSS,
		[CALL_NO_END] = MARK_OPEN,
		[CALL_NO_BEGIN] = MARK_NO_BEGIN,
	};
	struct html_marks *marks = context;
	enum mark_state state = mark->call ? states[mark->call->outcome] : MARK_HIT;

	if (marks->count++ >= MARKS_MAX)
		return NULL;
	TRY(put_head(marks, mark, state, mark->event->time_ns,
		     state == MARK_OPEN ? mark->call->duration_ns : 0));
	TRY(put_parts(marks, &(struct shares){ 0 }));
	TRY(put_wakers(marks, NULL));
	return output_buffer_flush_if_full(marks->output);
}

static struct sdt_error *put_wait(void *context, const struct mark *mark)
{
	const struct trace_wait *wait = &mark->event->wait;
	uint64_t duration_ns = mark->event->time_ns - wait->since_ns;
	bool has_waker = wait->kind == WAIT_BLOCKED && wait->waker.tid >= 0;
	struct html_marks *marks = context;

	if (marks->count++ >= MARKS_MAX)
		return NULL;
	TRY(put_head(marks, mark, MARK_WAIT, wait->since_ns, duration_ns));
	TRY(put_parts(marks, &(struct shares){ 0 }));
	put_number(marks, has_waker);
	if (has_waker) {
		put_number(marks, (int64_t)duration_ns);
		put_number(marks, 0);
		TRY(put_waker(marks, &(struct waker){ .thread = wait->waker,
						      .time_ns = mark->event->time_ns }));
	}
	return output_buffer_flush_if_full(marks->output);
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	struct html_marks *marks = context;

	return track->index < marks->tracks.count ? NULL : vec_push(&marks->tracks, track);
}

struct sdt_error *html_marks_new(const struct export_options *options, struct output_buffer *output,
				 struct html_marks **marks)
{
	static const struct timeline_painter painter = { put_track, put_slice, put_instant,
							 put_wait };

	TRY_ALLOC(*marks = calloc(1, sizeof(**marks)));
	(*marks)->options = options;
	(*marks)->output = output;
	options->report->calls.wants_parts = true;
	return timeline_new(options, &painter, *marks, &(*marks)->timeline);
}

void html_marks_free(struct html_marks *marks)
{
	if (!marks)
		return;
	timeline_free(marks->timeline);
	vec_free(&marks->tracks);
	for (size_t i = 0; i < TEXT_KIND_COUNT; i++) {
		strmap_release(&marks->texts[i].numbers);
		buf_release(&marks->texts[i].json);
	}
	buf_release(&marks->text);
	buf_release(&marks->key);
	free(marks);
}

struct sdt_error *html_marks_put(struct html_marks *marks, const struct trace_event *event)
{
	if (event->type == TRACE_HEADER) {
		marks->previous_ns = event->header->start_ns;
		marks->has_waits = event->header->has_waits;
	}
	return timeline_put(marks->timeline, event);
}

struct sdt_error *html_marks_finish(struct html_marks *marks)
{
	return timeline_finish(marks->timeline);
}

struct sdt_error *html_marks_meanings(struct html_marks *marks)
{
	static const char *const names[] = {
		[TEXT_KIND] = "kinds", [TEXT_ARGUMENTS] = "arguments",
		[TEXT_KEY] = "keys",   [TEXT_STACK] = "stacks",
		[TEXT_PART] = "parts", [TEXT_THREAD] = "threadNames",
	};
	struct buf *out = &marks->output->buf;

	json_unsigned(out, ",\"drawn\":", MIN(marks->count, (uint64_t)MARKS_MAX));
	json_unsigned(out, ",\"undrawn\":", marks->count - MIN(marks->count, (uint64_t)MARKS_MAX));
	buf_puts(out, ",\"tracks\":[");
	vec_each(track, &marks->tracks) {
		const struct trace_thread *thread = &(*track)->thread;

		buf_printf(out, "%s[%d,%d,%d,", (*track)->index ? "," : "", thread->pid,
			   thread->tid, (*track)->kind);
		escape_json_text(out, thread->comm);
		buf_putc(out, ']');
		TRY(output_buffer_flush_if_full(marks->output));
	}
	buf_putc(out, ']');
	for (size_t i = 0; i < TEXT_KIND_COUNT; i++)
		TRY(html_list(names[i], &marks->texts[i].json, marks->output));
	return NULL;
}
