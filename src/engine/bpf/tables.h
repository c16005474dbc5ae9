/*
 * What sdt and its BPF programs share: the tables that sdt fills, and the records that come back.
 * This file is compiled for both sides, so it uses only the kernel's types.
 */
#pragma once

#include "engine/fetch_tables.h"

/* Set before the programs are loaded, so that the verifier knows the numbers. */
struct program_constants {
	__u32 register_count, pc_register, sp_register; /* in the kernel's struct pt_regs */
	__u32 block_size;				/* of the scratch memory */
	__u32 stack_size, sample_stack_size;		/* 0 without -g, and without --on-cpu */
	__u16 has_waits;
	__u16 is_realtime;				 /* the kernel */
	__u64 ring_size;				 /* a power of two */
	__u64 pid_namespace_device, pid_namespace_inode; /* sdt's; 0 in the first namespace */
};

/* The kernel's PID_MAX_LIMIT. */
#define THREAD_IDS (1U << 22)

/* Memory that both sides read and write while the programs run. */
struct shared_state {
	__u32 is_on;
	__u32 has_members; /* else every thread is recorded */
	__u32 has_cgroup;  /* whose members they are */
	__u32 watches_all; /* --off-cpu watches a member before its first hit */
	/* The perf events that arm a member: with those that sdt is adding, and without. */
	__u32 planned_armers, expected_armers;
	__u64 armer_mark;    /* what they have in attr.config2, which tracepoints ignore */
	__u64 has_unsettled; /* sdt clears it */
	__u64 escapes;	     /* how often a member was found with fewer than expected */
	__u64 armed_all; /* the child that releases tells sdt that it has done so for a moment */
	/* A bit for each thread id of the first PID namespace. A new thread gets its parent's. */
	__u64 members[THREAD_IDS / 64];
	__u64 armed[THREAD_IDS / 64];
	/*
	 * The processes that sdt has to look at: they have changed their cgroup, or a thread lacks
	 * armers. All their threads count as members meanwhile.
	 */
	__u64 unsettled[THREAD_IDS / 64];
	/* Those in the table of --off-cpu. Most threads are not, and a bit tells that sooner. */
	__u64 watched[THREAD_IDS / 64];
};

/* sdt moves `told` on. The times are those of the waits beyond it. */
struct lost_waits {
	__u64 count, told, since_ns, until_ns;
};

/* What a CPU is doing for the kernel, which a wake-up then comes from. */
struct cpu_work {
	__u8 is_in_timer, softirq;
	__u32 sender; /* the thread whose packet is on its way to this machine, or 0 */
};

/* Aligned, so that no two CPUs write to one cache line. */
struct cpu_state {
	__u64 busy_blocks;
	__u64 written, read; /* bytes of its ring since the start; sdt moves `read` on */
	__u64 lost, last_lost_ns;
	__u32 has_unwatched_threads; /* the table of --off-cpu was full */
	struct lost_waits lost_waits;
	struct cpu_work work;
	__u64 lost_samples;
} __attribute__((aligned(128)));

/* In a ring, a word with its size stands before each record, and the next starts on a word. */
static inline __u64 ring_room_for(__u64 record_size)
{
	return sizeof(__u64) + ((record_size + 7) & ~7ULL);
}

/* What a filter test looks at, if not at the argument of that number. */
enum test_subject {
	SUBJECT_PID = ARGUMENT_WORDS,
	SUBJECT_TID,
	SUBJECT_CPU,
	SUBJECT_COMM,
};

enum test_form {
	TEST_FORM_PRESENT,
	TEST_FORM_RANGE,   /* first <= (number ^ flip) <= last */
	TEST_FORM_MASK,	   /* number & first */
	TEST_FORM_COMPARE, /* `first` has the bits of the orders that pass */
	TEST_FORM_MATCH,
};

enum text_order {
	ORDER_LESS = 1,
	ORDER_EQUAL = 2,
	ORDER_GREATER = 4,
};

#define TESTS_MAX 32768
#define VERDICT_KEEP 0xffffU
#define VERDICT_DROP 0xfffeU

/* A filter is a graph of these. Each leads to a test with a lower number, or to a verdict. */
struct filter_test {
	__u8 form, subject;
	struct bit_field own_bits, typed_bits; /* applied to a number in this order */
	__u8 is_bool, has_twin;
	__u16 if_true, if_false, if_null;
	__u32 pattern, limit;
	__u64 flip, first, last;
	__u64 twin; /* one more number that counts as in the range */
};

#define PATTERNS_MAX 256
#define PATTERN_BYTES_MAX 2048
#define PATTERN_ITEMS_MAX 63

/*
 * A text to compare with, or a glob as an automaton: bit N of its state says that the first N
 * items other than stars match the text so far.
 */
struct text_pattern {
	__u32 size;  /* in bytes, or in items */
	__u64 stars; /* the states in which a star takes any byte */
	union {
		__u8 bytes[PATTERN_BYTES_MAX];
		__u64 steps[256]; /* the states that each byte can lead into */
	};
};

#define EVENTS_MAX 512
#define SITE_ENTRIES_MAX 65536

/* The sites of one event, by the low bits of their address. */
struct site_numbers {
	__u16 by_address[4096];
};

struct site_entry {
	__u32 first_fetch;
	__u16 number, argument_count;
	__u16 first_test;
	__u16 tested; /* a bit for each argument that the filter needs */
	__u8 blocks;  /* of scratch memory, for its longest record */
	__u8 has_stack;
};

enum record_kind {
	RECORD_HIT,
	RECORD_SAMPLE, /* a hit_record with a stack and no arguments */
	RECORD_KERNEL_SAMPLE,
	RECORD_BLOCKED,
	RECORD_RUNNABLE,
};

#define WATCHED_THREADS_MAX 65536

struct syscall_id {
	__s32 number; /* negative outside a system call */
	__u32 is_i386;
};

enum thread_phase {
	PHASE_RUNNING,
	PHASE_BLOCKED,
	PHASE_RUNNABLE,
};

/* With --off-cpu: of a thread that has had a hit, by its global id. */
struct thread_state {
	__u64 since_ns;
	struct syscall_id syscall;
	__u32 phase;
	__u32 was_woken; /* since it last got a CPU, and before it had left that */
};

/* As in enum wake_source. */
enum {
	SOURCE_TIMER = 1,
	SOURCE_NETWORK,
	SOURCE_DISK,
};

/* That of a runnable thread ends after `since_ns`. */
struct wait_record {
	struct record_head head;
	__u64 since_ns;
	struct syscall_id syscall;
	__s32 waker_global_id;	    /* or 0 */
	__s32 waker_pid, waker_tid; /* in sdt's PID namespace, or 0 */
	char waker_comm[16];
	__u32 source; /* enum wake_source */
};

/* Each CPU has so many blocks, and a hit puts its record together in some that are adjacent. */
#define SCRATCH_BLOCKS 64
#define HIT_BLOCKS_MAX 32

/*
 * A copy that takes several steps. On the stack, the verifier of Linux 6.12 would follow `done`
 * through all its values, and give up.
 */
struct copy {
	__u64 address;
	__u32 offset; /* in the record */
	__u32 size, done, unit;
	__u32 has_failed;
};

/* How far the search for a thread's Python frames has got. All are addresses, but for `end`. */
struct python_walk {
	struct python_layout layout;
	__u64 thread_pointer, interpreter, thread, frame, entry;
	__u32 end; /* of their room in the record */
};

struct scratch {
	__u64 registers[REGISTER_WORDS + 1];
	char comm[16];
	__u32 size;   /* of the record so far */
	__u64 number; /* what the last fetch found */
	struct copy copy;
	struct python_walk python;
	struct hit_record record;
};
