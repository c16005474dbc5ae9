#include "views/report/report.h"

#include <math.h>

#include "views/report/outermost.h"

void report_options_release(struct report_options *options)
{
	key_release(&options->hist);
	calls_options_release(&options->calls);
}

/* Makes the tables for all pairs that are known by now. */
static struct sdt_error *add_pairs(struct report *report)
{
	for (const struct pair *pair;
	     (pair = calls_pair(report->calls, report->latencies.count));) {
		struct latencies *latencies;

		TRY(vec_push(&report->latencies, (struct latencies){ .pair = pair }));
		latencies = &report->latencies.items[pair->index];
		if (pair->key->count)
			TRY(groups_get(&report->pair_totals, (const char *)&pair->index,
				       sizeof(pair->index), &report->spent, &latencies->all));
		else
			TRY(groups_get(&latencies->groups, NULL, 0, &report->spent,
				       &latencies->all));
	}
	return NULL;
}

static inline struct sdt_error *tally(struct report *report, struct group *group,
				      const struct call *call)
{
	if (unlikely(call->outcome != CALL_WHOLE)) {
		group->unmatched_begins +=
			call->outcome == CALL_NO_END || call->outcome == CALL_FAILED;
		group->failed += call->outcome == CALL_FAILED;
		group->unmatched_ends += call->outcome == CALL_NO_BEGIN;
		group->spanning_loss += call->outcome == CALL_SPANS_LOSS;
		return NULL;
	}
	group->count++;
	group->guessed += call->guessed;
	group->self_ns += call->self_ns;
	return distribution_add(&group->numbers, (double)call->duration_ns, &report->spent);
}

/* The group of the key that was encoded last. */
static struct sdt_error *find_group(struct report *report, struct groups *groups,
				    struct group **group)
{
	TRY(buf_check(&report->key));
	return groups_get(groups, report->key.data, report->key.size, &report->spent, group);
}

static struct sdt_error *add_parts(struct group *group, const struct call *call)
{
	if (!group->details)
		TRY_ALLOC(group->details = calloc(1, sizeof(struct breakdown)));
	return breakdown_add(group->details, &call->parts);
}

static struct sdt_error *put_call(void *context, struct call *call)
{
	struct report *report = context;
	size_t most = report->options->slowest;
	struct latencies *latencies;
	struct group *group;

	if (!report_wants(report->options, call))
		return outermost_pass_on(call);
	if (unlikely(call->pair->index >= report->latencies.count))
		TRY(add_pairs(report));
	latencies = &report->latencies.items[call->pair->index];
	group = latencies->all;
	TRY(tally(report, group, call));
	if (call->pair->key->count) {
		call_key(call, &report->key);
		TRY(find_group(report, &latencies->groups, &group));
		TRY(tally(report, group, call));
	}
	if (likely(call->outcome == CALL_WHOLE)) {
		TRY(slow_calls_offer(&latencies->slowest, most, call, group));
		if (report->options->parts)
			TRY(add_parts(group, call));
		return outermost_add(call, group);
	}
	if (call->outcome == CALL_NO_END && call->duration_ns)
		TRY(slow_calls_offer(&latencies->open, most, call, group));
	return outermost_pass_on(call);
}

static struct sdt_error *unnest_call(void *context, struct call *call, struct call *heir)
{
	(void)context;
	(void)heir;
	return outermost_pass_on(call);
}

static void discard_call(struct call *call)
{
	free(call->user);
}

const struct key *report_hit_key(const struct report *report)
{
	return report->options->calls.by.count ? &report->options->calls.by : &report->probe_key;
}

static struct sdt_error *count_hit(struct report *report, const struct trace_event *hit,
				   const struct call *around)
{
	struct group **group = &report->count_by_site.items[hit->hit.site->id];

	if (!*group || report->options->calls.by.count) {
		hit_key(report_hit_key(report), hit, around, &report->key);
		TRY(find_group(report, &report->counts, group));
	}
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

static struct sdt_error *add_value(struct report *report, const struct trace_event *hit,
				   const struct call *around)
{
	uint8_t index = hist_index(report, hit->hit.site);
	const struct value *value;
	enum value_type type;
	struct group *group;
	double number;

	if (index == ARGS_MAX)
		return NULL;
	hit_key(report_hit_key(report), hit, around, &report->key);
	TRY(find_group(report, &report->values, &group));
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

static inline struct sdt_error *
put_selected_hit(struct report *report, const struct trace_event *hit, const struct call *around)
{
	report->coverage.hits++;
	if (report->options->counts)
		TRY(count_hit(report, hit, around));
	return report->options->hist.count ? add_value(report, hit, around) : NULL;
}

static struct sdt_error *put_enclosed_hit(void *context, const struct trace_event *hit,
					  struct call *around)
{
	struct report *report = context;
	bool selected;

	TRY(calls_select_hit(report->calls, hit, around, &selected));
	return selected ? put_selected_hit(report, hit, around) : NULL;
}

static bool lacks_part(const struct key *key, const struct trace_site *site)
{
	for (uint8_t i = 0; i < key->count; i++)
		if (key->sources.items[site->id][i] == SOURCE_NONE)
			return true;
	return false;
}

static struct sdt_error *put_site(struct report *report, const struct trace_site *site)
{
	struct report_options *options = report->options;

	TRY(key_bind(&options->hist, site));
	TRY(key_bind(&report->probe_key, site));
	TRY(vec_reserve(&report->count_by_site, (size_t)site->id + 1));
	report->count_by_site.items[site->id] = NULL;
	if (options->hist.count && hist_index(report, site) < ARGS_MAX)
		report->has_numbers = true;
	report->pairs_hits |= lacks_part(&options->calls.by, site);
	return NULL;
}

static struct sdt_error *put_hit(struct report *report, const struct trace_event *hit)
{
	if (hit->selection == EVENT_SELECTED && !(report->pairs_hits && report->sees_enclosing))
		TRY(put_selected_hit(report, hit, NULL));
	return report->pairs_hits ? calls_put(report->calls, hit) : NULL;
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct report *report = context;

	TRY(coverage_put(&report->coverage, event));
	if (likely(event->type == TRACE_HIT))
		return put_hit(report, event);
	TRY(calls_put(report->calls, event));
	return event->type == TRACE_SITE ? put_site(report, event->site) : NULL;
}

struct sdt_error *report_new(struct report_options *options, struct report **report)
{
	AUTO_PTR(report) fresh = calloc(1, sizeof(*fresh));
	struct calls_options *calls = &options->calls;
	struct calls_consumer consumer = { .context = fresh };

	TRY_ALLOC(fresh);
	fresh->options = options;
	fresh->coverage = (struct coverage){ .since = options->since, .until = options->until };
	fresh->pairs_hits = options->latency || calls->filter;
	fresh->sees_enclosing =
		calls->filter || (calls->by.count && (options->counts || options->hist.count));
	if (options->latency)
		consumer = (struct calls_consumer){ .end = put_call,
						    .unnest = unnest_call,
						    .discard = discard_call,
						    .context = fresh };
	if (fresh->sees_enclosing)
		consumer.hit = put_enclosed_hit;
	TRY(key_parse(&fresh->probe_key, "probe"));
	TRY(calls_new(calls, consumer, &fresh->calls));
	*report = TAKE(fresh);
	return NULL;
}

void report_free(struct report *report)
{
	vec_each(latencies, &report->latencies) {
		slow_calls_release(&latencies->slowest);
		slow_calls_release(&latencies->open);
		vec_each(group, &latencies->groups.list) {
			if ((*group)->details)
				breakdown_release((*group)->details);
			free((*group)->details);
		}
		groups_release(&latencies->groups);
	}
	if (report->calls)
		calls_free(report->calls);
	vec_free(&report->latencies);
	vec_free(&report->count_by_site);
	groups_release(&report->counts);
	groups_release(&report->values);
	groups_release(&report->pair_totals);
	key_release(&report->probe_key);
	buf_release(&report->key);
	free(report);
}

struct trace_sink report_sink(struct report *report)
{
	return (struct trace_sink){ .put = put_event, .context = report };
}

/* A name that some probe has may still be in none of the calls or hits that were selected. */
static void warn_of_absent_parts(const struct report *report)
{
	const struct key *by = &report->options->calls.by;
	bool any = report->counts.list.count || report->values.list.count;
	uint8_t present = groups_present_parts(&report->counts, by) |
			  groups_present_parts(&report->values, by);

	vec_each(latencies, &report->latencies) {
		any |= latencies->groups.list.count > 0;
		present |= groups_present_parts(&latencies->groups, by);
	}
	if (any)
		key_warn_absent(by, present, report->options->calls.notifier);
}

struct sdt_error *report_finish(struct report *report)
{
	const struct report_options *options = report->options;

	TRY(key_check(&options->calls.by, "--by"));
	TRY(key_check(&options->hist, "--hist"));
	if (options->hist.count && !report->has_numbers)
		return error_hint(error_new(ERROR_USAGE, "--hist: '%s' is not a numeric argument",
					    options->hist.names[0]),
				  "count its values with --by");
	if (options->latency) {
		TRY(calls_finish(report->calls));
		TRY(add_pairs(report));
	}
	warn_of_absent_parts(report);
	vec_each(latencies, &report->latencies)
		if (latencies->pair->key->count)
			vec_each(group, &latencies->groups.list)
				latencies->all->outermost_ns += (*group)->outermost_ns;
	return NULL;
}

bool report_shows(const struct latencies *latencies)
{
	const struct group *all = latencies->all;

	return latencies->pair->has_rule || all->count || all->unmatched_begins ||
	       all->unmatched_ends || all->spanning_loss;
}

const char *report_emptiness(const struct report *report)
{
	if (report->counts.list.count || report->values.list.count)
		return NULL;
	vec_each(latencies, &report->latencies)
		if (report_shows(latencies))
			return NULL;
	if (!report->coverage.hits)
		return "no hit is selected; 'sdt info' shows what the trace holds";
	return report->options->latency ? NO_CALLS_TEXT
					: "no hit that is selected has the argument of --hist";
}
