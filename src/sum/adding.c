#include "sum/adding.h"

#include "base/units.h"
#include "sum/paths.h"

/* With `keys_max`, the keys of one sum may also take only so much. */
#define LIVE_MEMORY_MAX (8 * MIB)
/* About what a kept call takes. */
#define KEPT_CALL_BYTES 512

struct sdt_error *sums_add_pairs(struct sums *sums)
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

struct sdt_error *sums_descend_to_key(struct sums *sums, const struct key *key,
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
		TRY(sums_add_pairs(sums));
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
	return sums_descend_to_key(sums, call->pair->key, call, row);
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

struct sdt_error *sums_add_to_paths(struct sums *sums, struct open_call *open)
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

struct sdt_error *sums_add_call(struct sums *sums, struct open_call *open)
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
	TRY(figures_add(&row->figures, call, options->percentiles ? &sum->tree.spent : NULL));
	return add_details(sums, row, call, options->slowest);
}

struct sdt_error *sums_add_running(struct sums *sums, struct open_call *open, uint64_t now_ns,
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
