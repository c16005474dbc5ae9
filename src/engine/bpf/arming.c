/*
 * The kernel gives a process the breakpoints of a uprobe event if one of its threads has a perf
 * event on it, and then runs the event's programs at each hit. sdt opens two kinds:
 *
 * - The holder, on sdt itself, carries the program. It cannot be inherited: the kernel would detach
 *   the program when the first child ends.
 * - An armer, on each thread of the target, carries nothing. New threads and children inherit it.
 *
 * At a context switch the kernel may swap the inherited events of related threads, and an exit
 * then closes those of a thread that lives on. Asking for PERF_SAMPLE_READ forbids the swap. A
 * kernel before 6.12 refuses to inherit that, and there one armer serves the whole machine. In
 * both cases the program records only the members, which it keeps track of by itself.
 */
#include "engine/bpf/arming.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sched.h>
#include <sys/xattr.h>

#include "base/map.h"
#include "base/units.h"
#include "process/perf_ring.h"
#include "reconcile/event_format.h"

/*
 * At each hit the kernel walks the armers until it finds one of the same process. With more
 * threads of other processes than this to pass, a hit costs about a fifth more.
 */
#define OTHER_THREADS_MAX 100
#define COUNT_PERIOD_NS NS_PER_S
#define ARMING_ROUNDS 50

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
	TRY(format_read(arming->options->tracefs, binding->group, binding->event, &format));
	return vec_push(&arming->events,
			(struct perf_armed_event){ binding->event, probe, format.id, .holder = -1,
						   .link = -1 });
}

static const struct perf_event_attr inherited = {
	.disabled = 1,
	.inherit = 1,
	.sample_period = 1,
	.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID,
};

bool arming_can_spare_others(void)
{
	struct perf_event_attr attributes = inherited;
	AUTO_FD int event = -1;

	attributes.type = PERF_TYPE_SOFTWARE;
	attributes.config = PERF_COUNT_SW_DUMMY;
	event = perf_open(&attributes, 0, -1);
	return event >= 0;
}

/* A disabled event arms as well as an enabled one, and costs nothing at a context switch. */
static int open_event(const struct perf_armed_event *event, int32_t tid, int cpu)
{
	struct perf_event_attr attributes =
		tid > 0 ? inherited : (struct perf_event_attr){ .disabled = 1 };

	attributes.type = PERF_TYPE_TRACEPOINT;
	attributes.config = event->id;
	return perf_open(&attributes, tid, cpu);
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

static struct sdt_error *keep_armer(struct perf_armed_event *event, int armer)
{
	struct sdt_error *error = vec_push(&event->armers, armer);

	if (error)
		close(armer);
	return error;
}

static void close_armers(struct perf_armed_event *event, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fd_close(&event->armers.items[i]);
}

static struct sdt_error *attach_program(struct arming *arming, struct perf_armed_event *event)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .perf_event.bpf_cookie = (uint64_t)(event - arming->events.items));
	int errnum;

	TRY(latch_set_open(arming->latch, true));
	event->holder = open_event(event, 0, -1);
	errnum = errno;
	TRY(latch_set_open(arming->latch, false));
	if (event->holder < 0)
		return explain_refusal(event, errnum);
	event->link = bpf_link_create(arming->program->hit_program, event->holder, BPF_PERF_EVENT,
				      &options);
	return event->link < 0
		       ? error_system(errno, "cannot attach the BPF program to %s", event->probe)
		       : NULL;
}

/* An event for one CPU arms every process on all of them. It replaces the threads' armers. */
static struct sdt_error *arm_for_all(struct perf_armed_event *event)
{
	int armer = open_event(event, -1, sched_getcpu());

	if (armer < 0)
		return explain_refusal(event, errno);
	return keep_armer(event, armer);
}

static struct sdt_error *switch_to_all(struct arming *arming, const char *reason)
{
	if (arming->is_for_all)
		return NULL;
	arming->is_for_all = true;
	vec_each(event, &arming->events)
		if (event->holder >= 0)
			TRY(arm_for_all(event));
	arming->program->shared->expects_events = false;
	arming->for_all_ns = clock_ns(CLOCK_MONOTONIC);
	vec_each(event, &arming->events)
		if (event->holder >= 0)
			close_armers(event, event->armers.count - 1);
	notify(arming->options->notifier, NOTICE_INFO,
	       "arming every process that maps the probed files, because %s; only the target is "
	       "recorded",
	       reason);
	return NULL;
}

struct sdt_error *arming_set_target(struct arming *arming, struct family *family)
{
	const struct engine_target *target = &arming->target;

	arming->is_for_all = !target->roots->count;
	if (arming->is_for_all)
		return family_scan(target->roots, target->global_ids, family);
	TRY(program_follow_members(arming->program));
	if (!arming_can_spare_others())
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

static struct sdt_error *arm_thread(struct arming *arming, struct perf_armed_event *event,
				    int32_t tid)
{
	int armer = open_event(event, tid, -1);

	if (armer >= 0)
		TRY(keep_armer(event, armer));
	/* Half of the descriptors are left for all else. */
	if (armer >= getdtablesize() / 2)
		return switch_to_all(arming, "sdt may not open a file for each thread (ulimit -n)");
	if (armer >= 0 || errno == ESRCH)
		return NULL;
	return explain_refusal(event, errno);
}

/*
 * A thread that is born meanwhile has its parent's `armed` bit, and so is not armed twice. That
 * bit is trusted only from the third round on, since a fork that was under way when its parent was
 * armed has the bit without the events.
 */
static struct sdt_error *arm_members(struct arming *arming, struct perf_armed_event *const *events,
				     size_t count)
{
	struct shared_state *shared = arming->program->shared;
	AUTO(family) family = { 0 };
	AUTO(intmap) done = { 0 };

	memset(shared->armed, 0, sizeof(shared->armed));
	for (int round = 0; round < ARMING_ROUNDS; round++) {
		bool any = false;

		arming->births_at_count = shared->births;
		TRY(arming_list_threads(arming, &family));
		TRY(count_threads(arming, &family));
		vec_each(member, &family) {
			if (intmap_get(&done, (uint64_t)member->global_id) ||
			    (round >= 2 && has_bit(shared->armed, member->global_id)))
				continue;
			for (size_t i = 0; i < count && !arming->is_for_all; i++)
				TRY(arm_thread(arming, events[i], member->tid));
			set_bit(shared->armed, member->global_id);
			TRY(intmap_put(&done, (uint64_t)member->global_id, arming));
			any = true;
		}
		if (arming->is_for_all || (!any && shared->expects_events))
			return NULL;
		/* From here the program reports a thread that is born without events. */
		if (!any)
			__atomic_store_n(&shared->expects_events, true, __ATOMIC_SEQ_CST);
	}
	return switch_to_all(arming, "the target starts threads faster than sdt can arm them");
}

struct sdt_error *arming_arm(struct arming *arming, size_t first, size_t count)
{
	AUTO_FREE struct perf_armed_event **fresh = calloc(count + 1, sizeof(*fresh));
	size_t fresh_count = 0;

	TRY_ALLOC(fresh);
	for (size_t i = first; i < first + count; i++) {
		struct perf_armed_event *event = &arming->events.items[i];

		if (event->holder >= 0)
			continue;
		fresh[fresh_count++] = event;
		TRY(attach_program(arming, event));
		if (arming->is_for_all)
			TRY(arm_for_all(event));
	}
	return fresh_count && !arming->is_for_all ? arm_members(arming, fresh, fresh_count) : NULL;
}

/* Closing the last perf event removes the breakpoints, and waits for the hits that are under way.
 */
void arming_disarm(struct arming *arming, size_t first, size_t count)
{
	bool any_stays = false;

	for (size_t i = 0; i < arming->events.count; i++)
		any_stays |=
			(i < first || i >= first + count) && arming->events.items[i].holder >= 0;
	if (arming->events.count && !any_stays)
		arming->program->shared->expects_events = false;
	for (size_t i = first; i < first + count; i++) {
		struct perf_armed_event *event = &arming->events.items[i];

		close_armers(event, event->armers.count);
		vec_free(&event->armers);
		fd_close(&event->link);
		fd_close(&event->holder);
	}
}

struct sdt_error *arming_keep_up(struct arming *arming)
{
	const struct shared_state *shared = arming->program->shared;
	AUTO(family) family = { 0 };

	if (!shared->expects_events)
		return NULL;
	if (shared->escaped_ns)
		return switch_to_all(arming,
				     "the kernel has stopped arming a process of the target, "
				     "as it does at a set-uid exec");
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

void arming_release(struct arming *arming)
{
	arming_disarm(arming, 0, arming->events.count);
	vec_free(&arming->events);
	fd_close(&arming->latch);
}
