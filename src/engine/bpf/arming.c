/*
 * The kernel gives a process the breakpoints of a uprobe event if one of its threads has a perf
 * event on it, and then runs the event's programs at each hit. sdt opens two kinds:
 *
 * - The holder, on sdt itself, carries the program. It cannot be inherited: the kernel would detach
 *   the program when the first child ends.
 * - An armer, on each thread of the target, carries nothing. New threads and children inherit it.
 *
 * Where that cannot work, one armer serves the whole machine. In both cases the program records
 * only the members, which it keeps track of by itself.
 */
#include "engine/bpf/arming.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/xattr.h>

#include "base/map.h"
#include "base/units.h"
#include "kernel/event_format.h"

/*
 * At each hit the kernel walks the armers until it finds one of the same process. With more
 * threads of other processes than this to pass, a hit costs about a fifth more.
 */
#define OTHER_THREADS_MAX 100
#define COUNT_PERIOD_NS NS_PER_S
#define ARMING_ROUNDS 50
/* Among an event's descriptors. */
#define FIRST_ARMER 2

static bool has_bit(const __u64 *bits, int32_t id)
{
	return __atomic_load_n(&bits[(uint32_t)id % THREAD_IDS / 64], __ATOMIC_SEQ_CST) >> id % 64 &
	       1;
}

static void set_bit(__u64 *bits, int32_t id)
{
	__atomic_fetch_or(&bits[(uint32_t)id % THREAD_IDS / 64], UINT64_C(1) << id % 64,
			  __ATOMIC_SEQ_CST);
}

static struct sdt_error *add_members(void *context, const struct family *family, bool *any)
{
	__u64 *members = context;

	vec_each(member, family) {
		*any |= !has_bit(members, member->global_id);
		set_bit(members, member->global_id);
	}
	return NULL;
}

struct sdt_error *arming_list_threads(const struct arming *arming, struct family *family)
{
	const struct shared_state *shared = arming->program->shared;
	struct global_ids *global_ids = arming->target.global_ids;
	AUTO(ids) pids = { 0 };

	family->count = 0;
	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids)
		if (!shared->has_members ||
		    has_bit(shared->members, global_id_of(global_ids, *pid)))
			TRY(family_add_process(*pid, global_ids, family));
	return NULL;
}

struct sdt_error *arming_find_event(struct arming *arming, const struct site_binding *binding,
				    const char *probe, uint32_t *index)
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
			(struct perf_armed_event){ binding->event, probe, .id = format.id });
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

static struct sdt_error *keep(struct arming *arming, struct perf_armed_event *event, int descriptor)
{
	struct sdt_error *error = vec_push(&event->descriptors, descriptor);

	if (error)
		perf_close_all(&descriptor, 1);
	arming->descriptor_count += !error;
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
	return keep(arming, event, link);
}

static struct sdt_error *take_result(struct arming *arming, const struct perf_request *request)
{
	struct perf_armed_event *event = &arming->events.items[request->event];

	if (request->result < 0) /* a thread may have ended meanwhile */
		return request->result == -ESRCH ? NULL : explain_refusal(event, -request->result);
	TRY(keep(arming, event, request->result));
	return request->scope == SCOPE_SDT ? attach_program(arming, request) : NULL;
}

/* After a failure too, the events own all that was opened. */
static struct sdt_error *open_batch(struct arming *arming, struct perf_batch *batch)
{
	struct sdt_error *error = NULL;

	TRY(perf_batch_open(batch, arming->latch));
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

void arming_warn(const struct arming *arming)
{
	if (arming->for_all_reason)
		notify(arming->options->notifier, NOTICE_WARNING,
		       "arming every process that maps the probed files, because %s; "
		       "only the target is recorded",
		       arming->for_all_reason);
}

/* The new armers are in place before those of the threads go, so no hit falls in between. */
static struct sdt_error *switch_to_all(struct arming *arming, const char *reason)
{
	AUTO(perf_batch) batch = { 0 };

	if (arming->is_for_all)
		return NULL;
	for (uint32_t i = 0; i < arming->events.count; i++)
		if (arming->events.items[i].descriptors.count)
			TRY(vec_push(&batch,
				     (struct perf_request){ SCOPE_MACHINE,
							    .id = arming->events.items[i].id,
							    .event = i }));
	TRY(open_batch(arming, &batch));
	arming->is_for_all = true;
	arming->program->shared->expected_events = 0;
	arming->for_all_ns = clock_ns(CLOCK_MONOTONIC);
	arming->for_all_reason = reason;
	if (arming->program->shared->is_on)
		arming_warn(arming);
	vec_each(request, &batch) {
		struct perf_armed_event *event = &arming->events.items[request->event];
		size_t replaced = event->descriptors.count - FIRST_ARMER - 1;

		perf_close_all(event->descriptors.items + FIRST_ARMER, replaced);
		event->descriptors.items[FIRST_ARMER] = request->result;
		event->descriptors.count -= replaced;
		arming->descriptor_count -= replaced;
	}
	return NULL;
}

struct sdt_error *arming_set_target(struct arming *arming, struct family *family)
{
	const struct engine_target *target = &arming->target;

	arming->is_for_all = !target->roots->count;
	if (arming->is_for_all)
		return family_scan(target->roots, target->global_ids, family);
	TRY(program_follow_members(arming->program));
	if (!perf_can_inherit())
		TRY(switch_to_all(arming, "a kernel before 6.12 cannot arm a target alone"));
	return family_cover(target->roots, target->global_ids, add_members,
			    arming->program->shared->members, arming->options->notifier, family);
}

struct sdt_error *arming_check_binary(struct arming *arming, const struct binary *binary)
{
	struct stat status;

	if ((fstat(binary->fd, &status) == 0 && status.st_mode & (S_ISUID | S_ISGID)) ||
	    fgetxattr(binary->fd, "security.capability", NULL, 0) > 0)
		return switch_to_all(arming, "one of them gains privileges when it starts");
	return NULL;
}

/* The threads that a hit of the largest process may have to pass. A family is in order of pids. */
static struct sdt_error *count_threads(struct arming *arming, const struct family *family)
{
	size_t largest = 0, run = 0;

	for (size_t i = 0; i < family->count; i++) {
		run = i && family->items[i].pid == family->items[i - 1].pid ? run + 1 : 1;
		largest = MAX(largest, run);
	}
	arming->other_threads = family->count - largest;
	if (arming->options->may_arm_file && arming->other_threads > OTHER_THREADS_MAX)
		return switch_to_all(arming, "a hit costs less that way in a target of so many "
					     "processes (--engine bpf arms the target alone)");
	return NULL;
}

/*
 * Arms the members that are not in `done` yet, and says whether there were any. A thread that is
 * born meanwhile has its parent's `armed` bit, and so is not armed twice.
 */
static struct sdt_error *arm_round(struct arming *arming, const struct perf_batch *holders,
				   bool trusts_bits, struct intmap *done, bool *any)
{
	struct shared_state *shared = arming->program->shared;
	AUTO(perf_batch) batch = { 0 };
	AUTO(family) family = { 0 };

	arming->births_at_count = shared->births;
	TRY(arming_list_threads(arming, &family));
	TRY(count_threads(arming, &family));
	vec_each(member, &family) {
		if (intmap_get(done, (uint64_t)member->global_id) ||
		    (trusts_bits && has_bit(shared->armed, member->global_id)))
			continue;
		TRY(add_requests(&batch, holders, SCOPE_THREAD, member->tid));
		TRY(intmap_put(done, (uint64_t)member->global_id, arming));
	}
	/* Half of the descriptors are left for all else. */
	if (arming->descriptor_count + batch.count > (size_t)getdtablesize() / 2)
		TRY(switch_to_all(arming, "sdt may not open a file for each thread (ulimit -n)"));
	*any = batch.count && !arming->is_for_all;
	if (!*any)
		return NULL;
	TRY(open_batch(arming, &batch));
	vec_each(member, &family)
		set_bit(shared->armed, member->global_id);
	return NULL;
}

static uint32_t count_open_events(const struct arming *arming)
{
	uint32_t count = 0;

	vec_each(event, &arming->events)
		count += event->descriptors.count > 0;
	return count;
}

/*
 * A fork that was under way when its parent was armed lacks the new events. The program can only
 * count a child's events, and others' may be among them, so its bits are trusted only from the
 * third round on. It reports a child that comes later still, and the last round finds any that came
 * before it began to look.
 */
static struct sdt_error *arm_members(struct arming *arming, const struct perf_batch *holders)
{
	struct shared_state *shared = arming->program->shared;
	AUTO(intmap) done = { 0 };

	__atomic_store_n(&shared->planned_events, count_open_events(arming), __ATOMIC_SEQ_CST);
	memset(shared->armed, 0, sizeof(shared->armed));
	for (int round = 0; round < ARMING_ROUNDS; round++) {
		bool any = false;

		TRY(arm_round(arming, holders, round >= 2, &done, &any));
		if (arming->is_for_all ||
		    (!any && shared->expected_events == shared->planned_events))
			return NULL;
		if (!any)
			__atomic_store_n(&shared->expected_events, shared->planned_events,
					 __ATOMIC_SEQ_CST);
	}
	return switch_to_all(arming, "the target starts threads faster than sdt can arm them");
}

struct sdt_error *arming_arm(struct arming *arming, size_t first, size_t count)
{
	AUTO(perf_batch) holders = { 0 };
	AUTO(perf_batch) armers = { 0 };

	for (uint32_t i = (uint32_t)first; i < first + count; i++)
		if (!arming->events.items[i].descriptors.count)
			TRY(vec_push(&holders, (struct perf_request){
						       SCOPE_SDT, .id = arming->events.items[i].id,
						       .event = i }));
	TRY(open_batch(arming, &holders));
	if (holders.count && !arming->is_for_all)
		return arm_members(arming, &holders);
	TRY(add_requests(&armers, &holders, SCOPE_MACHINE, 0));
	return open_batch(arming, &armers);
}

/* Closing an event's last descriptor removes its breakpoints, and waits for hits under way. */
void arming_disarm(struct arming *arming, size_t first, size_t count)
{
	struct shared_state *shared = arming->program->shared;

	for (size_t i = first; i < first + count; i++) {
		struct perf_armed_event *event = &arming->events.items[i];

		if (!event->descriptors.count)
			continue;
		shared->planned_events = count_open_events(arming) - 1;
		shared->expected_events = MIN(shared->expected_events, shared->planned_events);
		arming->descriptor_count -= event->descriptors.count;
		perf_close_all(event->descriptors.items, event->descriptors.count);
		vec_free(&event->descriptors);
	}
}

struct sdt_error *arming_keep_up(struct arming *arming)
{
	const struct shared_state *shared = arming->program->shared;
	AUTO(family) family = { 0 };

	arming->unfollowed = program_unfollowed(arming->program);
	if (!shared->expected_events)
		return NULL;
	if (shared->escaped_ns)
		return switch_to_all(arming, "the kernel has not armed a process of the target, "
					     "as after a set-uid exec or a very slow fork");
	if (!arming->options->may_arm_file ||
	    arming->other_threads + (shared->births - arming->births_at_count) <=
		    OTHER_THREADS_MAX ||
	    clock_ns(CLOCK_MONOTONIC) < arming->next_count_ns)
		return NULL;
	arming->next_count_ns = clock_ns(CLOCK_MONOTONIC) + COUNT_PERIOD_NS;
	arming->births_at_count = shared->births;
	TRY(arming_list_threads(arming, &family));
	return count_threads(arming, &family);
}

bool arming_next_loss(struct arming *arming, uint64_t time_ns, struct engine_item *item)
{
	if (arming->unfollowed <= arming->told_unfollowed)
		return false;
	if (!arming->told_unfollowed)
		notify(arming->options->notifier, NOTICE_WARNING,
		       "the kernel did not tell the BPF program of a fork or exec; if that process "
		       "has hits, they may be missing or wrongly included until sdt is started "
		       "again");
	*item = (struct engine_item){ .kind = ITEM_LOSS, .cpu = -1, .time_ns = time_ns };
	item->loss = (struct trace_loss){ LOSS_PROCESS_EVENTS,
					  arming->unfollowed - arming->told_unfollowed, time_ns,
					  "the kernel skipped a BPF program" };
	arming->told_unfollowed = arming->unfollowed;
	return true;
}

void arming_release(struct arming *arming)
{
	arming_disarm(arming, 0, arming->events.count);
	vec_free(&arming->events);
	fd_close(&arming->latch);
}
