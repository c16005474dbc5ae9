#include "engine/bpf/off_cpu.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/syscalls.h"
#include "base/units.h"

/* One that is newer than sdt's build goes by its number. */
static const char *spell_syscall(struct off_cpu *off_cpu, struct syscall_id syscall)
{
	const char *name = syscall_name(syscall.number, syscall.is_i386);

	if (syscall.number < 0 || name)
		return name;
	snprintf(off_cpu->unknown_syscall, sizeof(off_cpu->unknown_syscall), "syscall_%" PRId32,
		 syscall.number);
	return off_cpu->unknown_syscall;
}

struct sdt_error *off_cpu_start(struct off_cpu *off_cpu, const struct program *program)
{
	off_cpu->waking_link = program_attach(program, "follow_waking");
	if (off_cpu->waking_link)
		off_cpu->switch_link = program_attach(program, "follow_switch");
	return off_cpu->switch_link ? NULL
				    : error_system(errno, "cannot follow the scheduler with BPF");
}

static void detach(struct off_cpu *off_cpu)
{
	bpf_link__destroy(TAKE(off_cpu->switch_link));
	bpf_link__destroy(TAKE(off_cpu->waking_link));
}

void off_cpu_release(struct off_cpu *off_cpu)
{
	detach(off_cpu);
	vec_free(&off_cpu->unfinished);
}

static void decode_loss(int32_t cpu, const struct lost_waits *lost, uint64_t until_ns,
			struct engine_item *item)
{
	*item = (struct engine_item){ ITEM_LOSS, cpu, lost->since_ns,
				      .loss = { LOSS_PROCESS_EVENTS, lost->count, until_ns,
						"the kernel's buffer had no room for waits" } };
}

static void decode_wait(struct off_cpu *off_cpu, int32_t cpu, uint64_t time_ns,
			const struct wait_record *record, struct engine_item *item)
{
	struct trace_wait *wait = &item->wait;

	item->kind = ITEM_WAIT;
	item->cpu = cpu;
	item->time_ns = time_ns;
	item->global_id = record->head.global_id;
	item->waker_global_id = 0;
	*wait = (struct trace_wait){ WAIT_RUNNABLE, MIN(record->since_ns, time_ns),
				     .waker = NO_THREAD };
	if (record->head.kind == RECORD_RUNNABLE)
		return;
	wait->kind = WAIT_BLOCKED;
	wait->syscall = spell_syscall(off_cpu, record->syscall);
	item->waker_global_id = record->waker_global_id;
	if (!record->waker_tid)
		return;
	wait->waker.pid = record->waker_pid;
	wait->waker.tid = record->waker_tid;
	memcpy(wait->waker.comm, record->waker_comm, COMM_SIZE - 1);
}

void off_cpu_decode(struct off_cpu *off_cpu, const struct ring_record *record,
		    struct engine_item *item)
{
	if (record->head->kind == RECORD_LOST_WAITS)
		decode_loss(record->cpu, &((const struct lost_waits_record *)record->head)->lost,
			    record->time_ns, item);
	else if (record->is_too_late)
		*item = (struct engine_item){ ITEM_LOSS, record->cpu, record->time_ns,
					      .loss = { LOSS_PROCESS_EVENTS, 1, 0,
							LOSS_TOO_LATE } };
	else
		decode_wait(off_cpu, record->cpu, record->time_ns,
			    (const struct wait_record *)record->head, item);
}

static struct sdt_error *end_wait(struct off_cpu *off_cpu, int32_t global_id,
				  const struct thread_state *thread)
{
	const struct wait_record record = {
		.head = { .global_id = global_id,
			  .kind = thread->phase == PHASE_BLOCKED ? RECORD_BLOCKED
								 : RECORD_RUNNABLE },
		.since_ns = thread->since_ns,
		.syscall = thread->syscall,
	};

	if (thread->phase == PHASE_RUNNING || thread->since_ns >= off_cpu->stop_ns)
		return NULL;
	return vec_push(&off_cpu->unfinished, record);
}

static void warn_of_gaps(const struct program *program, const struct notifier *notifier)
{
	uint64_t lost = 0, skipped = program_skipped_runs(program, "follow_waking");
	bool has_unwatched = false;

	for (uint32_t cpu = 0; cpu < program->cpu_count; cpu++) {
		lost += program->cpu_states[cpu].all_lost_waits;
		has_unwatched |= program->cpu_states[cpu].has_unwatched_threads;
	}
	if (lost)
		notify(notifier, NOTICE_WARNING,
		       "%s wait%s lost, and that time counts as time on the CPU; raise "
		       "--buffer-size",
		       format_count(lost).text, lost == 1 ? " was" : "s were");
	if (skipped)
		notify(notifier, NOTICE_WARNING,
		       "the kernel did not tell of %s wake-up%s on this machine; a sleep of the "
		       "target that ended so counts as runnable",
		       format_count(skipped).text, plural(skipped));
	if (has_unwatched)
		notify(notifier, NOTICE_WARNING,
		       "over %s threads had hits; the waits of the rest count as time on the CPU",
		       format_count(WATCHED_THREADS_MAX).text);
}

struct sdt_error *off_cpu_stop(struct off_cpu *off_cpu, const struct program *program,
			       uint64_t stop_ns, const struct notifier *notifier)
{
	int table = program->tables[TABLE_THREAD_STATES];
	struct thread_state thread;
	int32_t id;

	detach(off_cpu);
	warn_of_gaps(program, notifier);
	off_cpu->stop_ns = stop_ns;
	for (const int32_t *before = NULL; bpf_map_get_next_key(table, before, &id) == 0;
	     before = &id)
		if (bpf_map_lookup_elem(table, &id, &thread) == 0)
			TRY(end_wait(off_cpu, id, &thread));
	return NULL;
}

bool off_cpu_next_unfinished(struct off_cpu *off_cpu, const struct program *program,
			     uint64_t until_ns, struct engine_item *item)
{
	if (!off_cpu->stop_ns || until_ns < off_cpu->stop_ns)
		return false;
	while (off_cpu->next_cpu < program->cpu_count) {
		uint32_t cpu = off_cpu->next_cpu++;
		const struct lost_waits *lost = &program->cpu_states[cpu].lost_waits;

		if (lost->count) {
			decode_loss((int32_t)cpu, lost, off_cpu->stop_ns, item);
			return true;
		}
	}
	if (!off_cpu->unfinished.count)
		return false;
	decode_wait(off_cpu, -1, off_cpu->stop_ns,
		    &off_cpu->unfinished.items[--off_cpu->unfinished.count], item);
	return true;
}
