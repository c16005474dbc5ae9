#include "sum/sums.h"

#include <math.h>

#include "base/units.h"
#include "sum/paths.h"

/* With `keys_max`, the keys of one sum may also take only so much. */
#define LIVE_MEMORY_MAX (8 * MIB)
/* About what a kept call takes. */
#define KEPT_CALL_BYTES 512

void sums_options_release(struct sums_options *options)
{
	key_release(&options->hist);
	calls_options_release(&options->calls);
}

static size_t *spent_if(struct sums *sums, bool percentiles)
{
	return percentiles ? &sums->sum->tree.spent : NULL;
}

/* Makes the nodes of all pairs that are known by now. */
static struct sdt_error *add_pairs(struct sums *sums)
{
	struct sum *sum = sums->sum;

	for (const struct pair *pair; (pair = calls_pair(sums->calls, sum->pairs.count));) {
		struct node *node = sum->calls;

		TRY(tree_descend(&sum->tree, &node, &(struct name){ NAME_PAIR, .pair = pair }));
		TRY(vec_push(&sum->pairs, node));
	}
	return NULL;
}

/* Past the limit, as many keys again get room for calls that take twice the mean. */
static bool has_room(const struct sums *sums, uint64_t duration_ns)
{
	const struct sum *sum = sums->sum;
	size_t factor = (double)duration_ns * (double)sum->call_count > 2 * sum->total_ns ? 2 : 1;

	return sum->key_count < factor * sums->options->keys_max &&
	       sum->key_bytes < factor * LIVE_MEMORY_MAX;
}

/* Moves *node to its child for the key that was encoded last. */
static struct sdt_error *descend_to_key(struct sums *sums, const struct key *key,
					const struct call *call, struct node **node)
{
	struct name name = { NAME_KEY, (uint32_t)sums->key.size, call ? call->pair : NULL, key,
			     .bytes = sums->key.data };
	struct sum *sum = sums->sum;

	TRY(buf_check(&sums->key));
	if (sums->options->keys_max && name.size && !tree_find(&sum->tree, *node, &name)) {
		if (has_room(sums, call ? call->duration_ns : 0)) {
			sum->key_count++;
			sum->key_bytes += name.size;
		} else {
			name = (struct name){ NAME_REST, .pair = name.pair };
		}
	}
	return tree_descend(&sum->tree, node, &name);
}

static struct sdt_error *find_pair(struct sums *sums, const struct call *call, struct node **pair)
{
	if (unlikely(call->pair->index >= sums->sum->pairs.count))
		TRY(add_pairs(sums));
	*pair = sums->sum->pairs.items[call->pair->index];
	return NULL;
}

static inline struct sdt_error *find_row(struct sums *sums, const struct open_call *open,
					 const struct call *call, struct node **row)
{
	TRY(find_pair(sums, call, row));
	sums->key.size = 0;
	if (call->pair->key->count) {
		calls_key(open, &sums->key);
	} else if ((*row)->first_child) {
		*row = (*row)->first_child;
		return NULL;
	}
	return descend_to_key(sums, call->pair->key, call, row);
}

static struct sdt_error *add_error(struct sums *sums, struct node *node, const struct call *call,
				   struct node *row)
{
	size_t most = node == row ? 0 : 1;

	TRY(tree_descend(
		&sums->sum->tree, &node,
		&(struct name){ NAME_ERROR, call->error->size, .bytes = call->error->bytes }));
	node->figures.hits++;
	return slow_calls_offer(&node->figures.lists[LIST_SLOWEST], most, call, row);
}

/* Keeps the call in the lists of a pair or of a key, if it belongs there. */
static inline struct sdt_error *keep(struct sums *sums, struct node *node, const struct call *call,
				     struct node *row, size_t most)
{
	struct slow_calls *calls =
		&node->figures.lists[call_is_timed(call)	     ? LIST_SLOWEST
				     : call->outcome == CALL_RUNNING ? LIST_RUNNING
								     : LIST_NO_END];

	if (unlikely(call->error))
		TRY(add_error(sums, node, call, row));
	if (!call_is_timed(call) && (call->outcome == CALL_SPANS_LOSS || !call->duration_ns))
		return NULL;
	if (likely(!slow_calls_want(calls, most, call)))
		return NULL;
	sums->sum->tree.spent += calls->count < most ? KEPT_CALL_BYTES : 0;
	return slow_calls_offer(calls, most, call, row);
}

/* For the slowest call of its key so far, which takes the place of the earlier one. */
static struct sdt_error *keep_for_row(struct node *row, const struct call *call, size_t most)
{
	struct slow_calls *calls = &row->parent->figures.lists[LIST_ROWS];

	if (!slow_calls_want(calls, most, call))
		return NULL;
	for (size_t at = 0; at < calls->count; at++) {
		if (calls->items[at].row != row)
			continue;
		if (calls->items[at].call->duration_ns >= call->duration_ns)
			return NULL;
		call_drop(calls->items[at].call);
		memmove(&calls->items[at], &calls->items[at + 1],
			(--calls->count - at) * sizeof(*calls->items));
	}
	return slow_calls_offer(calls, most, call, row);
}

static struct sdt_error *add_blockers(struct sums *sums, struct node *row, const struct call *call)
{
	vec_each(blocker, &call->parts.blockers) {
		struct blocker once = *blocker;

		once.waits = once.new_waits;
		once.ns = once.new_ns;
		if (once.waits)
			TRY(breakdown_add_blocker(&sums->sum->calls->figures.parts, &once));
		if (sums->options->detail == DETAIL_KEYS)
			TRY(breakdown_add_blocker(&row->figures.parts, blocker));
	}
	return NULL;
}

/* The parts of a row add up to its total. So of a call that does not count it has only samples. */
static inline struct sdt_error *add_details(struct sums *sums, struct node *row,
					    const struct call *call, size_t most)
{
	const struct sums_options *options = sums->options;

	TRY(keep(sums, row->parent, call, row, most));
	if (options->detail == DETAIL_KEYS)
		TRY(keep(sums, row, call, row, most));
	if (!options->calls.wants_parts)
		return NULL;
	if (unlikely((double)call->duration_ns >= row->figures.times.most) && call_is_timed(call))
		TRY(keep_for_row(row, call, most));
	TRY(add_blockers(sums, row, call));
	if (call_is_timed(call))
		return figures_add_parts(&row->figures, &call->parts,
					 options->detail != DETAIL_PAIRS);
	return figures_add_parts(&row->figures, &(struct breakdown){ .hot = call->parts.hot },
				 false);
}

/* Beside the tree, only each pair is summed. */
static struct sdt_error *add_to_paths(struct sums *sums, struct open_call *open)
{
	struct sum *sum = sums->sum;
	struct node *pair;

	if (!open->call.selected)
		return paths_pass_on(&sum->tree, open, open->around, sum->paths);
	TRY(find_pair(sums, &open->call, &pair));
	TRY(figures_add(&pair->figures, &open->call, NULL));
	return call_is_timed(&open->call) ? paths_add(&sum->tree, open, sum->paths, &sums->key)
					  : NULL;
}

static struct sdt_error *add_call(struct sums *sums, struct open_call *open)
{
	const struct sums_options *options = sums->options;
	const struct call *call = &open->call;
	struct sum *sum = sums->sum;
	struct node *row;

	TRY(find_row(sums, open, call, &row));
	if (unlikely(call->outcome == CALL_RUNNING)) {
		row->mark = MAX(row->mark, call->duration_ns);
	} else {
		row->parent->mark |= call_is_timed(call);
		sum->call_count++;
		sum->total_ns += (double)call->duration_ns;
	}
	TRY(figures_add(&row->figures, call, spent_if(sums, options->percentiles)));
	return add_details(sums, row, call, options->slowest);
}

const struct key *sums_hit_key(const struct sums *sums)
{
	return sums->options->calls.by.count ? &sums->options->calls.by : &sums->probe_key;
}

static struct sdt_error *descend_to_hit(struct sums *sums, const struct key *key,
					const struct trace_event *hit, struct node **node)
{
	calls_hit_key(sums->calls, key, hit, &sums->key);
	return descend_to_key(sums, key, NULL, node);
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
	return distribution_add(&node->figures.times, number, spent_if(sums, true));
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
		TRY(add_to_paths(sums, open));
	else if (sums->options->latency && open->call.selected)
		TRY(add_call(sums, open));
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
		TRY(add_pairs(sums));
	}
	key_warn_absent(&options->calls.by, sum_present_parts(sums->sum, &options->calls.by),
			options->calls.notifier);
	return sum_settle(sums->sum);
}

/* Only the calls that may be shown are looked at, which takes longer than to count them. */
static struct sdt_error *add_running(struct sums *sums, struct open_call *open, uint64_t now_ns,
				     size_t *left)
{
	const struct call *kept, *call = &open->call;
	const struct call brief = {
		.pair = call->pair,
		.outcome = CALL_RUNNING,
		.is_enclosed = call->is_enclosed,
		.duration_ns = now_ns - MIN(call->begin->time_ns, now_ns),
	};
	struct sdt_error *error;
	struct node *row;

	TRY(find_row(sums, open, &brief, &row));
	TRY(figures_add(&row->figures, &brief, NULL));
	row->mark = MAX(row->mark, brief.duration_ns);
	if (!*left || (call->is_enclosed && sum_may_be_part(sums->sum, call->pair)))
		return NULL;
	--*left;
	TRY(calls_look_at(open, now_ns, &kept));
	error = add_details(sums, row, kept, SLOWEST_MAX);
	call_drop(kept);
	return error;
}

struct sdt_error *sums_take(struct sums *sums, uint64_t now_ns, size_t most, struct sum **sum)
{
	AUTO_PTR(sum) fresh = NULL;

	for (struct open_call *open = NULL; (open = calls_next_running(sums->calls, open));)
		if (open->call.selected)
			TRY(add_running(sums, open, now_ns, &most));
	TRY(add_pairs(sums));
	TRY(sum_settle(sums->sum));
	TRY(sum_new(&fresh));
	*sum = sums->sum;
	sums->sum = TAKE(fresh);
	TRY(add_pairs(sums));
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
