#include "analyze/report/report.h"

#include <math.h>

#include "analyze/calls/hit_copy.h"

void report_options_release(struct report_options *options)
{
	key_release(&options->hist);
	key_release(&options->by);
	pairer_options_release(&options->pairing);
}

static void slow_call_free(struct slow_call *slow)
{
	free(slow->begin_values);
	free(slow->end_values);
	free(slow);
}

DEFINE_AUTO_PTR(slow_call, slow_call_free)

static void slow_calls_release(struct slow_calls *calls)
{
	vec_each(slow, calls)
		slow_call_free(*slow);
	vec_free(calls);
}

static struct sdt_error *keep_slow(struct slow_calls *calls, size_t most, uint64_t duration_ns,
				   const struct group *group, const struct call *call)
{
	AUTO_PTR(slow_call) slow = NULL;
	size_t at = calls->count;

	TRY(vec_reserve(calls, at + 1));
	TRY_ALLOC(slow = calloc(1, sizeof(*slow)));
	TRY_ALLOC(slow->begin_values = malloc(hit_copy_size(&call->begin->hit) + 1));
	hit_copy(&slow->begin, slow->begin_values, call->begin);
	if (call->end) {
		TRY_ALLOC(slow->end_values = malloc(hit_copy_size(&call->end->hit) + 1));
		hit_copy(&slow->end, slow->end_values, call->end);
	}
	slow->duration_ns = duration_ns;
	slow->group = group;
	if (at == most)
		slow_call_free(calls->items[--at]);
	else
		calls->count++;
	for (; at && calls->items[at - 1]->duration_ns < duration_ns; at--)
		calls->items[at] = calls->items[at - 1];
	calls->items[at] = TAKE(slow);
	return NULL;
}

static inline struct sdt_error *keep_if_slow(const struct report *report, struct slow_calls *calls,
					     const struct group *group, const struct call *call)
{
	size_t most = report->options->slowest;
	uint64_t duration_ns = call->end ? call_duration(call) : call->open_ns;

	if (calls->count == most && (!most || duration_ns <= calls->items[most - 1]->duration_ns))
		return NULL;
	return keep_slow(calls, most, duration_ns, group, call);
}

/* Makes the tables for all kinds that the pairer knows by now. */
static struct sdt_error *add_kinds(struct report *report)
{
	for (const struct pair_kind *kind;
	     (kind = pairer_kind(report->pairer, report->latencies.count));) {
		struct latencies *latencies;

		TRY(vec_push(&report->latencies, (struct latencies){ .kind = kind }));
		latencies = &report->latencies.items[kind->index];
		if (report->options->by.count)
			TRY(groups_get(&report->kind_totals, (const char *)&kind->index,
				       sizeof(kind->index), &report->spent, &latencies->all));
		else
			TRY(groups_get(&latencies->groups, NULL, 0, &report->spent,
				       &latencies->all));
	}
	return NULL;
}

static inline struct sdt_error *tally(struct report *report, struct group *group,
				      const struct call *call)
{
	group->unmatched_begins += call->outcome == CALL_NO_END;
	group->unmatched_ends += call->outcome == CALL_NO_BEGIN;
	group->spanning_loss += call->outcome == CALL_SPANS_LOSS;
	if (call->outcome != CALL_WHOLE)
		return NULL;
	group->count++;
	return distribution_add(&group->numbers, (double)call_duration(call), &report->spent);
}

static struct sdt_error *find_group(struct report *report, struct groups *groups,
				    const struct key *key, const struct trace_event *hit,
				    const struct trace_event *other, struct group **group)
{
	key_encode(key, hit, other, &report->key);
	TRY(buf_check(&report->key));
	return groups_get(groups, report->key.data, report->key.size, &report->spent, group);
}

static struct sdt_error *put_call(void *context, const struct call *call)
{
	struct report *report = context;
	struct latencies *latencies;
	struct group *group;

	if (unlikely(call->kind->index >= report->latencies.count))
		TRY(add_kinds(report));
	latencies = &report->latencies.items[call->kind->index];
	group = latencies->all;
	TRY(tally(report, group, call));
	if (report->options->by.count) {
		TRY(find_group(report, &latencies->groups, &report->options->by,
			       call->begin ? call->begin : call->end, call->end, &group));
		TRY(tally(report, group, call));
	}
	if (call->outcome == CALL_WHOLE)
		return keep_if_slow(report, &latencies->slowest, group, call);
	return call->open_ns ? keep_if_slow(report, &latencies->open, group, call) : NULL;
}

const struct key *report_hit_key(const struct report *report)
{
	return report->options->by.count ? &report->options->by : &report->probe_key;
}

static struct sdt_error *count_hit(struct report *report, const struct trace_event *hit)
{
	struct group **group = &report->count_by_site.items[hit->hit.site->id];

	if (!*group || report->options->by.count)
		TRY(find_group(report, &report->counts, report_hit_key(report), hit, NULL, group));
	(*group)->count++;
	return NULL;
}

/* The index of --hist's argument if the site has it as a number; else ARGS_MAX. */
static uint8_t hist_index(const struct report *report, const struct trace_site *site)
{
	uint8_t index = report->options->hist.sources.items[site->id][0];

	return index < ARGS_MAX && !value_type_is_buffer(site->arguments[index].type) ? index
										      : ARGS_MAX;
}

static struct sdt_error *add_value(struct report *report, const struct trace_event *hit)
{
	uint8_t index = hist_index(report, hit->hit.site);
	const struct value *value;
	enum value_type type;
	struct group *group;
	double number;

	if (index == ARGS_MAX)
		return NULL;
	TRY(find_group(report, &report->values, report_hit_key(report), hit, NULL, &group));
	group->count++;
	value = &hit->hit.values[index];
	type = hit->hit.site->arguments[index].type;
	number = value_type_is_float(type)    ? value->f
		 : value_type_is_signed(type) ? (double)value->s
					      : (double)value->u;
	if (value->state != VALUE_PRESENT || !isfinite(number))
		return NULL;
	return distribution_add(&group->numbers, number, &report->spent);
}

static struct sdt_error *put_site(struct report *report, const struct trace_site *site)
{
	TRY(key_bind(&report->options->by, site));
	TRY(key_bind(&report->options->hist, site));
	TRY(key_bind(&report->probe_key, site));
	TRY(vec_reserve(&report->count_by_site, (size_t)site->id + 1));
	report->count_by_site.items[site->id] = NULL;
	if (report->options->hist.count && hist_index(report, site) < ARGS_MAX)
		report->has_numbers = true;
	return NULL;
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct report *report = context;
	const struct report_options *options = report->options;

	report->last_ns = MAX(report->last_ns, event->time_ns);
	if (event->type == TRACE_HIT) {
		if (event->selection == EVENT_SELECTED) {
			report->hits++;
			if (options->counts)
				TRY(count_hit(report, event));
			if (options->hist.count)
				TRY(add_value(report, event));
		}
	} else if (event->type == TRACE_SITE) {
		TRY(put_site(report, event->site));
	} else if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS) {
		report->lost_hits += event->loss.count;
		report->lacks_parts |= !event->loss.count;
	} else if (event->type == TRACE_HEADER) {
		report->header = event->header;
		report->first_ns = event->header->part ? event->time_ns : event->header->start_ns;
		TRY(time_range_between(&options->since, &options->until, event, &report->selected));
	}
	return report->pairer ? pairer_put(report->pairer, event) : NULL;
}

struct sdt_error *report_new(struct report_options *options, struct report **report)
{
	AUTO_PTR(report) fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	fresh->options = options;
	TRY(key_parse(&fresh->probe_key, "probe"));
	if (options->latency)
		TRY(pairer_new(&options->pairing, put_call, fresh, &fresh->pairer));
	*report = TAKE(fresh);
	return NULL;
}

void report_free(struct report *report)
{
	vec_each(latencies, &report->latencies) {
		slow_calls_release(&latencies->slowest);
		slow_calls_release(&latencies->open);
		groups_release(&latencies->groups);
	}
	if (report->pairer)
		pairer_free(report->pairer);
	vec_free(&report->latencies);
	vec_free(&report->count_by_site);
	groups_release(&report->counts);
	groups_release(&report->values);
	groups_release(&report->kind_totals);
	key_release(&report->probe_key);
	buf_release(&report->key);
	free(report);
}

struct trace_sink report_sink(struct report *report)
{
	return (struct trace_sink){ .put = put_event, .context = report };
}

struct sdt_error *report_finish(struct report *report)
{
	const struct report_options *options = report->options;

	TRY(key_check(&options->by, "--by"));
	TRY(key_check(&options->hist, "--hist"));
	if (options->hist.count && !report->has_numbers)
		return error_hint(error_new(ERROR_USAGE, "--hist: '%s' is not a numeric argument",
					    options->hist.names[0]),
				  "count its values with --by");
	if (!report->pairer)
		return NULL;
	TRY(pairer_finish(report->pairer));
	return add_kinds(report);
}

uint64_t report_span_ns(const struct report *report)
{
	uint64_t start_ns = report->header->start_ns;
	uint64_t from = MAX(report->first_ns, start_ns) - start_ns;
	uint64_t to = MAX(report->last_ns, start_ns) - start_ns;

	from = MAX(from, report->selected.since_ns);
	to = MIN(to, report->selected.until_ns);
	return to > from ? to - from : 0;
}

bool report_shows(const struct report *report, const struct latencies *latencies)
{
	const struct group *all = latencies->all;

	return report->options->pairing.rules.count || all->count || all->unmatched_begins ||
	       all->unmatched_ends || all->spanning_loss;
}
