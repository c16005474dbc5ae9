/*
 * The kernel gives a process the breakpoints of a uprobe event if one of its threads has a perf
 * event on it, and then runs the event's programs at each hit. sdt opens two kinds:
 *
 * - The holder, on sdt itself, carries the program. It cannot be inherited: the kernel would detach
 *   the program when the first child ends.
 * - An armer, on each thread of the target, carries nothing. New threads and children inherit it.
 *   A thread that enters the cgroup, or that has lost its armers, gets new ones a moment later.
 *
 * On a kernel that cannot do so, one armer serves the whole machine. In both cases the program
 * records only the members.
 */
#include "engine/bpf/arming.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/units.h"
#include "kernel/event_format.h"

#define ARMING_ROUNDS 50
#define SLOW_RELEASE_NS (100 * NS_PER_MS)
#define REPAIR_PAUSE_NS NS_PER_S
/* So many threads may come and go before their descriptors are worth a renewal. */
#define LATER_THREADS_MIN 16
/* Among an event's descriptors. */
#define FIRST_ARMER 2

struct sdt_error *arming_set_target(struct arming *arming, const struct engine_target *target,
				    struct family *family)
{
	bool has_members = target->roots->count || target->cgroup;

	arming->members = (struct members){ .target = *target, .shared = arming->program->shared };
	arming->is_for_all = !has_members || !perf_can_inherit();
	arming->program->shared->armer_mark = clock_ns(CLOCK_MONOTONIC) << 22 ^ (uint64_t)getpid();
	if (has_members)
		TRY(program_follow_members(arming->program, target->cgroup));
	return members_find(&arming->members, arming->options->notifier, family);
}

struct sdt_error *arming_find_event(struct arming *arming, const struct site_binding *binding,
				    const struct wanted_site *site, uint32_t *index)
{
	AUTO(format) format = { 0 };

	for (*index = (uint32_t)arming->events.count; *index > 0;)
		if (strcmp(arming->events.items[--*index].name, binding->event) == 0)
			return NULL;
	*index = (uint32_t)arming->events.count;
	if (*index == EVENTS_MAX)
		return error_hint(error_new(ERROR_LIMIT,
					    "the BPF engine arms at most %d kernel events",
					    EVENTS_MAX),
				  "select probes in fewer binaries, or give --engine tracefs");
	TRY(format_read(arming->tracefs, binding->group, binding->event, &format));
	return vec_push(&arming->events,
			(struct perf_armed_event){ binding->event, site->probe, .id = format.id,
						   .binary = site->binary->fd });
}

static struct sdt_error *explain_refusal(const struct perf_armed_event *event, int errnum)
{
	struct sdt_error *error = error_system(errnum, "cannot arm %s", event->probe);

	if (errnum == EINVAL)
		return error_hint(error, "a BPF tracer may be attached there without the "
					 "semaphore; 'dmesg' has the kernel's reason");
	if (errnum == EINTR)
		return error_hint(error,
				  "another tracer has enabled sdt's own event; run sdt again");
	return error;
}

static struct sdt_error *keep(struct perf_armed_event *event, int descriptor)
{
	struct sdt_error *error = vec_push(&event->descriptors, descriptor);

	if (error)
		perf_close_all(&descriptor, 1);
	return error;
}

static struct sdt_error *attach_program(struct arming *arming, const struct perf_request *holder)
{
	struct perf_armed_event *event = &arming->events.items[holder->event];
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = holder->event);
	int link = bpf_link_create(arming->program->hit_program, holder->result, BPF_PERF_EVENT,
				   &options);

	if (link < 0)
		return error_system(errno, "cannot attach the BPF program to %s", event->probe);
	return keep(event, link);
}

static struct sdt_error *take_result(struct arming *arming, const struct perf_request *request)
{
	struct perf_armed_event *event = &arming->events.items[request->event];

	if (request->result < 0) /* a thread may have ended meanwhile */
		return request->result == -ESRCH ? NULL : explain_refusal(event, -request->result);
	if (request->scope == SCOPE_APPLY)
		return NULL;
	TRY(keep(event, request->result));
	return request->scope == SCOPE_SDT ? attach_program(arming, request) : NULL;
}

/* After a failure too, the events own all that was opened. */
static struct sdt_error *open_batch(struct arming *arming, struct perf_batch *batch)
{
	struct sdt_error *error = NULL;

	TRY(perf_batch_open(batch, arming->latch, arming->program->shared->armer_mark));
	vec_each(request, batch)
		error = error_first(error, take_result(arming, request));
	return error;
}

/* Asks for the same events as in `model`, in another scope. */
static struct sdt_error *add_requests(struct perf_batch *batch, const struct perf_batch *model,
				      enum perf_scope scope, int32_t tid)
{
	vec_each(request, model)
		TRY(vec_push(batch, (struct perf_request){ scope, tid, request->id,
							   .event = request->event }));
	return NULL;
}

/* The requests for the holders of those among some events that are armed, or that are not. */
static struct sdt_error *list_events(const struct arming *arming, size_t first, size_t count,
				     bool armed, struct perf_batch *holders)
{
	for (uint32_t i = (uint32_t)first; i < first + count; i++)
		if ((arming->events.items[i].descriptors.count > 0) == armed)
			TRY(vec_push(holders, (struct perf_request){
						      SCOPE_SDT, .id = arming->events.items[i].id,
						      .event = i }));
	return NULL;
}

static uint32_t count_open_events(const struct arming *arming)
{
	uint32_t count = 0;

	vec_each(event, &arming->events)
		count += event->descriptors.count > 0;
	return count;
}

/* A quarter of the descriptors are left for all else. */
static struct sdt_error *check_descriptors(const struct arming *arming, size_t more)
{
	vec_each(event, &arming->events)
		more += event->descriptors.count;
	if (more <= (size_t)getdtablesize() / 4 * 3)
		return NULL;
	return error_hint(error_system(EMFILE, "arming the target alone needs %zu file descriptors",
				       more / 3 * 4 + 4),
			  "raise 'ulimit -n', or give --engine tracefs, which also slows every "
			  "other process that runs the binary");
}

static struct sdt_error *arm_threads(struct arming *arming, const struct perf_batch *holders,
				     const struct family *threads)
{
	AUTO(perf_batch) batch = { 0 };

	if (!threads->count)
		return NULL;
	vec_each(thread, threads)
		TRY(add_requests(&batch, holders, SCOPE_THREAD, thread->tid));
	TRY(add_requests(&batch, holders, SCOPE_APPLY, 0));
	TRY(check_descriptors(arming, batch.count));
	TRY(open_batch(arming, &batch));
	members_set_armed(&arming->members, threads);
	return NULL;
}

/*
 * A thread whose fork was under way when its parent was armed lacks the new armers, and the next
 * round finds it. One that comes later still is unsettled.
 */
static struct sdt_error *arm_members(struct arming *arming, const struct perf_batch *holders)
{
	struct shared_state *shared = arming->program->shared;
	AUTO(family) unarmed = { 0 };

	__atomic_store_n(&shared->planned_armers, count_open_events(arming), __ATOMIC_SEQ_CST);
	memset(shared->armed, 0, sizeof(shared->armed));
	arming->first_threads = 0;
	for (int round = 0; round < ARMING_ROUNDS && (!round || unarmed.count); round++) {
		TRY(members_list_unarmed(&arming->members, &unarmed));
		TRY(arm_threads(arming, holders, &unarmed));
		arming->first_threads += unarmed.count;
	}
	__atomic_store_n(&shared->expected_armers, shared->planned_armers, __ATOMIC_SEQ_CST);
	return NULL;
}

static struct sdt_error *place_and_arm(struct arming *arming, const struct ids *pids)
{
	AUTO(perf_batch) holders = { 0 };
	AUTO(family) unarmed = { 0 };

	TRY(members_place(&arming->members, pids, &unarmed));
	if (arming->is_for_all)
		return NULL;
	arming->later_threads += unarmed.count;
	TRY(list_events(arming, 0, arming->events.count, true, &holders));
	return arm_threads(arming, &holders, &unarmed);
}

/*
 * A process stays unsettled until it is armed, so that its children are too. The second look is
 * for a change that came during the first.
 */
static struct sdt_error *settle(struct arming *arming)
{
	AUTO(ids) pids = { 0 };

	TRY(members_take_unsettled(&arming->members, &pids));
	if (!pids.count)
		return NULL;
	TRY(place_and_arm(arming, &pids));
	members_set_settled(&arming->members, &pids);
	return place_and_arm(arming, &pids);
}

struct sdt_error *arming_arm(struct arming *arming, size_t first, size_t count)
{
	const struct shared_state *shared = arming->program->shared;
	uint64_t escapes = shared->escapes;
	AUTO(perf_batch) holders = { 0 };
	AUTO(perf_batch) armers = { 0 };

	TRY(list_events(arming, first, count, false, &holders));
	if (!holders.count)
		return NULL;
	TRY(settle(arming));
	TRY(open_batch(arming, &holders));
	if (arming->is_for_all) {
		TRY(add_requests(&armers, &holders, SCOPE_MACHINE, 0));
		return open_batch(arming, &armers);
	}
	TRY(arm_members(arming, &holders));
	/* A thread that lost its older armers meanwhile has got only the new ones. */
	arming->needs_renewal |= shared->escapes != escapes;
	return NULL;
}

struct release {
	const struct members *members;
	int binary;
};

/*
 * Only a process that starts from the file during those milliseconds can then get breakpoints.
 * Inside a PID namespace, sdt cannot see who else runs it.
 */
static bool wants_machine(const void *context, uint64_t each_ns)
{
	const struct release *release = context;
	bool is_wanted = !release->members->target.global_ids &&
			 each_ns * members_count_processes(release->members) > SLOW_RELEASE_NS &&
			 members_alone_run(release->members, release->binary);

	release->members->shared->armed_all |= is_wanted;
	return is_wanted;
}

/* Closing an event's last descriptor removes its breakpoints, and waits for hits under way. */
void arming_disarm(struct arming *arming, size_t first, size_t count)
{
	struct shared_state *shared = arming->program->shared;

	for (size_t i = first; i < first + count; i++) {
		struct perf_armed_event *event = &arming->events.items[i];
		size_t closed_last = event->descriptors.count;

		if (!event->descriptors.count)
			continue;
		if (!arming->is_for_all && closed_last > FIRST_ARMER) {
			shared->expected_armers =
				MIN(shared->expected_armers, count_open_events(arming) - 1);
			shared->planned_armers = shared->expected_armers;
			closed_last = FIRST_ARMER;
		}
		perf_close_event(&(struct perf_closing){
			event->descriptors.items, event->descriptors.count, closed_last, event->id,
			arming->latch, wants_machine,
			&(struct release){ &arming->members, event->binary } });
		vec_free(&event->descriptors);
	}
}

/*
 * An inherited armer goes only with the one that it descends from. So to disarm those that have
 * left the cgroup, the members get new armers, and then all the old ones are closed. That also
 * frees the descriptors of threads that have ended.
 */
static struct sdt_error *renew(struct arming *arming)
{
	struct shared_state *shared = arming->program->shared;
	AUTO(perf_batch) holders = { 0 };

	TRY(list_events(arming, 0, arming->events.count, true, &holders));
	vec_each(holder, &holders) {
		struct perf_armed_event *event = &arming->events.items[holder->event];

		event->outdated = event->descriptors.count - FIRST_ARMER;
	}
	__atomic_store_n(&shared->expected_armers, 0, __ATOMIC_SEQ_CST);
	__atomic_fetch_add(&shared->armer_mark, UINT64_C(1) << 32, __ATOMIC_SEQ_CST);
	TRY(arm_members(arming, &holders));
	vec_each(holder, &holders) {
		struct perf_armed_event *event = &arming->events.items[holder->event];
		int *armers = event->descriptors.items + FIRST_ARMER;

		perf_close_all(armers, event->outdated);
		event->descriptors.count -= event->outdated;
		memmove(armers, armers + event->outdated,
			(event->descriptors.count - FIRST_ARMER) * sizeof(*armers));
	}
	return NULL;
}

static void tell_escapes(struct arming *arming)
{
	uint64_t escapes = arming->program->shared->escapes;

	if (escapes > arming->told_escapes)
		notify(arming->options->notifier, NOTICE_WARNING,
		       "%s thread%s of the target ran unarmed for a moment, as after a set-uid "
		       "exec; hits of that moment were not seen",
		       format_count(escapes).text, plural(escapes));
	arming->told_escapes = escapes;
}

struct sdt_error *arming_keep_up(struct arming *arming)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	TRY(settle(arming));
	if (!arming->told_escapes)
		tell_escapes(arming);
	arming->unfollowed = program_unfollowed(arming->program);
	if (now_ns < arming->next_repair_ns)
		return NULL;
	if (arming->unfollowed > arming->repaired_unfollowed) {
		arming->repaired_unfollowed = arming->unfollowed;
		arming->needs_renewal = true;
		TRY(members_find_again(&arming->members));
	}
	if (!arming->needs_renewal && !arming->members.has_leaver &&
	    arming->later_threads <= arming->first_threads + LATER_THREADS_MIN)
		return NULL;
	arming->needs_renewal = arming->members.has_leaver = false;
	arming->later_threads = 0;
	arming->next_repair_ns = now_ns + REPAIR_PAUSE_NS;
	return arming->is_for_all ? NULL : renew(arming);
}

bool arming_next_loss(struct arming *arming, uint64_t time_ns, struct engine_item *item)
{
	if (arming->unfollowed <= arming->told_unfollowed)
		return false;
	if (!arming->told_unfollowed)
		notify(arming->options->notifier, NOTICE_WARNING,
		       "the kernel did not tell the BPF program of a fork or exec; that process "
		       "may miss hits for up to a second");
	*item = (struct engine_item){ .kind = ITEM_LOSS, .cpu = -1, .time_ns = time_ns };
	item->loss = (struct trace_loss){ LOSS_PROCESS_EVENTS,
					  arming->unfollowed - arming->told_unfollowed, time_ns,
					  "the kernel skipped a BPF program" };
	arming->told_unfollowed = arming->unfollowed;
	return true;
}

void arming_stop(struct arming *arming)
{
	arming_disarm(arming, 0, arming->events.count);
	tell_escapes(arming);
	if (arming->program->shared->armed_all)
		notify(arming->options->notifier, NOTICE_INFO,
		       "no other process ran the binary, so sdt armed it for all during the "
		       "release, which this kernel makes slow otherwise; one that started just "
		       "then had probes for a moment");
}

void arming_release(struct arming *arming)
{
	arming_disarm(arming, 0, arming->events.count);
	vec_free(&arming->events);
	members_release(&arming->members);
	fd_close(&arming->latch);
}
