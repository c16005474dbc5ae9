/*
 * The library that the loader puts into each traced process. It applies sdt's plans, and writes
 * hits and notes into the shared memory. It makes its own system calls: those of the C library
 * would change errno, and may be wrapped by a sanitizer that has not started yet.
 */
#pragma once

#include <stddef.h>
#include <sys/syscall.h>
#include <time.h>

#include "engine/jump/shared.h"

#define EXPORTED __attribute__((visibility("default")))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

/* The stack pointer's word in the kernel's struct pt_regs. */
#if defined(__aarch64__)
#define FETCH_SP 31
#else
#define FETCH_SP 19
#endif

/* The kernel zeroes it in the child of any kind of fork. */
struct process {
	uint32_t epoch; /* a thread whose own differs must look at who it is */
	int32_t pid;
	bool is_foreign; /* it is in another of JUMP_NAMESPACES */
};

struct library {
	const struct jump_plans *plans; /* NULL unless the process is recorded */
	struct jump_state *state;
	struct process *process;
	int (*clock)(clockid_t clock, struct timespec *time); /* or NULL */
	ptrdiff_t cpu_offset; /* of the CPU's number from the thread pointer, or 0 */
	uint32_t last_epoch;
	bool is_confined; /* any system call may kill the process */
};

struct thread {
	uint32_t epoch;
	int32_t pid, tid;
	uint32_t lanes[LANE_USES]; /* those that it wrote to last */
	/* Whether another task runs with this very storage. */
	enum sharing {
		SHARED_NOT,
		SHARED_WITH_VFORK,
		SHARED_FOR_GOOD,
	} sharing;
	char comm[16];
	/* Its outermost hit under way: a word on the stack, and what that holds. */
	const volatile uint64_t *mark;
	uint64_t mark_value;
};

extern struct library library;
extern __thread struct thread thread;

/* entry.S */
void jump_entry(void);
long raw_syscall(long number, long a, long b, long c, long d, long e, long f);
extern bool has_sve;
#define SYSCALL_WITH(number, a, b, c, d, e, f, ...)                                                \
	raw_syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
/* Gives the negated errno for a failure. */
#define SYSCALL(...) SYSCALL_WITH(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

/* hit.c */
void jump_hit(const uint64_t *registers, const struct stub_head *stub);
uint64_t now_ns(void);
/* Gives the thread's id, and tells sdt if it is new or renamed. 0 if it cannot be recorded. */
int32_t identify(void);
void renew_epoch(void);
/* Fills in who sends it, and the time unless it has one. `file` may be NULL, and so may `path`. */
void send_note(struct note *note, const struct note_file *file, const char *path);

/* fetch.c */
/* Gives the record's size. */
uint32_t fetch_arguments(const struct site_fetches *site, const uint64_t *registers,
			 struct hit_record *record, int32_t tid);
bool read_own_memory(int32_t tid, void *to, uint64_t address, uint32_t size);

/* The size of a record without buffers. */
static inline uint32_t words_end(const struct site_fetches *site)
{
	return offsetof(struct hit_record, words) + site->argument_count * sizeof(uint64_t);
}

/* wrappers.c */
void find_wrapped(void);

typedef uint64_t any_word __attribute__((aligned(1), may_alias));

/* The C library's versions use vector registers, which the stub does not save. */
static inline void copy_bytes(void *to, const void *from, size_t size)
{
	size_t i = 0;

	for (; i + sizeof(any_word) <= size; i += sizeof(any_word))
		*(volatile any_word *)((char *)to + i) =
			*(const any_word *)((const char *)from + i);
	for (; i < size; i++)
		((volatile char *)to)[i] = ((const char *)from)[i];
}

static inline bool same_bytes(const void *left, const void *right, size_t size)
{
	while (size && ((const char *)left)[size - 1] == ((const char *)right)[size - 1])
		size--;
	return !size;
}
