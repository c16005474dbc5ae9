#include "sum/sums.h"

#include <math.h>

#include "sum/adding.h"
#include "sum/paths.h"

void sums_options_release(struct sums_options *options)
{
	key_release(&options->hist);
	calls_options_release(&options->calls);
}

const struct key *sums_hit_key(const struct sums *sums)
{
	return sums->options->calls.by.count ? &sums->options->calls.by : &sums->probe_key;
}

static struct sdt_error *descend_to_hit(struct sums *sums, const struct key *key,
					const struct trace_event *hit, struct node **node)
{
	calls_hit_key(sums->calls, key, hit, &sums->key);
	return sums_descend_to_key(sums, key, NULL, node);
}

static struct sdt_error *count_hit(struct sums *sums, const struct trace_event *hit)
{
	struct node **node = &sums->count_by_site.items[hit->hit.site->id];

	if (!*node || sums->options->calls.by.count) {
		*node = sums->sum->hits;
		TRY(descend_to_hit(sums, sums_hit_key(sums), hit, node));
	}
	(*node)->figures.hits++;
	return NULL;
}

static struct sdt_error *count_unpaired(struct sums *sums, const struct trace_event *hit)
{
	const char *probe = hit->hit.site->probe;
	struct node *node = sums->sum->hits;

	TRY(tree_descend_text(&sums->sum->tree, &node, probe, strlen(probe)));
	TRY(descend_to_hit(sums, &sums->options->calls.by, hit, &node));
	node->figures.hits++;
	return NULL;
}

/* The index of --hist's argument if the site has it as a number; else ARGS_MAX. */
static uint8_t hist_index(const struct sums *sums, const struct trace_site *site)
{
	uint8_t index = sums->options->hist.sources.items[site->id][0];

	return index < ARGS_MAX && !value_type_is_buffer(site->arguments[index].type) ? index
										      : ARGS_MAX;
}

static struct sdt_error *add_value(struct sums *sums, const struct trace_event *hit)
{
	uint8_t index = hist_index(sums, hit->hit.site);
	struct node *node = sums->sum->values;
	const struct value *value;
	enum value_type type;
	double number;

	if (index == ARGS_MAX)
		return NULL;
	TRY(descend_to_hit(sums, sums_hit_key(sums), hit, &node));
	node->figures.hits++;
	value = &hit->hit.values[index];
	type = hit->hit.site->arguments[index].type;
	number = value_type_is_float(type)    ? value->f
		 : value_type_is_signed(type) ? (double)value->s
					      : (double)value->u;
	if (value->state != VALUE_PRESENT || !isfinite(number))
		return NULL;
	return distribution_add(&node->figures.times, number, &sums->sum->tree.spent);
}

static inline struct sdt_error *add_hit(struct sums *sums, const struct trace_event *hit)
{
	const struct sums_options *options = sums->options;

	sums->coverage.hits++;
	if (options->counts)
		TRY(count_hit(sums, hit));
	if (options->unpaired && calls_use_of(sums->calls, &hit->hit) == HIT_UNUSED)
		TRY(count_unpaired(sums, hit));
	return options->hist.count ? add_value(sums, hit) : NULL;
}

static struct sdt_error *add_lone_sample(struct sums *sums, const struct trace_event *sample)
{
	struct trace_thread thread = { sample->thread.pid, sample->thread.tid, "" };
	struct node *node = sums->sum->threads;
	struct hot hot = { .samples = 1 };

	memcpy(thread.comm, sample->thread.comm, strlen(sample->thread.comm));
	TRY(calls_hot_function(sums->calls, sample, &hot.function));
	TRY(tree_descend(&sums->sum->tree, &node,
			 &(struct name){ NAME_THREAD, sizeof(thread), .bytes = (char *)&thread }));
	node->figures.hits++;
	return breakdown_add_hot(&node->figures.parts, &hot);
}

static struct sdt_error *on_event(void *context, const struct trace_event *event,
				  struct open_call *around)
{
	struct sums *sums = context;
	const struct calls_consumer *also = &sums->options->also;
	bool selected = false;

	if (event->type == TRACE_HIT && sums->sees_enclosing)
		TRY(calls_select_hit(sums->calls, event, &selected));
	if (selected)
		TRY(add_hit(sums, event));
	if (event->type == TRACE_SAMPLE && !around && event->selection == EVENT_SELECTED)
		TRY(add_lone_sample(sums, event));
	return also->event ? also->event(also->context, event, around) : NULL;
}

static struct sdt_error *on_begin(void *context, struct open_call *open,
				  const struct trace_event *hit)
{
	const struct calls_consumer *also = &((struct sums *)context)->options->also;

	return also->begin(also->context, open, hit);
}

static struct sdt_error *on_end(void *context, struct open_call *open)
{
	struct sums *sums = context;
	const struct calls_consumer *also = &sums->options->also;

	if (sums->options->paths)
		TRY(sums_add_to_paths(sums, open));
	else if (sums->options->latency && open->call.selected)
		TRY(sums_add_call(sums, open));
	return also->end ? also->end(also->context, open) : NULL;
}

static struct sdt_error *on_pass_on(void *context, struct open_call *open, struct open_call *heir)
{
	struct sums *sums = context;
	const struct calls_consumer *also = &sums->options->also;

	return also->pass_on ? also->pass_on(also->context, open, heir)
			     : paths_pass_on(&sums->sum->tree, open, heir, sums->sum->paths);
}

static struct sdt_error *add_site(struct sums *sums, const struct trace_site *site)
{
	struct sums_options *options = sums->options;

	TRY(key_bind(&options->hist, site));
	TRY(key_bind(&sums->probe_key, site));
	TRY(vec_reserve(&sums->count_by_site, (size_t)site->id + 1));
	sums->count_by_site.items[site->id] = NULL;
	sums->has_numbers |= options->hist.count && hist_index(sums, site) < ARGS_MAX;
	for (uint8_t i = 0; i < options->calls.by.count; i++)
		sums->pairs_hits |= sums->sees_enclosing &&
				    options->calls.by.sources.items[site->id][i] == SOURCE_NONE;
	return NULL;
}

static NOINLINE struct sdt_error *put_other(struct sums *sums, const struct trace_event *event)
{
	TRY(coverage_put(&sums->coverage, event));
	TRY(calls_put(sums->calls, event));
	return event->type == TRACE_SITE ? add_site(sums, event->site) : NULL;
}

struct sdt_error *sums_put(void *context, const struct trace_event *event)
{
	struct sums *sums = context;

	if (unlikely(event->type != TRACE_HIT))
		return put_other(sums, event);
	TRY(coverage_put(&sums->coverage, event));
	if (event->selection == EVENT_SELECTED && !(sums->pairs_hits && sums->sees_enclosing))
		TRY(add_hit(sums, event));
	return sums->pairs_hits ? calls_put(sums->calls, event) : NULL;
}

struct sdt_error *sums_new(struct sums_options *options, struct sums **sums)
{
	AUTO_PTR(sums) fresh = calloc(1, sizeof(*fresh));
	struct calls_options *calls = &options->calls;
	struct calls_consumer consumer = { .begin = options->also.begin ? on_begin : NULL,
					   .end = on_end,
					   .pass_on = on_pass_on,
					   .event = on_event,
					   .discard = options->also.discard,
					   .context = fresh };

	TRY_ALLOC(fresh);
	fresh->options = options;
	fresh->coverage = (struct coverage){ .since = options->since, .until = options->until };
	fresh->pairs_hits = options->latency || options->also.end || calls->filter;
	fresh->sees_enclosing = calls->filter || options->unpaired ||
				(calls->by.count && (options->counts || options->hist.count));
	consumer.only_samples = !fresh->sees_enclosing && !options->also.event;
	TRY(sum_new(&fresh->sum));
	TRY(key_parse(&fresh->probe_key, "probe"));
	TRY(calls_new(calls, consumer, &fresh->calls));
	*sums = TAKE(fresh);
	return NULL;
}

void sums_free(struct sums *sums)
{
	sum_auto_free(&sums->sum);
	calls_auto_free(&sums->calls);
	nodes_release(&sums->count_by_site);
	key_release(&sums->probe_key);
	buf_release(&sums->key);
	free(sums);
}

struct sdt_error *sums_finish(struct sums *sums)
{
	const struct sums_options *options = sums->options;

	TRY(key_check(&options->calls.by, "--by"));
	TRY(key_check(&options->hist, "--hist"));
	if (options->hist.count && !sums->has_numbers)
		return error_hint(error_new(ERROR_USAGE, "--hist: '%s' is not a numeric argument",
					    options->hist.names[0]),
				  "count its values with --by");
	if (options->latency || options->also.end) {
		TRY(calls_finish(sums->calls));
		TRY(sums_add_pairs(sums));
	}
	key_warn_absent(&options->calls.by, sum_present_parts(sums->sum, &options->calls.by),
			options->calls.notifier);
	return sum_settle(sums->sum);
}

struct sdt_error *sums_take(struct sums *sums, uint64_t now_ns, size_t most, struct sum **sum)
{
	AUTO_PTR(sum) fresh = NULL;

	for (struct open_call *open = NULL; (open = calls_next_running(sums->calls, open));)
		if (open->call.selected)
			TRY(sums_add_running(sums, open, now_ns, &most));
	TRY(sums_add_pairs(sums));
	TRY(sum_settle(sums->sum));
	TRY(sum_new(&fresh));
	*sum = sums->sum;
	sums->sum = TAKE(fresh);
	TRY(sums_add_pairs(sums));
	for (size_t i = 0; i < (*sum)->pairs.count; i++)
		sums->sum->pairs.items[i]->mark = (*sum)->pairs.items[i]->mark;
	return NULL;
}

void sums_advise(const struct sums *sums)
{
	const struct pair *pair;

	for (size_t i = 0; (pair = calls_pair(sums->calls, i)); i++) {
		AUTO(buf) advice = { 0 };

		pair_advice(&advice, pair);
		for (const char *line = buf_text(&advice); *line; line += *line == '\n') {
			int size = (int)strcspn(line, "\n");

			notify(sums->options->calls.notifier, NOTICE_WARNING, "%s: %.*s",
			       pair->name, size, line);
			line += size;
		}
	}
}
