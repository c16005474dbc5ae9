#include "views/print/explain.h"

#include "base/json.h"
#include "base/units.h"
#include "views/print/blame.h"
#include "views/print/call_text.h"
#include "views/print/parts.h"
#include "views/print/render.h"

#define HOT_SHOWN 3

static bool is_worth_showing(uint64_t ns, uint64_t whole_ns)
{
	return ns && ns >= whole_ns / 100;
}

static void put_state(struct buf *out, const struct share *share)
{
	buf_puts(out, share->syscall ? "blocked in " : "");
	put_escaped(out, share_state_name(share));
	buf_puts(out, share->state == SHARE_RUNNABLE ? " but without a CPU" : "");
}

/* Such as "390 ms blocked in futex, 7.00 ms on CPU". */
static void put_states(struct writer *writer, const struct cause *cause)
{
	struct buf *out = writer_open_line(writer, DETAIL_INDENT);

	buf_printf(out, "%s ", format_duration(cause->greatest->ns).text);
	put_state(out, cause->greatest);
	for (const struct share *share = cause->first; share <= cause->last; share++) {
		if (share == cause->greatest || !is_worth_showing(share->ns, cause->ns))
			continue;
		buf_printf(out, ", %s ", format_duration(share->ns).text);
		put_state(out, share);
	}
	writer_close_line(writer);
}

static void put_cause(struct writer *writer, const struct cause *cause, bool has_waits)
{
	struct buf *out = open_timed_line(writer, 2, cause->ns);

	if (!cause->pair && has_waits)
		put_state(out, cause->first);
	else
		cause_words(out, cause, false);
	if (cause->pair == &shared_part)
		buf_puts(out, " with other calls that were open in its thread");
	if (cause->longest && cause->calls > 1)
		buf_printf(out, ", %s calls, the longest %s", format_count(cause->calls).text,
			   format_duration(cause->longest->duration_ns).text);
	if (cause->longest)
		call_brief_arguments(out, cause->longest, ": ", true);
	writer_close_line(writer);
	if (cause->pair && cause->pair != &queued_part && has_waits)
		put_states(writer, cause);
}

/* The call's own time in the wait's system call, unless the wait fell in an inner pair. */
static const struct cause *cause_of_wait(const struct causes *causes, const struct woken_wait *wait)
{
	const struct cause *found = NULL;

	vec_each(cause, causes) {
		bool has_it = false;

		for (const struct share *share = cause->first; share <= cause->last; share++)
			has_it |= share->state == SHARE_BLOCKED &&
				  share->syscall == wait->syscall && share->ns >= wait->duration_ns;
		if (has_it && cause->pair == wait->pair)
			return cause;
		if (has_it ? !cause->pair || !found : cause->pair == wait->pair && !found)
			found = cause;
	}
	return found ? found : causes->items;
}

static void put_call(struct writer *writer, const struct trace_header *header,
		     const struct call *call)
{
	struct buf *out = open_timed_line(writer, 0, call->duration_ns);

	buf_puts(out, call->began_before ? "at least, " : "");
	buf_puts(out, call->guessed ? "as a guess, " : "");
	thread_text(out, &call->begin->thread, false);
	if (call->began_before)
		buf_puts(out, " since before the start  ");
	else
		buf_printf(out, " at %.3f s  ", trace_second(header, call->begin->time_ns));
	buf_puts(out, call->outcome == CALL_FAILED ? "failed " : "");
	call_words(out, call);
	writer_close_line(writer);
	context_line(writer, TIME_WIDTH + 2, call->context);
	if (call->error) {
		buf_puts(writer_open_line(writer, TIME_WIDTH + 2), "error: ");
		escape_terminal(out, call->error->bytes, call->error->size);
		writer_close_line(writer);
	}
}

static void put_beside(struct writer *writer, const struct breakdown *parts, bool has_waits)
{
	struct buf *out = &writer->output.buf;

	if (parts->helpers.count) {
		buf_puts(open_timed_line(writer, 2, shares_total_ns(&parts->helpers)),
			 "in its helpers meanwhile: ");
		parts_text(out, &parts->helpers, has_waits, 0);
		writer_close_line(writer);
	}
	if (hot_tells(parts)) {
		buf_printf(writer_open_line(writer, DETAIL_INDENT),
			   "hot, of %s samples: ", format_count(hot_samples(parts)).text);
		hot_text(out, parts, HOT_SHOWN);
		writer_close_line(writer);
	}
}

struct sdt_error *explain_call(struct writer *writer, const struct trace_header *header,
			       const struct call *call)
{
	const struct woken_wait *wait = call->longest_wait;
	AUTO(causes) causes = { 0 };

	TRY(causes_find(&call->parts.shares, header->has_waits, &causes));
	put_call(writer, header, call);
	if (wait && !is_worth_showing(wait->duration_ns, call->duration_ns))
		wait = NULL;
	vec_each(cause, &causes) {
		bool has_wait = wait && cause == cause_of_wait(&causes, wait);

		if (is_worth_showing(cause->ns, call->duration_ns) &&
		    (cause->pair || causes.count > 1 || header->has_waits))
			put_cause(writer, cause, header->has_waits);
		if (has_wait)
			chain_lines(writer, wait);
	}
	put_beside(writer, &call->parts, header->has_waits);
	return output_buffer_flush_if_full(&writer->output);
}

struct sdt_error *explain_json(struct buf *out, const struct trace_header *header,
			       const char *member, const struct slow_calls *calls)
{
	json_text(out, ",", member);
	buf_puts(out, ":[");
	vec_each(slow, calls) {
		json_open_item(out);
		call_json(out, slow->call);
		TRY(parts_json(out, &slow->call->parts, header));
		if (header->has_waits || slow->call->longest_wait)
			woken_by_json(out, slow->call->longest_wait);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	return NULL;
}
