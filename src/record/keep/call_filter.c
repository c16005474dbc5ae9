#include "record/keep/call_filter.h"

#include "calls/calls.h"

/* The `user` of an open call points to the filter if its begin was kept. */
struct call_filter {
	struct calls_options options;
	struct calls *calls;
	struct trace_sink next;
	bool has_waits;
	/* Of the hit at hand. */
	bool is_selected, ends_kept_call, ends_any_call;
	const struct pair *dropped_pair; /* of a call that it begins */
};

static struct sdt_error *pass(struct call_filter *filter, struct trace_event event)
{
	event.selection = EVENT_SELECTED;
	return filter->next.put(filter->next.context, &event);
}

/* Only the end has shown that the call is wanted. Its begin comes late, and its waits are gone. */
static struct sdt_error *pass_begin(struct call_filter *filter, const struct call *call)
{
	const struct trace_event gap = { TRACE_WAIT, -1, call->end->time_ns, call->begin->thread,
					 .wait = { WAIT_UNKNOWN, call->begin->time_ns,
						   .waker = NO_THREAD } };

	TRY(pass(filter, *call->begin));
	return filter->has_waits ? pass(filter, gap) : NULL;
}

static struct sdt_error *on_end(void *context, struct open_call *open)
{
	struct call_filter *filter = context;
	const struct call *call = &open->call;
	bool is_late = !open->user && call->selected && call->begin && call_own_end(call);

	filter->ends_any_call |= call->begin && call_own_end(call);
	filter->ends_kept_call |= call->end && (open->user || is_late);
	return is_late ? pass_begin(filter, call) : NULL;
}

static struct sdt_error *on_event(void *context, const struct trace_event *event,
				  struct open_call *around)
{
	struct call_filter *filter = context;

	(void)around;
	if (event->type != TRACE_HIT || filter->is_selected)
		return NULL;
	return calls_select_hit(filter->calls, event, &filter->is_selected);
}

static struct sdt_error *on_begin(void *context, struct open_call *open,
				  const struct trace_event *hit)
{
	struct call_filter *filter = context;

	(void)hit;
	open->user = filter->is_selected ? filter : NULL;
	filter->dropped_pair = filter->is_selected ? NULL : open->call.pair;
	filter->ends_any_call &= !filter->is_selected;
	return NULL;
}

/* One hit can end a call that is kept and begin one that is not, which must not look open. */
struct sdt_error *call_filter_put(struct call_filter *filter, const struct trace_event *event)
{
	filter->is_selected = event->selection == EVENT_SELECTED;
	filter->ends_kept_call = filter->ends_any_call = false;
	filter->dropped_pair = NULL;
	TRY(calls_put(filter->calls, event));
	if (event->type != TRACE_HIT)
		return pass(filter, *event);
	if (!filter->ends_kept_call)
		return filter->is_selected && !filter->ends_any_call ? pass(filter, *event) : NULL;
	TRY(pass(filter, *event));
	if (!filter->dropped_pair)
		return NULL;
	return pass(filter,
		    (struct trace_event){ TRACE_OMITTED, -1, event->time_ns, event->thread,
					  .omitted = { .pair = filter->dropped_pair->name } });
}

struct sdt_error *call_filter_new(struct filter *filter, const struct trace_header *header,
				  struct trace_sink next, struct call_filter **made)
{
	TRY_ALLOC(*made = calloc(1, sizeof(**made)));
	(*made)->next = next;
	(*made)->has_waits = header->has_waits;
	(*made)->options =
		(struct calls_options){ .filter = filter, .memory_max = LIVE_CALLS_MEMORY_MAX };
	TRY(calls_new(
		&(*made)->options,
		(struct calls_consumer){ on_begin, on_end, .event = on_event, .context = *made },
		&(*made)->calls));
	return calls_put((*made)->calls, &(struct trace_event){ TRACE_HEADER, .header = header });
}

void call_filter_free(struct call_filter *filter)
{
	calls_auto_free(&filter->calls);
	calls_options_release(&filter->options);
	free(filter);
}
