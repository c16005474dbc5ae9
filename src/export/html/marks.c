#include "base/units.h"
#include "calls/key/secrets.h"
#include "export/html/data.h"
#include "trace/records.h"
#include "views/print/blame.h"
#include "views/print/call_text.h"
#include "views/print/parts.h"
#include "views/print/render.h"

/* What a browser still opens with ease. The tables and the flame graph always cover all hits. */
#define MARKS_MAX 4000000
#define TEXTS_SIZE_MAX (24 * MIB)
#define HOT_SHOWN 5

/* In place of the number of a text. An empty text is -1. */
#define TEXT_LEFT_OUT (-2)

/* As State in page/data.js. */
enum mark_state {
	MARK_CALL,
	MARK_GUESSED,
	MARK_FAILED,
	MARK_WAIT,
	MARK_RUNNING,
	MARK_NO_END,
	MARK_HIT,
	MARK_NO_BEGIN,
	MARK_SPANS_LOSS,
};

static void put_number(struct page_data *data, int64_t number)
{
	json_signed(&data->json.buf, ",", number);
}

/* Times stand as differences to the start of the mark. */
static void put_time(struct page_data *data, uint64_t time_ns)
{
	put_number(data, (int64_t)(time_ns - data->previous_ns));
}

/* Writes the number of data->text, and empties that. */
static struct sdt_error *put_text(struct page_data *data, enum text_kind kind)
{
	struct texts *texts = &data->texts[kind];
	const char *text = buf_text(&data->text);
	size_t size = data->text.size;
	intptr_t number = (intptr_t)strmap_get(&texts->numbers, text, size) - 1;

	TRY(buf_check(&data->text));
	data->text.size = 0;
	if (number < 0 && (size || kind == TEXT_KIND)) {
		number = texts->json.size > TEXTS_SIZE_MAX ? TEXT_LEFT_OUT
							   : (intptr_t)texts->numbers.count;
		if (number >= 0) {
			buf_puts(&texts->json, number ? "," : "");
			escape_json(&texts->json, text, size);
			TRY(strmap_put(&texts->numbers, text, size, (void *)(number + 1)));
		}
	}
	put_number(data, number);
	return NULL;
}

static bool has_waits(const struct page_data *data)
{
	return data->export->sums->coverage.header->has_waits;
}

/* None stands for a call whose time is all its own, and on the CPU. */
static struct sdt_error *put_parts(struct page_data *data, const struct call *call)
{
	const struct shares *shares = call ? &call->parts.shares : &(struct shares){ 0 };

	if (shares->count == 1 && !shares->items->pair && shares->items->state == SHARE_ON_CPU) {
		put_number(data, 0);
		return NULL;
	}
	put_number(data, (int64_t)shares->count);
	vec_each(share, shares) {
		buf_puts(&data->text, share->pair ? share->pair->name : "self");
		if (has_waits(data) || share->state == SHARE_UNKNOWN) {
			buf_putc(&data->text, '\t');
			export_state_name(&data->text, share->state, share->syscall);
		}
		TRY(put_text(data, TEXT_PART));
		put_number(data, (int64_t)share->ns);
		put_number(data, share->longest ? share->longest->begin->thread.tid : 0);
		put_time(data, share->longest ? share->longest->begin->time_ns : data->previous_ns);
	}
	return NULL;
}

void page_waker_text(struct page_data *data, const struct woken_wait *wait,
		     const struct waker *waker)
{
	struct waker masked = *waker;

	if (!wait) {
		thread_text(&data->text, &waker->thread, true);
		return;
	}
	if (waker->call)
		masked.call = export_masked_call(data->export, waker->call);
	waker_text(&data->text, wait, &masked);
	if (!waker->call && waker->before_count) {
		buf_puts(&data->text, ", after ");
		call_words(&data->text, export_masked_call(data->export, waker->before[0]));
	}
}

/* Its link leads to the call that it was in, or else to its last one. */
static struct sdt_error *put_waker(struct page_data *data, const struct woken_wait *wait,
				   const struct waker *waker)
{
	const struct call *last = waker->before_count ? waker->before[0] : NULL;
	const struct call *linked = waker->call ? waker->call : last;
	const struct call *first = last ? waker->before[waker->before_count - 1] : linked;

	put_number(data, waker->thread.tid);
	put_number(data, waker->how);
	put_time(data, waker->time_ns);
	put_time(data, linked ? linked->begin->time_ns : waker->time_ns);
	put_time(data, first ? first->begin->time_ns : waker->time_ns);
	page_waker_text(data, wait, waker);
	return put_text(data, TEXT_WAKER);
}

static struct sdt_error *put_wakers(struct page_data *data, const struct woken_wait *wait)
{
	put_number(data, wait ? wait->waker_count : 0);
	if (!wait || !wait->waker_count)
		return NULL;
	put_number(data, (int64_t)wait->duration_ns);
	put_number(data, wait->left_out);
	for (uint8_t i = 0; i < wait->waker_count; i++)
		TRY(put_waker(data, wait, &wait->wakers[i]));
	return NULL;
}

void page_context_text(struct page_data *data, const struct context *context)
{
	size_t start = data->text.size;

	context_text(&data->text, context);
	if (data->export->masks_literals)
		secrets_remove(&data->text, start, data->export->masks->secret_words, true);
}

static void note_wait(struct buf *out, const struct woken_wait *wait)
{
	if (wait->is_deadlock)
		buf_puts(out, "deadlock\tThe thread that it waited for waited for it in turn.\n");
	if (wait->goes_on)
		buf_printf(out, "still waiting\tfor %s\n", format_duration(wait->duration_ns).text);
	else if (!wait->waker_count && wait->source)
		buf_printf(out, "longest wait\t%s, ended by: %s\n",
			   format_duration(wait->duration_ns).text, wake_source_name(wait->source));
}

static void note_call(struct page_data *data, const struct call *call)
{
	const struct breakdown *parts = &call->parts;
	struct buf *out = &data->text;

	if (call->error) {
		buf_puts(out, "error\t");
		export_text(data->export, out, call->error);
		buf_putc(out, '\n');
	}
	if (call->began_before)
		buf_puts(out, "began before\tIt was under way when the recording began.\n");
	if (call->guessed)
		buf_puts(out, "guessed\tIts begin and its end may not belong together.\n");
	if (call->context) {
		buf_puts(out, "thread\t");
		page_context_text(data, call->context);
		buf_putc(out, '\n');
	}
	if (hot_samples(parts) >= HOT_SAMPLES_MIN) {
		buf_printf(out, "hot, of %s samples\t", format_count(hot_samples(parts)).text);
		hot_text(out, parts, HOT_SHOWN);
		buf_putc(out, '\n');
	}
	if (parts->helpers.count) {
		buf_printf(out, "helpers\t%s meanwhile: ",
			   format_duration(shares_total_ns(&parts->helpers)).text);
		parts_text(out, &parts->helpers, has_waits(data), 0);
		buf_putc(out, '\n');
	}
	if (call->longest_wait)
		note_wait(out, call->longest_wait);
}

/* All but the wakers. */
static struct sdt_error *put_head(struct page_data *data, const struct mark *mark,
				  enum mark_state state, uint64_t start_ns, uint64_t duration_ns)
{
	const struct call *call = mark->call;
	struct export *export = data->export;

	if (data->mark_count == 1)
		data->previous_ns = export->sums->coverage.header->start_ns;
	json_unsigned(&data->json.buf, data->mark_count > 1 ? "," : "", mark->track->index);
	put_number(data, state);
	put_time(data, start_ns);
	data->previous_ns = start_ns;
	put_number(data, (int64_t)MIN(duration_ns, (uint64_t)INT64_MAX));
	buf_puts(&data->text, call ? call->pair->name : mark->name);
	TRY(put_text(data, TEXT_KIND));
	if (call && call_is_timed(call))
		call_arguments(&data->text, call);
	else if (state != MARK_WAIT)
		call_arguments_text(&data->text, &mark->event->hit, NULL);
	TRY(put_text(data, TEXT_ARGUMENTS));
	if (call && call->pair->key->count) {
		calls_key(mark->open, &export->key);
		TRY(buf_check(&export->key));
		export_key_text(export, &data->text, call->pair->key, export->key.data);
	}
	TRY(put_text(data, TEXT_KEY));
	buf_puts(&data->text, mark->stack ? mark->stack : "");
	TRY(put_text(data, TEXT_STACK));
	if (call)
		note_call(data, call);
	TRY(put_text(data, TEXT_NOTES));
	return put_parts(data, call);
}

/* A hit, or a call with or without a time. */
static struct sdt_error *put_mark(void *context, const struct mark *mark)
{
	static const enum mark_state states[] = {
		[CALL_WHOLE] = MARK_CALL,
		[CALL_FAILED] = MARK_FAILED,
		[CALL_RUNNING] = MARK_RUNNING,
		[CALL_NO_END] = MARK_NO_END,
		[CALL_SPANS_LOSS] = MARK_SPANS_LOSS,
		[CALL_NO_BEGIN] = MARK_NO_BEGIN,
	};
	const struct call *call = mark->call;
	enum mark_state state = call ? states[call->outcome] : MARK_HIT;
	struct page_data *data = context;

	if (data->mark_count++ >= MARKS_MAX)
		return NULL;
	TRY(put_head(data, mark, state == MARK_CALL && call->guessed ? MARK_GUESSED : state,
		     mark->event->time_ns, state < MARK_HIT ? call->duration_ns : 0));
	TRY(put_wakers(data, call ? call->longest_wait : NULL));
	return output_buffer_flush_if_full(&data->json);
}

static struct sdt_error *put_wait(void *context, const struct mark *mark)
{
	const struct trace_wait *wait = &mark->event->wait;
	uint64_t duration_ns = mark->event->time_ns - wait->since_ns;
	bool has_waker = wait->kind == WAIT_BLOCKED && wait->waker.tid >= 0;
	struct page_data *data = context;

	if (data->mark_count++ >= MARKS_MAX)
		return NULL;
	TRY(put_head(data, mark, MARK_WAIT, wait->since_ns, duration_ns));
	put_number(data, has_waker);
	if (has_waker) {
		put_number(data, (int64_t)duration_ns);
		put_number(data, 0);
		TRY(put_waker(
			data, NULL,
			&(struct waker){ .thread = wait->waker, .time_ns = mark->event->time_ns }));
	}
	return output_buffer_flush_if_full(&data->json);
}

static struct sdt_error *put_track(void *context, const struct track *track)
{
	struct page_data *data = context;

	return track->index < data->tracks.count ? NULL : vec_push(&data->tracks, track);
}

const struct timeline_painter page_painter = { put_track, put_mark, put_mark, put_wait };

struct sdt_error *page_list(struct page_data *data, const char *member, const struct buf *items)
{
	TRY(buf_check(items));
	buf_printf(&data->json.buf, ",\"%s\":[", member);
	buf_put(&data->json.buf, items->data, items->size);
	buf_putc(&data->json.buf, ']');
	return output_buffer_flush_if_full(&data->json);
}

struct sdt_error *page_meanings(struct page_data *data)
{
	static const char *const names[] = {
		[TEXT_KIND] = "kinds",	 [TEXT_ARGUMENTS] = "arguments", [TEXT_KEY] = "keys",
		[TEXT_STACK] = "stacks", [TEXT_NOTES] = "notes",	 [TEXT_PART] = "parts",
		[TEXT_WAKER] = "wakers",
	};
	uint64_t drawn = MIN(data->mark_count, (uint64_t)MARKS_MAX);
	struct buf *out = &data->json.buf;

	json_unsigned(out, ",\"drawn\":", drawn);
	json_unsigned(out, ",\"undrawn\":", data->mark_count - drawn);
	buf_puts(out, ",\"tracks\":[");
	vec_each(track, &data->tracks) {
		const struct trace_thread *thread = &(*track)->thread;

		buf_printf(out, "%s[%d,%d,%d,", (*track)->index ? "," : "", thread->pid,
			   thread->tid, (*track)->kind);
		escape_json_text(out, thread->comm);
		buf_putc(out, ']');
		TRY(output_buffer_flush_if_full(&data->json));
	}
	buf_putc(out, ']');
	for (size_t i = 0; i < TEXT_KIND_COUNT; i++)
		TRY(page_list(data, names[i], &data->texts[i].json));
	return NULL;
}
