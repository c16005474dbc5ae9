/* What the table learns from /proc: at the start, and where task events were lost. */
#include "base/units.h"
#include "process/table_state.h"

#define RESCAN_INTERVAL_NS NS_PER_S

/* Adds a thread that /proc has shown, unless it is known. */
static struct sdt_error *adopt(struct processes *table, const struct member *member)
{
	struct process *process = lookup(&table->by_pid, member->pid);

	if (lookup(&table->by_global_id, member->global_id))
		return NULL;
	if (!process) {
		TRY(table_add_process(table, member->pid, &process));
		process->seen_ns = clock_ns(CLOCK_MONOTONIC);
	}
	if (member->ended) {
		process->global_id = member->global_id;
		return NULL;
	}
	TRY(table_add_thread(table, process, member));
	table_read_membership(table, lookup(&table->by_tid, member->tid));
	return process->shown ? table_ensure_mapped(table, process) : NULL;
}

static struct sdt_error *adopt_all(struct processes *table, const struct family *family)
{
	vec_each(member, family)
		TRY(adopt(table, member));
	return NULL;
}

struct sdt_error *processes_refresh(struct processes *table, const struct family *family)
{
	vec_each(member, family) {
		struct thread *thread = lookup(&table->by_global_id, member->global_id);

		if (!thread)
			continue;
		memcpy(thread->who.comm, member->comm, COMM_SIZE);
		table_read_membership(table, thread);
	}
	return adopt_all(table, family);
}

void processes_lose_mappings(struct processes *table)
{
	table->mappings_ns = UINT64_MAX;
}

struct sdt_error *processes_regain_mappings(struct processes *table)
{
	size_t position = 0;

	if (table->mappings_ns != UINT64_MAX || !table->options.unwinder)
		return NULL;
	for (struct process *process; (process = intmap_next(&table->by_pid, &position));) {
		if (process->mapped)
			TRY(unwinder_seed(table->options.unwinder, process->pid));
	}
	table->mappings_ns = clock_ns(CLOCK_MONOTONIC);
	return NULL;
}

bool processes_know_mappings(const struct processes *table, uint64_t time_ns)
{
	return time_ns >= table->mappings_ns;
}

struct sdt_error *processes_new(const struct processes_options *options, const struct family *seed,
				struct processes **processes)
{
	struct processes *table = *processes = calloc(1, sizeof(*table));

	TRY_ALLOC(table);
	table->options = *options;
	TAILQ_INIT(&table->waiting);
	return adopt_all(table, seed);
}

/* For a thread whose birth was not seen. Inside a PID namespace only a scan can find it. */
static struct sdt_error *search_for(struct processes *table, int32_t global_id)
{
	AUTO(family) found = { 0 };
	uint64_t now = clock_ns(CLOCK_MONOTONIC);
	struct member member = { .tid = global_id, .global_id = global_id };
	struct proc_thread thread;

	if (!table->options.global_ids) {
		if (!proc_thread_read(global_id, &thread) || thread.ended)
			return NULL;
		member.pid = thread.pid;
		memcpy(member.comm, thread.comm, COMM_SIZE);
		processes_request_check(table);
		return adopt(table, &member);
	}
	if (now < table->rescan_ns)
		return NULL;
	table->rescan_ns = now + RESCAN_INTERVAL_NS;
	TRY(family_scan(table->options.roots, table->options.global_ids, &found));
	return adopt_all(table, &found);
}

/* NULL if not even /proc has it. */
static struct sdt_error *find_thread(struct processes *table, int32_t global_id,
				     struct thread **thread)
{
	*thread = lookup(&table->by_global_id, global_id);
	if (likely(*thread))
		return NULL;
	/* Its next hits need not ask /proc again. */
	if (global_id != table->nameless || table->options.global_ids)
		TRY(search_for(table, global_id));
	*thread = lookup(&table->by_global_id, global_id);
	if (!*thread)
		table->nameless = global_id;
	return NULL;
}

struct sdt_error *processes_identify(struct processes *table, int32_t global_id,
				     struct trace_thread *who)
{
	struct thread *thread;

	TRY(find_thread(table, global_id, &thread));
	if (unlikely(!thread)) {
		*who = (struct trace_thread){ -1, table->options.global_ids ? -1 : global_id, "" };
		return NULL;
	}
	*who = thread->who;
	thread->has_hits = thread->process->shown = true;
	return table_ensure_mapped(table, thread->process);
}

struct sdt_error *processes_membership(struct processes *table, int32_t global_id,
				       enum membership *membership)
{
	struct thread *thread;

	TRY(find_thread(table, global_id, &thread));
	*membership = thread ? thread->membership : MEMBERSHIP_UNKNOWN;
	return NULL;
}

void processes_request_check(struct processes *table)
{
	table->needs_check = true;
}

/* A thread that is gone now may still have hits in the buffers, so it is marked, then removed. */
struct sdt_error *processes_check(struct processes *table, uint64_t merged_ns)
{
	AUTO(ids) gone = { 0 };
	bool marking = !table->check_ns;
	size_t position = 0;

	if (marking ? !table->needs_check : merged_ns < table->check_ns)
		return NULL;
	for (struct thread *thread; (thread = intmap_next(&table->by_tid, &position));) {
		struct proc_thread now;

		if (marking)
			thread->gone = !proc_thread_read(thread->who.tid, &now) || now.ended ||
				       now.pid != thread->who.pid;
		else if (thread->gone)
			TRY(vec_push(&gone, thread->who.tid));
	}
	vec_each(tid, &gone)
		TRY(table_end_thread(table, lookup(&table->by_tid, *tid), merged_ns));
	table->needs_check = table->needs_check && !marking;
	table->check_ns = marking ? clock_ns(CLOCK_MONOTONIC) : 0;
	return NULL;
}
