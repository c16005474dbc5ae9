/*
 * Each source is in the order of time, and all are read only after the time to merge up to was
 * taken. An event that caused another was therefore readable first: a thread's hits keep their
 * order, and come after its fork and before its exit, on whichever CPUs they happened.
 */
#include "record/merge.h"

#include <inttypes.h>
#include <signal.h>

#include "base/units.h"
#include "record/keep/call_filter.h"

/* Between such batches the recorder looks at its signals and limits. */
#define BATCH_ITEMS 2048

struct merge {
	struct merge_options options;
	struct merge_status status;
	struct call_filter *call_filter; /* or NULL */
	bool told_of_trap;
	uint64_t troubles; /* of the task events, when they were last looked at */
	size_t announced;  /* of the armed sites */
	uint32_t next_site_id;
	uint64_t window_ns, window_hits;
	uint64_t gap_since_ns, gap_until_ns;
	uint64_t drop_since_ns; /* the start of the gap, or of the one that it prolongs */
	uint64_t refused[LOSS_SAMPLES + 1]; /* by enum loss_kind */
};

/* What the refused event stands for is told in one loss at the end. */
static void refuse(struct merge *merge, const struct trace_event *event)
{
	if (event->type == TRACE_LOST)
		merge->refused[event->loss.kind] += event->loss.count;
	else if (event->type == TRACE_SAMPLE)
		merge->refused[LOSS_SAMPLES]++;
	else if (event->type != TRACE_SITE)
		merge->refused[event->type == TRACE_HIT ? LOSS_HITS : LOSS_PROCESS_EVENTS]++;
}

static inline struct sdt_error *deliver(void *context, const struct trace_event *event)
{
	struct merge *merge = context;
	struct sdt_error *error =
		merge->status.full ? NULL
				   : merge->options.sink.put(merge->options.sink.context, event);

	if (unlikely(error) && error->kind == ERROR_LIMIT)
		merge->status.full = TAKE(error);
	if (unlikely(merge->status.full)) {
		refuse(merge, event);
	} else if (likely(!error)) {
		trace_totals_add(&merge->status.totals, event);
		merge->status.last_ns = MAX(merge->status.last_ns, event->time_ns);
	}
	return error;
}

static inline struct sdt_error *put(struct merge *merge, const struct trace_event *event)
{
	return unlikely(merge->call_filter) ? call_filter_put(merge->call_filter, event)
					    : deliver(merge, event);
}

/* Only a hit or a wait keeps a time that is earlier than the last. */
static struct sdt_error *put_in_order(struct merge *merge, struct trace_event event)
{
	event.time_ns = MAX(event.time_ns, merge->status.last_ns);
	rules_notice(sites_rules(merge->options.sites), &event);
	return put(merge, &event);
}

static void explain_trap(struct merge *merge, const struct trace_thread *thread)
{
	if (!merge->told_of_trap)
		notify(merge->options.notifier, NOTICE_WARNING,
		       "process %" PRId32
		       " (%s) died of SIGTRAP, perhaps because of a probe: a program that "
		       "copies its own code, as valgrind and helpers for huge pages do, copies the "
		       "breakpoint too; "
		       "attach with -p after it has started",
		       thread->pid, thread->comm);
	merge->told_of_trap = true;
}

static struct sdt_error *put_process_event(void *context, const struct trace_event *event)
{
	struct merge *merge = context;

	if (event->type == TRACE_EXIT && event->exit.kind == EXIT_SIGNAL &&
	    event->exit.number == SIGTRAP && merge->options.engine->type->sets_breakpoints)
		explain_trap(merge, &event->thread);
	return event->time_ns < merge->options.start_ns ? NULL : put_in_order(merge, *event);
}

static struct trace_event loss_event(const struct merge *merge, int32_t cpu, uint64_t since_ns,
				     struct trace_loss loss)
{
	since_ns = MAX(since_ns, merge->status.last_ns);
	loss.until_ns = MAX(loss.until_ns, since_ns);
	return (struct trace_event){ .type = TRACE_LOST,
				     .cpu = cpu,
				     .time_ns = since_ns,
				     .thread = NO_THREAD,
				     .loss = loss };
}

static struct sdt_error *put_loss(struct merge *merge, int32_t cpu, uint64_t since_ns,
				  struct trace_loss loss)
{
	return put_in_order(merge, loss_event(merge, cpu, since_ns, loss));
}

static uint64_t next_site_time(const struct merge *merge)
{
	if (merge->announced == sites_count(merge->options.sites))
		return UINT64_MAX;
	return sites_all(merge->options.sites)[merge->announced]->armed_ns;
}

static struct sdt_error *announce(struct merge *merge, struct shown_site *site, uint64_t time_ns)
{
	struct declared_pairs *pairs = merge->options.pairs;

	if (site->is_hidden)
		return NULL;
	site->trace.id = merge->next_site_id++;
	for (const struct trace_pair *pair;
	     pairs && (pair = declared_pairs_next(pairs, &site->trace));)
		TRY(put_in_order(merge, (struct trace_event){ TRACE_PAIR, -1, time_ns, NO_THREAD,
							      .pair = pair }));
	return put_in_order(merge, (struct trace_event){ .type = TRACE_SITE,
							 .cpu = -1,
							 .time_ns = time_ns,
							 .thread = NO_THREAD,
							 .site = &site->trace });
}

static struct sdt_error *announce_next(struct merge *merge, uint64_t time_ns)
{
	const struct armed_site *site = sites_all(merge->options.sites)[merge->announced++];

	site->shown->trace.late = site->trace.late;
	return announce(merge, site->shown, time_ns);
}

static struct sdt_error *announce_until(struct merge *merge, uint64_t until_ns)
{
	for (uint64_t time_ns;
	     (time_ns = next_site_time(merge)) <= until_ns && time_ns < UINT64_MAX;)
		TRY(announce_next(merge, time_ns));
	return NULL;
}

struct sdt_error *merge_announce(struct merge *merge)
{
	TRY(announce_until(merge, merge->options.start_ns));
	vec_each(site, &merge->options.state->sites)
		TRY(announce(merge, site->shown, merge->options.start_ns));
	return NULL;
}

/* Sets the values to NULL if the hit is not for the trace. */
static inline struct sdt_error *show_hit(struct merge *merge, const struct shown_site *site,
					 struct trace_event *hit)
{
	if (site->rules)
		TRY(rules_apply(sites_rules(merge->options.sites), site, hit));
	if (!hit->hit.values || hit_passes(site->filter, hit))
		return NULL;
	if (site->is_filtered_by_call && merge->call_filter)
		hit->selection = EVENT_FILTERED_OUT;
	else
		hit->hit.values = NULL;
	return NULL;
}

static struct sdt_error *put_state(struct merge *merge)
{
	struct state_event *state = state_take(merge->options.state);

	if (state && state->site)
		TRY(show_hit(merge, state->site, &state->event));
	return state && (!state->site || state->event.hit.values) ? put(merge, &state->event)
								  : NULL;
}

static inline bool stands_for_hits(const struct engine_item *item)
{
	return item->kind == ITEM_HIT || (item->kind == ITEM_LOSS && item->loss.kind == LOSS_HITS);
}

static inline void count_rate(struct merge *merge, const struct engine_item *item)
{
	uint64_t since_ns = MAX(item->time_ns, merge->options.start_ns);
	bool is_hit = item->kind == ITEM_HIT;
	uint64_t seconds = is_hit ? 0 : (MAX(item->loss.until_ns, since_ns) - since_ns) / NS_PER_S;

	if (item->time_ns >= merge->window_ns + NS_PER_S) {
		merge->window_ns = item->time_ns;
		merge->window_hits = 0;
	}
	merge->window_hits += is_hit ? 1 : item->loss.count / (seconds + 1);
	merge->status.too_fast |= merge->window_hits > merge->options.max_rate;
}

/* Of a hit or a sample. */
static struct sdt_error *put_with_stack(struct merge *merge, struct trace_event event)
{
	struct trace_stack stack = { NULL, 0, "the mappings of that moment were lost" };
	struct stack_sample sample = { 0 };

	if (!merge->options.engine->type->stack(merge->options.engine, &sample))
		return put(merge, &event);
	if (processes_know_mappings(merge->options.target->processes, event.time_ns))
		TRY(unwinder_walk(merge->options.target->unwinder, event.thread.pid, &sample,
				  &stack));
	runtimes_take_stack(&merge->options.target->runtimes, &sample, &stack);
	*(event.type == TRACE_HIT ? &event.hit.stack : &event.sample.stack) = &stack;
	return put(merge, &event);
}

static inline struct sdt_error *put_hit(struct merge *merge, const struct engine_item *item)
{
	struct armed_site *site = item->site;
	struct trace_event event;

	if (unlikely(site->outdated_ns) && item->time_ns >= site->outdated_ns)
		return put_loss(
			merge, item->cpu, item->time_ns,
			(struct trace_loss){ LOSS_HITS, 1, 0, "the binary was overwritten" });
	while (unlikely(site->trace.id >= merge->announced))
		TRY(announce_next(merge, item->time_ns));
	event.type = TRACE_HIT;
	event.cpu = item->cpu;
	event.time_ns = item->time_ns;
	event.hit =
		(struct trace_hit){ &site->shown->trace, item->values, NULL, item->stack_pointer };
	event.selection = EVENT_SELECTED;
	TRY(processes_identify(merge->options.target->processes, item->global_id, &event.thread));
	site->hits++;
	TRY(state_notice_hit(merge->options.state, event.thread.tid));
	if (unlikely(site->has_names))
		TRY(runtimes_take_hit(&merge->options.target->runtimes, site, &event));
	if (unlikely(site->is_implied))
		return NULL;
	TRY(show_hit(merge, site->shown, &event));
	if (!event.hit.values)
		return NULL;
	merge->status.nameless += event.thread.pid < 0;
	return merge->options.target->unwinder && !merge->status.full ? put_with_stack(merge, event)
								      : put(merge, &event);
}

/* The kernel may still pass on the hits of a process that has changed its cgroup. */
static struct sdt_error *is_of_target(struct merge *merge, const struct engine_item *item,
				      bool *is_wanted)
{
	enum membership membership = MEMBER;

	if (item->kind != ITEM_LOSS)
		TRY(processes_membership(merge->options.target->processes, item->global_id,
					 &membership));
	merge->status.unplaced += item->kind == ITEM_HIT && membership == MEMBERSHIP_UNKNOWN;
	*is_wanted = membership == MEMBER;
	return NULL;
}

/* A thread goes on to wait for a moment after its exit event. */
static struct sdt_error *put_wait(struct merge *merge, const struct engine_item *item)
{
	const struct processes *processes = merge->options.target->processes;
	struct trace_event event = { TRACE_WAIT, item->cpu, item->time_ns, .wait = item->wait };

	if (!processes_find(processes, item->global_id, &event.thread))
		return NULL;
	processes_find(processes, item->waker_global_id, &event.wait.waker);
	return put(merge, &event);
}

/* A thread without any id is outside sdt's PID namespace, or its start was lost. */
static struct sdt_error *put_sample(struct merge *merge, const struct engine_item *item)
{
	struct trace_event event = { TRACE_SAMPLE, item->cpu, item->time_ns,
				     .sample = item->sample };

	TRY(processes_identify(merge->options.target->processes, item->global_id, &event.thread));
	return event.thread.tid < 0 ? NULL : put_with_stack(merge, event);
}

static struct sdt_error *merge_items(struct merge *merge, uint64_t until_ns, uint32_t *budget)
{
	struct engine *engine = merge->options.engine;

	for (const struct engine_item *item; *budget; --*budget) {
		bool is_wanted = true;

		TRY(engine->type->next(engine, until_ns, &item));
		if (!item)
			break;
		if (merge->options.target->cgroup)
			TRY(is_of_target(merge, item, &is_wanted));
		if (!is_wanted)
			continue;
		if (merge->options.max_rate && stands_for_hits(item)) {
			if (item->kind == ITEM_HIT && item->time_ns > merge->drop_since_ns &&
			    item->time_ns < merge->gap_until_ns)
				continue;
			count_rate(merge, item);
		}
		if (likely(item->kind == ITEM_HIT))
			TRY(put_hit(merge, item));
		else if (item->kind == ITEM_SAMPLE)
			TRY(put_sample(merge, item));
		else if (item->kind == ITEM_WAIT)
			TRY(put_wait(merge, item));
		else
			TRY(put_loss(merge, item->cpu, item->time_ns, item->loss));
	}
	return NULL;
}

void merge_set_gap(struct merge *merge, uint64_t since_ns, uint64_t until_ns)
{
	if (since_ns != merge->gap_until_ns)
		merge->drop_since_ns = since_ns;
	merge->gap_since_ns = since_ns;
	merge->gap_until_ns = until_ns;
	merge->status.gap_is_ahead = true;
}

static struct sdt_error *put_gap(struct merge *merge)
{
	merge->status.gap_is_ahead = merge->status.too_fast = false;
	merge->window_ns = merge->window_hits = 0;
	return put_loss(merge, -1, merge->gap_since_ns,
			(struct trace_loss){ LOSS_HITS, 0, merge->gap_until_ns, LOSS_PAUSED });
}

static struct sdt_error *merge_task_event(struct merge *merge, const struct task_event *event)
{
	bool is_loss = event->type == TASK_LOST;

	if (is_loss)
		TRY(put_loss(merge, event->cpu, event->time_ns,
			     (struct trace_loss){ LOSS_PROCESS_EVENTS, event->lost, 0,
						  LOSS_BUFFER_FULL }));
	TRY(processes_apply(merge->options.target->processes, event));
	task_events_pop(merge->options.target->sources.tasks, PASS_MERGE);
	/* The note of a loss may come long after it, and a full buffer is the first sign. */
	if (!is_loss && merge->troubles != merge->options.target->sources.tasks->troubles)
		processes_lose_mappings(merge->options.target->processes);
	merge->troubles = merge->options.target->sources.tasks->troubles;
	return NULL;
}

/* Merges the engine's items before the next event of any other source, and then that event. */
static struct sdt_error *merge_step(struct merge *merge, uint64_t until_ns, uint32_t *budget,
				    bool *arrived)
{
	const struct task_event *task =
		task_events_peek(merge->options.target->sources.tasks, PASS_MERGE, until_ns);
	const struct exit_report *report =
		exits_peek(&merge->options.target->sources.exits, until_ns);
	struct exit_report command = merge->options.target->command_exit;
	uint64_t deadline = processes_deadline(merge->options.target->processes),
		 site = next_site_time(merge);
	uint64_t next = MIN(MIN(deadline, site), until_ns);

	next = MIN(next, state_next_time(merge->options.state));
	next = task ? MIN(next, task->time_ns) : next;
	next = report ? MIN(next, report->time_ns) : next;
	next = command.pid ? MIN(next, command.time_ns) : next;
	next = merge->status.gap_is_ahead ? MIN(next, merge->gap_since_ns) : next;
	TRY(merge_items(merge, next, budget));
	if (!*budget)
		return NULL;
	--*budget;
	if (merge->status.gap_is_ahead && merge->gap_since_ns == next)
		return put_gap(merge);
	if (next < UINT64_MAX && state_next_time(merge->options.state) == next)
		return put_state(merge);
	if (task && task->time_ns == next)
		return merge_task_event(merge, task);
	if (report && report->time_ns == next) {
		merge->options.target->sources.exits.has_next = false;
		return processes_report_exit(merge->options.target->processes, report);
	}
	if (command.pid && command.time_ns == next) {
		merge->options.target->command_exit.pid = 0;
		return processes_report_exit(merge->options.target->processes, &command);
	}
	if (processes_deadline(merge->options.target->processes) <= next)
		return processes_expire(merge->options.target->processes);
	*arrived = next == until_ns;
	return announce_until(merge, next);
}

struct sdt_error *merge_advance(struct merge *merge, uint64_t until_ns, bool *arrived)
{
	TRY(merge->options.engine->type->refill(merge->options.engine));
	*arrived = false;
	for (uint32_t budget = BATCH_ITEMS; budget && !*arrived;)
		TRY(merge_step(merge, until_ns, &budget, arrived));
	return processes_regain_mappings(merge->options.target->processes);
}

static struct sdt_error *put_untold(struct merge *merge, uint32_t cpu, uint64_t stop_ns)
{
	struct task_events *source = merge->options.target->sources.tasks;
	uint64_t tasks = source->type->untold(source, cpu);
	struct engine_item last;

	TRY(merge->options.engine->type->final_loss(merge->options.engine, cpu, &last));
	last.loss.until_ns = stop_ns;
	if (last.loss.count)
		TRY(put_loss(merge, last.cpu, last.time_ns, last.loss));
	if (!tasks)
		return NULL;
	return put_loss(
		merge, (int32_t)cpu, 0,
		(struct trace_loss){ LOSS_PROCESS_EVENTS, tasks, stop_ns, LOSS_BUFFER_FULL });
}

struct sdt_error *merge_finish(struct merge *merge, uint64_t stop_ns)
{
	while (processes_deadline(merge->options.target->processes) != UINT64_MAX)
		TRY(processes_expire(merge->options.target->processes));
	for (uint32_t cpu = 0; cpu < merge->options.engine->cpu_count; cpu++)
		TRY(put_untold(merge, cpu, stop_ns));
	for (enum loss_kind kind = 0; kind < ARRAY_SIZE(merge->refused); kind++) {
		struct trace_loss loss = { kind, merge->refused[kind], stop_ns,
					   "the trace had no more room" };
		struct trace_event event = loss_event(merge, -1, 0, loss);

		if (loss.count)
			TRY(merge->options.sink.put(merge->options.sink.context, &event));
		trace_totals_add(&merge->status.totals, &event);
	}
	merge->status.last_ns = MAX(merge->status.last_ns, stop_ns);
	return NULL;
}

struct sdt_error *merge_new(const struct merge_options *options, struct merge **merge)
{
	TRY_ALLOC(*merge = calloc(1, sizeof(**merge)));
	(*merge)->options = *options;
	(*merge)->status.last_ns = options->start_ns;
	processes_set_sink(options->target->processes,
			   (struct trace_sink){ .put = put_process_event, .context = *merge });
	if (!sites_filter_by_call(options->sites))
		return NULL;
	return call_filter_new(sites_filter_by_call(options->sites), options->header,
			       (struct trace_sink){ .put = deliver, .context = *merge },
			       &(*merge)->call_filter);
}

void merge_free(struct merge *merge)
{
	call_filter_auto_free(&merge->call_filter);
	error_free(merge->status.full);
	free(merge);
}

const struct merge_status *merge_status(const struct merge *merge)
{
	return &merge->status;
}
