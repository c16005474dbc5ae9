/* `sdt why` for a person: a table for each pair, the slowest calls, and who held them up. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/units.h"
#include "views/print/render.h"
#include "views/print/table.h"
#include "views/report/call_text.h"
#include "views/why/why.h"

#define PARTS_HEADING "where the time went"
#define PARTS_WIDTH_MAX 64
#define BLOCKERS_SHOWN 5
/* The columns of the time that starts a line, and of what is said under a part. */
#define TIME_WIDTH 9
#define DETAIL_INDENT (TIME_WIDTH + 4)

struct page {
	struct why *why;
	const struct report_style *style;
	struct output_buffer *output;
	struct buf *out;
	bool has_waits;
	struct intmap told; /* the newest call of each list of earlier calls so far */
	size_t line;	    /* where the open line starts in `out` */
};

static void page_release(struct page *page)
{
	intmap_release(&page->told);
}

static void put_name(struct buf *out, const char *name)
{
	escape_terminal(out, name, strlen(name));
}

static void open_line(struct page *page, size_t indent)
{
	page->line = page->out->size;
	buf_fill(page->out, ' ', indent);
}

static void open_timed_line(struct page *page, size_t indent, uint64_t ns)
{
	open_line(page, indent);
	buf_printf(page->out, "%*s  ", TIME_WIDTH, format_duration(ns).text);
}

static void close_line(struct page *page)
{
	text_cut(page->out, page->line, page->style->width);
	buf_putc(page->out, '\n');
}

static void put_title(struct page *page, const char *title)
{
	text_title(page->out, title, page->style->colour);
	buf_putc(page->out, '\n');
}

/* On a terminal, the parts and the key share what the numbers leave. */
static size_t parts_room(const struct page *page, const struct pair *pair)
{
	size_t width = page->style->width, left = MAX(width, 70) - 30;

	if (!pair->key->count)
		return width ? left : 0;
	return width ? MIN(left * 3 / 5, PARTS_WIDTH_MAX) : PARTS_WIDTH_MAX;
}

static size_t widest_parts(const struct page *page, const struct why_rows *rows, size_t room)
{
	size_t widest = strlen(PARTS_HEADING);
	AUTO(buf) text = { 0 };

	vec_each(row, rows) {
		text.size = 0;
		parts_text(&text, &(*row)->parts, page->has_waits, room);
		widest = MAX(widest, text.size);
	}
	return widest;
}

static struct sdt_error *put_rows(struct page *page, const struct why_rows *rows)
{
	const struct pair *pair = rows->items[0]->pair;
	size_t room = parts_room(page, pair), start;
	size_t column = pair->key->count ? widest_parts(page, rows, room) + 2 : 0;
	AUTO(text_table) table = { 0 };
	struct buf *last = text_table_last_cell(&table);
	bool any_failed = false;

	vec_each(row, rows)
		any_failed |= (*row)->failed > 0;
	text_table_cell(&table, "calls");
	if (any_failed)
		text_table_cell(&table, "failed");
	text_table_cells(&table, (const char *[]){ "total", "max", NULL });
	buf_printf(last, "%-*s", (int)column, PARTS_HEADING);
	key_names_text(last, pair->key);
	text_table_end_row(&table);
	vec_each(row, rows) {
		text_table_cell(&table, format_count((*row)->count).text);
		if (any_failed)
			text_table_cell(&table, format_count((*row)->failed).text);
		text_table_cell(&table, format_duration((*row)->total_ns).text);
		text_table_cell(&table, format_duration((*row)->max_ns).text);
		start = last->size;
		parts_text(last, &(*row)->parts, page->has_waits, room);
		print_pad(last, start, column);
		key_text(last, pair->key, (*row)->key);
		text_table_end_row(&table);
	}
	put_title(page, pair->name);
	return report_table(&table, true, page->style, page->output);
}

struct section {
	struct why_rows shown;
	uint64_t total_ns, keys;
};

struct sections {
	struct section *items;
	size_t count, capacity;
};

static void sections_release(struct sections *sections)
{
	vec_each(section, sections)
		vec_free(&section->shown);
	vec_free(sections);
}

static int compare_sections(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	return (a->total_ns < b->total_ns) - (a->total_ns > b->total_ns);
}

static struct sdt_error *put_tables(struct page *page)
{
	AUTO(sections) sections = { 0 };

	vec_each(row, &page->why->table.rows) {
		struct section *section;

		while (sections.count <= (*row)->pair->index)
			TRY(vec_push(&sections, (struct section){ 0 }));
		section = &sections.items[(*row)->pair->index];
		section->total_ns += (*row)->total_ns;
		if (section->keys++ < page->style->top)
			TRY(vec_push(&section->shown, *row));
	}
	if (sections.count)
		qsort(sections.items, sections.count, sizeof(*sections.items), compare_sections);
	vec_each(section, &sections) {
		if (section->keys)
			TRY(put_rows(page, &section->shown));
		report_rest(page->out, section->keys - section->shown.count);
	}
	return NULL;
}

static void put_thread(struct buf *out, const struct trace_thread *thread)
{
	if (thread->pid < 0)
		buf_puts(out, "pid ?");
	else
		buf_printf(out, "pid %" PRId32, thread->pid);
	if (thread->tid != thread->pid)
		buf_printf(out, " tid %" PRId32, thread->tid);
}

/* A lone text, such as a query, needs no name. A key with parts chooses among the arguments. */
static void put_arguments(struct buf *out, const struct call *call, const struct key *key)
{
	const struct trace_hit *hit = &call->begin->hit;
	size_t before = out->size;

	buf_puts(out, ": ");
	if (hit->site->argument_count == 1 && hit->site->arguments[0].type == TYPE_STR &&
	    hit->values[0].state == VALUE_PRESENT && hit->values[0].size) {
		escape_terminal(out, hit->values[0].bytes, hit->values[0].size);
		buf_puts(out, hit->values[0].truncated ? "..." : "");
		return;
	}
	key_arguments_text(out, key, &call->begin->hit,
			   call_own_end(call) ? &call->end->hit : NULL);
	if (out->size == before + strlen(": "))
		out->size = before;
}

static void put_call(struct buf *out, const struct call *call)
{
	pair_words(out, call->pair);
	put_arguments(out, call, &(struct key){ 0 });
}

/* Goes on with the open line, and closes it. */
static void put_waker(struct page *page, const struct waker *waker)
{
	put_thread(page->out, &waker->thread);
	if (*waker->thread.comm) {
		buf_puts(page->out, " (");
		put_name(page->out, waker->thread.comm);
		buf_putc(page->out, ')');
	}
	if (waker->call) {
		buf_puts(page->out, ", in ");
		put_call(page->out, waker->call);
	} else if (waker->before[0]) {
		buf_puts(page->out, ", between calls");
	}
	close_line(page);
}

static void put_earlier_calls(struct page *page, const struct waker *waker, size_t indent)
{
	AUTO_PTR(sdt_error) error = NULL;

	if (!waker->before[0])
		return;
	if (intmap_get(&page->told, waker->before[0]->id)) {
		open_line(page, indent + 2);
		buf_puts(page->out, "after the same calls as above");
		close_line(page);
		return;
	}
	error = intmap_put(&page->told, waker->before[0]->id, waker->before[0]);
	page->out->failed |= error != NULL;
	for (size_t i = 0; i < WAKER_CALLS_MAX && waker->before[i]; i++) {
		uint64_t began_ns = MIN(waker->before[i]->begin->time_ns, waker->time_ns);

		open_line(page, indent);
		buf_printf(page->out, "%*s earlier, ", TIME_WIDTH,
			   format_duration(waker->time_ns - began_ns).text);
		put_call(page->out, waker->before[i]);
		close_line(page);
	}
}

static void put_chain(struct page *page, const struct woken_wait *wait)
{
	for (uint8_t i = 0; i < wait->waker_count; i++) {
		open_line(page, DETAIL_INDENT);
		if (!i)
			buf_printf(page->out, "woken after %s by ",
				   format_duration(wait->duration_ns).text);
		else if (i + 1 == wait->waker_count && wait->left_out)
			buf_printf(page->out, "which waited, behind %s more, for ",
				   format_count(wait->left_out).text);
		else
			buf_puts(page->out, "which waited for ");
		put_waker(page, &wait->wakers[i]);
	}
	put_earlier_calls(page, woken_wait_head(wait), DETAIL_INDENT);
}

static bool is_worth_showing(uint64_t ns, uint64_t whole_ns)
{
	return ns && ns >= whole_ns / 100;
}

static void put_state(struct buf *out, const struct share *share)
{
	if (share->state != SHARE_BLOCKED) {
		buf_puts(out,
			 share->state == SHARE_ON_CPU ? "on CPU" : "runnable but without a CPU");
		return;
	}
	buf_puts(out, share->syscall ? "blocked in " : "blocked");
	put_name(out, share->syscall ? share->syscall : "");
}

/* Such as "390 ms blocked in futex, 7.00 ms on CPU". */
static void put_states(struct page *page, const struct cause *cause)
{
	open_line(page, DETAIL_INDENT);
	buf_printf(page->out, "%s ", format_duration(cause->greatest->ns).text);
	put_state(page->out, cause->greatest);
	for (const struct share *share = cause->first; share <= cause->last; share++) {
		if (share == cause->greatest || !is_worth_showing(share->ns, cause->ns))
			continue;
		buf_printf(page->out, ", %s ", format_duration(share->ns).text);
		put_state(page->out, share);
	}
	close_line(page);
}

/* The first share of an inner pair has its calls. */
static void put_inner_calls(struct buf *out, const struct share *share)
{
	pair_words(out, share->pair);
	if (!share->longest)
		return;
	if (share->calls > 1)
		buf_printf(out, ", %s calls, the longest %s", format_count(share->calls).text,
			   format_duration(share->longest->duration_ns).text);
	put_arguments(out, share->longest, share->pair->key);
}

static void put_cause(struct page *page, const struct cause *cause)
{
	open_timed_line(page, 2, cause->ns);
	if (cause->pair)
		put_inner_calls(page->out, cause->first);
	else if (page->has_waits)
		put_state(page->out, cause->first);
	else
		buf_puts(page->out, "self");
	close_line(page);
	if (cause->pair && page->has_waits)
		put_states(page, cause);
}

/* The inner pair that the wait fell in; else the call's own time in that system call. */
static const struct cause *cause_of_wait(const struct causes *causes, const struct woken_wait *wait)
{
	const struct cause *own = NULL;

	vec_each(cause, causes) {
		for (const struct share *share = cause->first; share <= cause->last; share++) {
			if (share->state != SHARE_BLOCKED || share->syscall != wait->syscall ||
			    share->ns < wait->duration_ns)
				continue;
			if (cause->pair == wait->pair)
				return cause;
			own = cause->pair ? own : cause;
		}
	}
	return own;
}

static void put_call_line(struct page *page, const struct call *call)
{
	open_timed_line(page, 0, call->duration_ns);
	put_thread(page->out, &call->begin->thread);
	buf_printf(page->out, " at %.3f s  %s",
		   coverage_second(&page->why->coverage, call->begin->time_ns),
		   call->outcome == CALL_FAILED ? "failed " : "");
	put_call(page->out, call);
	close_line(page);
}

static struct sdt_error *put_slowest(struct page *page)
{
	const struct slow_calls *slowest = &page->why->table.slowest;
	AUTO(causes) causes = { 0 };

	if (slowest->count)
		put_title(page, "slowest calls");
	vec_each(slow, slowest) {
		const struct woken_wait *wait = slow->call->longest_wait;
		uint64_t whole_ns = slow->call->duration_ns;
		bool names_waker =
			wait && wait->waker_count && is_worth_showing(wait->duration_ns, whole_ns);

		TRY(causes_find(&slow->call->parts, &causes));
		put_call_line(page, slow->call);
		vec_each(cause, &causes) {
			if (!is_worth_showing(cause->ns, whole_ns) ||
			    (causes.count == 1 && !page->has_waits))
				break;
			put_cause(page, cause);
			if (names_waker && cause == cause_of_wait(&causes, wait))
				put_chain(page, wait);
		}
		TRY(output_buffer_flush_if_full(page->output));
	}
	return NULL;
}

/* A thread is called a blocker only if the trace says what it was doing. */
static void put_blockers(struct page *page, bool with_calls, const char *title)
{
	size_t count = 0;

	vec_each(blocker, &page->why->table.all.blockers) {
		const struct waker *head = woken_wait_head(blocker->longest);

		if (blocker->thread.tid < 0 || waker_has_calls(head) != with_calls ||
		    count++ >= BLOCKERS_SHOWN)
			continue;
		if (count == 1)
			put_title(page, title);
		open_timed_line(page, 0, blocker->ns);
		buf_printf(page->out, "%s wait%s for ", format_count(blocker->waits).text,
			   plural(blocker->waits));
		put_waker(page, head);
		if (count == 1)
			put_earlier_calls(page, head, DETAIL_INDENT - 2);
	}
	if (count > BLOCKERS_SHOWN)
		buf_printf(page->out, "  and %s more; --json lists them by key\n",
			   format_count(count - BLOCKERS_SHOWN).text);
}

struct sdt_error *why_text(struct why *why, const struct report_style *style,
			   struct output_buffer *output)
{
	AUTO(page) page = { why,   style, output, &output->buf, why->coverage.header->has_waits,
			    { 0 }, 0 };
	AUTO(buf) hints = { 0 };

	coverage_text(page.out, &why->coverage);
	TRY(put_tables(&page));
	if (!why->table.rows.count && why->options->calls.slower_than_ns)
		buf_printf(page.out, "\nno call is selected that took over %s\n",
			   format_duration(why->options->calls.slower_than_ns).text);
	else if (!why->table.rows.count)
		buf_puts(page.out, "\n" NO_CALLS_TEXT "\n");
	report_untimed(page.out, &why->untimed);
	TRY(put_slowest(&page));
	if (why->open.count)
		put_title(&page, "calls without an end, open for at least");
	vec_each(slow, &why->open)
		put_call_line(&page, slow->call);
	breakdown_sort_blockers(&why->table.all);
	put_blockers(&page, true, "blockers, by the time that others waited for them");
	put_blockers(&page, false, "wakers whose calls are not in the trace");
	why_hints(&hints, why);
	TRY(buf_check(&hints));
	buf_printf(page.out, "%s%s", hints.size ? "\n" : "", buf_text(&hints));
	return output_buffer_flush(output);
}
