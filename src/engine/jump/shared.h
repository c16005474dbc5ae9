/*
 * What sdt and its library in the traced processes share: two segments of System V shared memory.
 * A process can only read the first, which holds the plans. It writes hits and notes into the
 * second, so neither side trusts anything in that one.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "engine/fetch_tables.h"

#define JUMP_LIBRARY "libsdt-jump.so"
/* Three hex numbers with colons: the id of the plans, their token, and sdt's seccomp filters. */
#define JUMP_VARIABLE "SDT_JUMP"
/* Change it with anything in this file, so that a library of another build stays out. */
#define JUMP_LAYOUT 2
#define JUMP_SITES_MAX 65536
/* Only the pages that are written take memory. */
#define JUMP_PLANS_SIZE (16U << 20)
#define JUMP_PATH_MAX 4096
/* In others, a process's ids or its clock are not sdt's. */
#define JUMP_NAMESPACES                                                                            \
	{                                                                                          \
		"/proc/self/ns/pid", "/proc/self/ns/time"                                          \
	}
#define SECCOMP_FILTERS "\nSeccomp_filters:\t"

/* A stub starts with this, and its code follows. */
struct stub_head {
	uint64_t entry; /* the library's; it fills this in */
	uint32_t site;
	int32_t to_site; /* from this head */
};

#define STUB_SIZE_MAX 80

/*
 * One instruction that becomes a jump, or without a stub some unused bytes that change. Addresses
 * are those that the binary is linked for.
 */
struct patch {
	int64_t address, stub;
	int64_t semaphore; /* or 0 */
	uint8_t before_size, after_size, stub_size;
	bool is_site; /* else the instruction only makes way, and its stub has no head */
	uint8_t before[15], after[5];
	uint8_t stub_bytes[STUB_SIZE_MAX];
};

/* As struct file_stamp. */
struct plan_key {
	uint64_t device, inode, size, changed_ns;
};

/* One way to patch one file. The addresses of its stubs' pages follow the patches. */
struct binary_plan {
	struct plan_key key;
	uint32_t older; /* the offset of the plan before it, or 0 */
	int32_t asker;	/* the thread that asked for it, or 0 */
	uint32_t patch_count, page_count;
	struct patch patches[];
};

struct site_fetches {
	uint32_t record_size; /* of its longest record */
	uint8_t is_on, argument_count;
	struct fetch_entry entries[];
};

enum lane_use {
	LANES_OF_HITS,
	LANES_OF_NOTES,
	LANE_USES,
};

/* Offsets are from the start of the second segment. */
struct lane_set {
	uint32_t count, size; /* the size is a power of two */
	uint64_t heads, data;
};

/* Those of the hits end the segment. */
static inline uint64_t lanes_end(const struct lane_set *set)
{
	return set->data + (uint64_t)set->count * set->size;
}

/* The start of the first segment. Its offsets are from here. */
struct jump_plans {
	uint64_t token;
	uint32_t layout, is_on;
	int32_t recorder, lanes_id;
	uint64_t namespaces[2]; /* the inodes of JUMP_NAMESPACES, or 0 */
	uint64_t clock_offset;	/* of clock_gettime() in the vDSO, or 0 */
	uint32_t page_size;
	uint32_t newest_plan;
	struct lane_set lanes[LANE_USES];
	uint32_t sites[JUMP_SITES_MAX]; /* each of a struct site_fetches */
};

/*
 * A ring with one writer at a time. A thread that finds a lane taken or full goes on to the next,
 * so it never waits, even for the hit that its signal handler has interrupted.
 */
struct lane {
	uint64_t written; /* bytes since the start */
	int32_t writer;	  /* a thread's id, or 0 */
	char apart[116];  /* sdt and the writer keep to cache lines of their own */
	uint64_t read;
} __attribute__((aligned(128)));

/* It stands before each record, whose first word is its time. The next frame starts on a word. */
struct frame {
	uint32_t size; /* of the record; 0 to go on at the start of the lane */
	int32_t cpu;
};

static inline uint32_t frame_room(uint32_t size)
{
	return (uint32_t)sizeof(struct frame) + ((size + 7) & ~7U);
}

enum loss_cause {
	LOST_HITS = LANES_OF_HITS,
	LOST_NOTES = LANES_OF_NOTES,
	LOST_ABANDONED, /* a signal handler jumped out of the hit */
	LOST_NAMESPACE,
	LOST_CONFINED,
	LOSS_CAUSES,
};

/* The start of the second segment. sdt takes the losses, and clears the flags. */
struct jump_state {
	uint32_t is_full[LANE_USES];
	uint32_t is_unanswered; /* a process has waited for sdt in vain, so no other does */
	char apart[116];	/* each hit reads what is above */
	struct shared_loss {
		uint64_t count, since_ns;
	} losses[LOSS_CAUSES];
} __attribute__((aligned(128)));

enum note_kind {
	NOTE_THREAD,	  /* it is new, or has a new name */
	NOTE_FORK,	  /* so is its process; `other` is the parent */
	NOTE_EXEC,	  /* with a file; `other` is the parent */
	NOTE_LOAD,	  /* with a file, which is patched */
	NOTE_ASK,	  /* with a file, for which the thread awaits a plan */
	NOTE_UNPATCHED,	  /* with a file; `number` is an enum patch_failure */
	NOTE_DLMOPEN,	  /* with a path */
	NOTE_LOST_SHELL,  /* with the command of a shell that will not load the library */
	NOTE_EXEC_BEGINS, /* with a path; in the process `other` */
	NOTE_EXEC_FAILED,
	NOTE_CONFINED, /* it is the last of its process */
	NOTE_REAPED,   /* `number` is the status of the child `other` */
};

enum patch_failure {
	PATCH_DONE,
	PATCH_UNANSWERED,
	PATCH_NO_ROOM,
	PATCH_OTHER_CODE,
	PATCH_DENIED,
	PATCH_SHADOW_STACK,
	PATCH_UNSEEN,
	PATCH_FAILURES,
};

struct note {
	uint64_t time_ns;
	uint32_t kind;
	int32_t pid, tid, other, other_tid, number;
	char comm[16];
};

/* Follows a note. It ends with the NUL of its path. */
struct note_file {
	struct plan_key key;
	uint64_t bias, code; /* where it was loaded, and an address in its code */
	uint64_t ceiling;    /* the first thread's stack may grow down to here */
	char path[JUMP_PATH_MAX];
};
