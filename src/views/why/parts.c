/* A breakdown and a chain of wakers, as a few words and as JSON. */
#include <stdio.h>

#include "base/json.h"
#include "sum/numbers.h"
#include "views/print/render.h"
#include "views/print/table.h"
#include "views/report/call_text.h"
#include "views/why/why.h"

void pair_words(struct buf *out, const struct pair *pair)
{
	const char *colon = strchr(pair->name, ':');
	const char *name = colon && !strchr(colon + 1, ':') ? colon + 1 : pair->name;

	for (const char *gap; (gap = strstr(name, "__")); name = gap + 2) {
		escape_terminal(out, name, (size_t)(gap - name));
		buf_putc(out, ' ');
	}
	escape_terminal(out, name, strlen(name));
}

const char *share_state_name(const struct share *share)
{
	if (share->state != SHARE_BLOCKED)
		return share->state == SHARE_ON_CPU ? "on CPU" : "runnable";
	return share->syscall ? share->syscall : "blocked";
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return a->greatest < b->greatest ? -1 : 1;
}

struct sdt_error *causes_find(struct breakdown *breakdown, struct causes *causes)
{
	causes->count = 0;
	breakdown_sort(breakdown);
	vec_each(share, &breakdown->shares) {
		struct cause *cause;

		if (!share->pair || share == breakdown->shares.items ||
		    share->pair != share[-1].pair)
			TRY(vec_push(causes, (struct cause){ .pair = share->pair,
							     .first = share,
							     .greatest = share }));
		cause = &causes->items[causes->count - 1];
		cause->ns += share->ns;
		cause->last = share;
		if (share->ns > cause->greatest->ns)
			cause->greatest = share;
	}
	if (causes->count)
		qsort(causes->items, causes->count, sizeof(*causes->items), compare_causes);
	return NULL;
}

/*
 * An inner pair is followed by the state that it was in for most of its time, if there is one.
 * Short of room, that goes first, and then the end of the name.
 */
static void put_cause(struct buf *out, const struct cause *cause, bool has_waits, double percent,
		      size_t room)
{
	const char *state = has_waits ? share_state_name(cause->greatest) : "self";
	size_t start = out->size, plain;
	char share[8];
	size_t share_size = (size_t)snprintf(share, sizeof(share), " %.0f%%", percent);

	if (cause->pair)
		pair_words(out, cause->pair);
	else
		escape_terminal(out, state, strlen(state));
	text_cut(out, start, room ? MAX(room, share_size + 1) - share_size : 0);
	buf_puts(out, share);
	plain = out->size;
	if (cause->pair && has_waits && cause->greatest->ns > cause->ns / 2) {
		buf_puts(out, " (");
		escape_terminal(out, state, strlen(state));
		buf_putc(out, ')');
	}
	if (room && out->size - start > room)
		out->size = plain;
}

void parts_text(struct buf *out, struct breakdown *parts, bool has_waits, size_t width)
{
	AUTO(causes) causes = { 0 };
	AUTO_PTR(sdt_error) error = causes_find(parts, &causes);
	size_t start = out->size;
	double total_ns = 0;

	out->failed |= error != NULL;
	vec_each(cause, &causes)
		total_ns += (double)cause->ns;
	vec_each(cause, &causes) {
		double percent = cause->ns ? nearest_whole(100 * (double)cause->ns / total_ns) : 0;
		size_t before = out->size;

		if (percent < 1)
			break;
		buf_puts(out, before > start ? ", " : "");
		put_cause(out, cause, has_waits, percent, before > start ? 0 : width);
		if (width && before > start && out->size - start > width) {
			out->size = before;
			break;
		}
	}
	text_cut(out, start, width);
}

static void put_waits(struct buf *out, const struct part *part)
{
	json_unsigned(out, ",\"on_cpu_ns\":", part->on_cpu_ns);
	json_unsigned(out, ",\"runnable_ns\":", part->runnable_ns);
	json_unsigned(out, ",\"blocked_ns\":", part->blocked_ns);
	buf_puts(out, ",\"waits\":[");
	for (size_t i = 0; i < part->wait_count; i++) {
		json_text(out, i ? ",{\"syscall\":" : "{\"syscall\":", part->waits[i].syscall);
		json_unsigned(out, ",\"total_ns\":", part->waits[i].ns);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
}

struct sdt_error *parts_json(struct buf *out, struct breakdown *parts, bool has_waits)
{
	AUTO(parts) list = { 0 };

	TRY(breakdown_parts(parts, &list));
	buf_puts(out, ",\"parts\":[");
	vec_each(part, &list) {
		json_text(out, part > list.items ? ",{\"name\":" : "{\"name\":", part_name(part));
		json_unsigned(out, ",\"total_ns\":", part->total_ns);
		if (part->pair)
			json_unsigned(out, ",\"count\":", part->calls);
		if (has_waits)
			put_waits(out, part);
		if (part->longest) {
			json_unsigned(out,
				      ",\"longest\":{\"duration_ns\":", part->longest->duration_ns);
			buf_putc(out, ',');
			arguments_json(out, &part->longest->begin->hit);
			buf_putc(out, '}');
		}
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}

static void put_wakers_call(struct buf *out, const struct call *call)
{
	if (!call) {
		buf_puts(out, "null");
		return;
	}
	json_text(out, "{\"pair\":", call->pair->name);
	json_unsigned(out, ",\"time_ns\":", call->begin->time_ns);
	buf_putc(out, ',');
	arguments_json(out, &call->begin->hit);
	buf_putc(out, '}');
}

/* Its members, without braces. */
static void put_waker(struct buf *out, const struct waker *waker)
{
	thread_json(out, &waker->thread);
	json_unsigned(out, ",\"time_ns\":", waker->time_ns);
	buf_puts(out, ",\"call\":");
	put_wakers_call(out, waker->call);
	buf_puts(out, ",\"before\":[");
	for (size_t i = 0; i < WAKER_CALLS_MAX && waker->before[i]; i++) {
		buf_puts(out, i ? "," : "");
		put_wakers_call(out, waker->before[i]);
	}
	buf_putc(out, ']');
}

void woken_by_json(struct buf *out, const struct woken_wait *wait)
{
	if (!wait || !wait->waker_count) {
		buf_puts(out, ",\"woken_by\":null");
		return;
	}
	buf_puts(out, ",\"woken_by\":{");
	put_waker(out, &wait->wakers[0]);
	json_unsigned(out, ",\"wait_ns\":", wait->duration_ns);
	json_text(out, ",\"syscall\":", wait->syscall);
	buf_puts(out, ",\"chain\":[");
	for (uint8_t i = 1; i < wait->waker_count; i++) {
		buf_puts(out, i > 1 ? ",{" : "{");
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
		buf_puts(out, blocker > parts->blockers.items ? ",{" : "{");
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
