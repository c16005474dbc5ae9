/*
 * A call is outermost if it lies in no other call that is counted. When it ends, that is not yet
 * known: the begin around it may never get an end, as that of a failed query does not. So it waits
 * in the `user` of that begin, and is dropped or handed outwards once the begin's fate is known.
 */
#include "views/why/why.h"

#include "base/units.h"

#define HELD_CALLS_MAX 32
/* About what a call that is kept among a row's slowest takes. */
#define KEPT_CALL_BYTES 1024

/* Most are dropped, so a few are merely held. Only the others are summed by their keys. */
struct waiting_calls {
	struct call *held[HELD_CALLS_MAX];
	size_t held_count;
	struct why_table *table; /* or NULL */
};

static void table_release(struct why_table *table)
{
	vec_each(row, &table->rows) {
		breakdown_release(&(*row)->parts);
		slow_calls_release(&(*row)->slowest);
	}
	vec_free(&table->rows);
	groups_release(&table->groups);
	slow_calls_release(&table->slowest);
	breakdown_release(&table->all);
}

static void waiting_calls_free(struct waiting_calls *waiting)
{
	while (waiting->held_count)
		call_drop(waiting->held[--waiting->held_count]);
	if (waiting->table)
		table_release(waiting->table);
	free(waiting->table);
	free(waiting);
}

DEFINE_AUTO_PTR(waiting_calls, waiting_calls_free)

/* The key is followed by the pair's index. */
static struct sdt_error *find_row(struct why_table *table, const struct pair *pair, const char *key,
				  size_t size, struct why_row **row)
{
	struct group *group;

	TRY(groups_get(&table->groups, key, size, &table->spent, &group));
	if (unlikely(!group->details)) {
		TRY_ALLOC(*row = arena_alloc(&table->groups.arena, 1, sizeof(**row)));
		**row = (struct why_row){ .pair = pair,
					  .key = group->key,
					  .key_size = group->key_size };
		TRY(vec_push(&table->rows, *row));
		group->details = *row;
		table->spent += sizeof(**row) + 8 * sizeof(struct share);
	}
	*row = group->details;
	return NULL;
}

static struct sdt_error *add_blockers(struct breakdown *sum, const struct breakdown *more)
{
	vec_each(blocker, &more->blockers)
		TRY(breakdown_add_blocker(sum, blocker));
	return NULL;
}

static struct sdt_error *add_call(struct why *why, struct why_table *table, struct call *call)
{
	size_t most = why->options->slowest;
	struct why_row *row;

	call_key(call, &why->key);
	buf_put(&why->key, &call->pair->index, sizeof(call->pair->index));
	TRY(buf_check(&why->key));
	TRY(find_row(table, call->pair, why->key.data, why->key.size, &row));
	row->count++;
	row->failed += call->outcome == CALL_FAILED;
	row->total_ns += call->duration_ns;
	row->max_ns = MAX(row->max_ns, call->duration_ns);
	TRY(breakdown_add(&row->parts, &call->parts));
	TRY(add_blockers(&table->all, &call->parts));
	TRY(slow_calls_offer(&table->slowest, most, call, NULL));
	if (!why->details_rows)
		return NULL;
	table->spent += row->slowest.count < most ? KEPT_CALL_BYTES : 0;
	TRY(add_blockers(&row->parts, &call->parts));
	return slow_calls_offer(&row->slowest, most, call, NULL);
}

static struct sdt_error *add_slowest(const struct why *why, struct slow_calls *sum,
				     const struct slow_calls *more)
{
	vec_each(slow, more)
		TRY(slow_calls_offer(sum, why->options->slowest, slow->call, NULL));
	return NULL;
}

static struct sdt_error *add_table(const struct why *why, struct why_table *sum,
				   const struct why_table *more)
{
	vec_each(each, &more->rows) {
		const struct why_row *from = *each;
		struct why_row *row;

		TRY(find_row(sum, from->pair, from->key, from->key_size, &row));
		row->count += from->count;
		row->failed += from->failed;
		row->total_ns += from->total_ns;
		row->max_ns = MAX(row->max_ns, from->max_ns);
		TRY(breakdown_add(&row->parts, &from->parts));
		TRY(add_blockers(&row->parts, &from->parts));
		TRY(add_slowest(why, &row->slowest, &from->slowest));
	}
	TRY(add_blockers(&sum->all, &more->all));
	return add_slowest(why, &sum->slowest, &more->slowest);
}

static struct sdt_error *waiting_in(struct call *call, struct waiting_calls **waiting)
{
	if (!call->user) {
		TRY_ALLOC(call->user = *waiting = malloc(sizeof(**waiting)));
		(*waiting)->held_count = 0;
		(*waiting)->table = NULL;
	}
	*waiting = call->user;
	return NULL;
}

/* The table for the calls that lie directly in `around`, or for the outermost if that is NULL. */
static struct sdt_error *table_in(struct why *why, struct call *around, struct why_table **table)
{
	struct waiting_calls *waiting;

	*table = &why->table;
	if (!around)
		return NULL;
	TRY(waiting_in(around, &waiting));
	if (!waiting->table)
		TRY_ALLOC(waiting->table = calloc(1, sizeof(*waiting->table)));
	*table = waiting->table;
	return NULL;
}

static struct sdt_error *hold_in(struct why *why, struct call *around, struct call *call)
{
	struct waiting_calls *waiting;
	struct why_table *table;

	TRY(waiting_in(around, &waiting));
	if (waiting->held_count == HELD_CALLS_MAX) {
		TRY(table_in(why, around, &table));
		for (size_t i = 0; i < HELD_CALLS_MAX; i++)
			TRY(add_call(why, table, waiting->held[i]));
		while (waiting->held_count)
			call_drop(waiting->held[--waiting->held_count]);
	}
	call_hold(call);
	waiting->held[waiting->held_count++] = call;
	return NULL;
}

/*
 * A call that is held loses sight of the arguments around it. That is right only if the call around
 * it is sure to be counted once it has an end.
 */
static struct sdt_error *put_in(struct why *why, struct call *around, struct call *call)
{
	struct why_table *table;

	if (around && report_wants(why->options, around) && !why->options->calls.filter)
		return hold_in(why, around, call);
	TRY(table_in(why, around, &table));
	return add_call(why, table, call);
}

static struct sdt_error *hand_outwards(void *context, struct call *call, struct call *heir)
{
	AUTO_PTR(waiting_calls) waiting = TAKE(call->user);
	struct waiting_calls *inherited;
	struct why *why = context;
	struct why_table *table;

	if (!waiting)
		return NULL;
	if (waiting->table && heir) {
		/* The smaller is added to the larger, so that a deep stack costs little. */
		TRY(waiting_in(heir, &inherited));
		table = inherited->table;
		if (!table || table->rows.count < waiting->table->rows.count) {
			inherited->table = waiting->table;
			waiting->table = table;
		}
	}
	if (waiting->table) {
		TRY(table_in(why, heir, &table));
		TRY(add_table(why, table, waiting->table));
	}
	for (size_t i = 0; i < waiting->held_count; i++)
		TRY(put_in(why, heir, waiting->held[i]));
	return NULL;
}

static void discard_waiting(struct call *call)
{
	if (call->user)
		waiting_calls_free(TAKE(call->user));
}

static struct sdt_error *put_call(void *context, struct call *call)
{
	struct why *why = context;

	if (!report_wants(why->options, call))
		return hand_outwards(why, call, call->parent);
	untimed_add(&why->untimed, call);
	if (likely(call_is_timed(call))) {
		discard_waiting(call);
		return put_in(why, call->parent, call);
	}
	if (call->outcome == CALL_NO_END && call->duration_ns)
		TRY(slow_calls_offer(&why->open, why->options->slowest, call, NULL));
	return hand_outwards(why, call, call->parent);
}

struct sdt_error *why_new(struct report_options *options, bool details_rows, struct why **why)
{
	AUTO_PTR(why) fresh = calloc(1, sizeof(*fresh));

	TRY_ALLOC(fresh);
	fresh->options = options;
	fresh->details_rows = details_rows;
	fresh->coverage = (struct coverage){ .since = options->since, .until = options->until };
	options->calls.wants_parts = true;
	options->calls.rules.others = OTHERS_TIMED;
	TRY(calls_new(&options->calls,
		      (struct calls_consumer){ .end = put_call,
					       .unnest = hand_outwards,
					       .discard = discard_waiting,
					       .context = fresh },
		      &fresh->calls));
	*why = TAKE(fresh);
	return NULL;
}

void why_free(struct why *why)
{
	table_release(&why->table);
	slow_calls_release(&why->open);
	if (why->calls)
		calls_free(why->calls);
	if (why->recorded)
		calls_free(why->recorded);
	calls_options_release(&why->recorded_options);
	buf_release(&why->key);
	free(why);
}

/* The recorder kept only the waits in the calls that it knew of: see wait_filter.h. */
static struct sdt_error *compare_with_recorder(struct why *why, const struct trace_event *event)
{
	TRY(calls_put(why->recorded, event));
	why->lacks_waits |= event->type == TRACE_HIT && calls_pair(why->recorded, 0) &&
			    calls_innermost(why->calls, &event->thread) &&
			    !calls_any_open(why->recorded, &event->thread);
	return NULL;
}

static struct sdt_error *put_event(void *context, const struct trace_event *event)
{
	struct why *why = context;

	TRY(coverage_put(&why->coverage, event));
	why->coverage.hits += event->type == TRACE_HIT && event->selection == EVENT_SELECTED;
	if (unlikely(event->type == TRACE_HEADER) && event->header->has_waits &&
	    why->options->calls.rules.count && !why->recorded)
		TRY(calls_new(&why->recorded_options, (struct calls_consumer){ 0 },
			      &why->recorded));
	TRY(calls_put(why->calls, event));
	return why->recorded ? compare_with_recorder(why, event) : NULL;
}

struct trace_sink why_sink(struct why *why)
{
	return (struct trace_sink){ .put = put_event, .context = why };
}

/* Equal totals are ordered by their keys, so that the order of the calls does not matter. */
static int compare_rows(const void *left, const void *right)
{
	const struct why_row *a = *(struct why_row *const *)left;
	const struct why_row *b = *(struct why_row *const *)right;

	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	if (a->key_size != b->key_size)
		return a->key_size < b->key_size ? -1 : 1;
	return memcmp(a->key, b->key, a->key_size);
}

struct sdt_error *why_finish(struct why *why)
{
	const struct key *by = &why->options->calls.by;
	struct why_rows *rows = &why->table.rows;

	TRY(key_check(by, "--by"));
	TRY(calls_finish(why->calls));
	if (rows->count) {
		qsort(rows->items, rows->count, sizeof(*rows->items), compare_rows);
		key_warn_absent(by, groups_present_parts(&why->table.groups, by),
				why->options->calls.notifier);
	}
	if (why->lacks_waits)
		notify(why->options->calls.notifier, NOTICE_WARNING,
		       "the recording kept only the waits inside the pairs that it knew, so other "
		       "waits of these calls count as time on the CPU; record only the probes of "
		       "--latency to keep all");
	return NULL;
}
