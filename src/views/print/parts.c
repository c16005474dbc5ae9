#include "views/print/parts.h"

#include <stdio.h>

#include "base/json.h"
#include "sum/numbers.h"
#include "views/print/call_text.h"
#include "views/print/render.h"
#include "views/print/writer.h"

#define HOT_PERCENT_MIN 5
#define HOT_JSON_MAX 50

static int compare_names(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "");
}

static int compare_shares(const void *left, const void *right)
{
	const struct share *a = left, *b = right;

	if (a->pair != b->pair && (!a->pair || !b->pair))
		return a->pair ? 1 : -1;
	if (a->pair != b->pair && a->pair->index != b->pair->index)
		return a->pair->index < b->pair->index ? -1 : 1;
	if (a->pair != b->pair)
		return strcmp(a->pair->name, b->pair->name);
	if (a->state != b->state)
		return a->state < b->state ? -1 : 1;
	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return compare_names(a->syscall, b->syscall);
}

static int compare_causes(const void *left, const void *right)
{
	const struct cause *a = left, *b = right;

	if (a->ns != b->ns)
		return a->ns > b->ns ? -1 : 1;
	return a->first < b->first ? -1 : 1;
}

struct sdt_error *causes_find(const struct shares *shares, bool by_state, struct causes *causes)
{
	struct shares *sorted = &causes->shares;

	causes->count = sorted->count = 0;
	vec_each(share, shares)
		TRY(vec_push(sorted, *share));
	if (sorted->count > 1)
		qsort(sorted->items, sorted->count, sizeof(*sorted->items), compare_shares);
	vec_each(share, sorted) {
		struct cause *cause;

		if (share == sorted->items || share->pair != share[-1].pair ||
		    (by_state && !share->pair))
			TRY(vec_push(causes, (struct cause){ .pair = share->pair,
							     .first = share,
							     .greatest = share }));
		cause = &causes->items[causes->count - 1];
		cause->ns += share->ns;
		cause->calls += share->calls;
		cause->longest = share->longest ? share->longest : cause->longest;
		cause->last = share;
		if (share->ns > cause->greatest->ns)
			cause->greatest = share;
	}
	if (causes->count > 1)
		qsort(causes->items, causes->count, sizeof(*causes->items), compare_causes);
	return NULL;
}

void causes_release(struct causes *causes)
{
	vec_free(&causes->shares);
	vec_free(causes);
}

const char *share_state_name(const struct share *share)
{
	static const char *const names[] = { [SHARE_ON_CPU] = "on CPU",
					     [SHARE_RUNNABLE] = "runnable",
					     [SHARE_BLOCKED] = "blocked",
					     [SHARE_UNKNOWN] = "unknown" };

	return share->syscall ? share->syscall : names[share->state];
}

const char *cause_name(const struct cause *cause, bool by_state)
{
	return cause->pair ? cause->pair->name : by_state ? share_state_name(cause->first) : "self";
}

void cause_words(struct buf *out, const struct cause *cause, bool by_state)
{
	if (cause->pair)
		pair_words(out, cause->pair);
	else
		put_escaped(out, cause_name(cause, by_state));
}

uint64_t shares_total_ns(const struct shares *shares)
{
	uint64_t ns = 0;

	vec_each(share, shares)
		ns += share->ns;
	return ns;
}

/*
 * An inner pair is followed by the state that it was in for most of its time, if there is one.
 * Short of room, that goes first, and then the end of the name.
 */
static void put_cause(struct buf *out, const struct cause *cause, bool has_waits, double percent,
		      size_t room)
{
	size_t start = out->size, plain;
	char share[8];
	size_t share_size = (size_t)snprintf(share, sizeof(share), " %.0f%%", percent);

	cause_words(out, cause, has_waits);
	text_cut(out, start, room ? MAX(room, share_size + 1) - share_size : 0);
	buf_puts(out, share);
	plain = out->size;
	if (cause->pair && cause->pair != &queued_part && has_waits &&
	    cause->greatest->ns > cause->ns / 2) {
		buf_puts(out, " (");
		put_escaped(out, share_state_name(cause->greatest));
		buf_putc(out, ')');
	} else if (!cause->pair && !has_waits && percent > 50) {
		buf_puts(out, " (working or waiting)");
	}
	if (room && out->size - start > room)
		out->size = plain;
}

void parts_text(struct buf *out, const struct shares *shares, bool has_waits, size_t width)
{
	AUTO(causes) causes = { 0 };
	AUTO_PTR(sdt_error) error = causes_find(shares, has_waits, &causes);
	double total_ns = (double)shares_total_ns(shares);
	size_t start = out->size;

	out->failed |= error != NULL;
	vec_each(cause, &causes) {
		double percent =
			total_ns > 0 ? nearest_whole(100 * (double)cause->ns / total_ns) : 0;
		size_t before = out->size;

		if (percent < 1)
			break;
		buf_puts(out, before > start ? ", " : "");
		put_cause(out, cause, has_waits, MIN(percent, 100), before > start ? 0 : width);
		if (width && before > start && out->size - start > width) {
			out->size = before;
			break;
		}
	}
	text_cut(out, start, width);
}

static void put_states(struct buf *out, const struct cause *part)
{
	uint64_t ns[SHARE_UNKNOWN + 1] = { 0 };

	buf_puts(out, ",\"waits\":[");
	for (const struct share *share = part->first; share <= part->last; share++) {
		ns[share->state] += share->ns;
		if (share->state != SHARE_BLOCKED)
			continue;
		json_open_item(out);
		json_text(out, "\"syscall\":", share->syscall);
		json_unsigned(out, ",\"total_ns\":", share->ns);
		buf_putc(out, '}');
	}
	json_unsigned(out, "],\"on_cpu_ns\":", ns[SHARE_ON_CPU]);
	json_unsigned(out, ",\"runnable_ns\":", ns[SHARE_RUNNABLE]);
	json_unsigned(out, ",\"blocked_ns\":", ns[SHARE_BLOCKED]);
	json_unsigned(out, ",\"unknown_ns\":", ns[SHARE_UNKNOWN]);
}

static struct sdt_error *put_parts(struct buf *out, const char *member, const struct shares *shares,
				   bool has_waits)
{
	AUTO(causes) parts = { 0 };

	TRY(causes_find(shares, false, &parts));
	buf_puts(out, member);
	vec_each(part, &parts) {
		json_open_item(out);
		json_text(out, "\"name\":", cause_name(part, false));
		json_unsigned(out, ",\"total_ns\":", part->ns);
		if (part->pair)
			json_unsigned(out, ",\"count\":", part->calls);
		if (has_waits)
			put_states(out, part);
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

struct sdt_error *parts_json(struct buf *out, const struct breakdown *parts,
			     const struct trace_header *header)
{
	TRY(put_parts(out, ",\"parts\":[", &parts->shares, header->has_waits));
	if (parts->helpers.count)
		TRY(put_parts(out, ",\"helpers\":[", &parts->helpers, header->has_waits));
	return header->sample_hz ? hot_json(out, parts) : NULL;
}

uint64_t hot_samples(const struct breakdown *parts)
{
	uint64_t samples = 0;

	vec_each(hot, &parts->hot)
		samples += hot->samples;
	return samples;
}

bool hot_tells(const struct breakdown *parts)
{
	vec_each(hot, &parts->hot)
		if (hot->samples >= HOT_FUNCTION_SAMPLES_MIN)
			return hot_samples(parts) >= HOT_SAMPLES_MIN;
	return false;
}

void hot_name(struct buf *out, const struct hot_function *function)
{
	const struct trace_frame *frame = &function->frame;

	buf_puts(out, function->in_kernel ? "the kernel, under " : "");
	if (frame->function) {
		put_escaped(out, frame->function);
	} else if (frame->binary) {
		put_escaped(out, basename(frame->binary));
		buf_putc(out, '+');
		buf_hex(out, frame->address);
	} else {
		buf_puts(out, "code without a name");
	}
	if (frame->line && frame->binary) {
		buf_puts(out, " (");
		put_escaped(out, basename(frame->binary));
		buf_printf(out, ":%u)", frame->line);
	}
	if (function->named_caller) {
		buf_puts(out, " in ");
		put_escaped(out, function->named_caller);
	}
}

DEFINE_LIST(hottest, struct hot)

/* The `most` greatest, the greatest first. */
static struct sdt_error *find_hottest(const struct breakdown *parts, size_t most,
				      struct hottest *list)
{
	vec_each(hot, &parts->hot) {
		size_t at = list->count;

		TRY(vec_push(list, *hot));
		for (; at && list->items[at - 1].samples < hot->samples; at--)
			list->items[at] = list->items[at - 1];
		list->items[at] = *hot;
		list->count = MIN(list->count, most);
	}
	return NULL;
}

void hot_text(struct buf *out, const struct breakdown *parts, size_t most)
{
	uint64_t samples = hot_samples(parts);
	AUTO(hottest) list = { 0 };
	AUTO_PTR(sdt_error) error = find_hottest(parts, hot_tells(parts) ? most : 0, &list);

	out->failed |= error != NULL;
	vec_each(hot, &list) {
		double percent = 100 * (double)hot->samples / (double)samples;

		if (hot > list.items &&
		    (percent < HOT_PERCENT_MIN || hot->samples < HOT_FUNCTION_SAMPLES_MIN))
			break;
		buf_puts(out, hot > list.items ? ", " : "");
		hot_name(out, hot->function);
		buf_printf(out, " %.0f%%", percent);
	}
}

struct sdt_error *hot_json(struct buf *out, const struct breakdown *parts)
{
	AUTO(hottest) list = { 0 };

	TRY(find_hottest(parts, HOT_JSON_MAX, &list));
	json_unsigned(out, ",\"samples\":", hot_samples(parts));
	buf_puts(out, ",\"hot\":[");
	vec_each(hot, &list) {
		const struct trace_frame *frame = &hot->function->frame;

		json_open_item(out);
		json_text(out, "\"function\":", frame->function);
		json_text(out, ",\"binary\":", frame->binary);
		json_unsigned(out, ",\"samples\":", hot->samples);
		if (frame->line)
			json_unsigned(out, ",\"line\":", frame->line);
		if (!frame->function) {
			json_text(out, ",\"caller\":", hot->function->named_caller);
			buf_puts(out, ",\"address\":\"");
			buf_hex(out, frame->address);
			buf_putc(out, '"');
		}
		buf_puts(out, hot->function->in_kernel ? ",\"in_kernel\":true}" : "}");
	}
	buf_putc(out, ']');
	return NULL;
}
