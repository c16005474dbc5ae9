/* Writes hits and notes. Any of this may run in a signal handler, and be interrupted by one. */
#include <fcntl.h>
#include <linux/prctl.h>
#include <sys/stat.h>

#include "engine/jump/preload/preload.h"

#define ALWAYS_INLINE inline __attribute__((always_inline))

struct library library;
__thread struct thread thread;
bool has_sve;

/* Room for one record, in a lane that the thread has to itself. */
struct slot {
	struct lane *lane;
	uint64_t position;
	struct frame *frame;
};

ALWAYS_INLINE uint64_t now_ns(void)
{
	struct timespec time = { 0 };

	if (likely(library.clock))
		library.clock(CLOCK_MONOTONIC, &time);
	else
		SYSCALL(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
	return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static ALWAYS_INLINE int32_t current_cpu(void)
{
	int32_t cpu = -1;

	if (likely(library.cpu_offset))
		cpu = *(volatile int32_t *)((char *)__builtin_thread_pointer() +
					    library.cpu_offset);
	if (unlikely(cpu < 0))
		SYSCALL(SYS_getcpu, &cpu);
	return cpu;
}

static void count_loss(enum loss_cause cause)
{
	struct shared_loss *loss = &library.state->losses[cause];

	if (!LOAD(loss->since_ns) && !library.is_confined)
		STORE(loss->since_ns, now_ns());
	__atomic_add_fetch(&loss->count, 1, __ATOMIC_RELEASE);
}

static struct lane *lane_at(const struct lane_set *set, uint32_t index)
{
	return (struct lane *)((char *)library.state + set->heads) + index;
}

static inline bool swap_writer(struct lane *lane, int32_t from, int32_t to)
{
	return __atomic_compare_exchange_n(&lane->writer, &from, to, false, __ATOMIC_ACQ_REL,
					   __ATOMIC_RELAXED);
}

static ALWAYS_INLINE bool try_lane(const struct lane_set *set, uint32_t index, uint32_t room,
				   int32_t tid, struct slot *slot)
{
	char *data = (char *)library.state + set->data + (uint64_t)index * set->size;
	struct lane *lane = lane_at(set, index);
	uint32_t at, skipped;
	uint64_t position;

	if (!swap_writer(lane, 0, tid))
		return false;
	position = LOAD(lane->written) & ~7ULL;
	at = position & (set->size - 1);
	skipped = set->size - at < room ? set->size - at : 0;
	if (unlikely(position + skipped + room - LOAD(lane->read) > set->size)) {
		STORE(lane->writer, 0);
		return false;
	}
	__builtin_prefetch(data + at + 512, 1);
	if (unlikely(skipped))
		((struct frame *)(data + at))->size = 0;
	*slot = (struct slot){ lane, position + skipped,
			       (struct frame *)(data + (skipped ? 0 : at)) };
	return true;
}

/* From the first lane on, so that few pages are in use while sdt keeps up. */
__attribute__((noinline)) static bool find_lane(enum lane_use use, uint32_t room, int32_t tid,
						struct slot *slot)
{
	const struct lane_set *set = &library.plans->lanes[use];

	for (uint32_t index = 0; index < set->count; index++) {
		thread.lanes[use] = index;
		if (try_lane(set, index, room, tid, slot))
			return true;
	}
	STORE(library.state->is_full[use], true);
	return false;
}

/* Once no lane has room, that is not tried again until sdt has looked. */
static ALWAYS_INLINE bool open_slot(enum lane_use use, uint32_t size, int32_t tid,
				    struct slot *slot)
{
	if (likely(!LOAD(library.state->is_full[use])) &&
	    (likely(try_lane(&library.plans->lanes[use], thread.lanes[use], frame_room(size), tid,
			     slot)) ||
	     find_lane(use, frame_room(size), tid, slot)))
		return true;
	count_loss((enum loss_cause)use);
	return false;
}

static inline void close_slot(const struct slot *slot, uint32_t size)
{
	*slot->frame = (struct frame){ size, current_cpu() };
	STORE(slot->lane->written, slot->position + frame_room(size));
	STORE(slot->lane->writer, 0);
}

void send_note(struct note *note, const struct note_file *file, const char *path)
{
	const uint32_t before_path = offsetof(struct note_file, path);
	uint32_t size = sizeof(*note), length = 0;
	struct slot slot;
	char *to;

	while (path && length < JUMP_PATH_MAX - 1 && path[length])
		length++;
	size += path ? before_path + length + 1 : 0;
	note->pid = (int32_t)SYSCALL(SYS_getpid);
	note->tid = (int32_t)SYSCALL(SYS_gettid);
	SYSCALL(SYS_prctl, PR_GET_NAME, note->comm);
	if (!open_slot(LANES_OF_NOTES, size, note->tid, &slot))
		return;
	note->time_ns = note->time_ns ?: now_ns();
	to = (char *)(slot.frame + 1);
	copy_bytes(to, note, sizeof(*note));
	if (file)
		copy_bytes(to + sizeof(*note), file, before_path);
	if (path) {
		copy_bytes(to + sizeof(*note) + before_path, path, length);
		to[size - 1] = '\0';
	}
	close_slot(&slot, size);
}

void renew_epoch(void)
{
	STORE(library.process->epoch, __atomic_add_fetch(&library.last_epoch, 1, __ATOMIC_RELAXED));
}

static bool is_in_other_namespace(int32_t pid)
{
	static const char *const paths[] = JUMP_NAMESPACES;
	struct stat status;

	for (int i = 0; i < 2; i++)
		if (library.plans->namespaces[i] &&
		    SYSCALL(SYS_newfstatat, AT_FDCWD, paths[i], &status) == 0 &&
		    status.st_ino != library.plans->namespaces[i])
			return true;
	return pid == 1;
}

/* The thread's storage still tells of the thread that forked. */
static void announce(enum note_kind kind)
{
	struct note note = { .kind = kind, .other = thread.pid, .other_tid = thread.tid };

	if (!note.other)
		note.other = note.other_tid = (int32_t)SYSCALL(SYS_getppid);
	send_note(&note, NULL, NULL);
}

int32_t identify(void)
{
	struct process *process = library.process;
	char comm[sizeof(thread.comm)];
	int32_t pid, tid;
	uint32_t epoch;

	if (!library.plans || library.is_confined || !LOAD(library.plans->is_on))
		return 0;
	pid = (int32_t)SYSCALL(SYS_getpid);
	tid = (int32_t)SYSCALL(SYS_gettid);
	if (!process->pid) {
		process->is_foreign = is_in_other_namespace(pid);
		if (!process->is_foreign && library.last_epoch)
			announce(NOTE_FORK);
		process->pid = pid;
		thread.sharing = SHARED_NOT;
		renew_epoch();
	}
	if (process->is_foreign)
		return 0;
	if (thread.sharing && tid != thread.tid) {
		announce(NOTE_THREAD);
		return tid;
	}
	if (thread.sharing == SHARED_WITH_VFORK)
		thread.sharing = SHARED_NOT;
	epoch = LOAD(process->epoch);
	SYSCALL(SYS_prctl, PR_GET_NAME, comm);
	if (tid != thread.tid)
		thread.lanes[LANES_OF_HITS] =
			(uint32_t)current_cpu() % library.plans->lanes[LANES_OF_HITS].count;
	/* The notes of a fork and of an exec tell of the first thread. */
	if (tid == thread.tid ? !same_bytes(comm, thread.comm, sizeof(comm)) : tid != pid)
		announce(NOTE_THREAD);
	copy_bytes(thread.comm, comm, sizeof(comm));
	thread.pid = pid;
	thread.tid = tid;
	STORE(thread.epoch, thread.sharing ? 0 : epoch);
	return tid;
}

/*
 * A hit of this thread has begun and not ended. Either a signal handler has interrupted it, or one
 * has jumped out of it, and its lane would stay taken. That is certain once its mark is gone.
 */
static bool is_nested(int32_t tid)
{
	const struct lane_set *set = &library.plans->lanes[LANES_OF_HITS];
	uint64_t found;

	if (thread.sharing ||
	    (read_own_memory(tid, &found, (uintptr_t)thread.mark, sizeof(found)) &&
	     found == thread.mark_value))
		return true;
	for (uint32_t i = 0; i < set->count; i++)
		if (swap_writer(lane_at(set, i), tid, 0))
			count_loss(LOST_ABANDONED);
	return false;
}

/* Most sites have only numbers in registers. False, with some words written, for any other. */
static ALWAYS_INLINE bool copy_registers(const struct site_fetches *site, const uint64_t *registers,
					 __u64 *word)
{
	const struct fetch_entry *entry = site->entries, *end = entry + site->argument_count;

	for (; entry < end; entry++) {
		if (unlikely(!entry->is_direct || entry->form != FETCH_FORM_NUMBER))
			return false;
		*word++ =
			(entry->base == NO_REGISTER ? 0 : registers[entry->base]) + entry->constant;
	}
	return true;
}

static inline void write_hit(const struct site_fetches *site, uint32_t number,
			     const uint64_t *registers, int32_t tid)
{
	struct hit_record *record;
	struct slot slot;

	if (unlikely(!open_slot(LANES_OF_HITS, site->record_size, tid, &slot)))
		return;
	record = (struct hit_record *)(slot.frame + 1);
	record->head = (struct record_head){ .time_ns = now_ns(),
					     .global_id = tid,
					     .stack_pointer = registers[FETCH_SP] / 16 & 0xfffffff,
					     .site = (uint16_t)number };
	close_slot(&slot, copy_registers(site, registers, record->words)
				  ? words_end(site)
				  : fetch_arguments(site, registers, record, tid));
}

void jump_hit(const uint64_t *registers, const struct stub_head *stub)
{
	const struct jump_plans *plans = library.plans;
	const struct site_fetches *site = (const void *)((char *)plans + plans->sites[stub->site]);
	volatile uint64_t mark = 0;
	int32_t tid = thread.tid;

	if (unlikely(!LOAD(plans->is_on) || !LOAD(site->is_on)))
		return;
	if (unlikely(!thread.epoch || thread.epoch != LOAD(library.process->epoch)))
		tid = identify();
	if (unlikely(!tid)) {
		count_loss(library.is_confined ? LOST_CONFINED : LOST_NAMESPACE);
		return;
	}
	if (likely(!thread.mark) || !is_nested(tid)) {
		STORE(thread.mark, NULL);
		mark = thread.mark_value += 0x9e3779b97f4a7c15;
		STORE(thread.mark, &mark);
		/* A signal handler's hit may have come between those two. */
		STORE(thread.mark_value, mark);
	}
	write_hit(site, stub->site, registers, tid);
	if (likely(mark))
		STORE(thread.mark, NULL);
}
