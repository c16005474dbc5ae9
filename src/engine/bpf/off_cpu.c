#include "engine/bpf/off_cpu.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/syscalls.h"
#include "base/units.h"

/* The threads are looked at no more often than this, and for no more than this share of the time.
 */
#define SCAN_PERIOD_NS (50 * NS_PER_MS)
#define SCAN_SHARE 500

/* A wait that had not ended when sdt looked, or with a count so many that were lost. */
struct untold_wait {
	uint64_t time_ns;
	struct wait_record record;
	uint64_t lost, until_ns;
};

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

struct sdt_error *off_cpu_start(struct off_cpu *off_cpu, const struct program *program,
				bool watches_all)
{
	off_cpu->start_ns = off_cpu->scanned_ns = clock_ns(CLOCK_MONOTONIC);
	program->shared->watches_all = watches_all;
	for (size_t i = 0; i < WAIT_PROGRAM_COUNT; i++)
		if (!(off_cpu->links[i] = program_attach(program, wait_programs[i])))
			return error_system(errno, "cannot follow the scheduler with BPF");
	return NULL;
}

static void detach(struct off_cpu *off_cpu)
{
	for (size_t i = WAIT_PROGRAM_COUNT; i--;)
		bpf_link__destroy(TAKE(off_cpu->links[i]));
}

void off_cpu_release(struct off_cpu *off_cpu)
{
	detach(off_cpu);
	vec_free(&off_cpu->untold);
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
	*wait = (struct trace_wait){ WAIT_RUNNABLE,
				     MIN(MAX(record->since_ns, off_cpu->start_ns), time_ns),
				     .waker = NO_THREAD };
	if (record->head.kind == RECORD_RUNNABLE)
		return;
	wait->kind = WAIT_BLOCKED;
	wait->syscall = spell_syscall(off_cpu, record->syscall);
	wait->source = (enum wake_source)record->source;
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
	if (record->is_too_late)
		*item = (struct engine_item){ ITEM_LOSS, record->cpu, record->time_ns,
					      .loss = { LOSS_PROCESS_EVENTS, 1, 0,
							LOSS_TOO_LATE } };
	else
		decode_wait(off_cpu, record->cpu, record->time_ns,
			    (const struct wait_record *)record->head, item);
}

/* A sleep is told once, at its start. At the stop, every wait that is under way is cut there. */
static struct sdt_error *note_thread(struct off_cpu *off_cpu, int32_t global_id,
				     const struct thread_state *thread, uint64_t stop_ns)
{
	const struct wait_record record = {
		.head = { .global_id = global_id,
			  .kind = thread->phase == PHASE_BLOCKED ? RECORD_BLOCKED
								 : RECORD_RUNNABLE },
		.since_ns = thread->since_ns,
		.syscall = thread->syscall,
	};

	if (stop_ns ? thread->phase == PHASE_RUNNING || thread->since_ns >= stop_ns
		    : thread->phase != PHASE_BLOCKED || thread->since_ns < off_cpu->scanned_ns)
		return NULL;
	return vec_push(
		&off_cpu->untold,
		(struct untold_wait){ stop_ns ? stop_ns : thread->since_ns, .record = record });
}

static struct sdt_error *scan_threads(struct off_cpu *off_cpu, const struct program *program,
				      uint64_t stop_ns)
{
	struct thread_state thread;

	for (uint32_t word = 0; word < ARRAY_SIZE(program->shared->watched); word++) {
		for (uint64_t bits = program->shared->watched[word]; bits; bits &= bits - 1) {
			int32_t id = (int32_t)(word * 64) + __builtin_ctzll(bits);

			if (bpf_map_lookup_elem(program->tables[TABLE_THREAD_STATES], &id,
						&thread) == 0)
				TRY(note_thread(off_cpu, id, &thread, stop_ns));
		}
	}
	return NULL;
}

/* A ring refuses records only while it is full, so sdt has not read up to that time yet. */
static struct sdt_error *note_losses(struct off_cpu *off_cpu, const struct program *program)
{
	for (uint32_t cpu = 0; cpu < program->cpu_count; cpu++) {
		struct lost_waits *lost = &program->cpu_states[cpu].lost_waits;
		uint64_t count = __atomic_load_n(&lost->count, __ATOMIC_ACQUIRE);

		if (count == lost->told)
			continue;
		TRY(vec_push(&off_cpu->untold,
			     (struct untold_wait){ lost->since_ns, .lost = count - lost->told,
						   .until_ns = lost->until_ns }));
		lost->told = count;
	}
	return NULL;
}

static int compare_untold(const void *left, const void *right)
{
	const struct untold_wait *a = left, *b = right;

	return (a->time_ns < b->time_ns) - (a->time_ns > b->time_ns);
}

static struct sdt_error *look(struct off_cpu *off_cpu, const struct program *program,
			      uint64_t stop_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	size_t known = off_cpu->untold.count;

	TRY(note_losses(off_cpu, program));
	if (stop_ns || now_ns >= off_cpu->next_scan_ns) {
		uint64_t used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

		TRY(scan_threads(off_cpu, program, stop_ns));
		used_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
		off_cpu->scanned_ns = now_ns;
		off_cpu->next_scan_ns = now_ns + MAX(SCAN_PERIOD_NS, used_ns * SCAN_SHARE);
	}
	if (off_cpu->untold.count > known)
		qsort(off_cpu->untold.items, off_cpu->untold.count, sizeof(struct untold_wait),
		      compare_untold);
	return NULL;
}

struct sdt_error *off_cpu_refill(struct off_cpu *off_cpu, const struct program *program)
{
	return off_cpu->links[0] ? look(off_cpu, program, 0) : NULL;
}

uint64_t off_cpu_next_time(const struct off_cpu *off_cpu)
{
	return off_cpu->untold.count ? off_cpu->untold.items[off_cpu->untold.count - 1].time_ns
				     : UINT64_MAX;
}

void off_cpu_take(struct off_cpu *off_cpu, struct engine_item *item)
{
	const struct untold_wait *untold = &off_cpu->untold.items[--off_cpu->untold.count];
	uint64_t time_ns = MAX(untold->time_ns, item->time_ns);

	if (untold->lost) {
		*item = (struct engine_item){
			ITEM_LOSS, -1, time_ns,
			.loss = { LOSS_PROCESS_EVENTS, untold->lost, untold->until_ns,
				  "the kernel's buffer had no room for waits" }
		};
		return;
	}
	decode_wait(off_cpu, -1, time_ns, &untold->record, item);
	item->wait.goes_on = item->wait.kind == WAIT_BLOCKED;
}

static void warn_of_gaps(const struct program *program, const struct notifier *notifier)
{
	uint64_t lost = 0, skipped = program_skipped_runs(program, "follow_waking");
	bool has_unwatched = false;

	for (uint32_t cpu = 0; cpu < program->cpu_count; cpu++) {
		lost += program->cpu_states[cpu].lost_waits.count;
		has_unwatched |= program->cpu_states[cpu].has_unwatched_threads;
	}
	if (lost)
		notify(notifier, NOTICE_WARNING,
		       "%s wait%s lost, so it is not known where some time went; raise "
		       "--buffer-size",
		       format_count(lost).text, lost == 1 ? " was" : "s were");
	if (skipped)
		notify(notifier, NOTICE_WARNING,
		       "the kernel did not tell of %s wake-up%s on this machine; a sleep of the "
		       "target that ended so has no waker",
		       format_count(skipped).text, plural(skipped));
	if (has_unwatched)
		notify(notifier, NOTICE_WARNING,
		       "over %s threads had hits; the waits of the rest count as time on the CPU",
		       format_count(WATCHED_THREADS_MAX).text);
}

struct sdt_error *off_cpu_stop(struct off_cpu *off_cpu, const struct program *program,
			       uint64_t stop_ns, const struct notifier *notifier)
{
	detach(off_cpu);
	warn_of_gaps(program, notifier);
	return look(off_cpu, program, stop_ns);
}
