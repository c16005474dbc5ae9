/* --by and --filter see the arguments of the calls around a call or a hit, after its own. */
#include "calls/tracker.h"

/* A begin, an end and the begins of so many different probes around them. */
#define FILTER_HITS_MAX 8
#define NO_POSITION UINT8_MAX

static const struct trace_event *hit_with_part(const struct key *key, uint8_t part,
					       const struct trace_event *hit,
					       const struct trace_event *end,
					       const struct call *around)
{
	if (key_has_part(key, part, hit))
		return hit;
	if (end && key_has_part(key, part, end))
		return end;
	if (key->positional >> part & 1)
		return hit;
	for (size_t depth = 0; around && depth < SEARCH_DEPTH_MAX; around = around->parent, depth++)
		if (key_has_part(key, part, around->begin))
			return around->begin;
	return hit;
}

static bool encode(const struct key *key, const struct trace_event *hit,
		   const struct trace_event *end, const struct call *around, struct buf *out)
{
	bool is_whole = true;

	out->size = 0;
	for (uint8_t i = 0; i < key->count; i++)
		is_whole &= key_encode_part(key, i, hit_with_part(key, i, hit, end, around), out);
	return is_whole;
}

bool call_key(const struct call *call, struct buf *out)
{
	return encode(call->pair->key, call->begin ? call->begin : call->end, call_own_end(call),
		      call->parent, out);
}

bool hit_key(const struct key *key, const struct trace_event *hit, const struct call *around,
	     struct buf *out)
{
	return encode(key, hit, NULL, around, out);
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

static void add_enclosing(struct filter_scope *scope, const struct call *around)
{
	const struct pair *pairs[FILTER_HITS_MAX];
	uint32_t pair_count = 0;

	scope->ids[0] = scope->count;
	for (size_t depth = 0; around && depth < SEARCH_DEPTH_MAX;
	     around = around->parent, depth++) {
		bool is_new =
			around->begin->hit.site->argument_count && scope->count < FILTER_HITS_MAX;

		for (uint32_t i = 0; i < pair_count; i++)
			is_new &= pairs[i] != around->pair;
		if (is_new) {
			pairs[pair_count++] = around->pair;
			add_hit(scope, around->begin);
		}
	}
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
				     const struct trace_event *end, const struct call *around,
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
				   const struct call *around, bool *selected)
{
	*selected = hit->selection == EVENT_SELECTED;
	if (!around || !calls->options->filter || hit->selection == EVENT_OUT_OF_SCOPE)
		return NULL;
	return test_filter(calls, hit, NULL, around, selected);
}

struct sdt_error *call_select(struct calls *calls, struct call *call)
{
	uint64_t slower_than_ns = calls->options->slower_than_ns;

	if (slower_than_ns && call->duration_ns <= slower_than_ns)
		call->selected = false;
	if (!call->selected || !calls->options->filter)
		return NULL;
	return test_filter(calls, call->begin ? call->begin : call->end,
			   call->begin ? call_own_end(call) : NULL, call->parent, &call->selected);
}
