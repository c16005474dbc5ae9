/* --by and --filter see the arguments of the calls around a call or a hit, after its own. */
#include "calls/threads.h"

/* A begin, an end and the begins of so many different probes around them. */
#define FILTER_HITS_MAX 8

/* The nearest call of each other pair around a call or a hit, the innermost first. */
struct enclosing {
	struct tracked_call *calls[FILTER_HITS_MAX];
	size_t count;
};

static struct tracked_call *nearest_before(const struct lane *lane, uint64_t id)
{
	struct tracked_call *call = TAILQ_FIRST(&lane->calls);

	/* Of calls that interleave, nobody knows which one is meant. */
	if (lane_is_shared(lane))
		return NULL;
	for (size_t depth = 0; call && depth < SEARCH_DEPTH_MAX;
	     call = TAILQ_NEXT(call, in_lane), depth++)
		if (call->open.call.id < id && !call->open.call.overlaps)
			return call;
	return NULL;
}

static void add_lanes(struct enclosing *found, const struct thread *thread, const struct lane *own,
		      uint64_t id)
{
	size_t first = found->count, at;

	for (const struct lane *lane = thread ? LIST_FIRST(&thread->busy_lanes) : NULL; lane;
	     lane = LIST_NEXT(lane, in_busy)) {
		struct tracked_call *call = lane == own ? NULL : nearest_before(lane, id);

		if (!call)
			continue;
		found->count += found->count < FILTER_HITS_MAX;
		for (at = found->count - 1;
		     at > first && found->calls[at - 1]->open.call.id < call->open.call.id; at--)
			found->calls[at] = found->calls[at - 1];
		found->calls[at] = call;
	}
}

struct tracked_call *call_enclosing(const struct tracked_call *call)
{
	struct enclosing found = { .count = 0 };

	add_lanes(&found, call->thread, call->lane, call->open.call.id);
	return found.count ? found.calls[0] : NULL;
}

/* A request lies around its parts, wherever they run. Nothing lies around one that has moved. */
static void find_around_call(struct enclosing *found, const struct tracked_call *call,
			     const struct call *facts)
{
	found->count = 0;
	if (call->request)
		found->calls[found->count++] = call->request;
	if (call->thread && (!facts->end || facts->end->thread.tid == call->thread->tid))
		add_lanes(found, call->thread, call->lane, facts->id);
}

static void find_around_hit(struct enclosing *found, struct calls *calls,
			    const struct trace_event *hit)
{
	found->count = 0;
	add_lanes(found, thread_find(calls, hit->thread.tid), NULL, UINT64_MAX);
}

static bool lacks_part(const struct key *key, uint8_t part, const struct trace_event *hit,
		       const struct trace_event *end)
{
	return !key_has_part(key, part, hit) && !(end && key_has_part(key, part, end)) &&
	       !(key->positional >> part & 1);
}

static bool needs_enclosing(const struct key *key, const struct trace_event *hit,
			    const struct trace_event *end)
{
	for (uint8_t i = 0; i < key->count; i++)
		if (lacks_part(key, i, hit, end))
			return true;
	return false;
}

static bool encode(const struct key *key, const struct trace_event *hit,
		   const struct trace_event *end, const struct enclosing *around, struct buf *out)
{
	bool is_whole = true;

	out->size = 0;
	for (uint8_t i = 0; i < key->count; i++) {
		const struct trace_event *source = end && !key_has_part(key, i, hit) ? end : hit;

		for (size_t k = around->count; k-- && lacks_part(key, i, hit, end);)
			if (key_has_part(key, i, &around->calls[k]->begin))
				source = &around->calls[k]->begin;
		is_whole &= key_encode_part(key, i, source, out);
	}
	return is_whole;
}

bool calls_key(const struct open_call *open, struct buf *out)
{
	const struct call *call = &open->call;
	const struct trace_event *hit = call->begin ? call->begin : call->end;
	struct enclosing around;

	around.count = 0;
	if (needs_enclosing(call->pair->key, hit, call_own_end(call)))
		find_around_call(&around, tracked(open), call);
	return encode(call->pair->key, hit, call_own_end(call), &around, out);
}

bool calls_hit_key(struct calls *calls, const struct key *key, const struct trace_event *hit,
		   struct buf *out)
{
	struct enclosing around;

	around.count = 0;
	if (needs_enclosing(key, hit, NULL))
		find_around_hit(&around, calls, hit);
	return encode(key, hit, NULL, &around, out);
}

/* The hits whose arguments a filter sees. A name means that of the first hit that has it. */
struct filter_scope {
	const struct trace_event *hits[FILTER_HITS_MAX];
	uint32_t ids[1 +
		     FILTER_HITS_MAX]; /* the number of the hits that are its own, and the sites */
	uint32_t count;
};

static void add_hit(struct filter_scope *scope, const struct trace_event *hit)
{
	scope->hits[scope->count++] = hit;
	scope->ids[scope->count] = hit->hit.site->id;
}

static void add_enclosing(struct filter_scope *scope, const struct enclosing *around)
{
	scope->ids[0] = scope->count;
	for (size_t i = 0; i < around->count && scope->count < FILTER_HITS_MAX; i++)
		if (around->calls[i]->begin.hit.site->argument_count)
			add_hit(scope, &around->calls[i]->begin);
}

/* Of an enclosing call, arg0 or tid would hide what the name means for the hit itself. */
static bool is_inherited(const char *name)
{
	return argument_position((struct word){ name, strlen(name) }) < 0 &&
	       key_fact_named(name) == SOURCE_NONE;
}

static struct sdt_error *bind_filter(struct calls *calls, const struct filter_scope *scope,
				     struct bound_filter **bound)
{
	uint64_t hash = hash_bytes(scope->ids, (1 + scope->count) * sizeof(*scope->ids));
	struct argument arguments[FILTER_HITS_MAX * ARGS_MAX];
	uint8_t positions[FILTER_HITS_MAX * ARGS_MAX];
	struct sdt_error *error;
	size_t count = 0;

	*bound = intmap_get(&calls->filters, hash);
	if (*bound)
		return NULL;
	for (uint32_t k = 0; k < scope->count; k++) {
		const struct trace_site *site = scope->hits[k]->hit.site;
		bool is_own = k < scope->ids[0];

		for (uint8_t i = 0; i < site->argument_count; i++, count++) {
			arguments[count] = site->arguments[i];
			positions[count] = is_own ? site->positions[i] : NO_POSITION;
			if (!is_own && !is_inherited(arguments[count].name))
				arguments[count].name = "";
		}
	}
	TRY(filter_bind(calls->options->filter, arguments, positions, count, bound));
	error = intmap_put(&calls->filters, hash, *bound);
	if (error)
		bound_filter_free(*bound);
	return error;
}

static struct sdt_error *test_filter(struct calls *calls, const struct trace_event *hit,
				     const struct trace_event *end, const struct enclosing *around,
				     bool *passes)
{
	struct value values[FILTER_HITS_MAX * ARGS_MAX], *next = values;
	struct filter_scope scope = { 0 };
	struct bound_filter *bound;

	add_hit(&scope, hit);
	if (end)
		add_hit(&scope, end);
	add_enclosing(&scope, around);
	if (scope.count == 1) {
		*passes = hit->selection == EVENT_SELECTED;
		return NULL;
	}
	TRY(bind_filter(calls, &scope, &bound));
	for (uint32_t k = 0; k < scope.count; k++)
		for (uint8_t i = 0; i < scope.hits[k]->hit.site->argument_count; i++)
			*next++ = scope.hits[k]->hit.values[i];
	*passes = bound_filter_test(bound, &(struct filter_subject){ values, hit->thread.pid,
								     hit->thread.tid, hit->cpu,
								     hit->thread.comm });
	return NULL;
}

struct sdt_error *calls_select_hit(struct calls *calls, const struct trace_event *hit,
				   bool *selected)
{
	struct enclosing around;

	*selected = hit->selection == EVENT_SELECTED;
	if (!calls->options->filter || hit->selection == EVENT_OUT_OF_SCOPE)
		return NULL;
	find_around_hit(&around, calls, hit);
	return test_filter(calls, hit, NULL, &around, selected);
}

struct sdt_error *call_select(struct tracked_call *call, struct call *facts)
{
	const struct calls_options *options = call->owner->options;
	const struct trace_event *hit = facts->begin ? facts->begin : facts->end;
	struct enclosing around;

	facts->selected =
		hit->selection != EVENT_OUT_OF_SCOPE && !call->role->entry->is_ignored &&
		(!options->slower_than_ns || facts->duration_ns > options->slower_than_ns);
	if (!facts->selected || !options->filter)
		return NULL;
	find_around_call(&around, call, facts);
	return test_filter(call->owner, hit, facts->begin ? call_own_end(facts) : NULL, &around,
			   &facts->selected);
}
