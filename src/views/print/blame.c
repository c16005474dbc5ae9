#include "views/print/blame.h"

#include "base/json.h"
#include "base/units.h"
#include "trace/records.h"
#include "views/print/call_text.h"
#include "views/print/render.h"

static const struct {
	const char *name, *held, *of_waits;
} hows[] = {
	[BLAME_WOKE] = { "woke", NULL, "ended by" },
	[BLAME_HOLDS] = { "holds", "held", "for a lock held by" },
	[BLAME_MAY_HOLD] = { "may_hold", "may be held", "for a lock that may be held by" },
};

/* What it waited for was the thread itself. */
static bool is_behind_request(const struct woken_wait *wait)
{
	return wait->pair == &queued_part || wait->pair == &shared_part;
}

struct buf *open_timed_line(struct writer *writer, size_t indent, uint64_t ns)
{
	struct buf *out = writer_open_line(writer, indent);

	buf_printf(out, "%*s  ", TIME_WIDTH, format_duration(ns).text);
	return out;
}

void context_line(struct writer *writer, size_t indent, const struct context *context)
{
	struct buf *out = writer_open_line(writer, indent);

	context_text(out, context);
	if (out->size > writer->line + indent)
		writer_close_line(writer);
	else
		out->size = writer->line;
}

void waker_text(struct buf *out, const struct woken_wait *wait, const struct waker *waker)
{
	bool was_idle =
		waker->idle_ns > wait->duration_ns / 10 || (!waker->call && !waker->before_count);
	bool began_idle = waker->before_count && waker->before[0]->began_before;

	thread_text(out, &waker->thread, true);
	if (was_idle)
		buf_puts(out, waker->in_transaction ? ", idle in a transaction" : ", in no call");
	if (was_idle && waker->idle_ns)
		buf_printf(out, " for %s%s", began_idle ? "at least " : "",
			   format_duration(waker->idle_ns).text);
	if (waker->call) {
		buf_puts(out, was_idle ? ", then in " : ", in ");
		call_words(out, waker->call);
	} else if (!was_idle) {
		buf_puts(out, ", between calls");
	}
}

static void put_earlier_calls(struct writer *writer, const struct waker *waker, size_t indent)
{
	struct buf *out = &writer->output.buf;
	AUTO_PTR(sdt_error) error = NULL;

	if (waker->before_count && intmap_get(&writer->told, waker->before[0]->id)) {
		buf_puts(writer_open_line(writer, indent + 2), "after the same calls as above");
		writer_close_line(writer);
		return;
	}
	context_line(writer, indent + 2, waker->context);
	if (waker->before_count)
		error = intmap_put(&writer->told, waker->before[0]->id, writer);
	out->failed |= error != NULL;
	for (size_t i = 0; i < waker->before_count; i++) {
		const struct call *call = waker->before[i];
		uint64_t began_ns = MIN(call->begin->time_ns, waker->time_ns);

		writer_open_line(writer, indent);
		if (call->began_before)
			buf_puts(out, "  before the start, ");
		else
			buf_printf(out, "%*s earlier, ", TIME_WIDTH,
				   format_duration(waker->time_ns - began_ns).text);
		call_words(out, call);
		writer_close_line(writer);
	}
	if (waker->before_left_out) {
		buf_printf(writer_open_line(writer, indent + 2), "and %s more between those",
			   format_count(waker->before_left_out).text);
		writer_close_line(writer);
	}
}

static void put_end_without_waker(struct writer *writer, const struct woken_wait *wait)
{
	if (!wait->goes_on && !wait->source)
		return;
	buf_printf(writer_open_line(writer, DETAIL_INDENT), "waited %s, ",
		   format_duration(wait->duration_ns).text);
	if (wait->goes_on)
		buf_puts(&writer->output.buf, "and still does");
	else
		buf_printf(&writer->output.buf, "until %s %s woke it",
			   wait->source == WAKE_NETWORK ? "the" : "a",
			   wake_source_name(wait->source));
	writer_close_line(writer);
}

void chain_lines(struct writer *writer, const struct woken_wait *wait)
{
	struct buf *out = &writer->output.buf;

	if (!wait->waker_count) {
		put_end_without_waker(writer, wait);
		return;
	}
	for (uint8_t i = 0; i < wait->waker_count; i++) {
		const struct waker *waker = &wait->wakers[i];

		writer_open_line(writer, DETAIL_INDENT);
		if (!i && waker->how == BLAME_WOKE)
			buf_printf(out, "woken after %s by ",
				   format_duration(wait->duration_ns).text);
		else if (is_behind_request(wait))
			buf_printf(out, "%s of it behind ",
				   format_duration(wait->duration_ns).text);
		else if (!i)
			buf_printf(out, "%s by ", hows[waker->how].held);
		else if (i + 1 == wait->waker_count && wait->left_out)
			buf_printf(out, "which waited, behind %s more, for ",
				   format_count(wait->left_out).text);
		else
			buf_puts(out, waker->how == BLAME_MAY_HOLD ? "which may have waited for "
								   : "which waited for ");
		waker_text(out, wait, waker);
		writer_close_line(writer);
	}
	put_earlier_calls(writer, woken_wait_head(wait), DETAIL_INDENT);
	if (wait->is_deadlock) {
		buf_puts(writer_open_line(writer, DETAIL_INDENT),
			 "a deadlock: that one waited for this call in turn");
		writer_close_line(writer);
	}
}

void blocker_lines(struct writer *writer, const struct breakdown *parts, size_t most,
		   size_t most_in_full)
{
	size_t count = 0, shown = 0;

	vec_each(blocker, &parts->blockers) {
		const struct woken_wait *wait = blocker->longest;
		struct buf *out;

		if (blocker->thread.tid < 0)
			continue;
		if (count++ >= most || (shown && blocker->ns < parts->blockers.items->ns / 20))
			continue;
		out = open_timed_line(writer, 0, blocker->ns);
		buf_printf(out, "%s wait%s ", format_count(blocker->waits).text,
			   plural(blocker->waits));
		if (wait->pair && !is_behind_request(wait) &&
		    woken_wait_head(wait)->how == BLAME_WOKE) {
			buf_puts(out, blocker->waits > 1 ? "(the longest in " : "(in ");
			pair_words(out, wait->pair);
			buf_puts(out, ") ");
		}
		if (is_behind_request(wait))
			buf_puts(out, blocker->waits > 1 ? "for a thread, the longest behind "
							 : "behind ");
		else
			buf_printf(out, "%s ", hows[woken_wait_head(wait)->how].of_waits);
		waker_text(out, wait, woken_wait_head(wait));
		writer_close_line(writer);
		if (shown++ < most_in_full)
			put_earlier_calls(writer, woken_wait_head(wait), DETAIL_INDENT - 2);
		else
			context_line(writer, DETAIL_INDENT, woken_wait_head(wait)->context);
	}
	if (count > shown)
		buf_printf(&writer->output.buf, "  and %s more; --json lists them by key\n",
			   format_count(count - shown).text);
}

static void put_wakers_call(struct buf *out, const struct call *call)
{
	json_text(out, "\"pair\":", call->pair->name);
	json_unsigned(out, ",\"time_ns\":", call->begin->time_ns);
	buf_puts(out, call->began_before ? ",\"began_before\":true," : ",");
	arguments_json(out, &call->begin->hit);
	buf_putc(out, '}');
}

/* Its members, without braces. */
static void put_waker(struct buf *out, const struct waker *waker)
{
	thread_json(out, &waker->thread);
	json_text(out, ",\"how\":", hows[waker->how].name);
	json_unsigned(out, ",\"time_ns\":", waker->time_ns);
	json_unsigned(out, ",\"idle_ns\":", waker->idle_ns);
	buf_puts(out, waker->in_transaction ? ",\"in_transaction\":true" : "");
	context_json(out, waker->context);
	buf_puts(out, waker->call ? ",\"call\":{" : ",\"call\":null");
	if (waker->call)
		put_wakers_call(out, waker->call);
	buf_puts(out, ",\"before\":[");
	for (size_t i = 0; i < waker->before_count; i++) {
		json_open_item(out);
		put_wakers_call(out, waker->before[i]);
	}
	json_unsigned(out, "],\"before_left_out\":", waker->before_left_out);
}

void woken_by_json(struct buf *out, const struct woken_wait *wait)
{
	buf_puts(out, wait && wait->goes_on ? ",\"still_waiting\":true" : "");
	if (!wait || !wait->waker_count) {
		json_text(out, ",\"woken_by\":null,\"wake_source\":",
			  wait && wait->source ? wake_source_name(wait->source) : NULL);
		return;
	}
	buf_puts(out, ",\"woken_by\":{");
	put_waker(out, &wait->wakers[0]);
	json_unsigned(out, ",\"wait_ns\":", wait->duration_ns);
	json_text(out, ",\"syscall\":", wait->syscall);
	buf_puts(out, wait->is_deadlock ? ",\"deadlock\":true,\"chain\":[" : ",\"chain\":[");
	for (uint8_t i = 1; i < wait->waker_count; i++) {
		json_open_item(out);
		put_waker(out, &wait->wakers[i]);
		buf_putc(out, '}');
	}
	json_unsigned(out, "],\"chain_left_out\":", wait->left_out);
	buf_putc(out, '}');
}

void blockers_json(struct buf *out, struct breakdown *parts)
{
	breakdown_sort_blockers(parts);
	buf_puts(out, ",\"blockers\":[");
	vec_each(blocker, &parts->blockers) {
		json_open_item(out);
		if (blocker->thread.tid < 0)
			put_waker(out, &(struct waker){ .thread = NO_THREAD });
		else
			put_waker(out, woken_wait_head(blocker->longest));
		json_unsigned(out, ",\"waits\":", blocker->waits);
		json_unsigned(out, ",\"total_ns\":", blocker->ns);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}
