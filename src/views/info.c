#include "views/info.h"

void summary_release(struct summary *summary)
{
	vec_each(probe, &summary->probes)
		vec_free(&(*probe)->sites);
	vec_free(&summary->probes);
	vec_free(&summary->sites);
	vec_free(&summary->losses);
	strings_release(&summary->warnings);
	strmap_release(&summary->probes_by_name);
	arena_release(&summary->arena);
}

static struct sdt_error *add_site(struct summary *summary, const struct trace_event *event)
{
	const char *name = event->site->probe;
	struct summary_probe *probe = strmap_get(&summary->probes_by_name, name, strlen(name));

	if (!probe) {
		TRY_ALLOC(probe = arena_alloc(&summary->arena, 1, sizeof(*probe)));
		probe->name = name;
		TRY(vec_push(&summary->probes, probe));
		TRY(strmap_put(&summary->probes_by_name, name, strlen(name), probe));
	}
	TRY(vec_push(&summary->sites,
		     (struct summary_site){ event->site, probe, event->time_ns, 0 }));
	return vec_push(&probe->sites, event->site->id);
}

static struct sdt_error *add_loss(struct summary *summary, struct trace_loss loss)
{
	static const char others[] = "other reasons";

	vec_each(known, &summary->losses) {
		if (known->kind == loss.kind &&
		    (known->reason == others || strcmp(known->reason, loss.reason) == 0)) {
			known->count += loss.count;
			return NULL;
		}
	}
	if (summary->losses.count >= SUMMARY_REASONS_MAX)
		loss.reason = others;
	else
		TRY_ALLOC(loss.reason = arena_strdup(&summary->arena, loss.reason));
	return vec_push(&summary->losses, loss);
}

static struct sdt_error *add_warning(struct summary *summary, const char *text)
{
	summary->warnings_size += strlen(text);
	if (summary->warning_count++ >= SUMMARY_WARNINGS_MAX ||
	    summary->warnings_size > SUMMARY_WARNINGS_SIZE_MAX)
		return NULL;
	TRY_ALLOC(text = arena_strdup(&summary->arena, text));
	return vec_push(&summary->warnings, text);
}

static struct sdt_error *put(void *context, const struct trace_event *event)
{
	struct summary *summary = context;

	summary->last_ns = MAX(summary->last_ns, event->time_ns);
	trace_totals_add(&summary->totals, event);
	switch (event->type) {
	case TRACE_HEADER:
		summary->header = event->header;
		/* A rotated file begins later than its recording. */
		summary->first_ns = event->header->part ? event->time_ns : event->header->start_ns;
		summary->last_ns = summary->first_ns;
		return NULL;
	case TRACE_SITE:
		return add_site(summary, event);
	case TRACE_HIT:
		summary->sites.items[event->hit.site->id].hits++;
		summary->sites.items[event->hit.site->id].probe->hits++;
		return NULL;
	case TRACE_LOST:
		return add_loss(summary, event->loss);
	case TRACE_NOTE:
		return event->note.is_warning ? add_warning(summary, event->note.text) : NULL;
	case TRACE_WAIT:
		summary->waits++;
		return NULL;
	case TRACE_RESTART:
		summary->restarts++;
		return NULL;
	case TRACE_OMITTED:
		summary->omitted_calls += event->omitted.calls;
		summary->slower_than_ns = event->omitted.slower_than_ns;
		return NULL;
	case TRACE_END:
		TRY_ALLOC(summary->end_reason = arena_strdup(&summary->arena, event->end.reason));
		return NULL;
	default:
		return NULL;
	}
}

struct trace_sink summary_sink(struct summary *summary)
{
	return (struct trace_sink){ .put = put, .context = summary };
}
