/*
 * Without --match, each thread has a lane for each kind of pair. An end takes a begin from its
 * lane, and those above that one have missed their ends.
 *
 * With --match, a begin lies in the lane of its value in its process, and in the lane of its value
 * anywhere. Workers of one program tend to use the same ids, so only a process that has begun no
 * such call itself may end another's.
 *
 * A loss can hide begins and ends, and so join two hits that are not partners. Any such false pair
 * overlaps the loss, and a loss is announced at its start: the latest end of one is all to keep.
 */
#include "analyze/calls/pairer.h"

#include "analyze/calls/clues.h"
#include "base/units.h"

/* From so many lanes on, the empty ones are swept away now and then: no event ends a thread. */
#define LANES_UNSWEPT 4096
/* Linux has no more pids than this. */
#define PROCESSES_MAX (1 << 22)

struct process {
	uint64_t serial; /* a new one after exec, and when the pid is used again */
	struct lane *lanes;
};

struct pairer {
	struct pairer_options *options;
	call_handler *handle;
	void *context;
	struct pair_kinds kinds;
	struct begins begins;
	struct intmap processes; /* by pid */
	struct intmap filters;	 /* bound to two sites, by their ids */
	struct buf value;
	uint64_t serials, evicted;
	size_t lanes_after_sweep;
	uint64_t now_ns;
	uint64_t clean_from_ns; /* no hit is known to be lost at or after it */
};

void pairer_options_release(struct pairer_options *options)
{
	pair_rules_release(&options->rules);
	key_release(&options->match);
}

struct sdt_error *pairer_new(struct pairer_options *options, call_handler *handle, void *context,
			     struct pairer **pairer)
{
	TRY_ALLOC(*pairer = calloc(1, sizeof(**pairer)));
	(*pairer)->options = options;
	(*pairer)->handle = handle;
	(*pairer)->context = context;
	(*pairer)->kinds.rules = &options->rules;
	return NULL;
}

void pairer_free(struct pairer *pairer)
{
	size_t position = 0;

	for (void *process; (process = intmap_next(&pairer->processes, &position));)
		free(process);
	position = 0;
	for (void *bound; (bound = intmap_next(&pairer->filters, &position));)
		bound_filter_free(bound);
	intmap_release(&pairer->processes);
	intmap_release(&pairer->filters);
	begins_release(&pairer->begins);
	pair_kinds_release(&pairer->kinds);
	buf_release(&pairer->value);
	free(pairer);
}

/* A name means the begin's argument if it has one, since that comes first. */
static struct sdt_error *bind_filter(struct pairer *pairer, const struct trace_site *begin,
				     const struct trace_site *end, struct bound_filter **bound)
{
	uint64_t ids = (uint64_t)begin->id << 32 | end->id;
	struct argument arguments[2 * ARGS_MAX];
	uint8_t positions[2 * ARGS_MAX];
	struct sdt_error *error;

	*bound = intmap_get(&pairer->filters, ids);
	if (*bound)
		return NULL;
	memcpy(mempcpy(arguments, begin->arguments, begin->argument_count * sizeof(*arguments)),
	       end->arguments, end->argument_count * sizeof(*arguments));
	memcpy(mempcpy(positions, begin->positions, begin->argument_count), end->positions,
	       end->argument_count);
	TRY(filter_bind(pairer->options->filter, arguments, positions,
			(size_t)begin->argument_count + end->argument_count, bound));
	error = intmap_put(&pairer->filters, ids, *bound);
	if (error)
		bound_filter_free(*bound);
	return error;
}

static struct sdt_error *test_filter(struct pairer *pairer, const struct call *call, bool *passes)
{
	const struct trace_event *begin = call->begin;
	struct value values[2 * ARGS_MAX], *next = values;
	struct bound_filter *bound;

	TRY(bind_filter(pairer, begin->hit.site, call->end->hit.site, &bound));
	for (uint8_t i = 0; i < begin->hit.site->argument_count; i++)
		*next++ = begin->hit.values[i];
	for (uint8_t i = 0; i < call->end->hit.site->argument_count; i++)
		*next++ = call->end->hit.values[i];
	*passes = bound_filter_test(bound, &(struct filter_subject){ values, begin->thread.pid,
								     begin->thread.tid, begin->cpu,
								     begin->thread.comm });
	return NULL;
}

static struct sdt_error *give_up(struct pairer *pairer, struct begin *begin)
{
	uint64_t began_ns = begin->event.time_ns;
	struct call call = { begin->role->kind, CALL_NO_END, &begin->event, NULL,
			     began_ns < pairer->clean_from_ns ? 0 : pairer->now_ns - began_ns };
	struct sdt_error *error = begin->selected ? pairer->handle(pairer->context, &call) : NULL;

	begins_remove(&pairer->begins, begin);
	return error;
}

/* For a hit that cannot have a partner. */
static struct sdt_error *leave_alone(struct pairer *pairer, const struct role *role,
				     enum call_outcome outcome, const struct trace_event *hit)
{
	struct call call = { .kind = role->kind, .outcome = outcome };

	*(outcome == CALL_NO_END ? &call.begin : &call.end) = hit;
	return hit->selection == EVENT_SELECTED ? pairer->handle(pairer->context, &call) : NULL;
}

static inline struct sdt_error *join(struct pairer *pairer, const struct role *role,
				     struct begin *begin, const struct trace_event *end)
{
	struct call call = { role->kind, CALL_WHOLE, begin ? &begin->event : NULL, end, 0 };
	bool selected;

	if (!begin || begin->event.time_ns > end->time_ns)
		return leave_alone(pairer, role, CALL_NO_BEGIN, end);
	if (begin->event.time_ns < pairer->clean_from_ns)
		call.outcome = CALL_SPANS_LOSS;
	selected = begin->in_scope;
	if (selected && pairer->options->filter)
		TRY(test_filter(pairer, &call, &selected));
	if (selected)
		TRY(pairer->handle(pairer->context, &call));
	begins_remove(&pairer->begins, begin);
	return NULL;
}

static inline struct sdt_error *open_call(struct pairer *pairer, const struct role *role,
					  const struct trace_event *hit, struct lane *const *lanes)
{
	struct begin *begin;

	TRY(begins_push(&pairer->begins, hit, lanes, &begin));
	begin->role = role;
	begin->in_scope = hit->selection != EVENT_OUT_OF_SCOPE;
	begin->selected = hit->selection == EVENT_SELECTED;
	while (unlikely(pairer->begins.bytes > PAIRER_MEMORY_MAX)) {
		pairer->evicted++;
		TRY(give_up(pairer, pairer->begins.oldest));
	}
	return NULL;
}

static struct sdt_error *get_process(struct pairer *pairer, int32_t pid, struct process **process)
{
	AUTO_FREE struct process *fresh = NULL;

	*process = intmap_get(&pairer->processes, (uint32_t)pid);
	if (*process)
		return NULL;
	if (pairer->processes.count == PROCESSES_MAX)
		return error_new(ERROR_LIMIT, "the trace has over %d processes at once",
				 PROCESSES_MAX);
	TRY_ALLOC(fresh = calloc(1, sizeof(*fresh)));
	fresh->serial = ++pairer->serials;
	TRY(intmap_put(&pairer->processes, (uint32_t)pid, fresh));
	*process = TAKE(fresh);
	return NULL;
}

static struct sdt_error *forget_process(struct pairer *pairer, int32_t pid)
{
	AUTO_FREE struct process *process = intmap_remove(&pairer->processes, (uint32_t)pid);

	while (process && process->lanes) {
		struct lane *lane = process->lanes;

		while (lane->top)
			TRY(give_up(pairer, lane->top));
		process->lanes = lane->next;
		begins_remove_lane(&pairer->begins, lane);
	}
	return NULL;
}

static void sweep(struct pairer *pairer)
{
	size_t position = 0;

	for (struct process *process; (process = intmap_next(&pairer->processes, &position));) {
		for (struct lane **link = &process->lanes, *lane; (lane = *link);) {
			if (lane->top) {
				link = &lane->next;
				continue;
			}
			*link = lane->next;
			begins_remove_lane(&pairer->begins, lane);
		}
	}
	pairer->lanes_after_sweep = pairer->begins.lanes.count;
}

/* A lane that lasts until its process ends, or a sweep. */
static inline struct sdt_error *get_lasting_lane(struct pairer *pairer, uint64_t key, int32_t pid,
						 struct lane **lane)
{
	struct process *process;

	*lane = begins_find_lane(&pairer->begins, key);
	if (likely(*lane))
		return NULL;
	TRY(get_process(pairer, pid, &process));
	TRY(begins_add_lane(&pairer->begins, key, lane));
	(*lane)->lasting = true;
	(*lane)->next = process->lanes;
	process->lanes = *lane;
	return NULL;
}

static bool is_other_process(const struct trace_thread *left, const struct trace_thread *right)
{
	return left->pid != right->pid && left->pid >= 0 && right->pid >= 0;
}

static struct sdt_error *pair_in_thread(struct pairer *pairer, const struct role *role,
					const struct trace_event *hit)
{
	uint64_t key = (uint64_t)role->kind->index << 32 | (uint32_t)hit->thread.tid;
	struct lane *lane;

	if (hit->thread.tid < 0)
		return leave_alone(pairer, role, role->ends ? CALL_NO_BEGIN : CALL_NO_END, hit);
	if (unlikely(pairer->begins.lanes.count >
		     LANES_UNSWEPT + 2 * pairer->lanes_after_sweep + pairer->processes.capacity))
		sweep(pairer);
	TRY(get_lasting_lane(pairer, key, hit->thread.pid, &lane));
	while (lane->top && is_other_process(&lane->top->event.thread, &hit->thread))
		TRY(give_up(pairer, lane->top));
	if (role->ends) {
		struct begin *begin = lane->top;

		if (begin)
			begin = clues_find_begin(begin, role, hit,
						 begin->event.time_ns < pairer->clean_from_ns);
		while (begin && lane->top != begin)
			TRY(give_up(pairer, lane->top));
		TRY(join(pairer, role, begin, hit));
	}
	return role->begins ? open_call(pairer, role, hit, (struct lane *[]){ lane, NULL }) : NULL;
}

/* Lanes of values go by a seeded hash of 64 bits. Serial 0 stands for any process. */
static uint64_t lane_key(const struct role *role, uint64_t serial, uint64_t value)
{
	return hash_bytes((uint64_t[]){ role->kind->index, serial, value }, 3 * sizeof(uint64_t));
}

static struct sdt_error *pair_by_value(struct pairer *pairer, const struct role *role,
				       const struct trace_event *hit)
{
	uint64_t value, keys[BEGIN_LANES], has_begun;
	struct lane *lanes[BEGIN_LANES], *mark;
	struct process *process;

	if (!key_encode(&pairer->options->match, hit, NULL, &pairer->value))
		return leave_alone(pairer, role, role->ends ? CALL_NO_BEGIN : CALL_NO_END, hit);
	TRY(buf_check(&pairer->value));
	TRY(get_process(pairer, hit->thread.pid, &process));
	value = hash_bytes(pairer->value.data, pairer->value.size);
	keys[0] = lane_key(role, process->serial, value);
	keys[1] = lane_key(role, 0, value);
	has_begun = lane_key(role, process->serial, 0);
	if (role->ends) {
		const struct lane *lane = begins_find_lane(&pairer->begins, keys[0]);

		if (!lane && !begins_find_lane(&pairer->begins, has_begun))
			lane = begins_find_lane(&pairer->begins, keys[1]);
		TRY(join(pairer, role, lane ? lane->top : NULL, hit));
	}
	if (!role->begins)
		return NULL;
	TRY(get_lasting_lane(pairer, has_begun, hit->thread.pid, &mark));
	for (size_t i = 0; i < BEGIN_LANES; i++) {
		lanes[i] = begins_find_lane(&pairer->begins, keys[i]);
		if (!lanes[i])
			TRY(begins_add_lane(&pairer->begins, keys[i], &lanes[i]));
	}
	return open_call(pairer, role, hit, lanes);
}

static struct sdt_error *put_hit(struct pairer *pairer, const struct trace_event *hit)
{
	uint32_t id = hit->hit.site->id;

	if (unlikely(id >= pairer->kinds.settled))
		TRY(pair_kinds_settle(&pairer->kinds));
	for (const struct role *role = pairer->kinds.sites.items[id].first; role; role = role->next)
		TRY(pairer->options->match.count ? pair_by_value(pairer, role, hit)
						 : pair_in_thread(pairer, role, hit));
	return NULL;
}

static void put_loss(struct pairer *pairer, const struct trace_event *event)
{
	uint64_t until_ns = MAX(event->loss.until_ns, event->time_ns);

	if (event->loss.kind == LOSS_HITS && until_ns >= pairer->clean_from_ns)
		pairer->clean_from_ns = until_ns + (until_ns < UINT64_MAX);
}

struct sdt_error *pairer_put(struct pairer *pairer, const struct trace_event *event)
{
	pairer->now_ns = MAX(pairer->now_ns, event->time_ns);
	switch (event->type) {
	case TRACE_HIT:
		return put_hit(pairer, event);
	case TRACE_SITE:
		TRY(pair_kinds_add_site(&pairer->kinds, event->site));
		return key_bind(&pairer->options->match, event->site);
	case TRACE_LOST:
		put_loss(pairer, event);
		return NULL;
	case TRACE_EXEC:
	case TRACE_EXIT:
		return forget_process(pairer, event->thread.pid);
	default:
		return NULL;
	}
}

bool pairer_uses(const struct pairer *pairer, const struct trace_hit *hit)
{
	return pairer->kinds.sites.items[hit->site->id].first;
}

static const char *lacking_part(const struct key *match, const struct trace_site *site)
{
	for (uint8_t i = 0; i < match->count; i++)
		if (key_source_of(site, match->names[i]) == SOURCE_NONE)
			return match->names[i];
	return NULL;
}

/* A pair that the user named must have the key on both sides; of those found by name, one. */
static struct sdt_error *check_match(const struct pairer *pairer)
{
	const struct key *match = &pairer->options->match;
	size_t count = pairer->kinds.list.count, lacking_count = 0;
	AUTO_FREE const struct trace_site **lacking = calloc(count + 1, sizeof(*lacking));

	TRY(key_check(match, "--match"));
	TRY_ALLOC(lacking);
	vec_each(roles, &pairer->kinds.sites) {
		for (const struct role *role = roles->first; role; role = role->next) {
			if (!lacking[role->kind->index] && lacking_part(match, roles->site)) {
				lacking[role->kind->index] = roles->site;
				lacking_count++;
			}
		}
	}
	for (size_t i = 0; i < count; i++) {
		const char *name = lacking[i] ? lacking_part(match, lacking[i]) : NULL;

		if (name && (pairer->options->rules.count || lacking_count == count))
			return error_hint(error_new(ERROR_USAGE, "--match: %s has no argument '%s'",
						    lacking[i]->probe, name),
					  "give it that name in the spec when you record");
		if (name)
			notify(pairer->options->notifier, NOTICE_WARNING,
			       "--match: %s has no argument '%s', so its hits are unmatched",
			       lacking[i]->probe, name);
	}
	return NULL;
}

struct sdt_error *pairer_finish(struct pairer *pairer)
{
	TRY(pair_kinds_settle(&pairer->kinds));
	TRY(pair_kinds_check(&pairer->kinds));
	TRY(check_match(pairer));
	if (pairer->evicted)
		notify(pairer->options->notifier, NOTICE_WARNING,
		       "begins without an end filled %s, so the oldest %s count as unmatched",
		       format_size(PAIRER_MEMORY_MAX).text, format_count(pairer->evicted).text);
	while (pairer->begins.oldest)
		TRY(give_up(pairer, pairer->begins.oldest));
	return NULL;
}

const struct pair_kind *pairer_kind(const struct pairer *pairer, size_t index)
{
	return index < pairer->kinds.list.count ? pairer->kinds.list.items[index] : NULL;
}
