/* What the rules of a recording remember of each thread. */
#pragma once

#include "base/buf.h"
#include "base/map.h"

/* An argument of an earlier hit, as text. Each reference to one in a template has its own slot. */
struct slot {
	struct buf text;
	bool is_set, is_cut;
	size_t taken; /* the bytes that {NAME:statement} has moved past */
};

struct thread_memory {
	int32_t tid, inner_tid; /* the second as its own PID namespace has it; 0 until needed */
	uint64_t namespace;
	struct slot slots[];
};

/* All zeros, with the count of slots set, is an empty one. */
struct memory {
	size_t slot_count;
	struct intmap threads;
	uint64_t own_namespace, last_namespace;
};

/* Adds the thread if it is new. */
struct sdt_error *memory_of(struct memory *memory, int32_t tid, struct thread_memory **thread);
void memory_forget(struct memory *memory, int32_t tid);
void memory_release(struct memory *memory);

/* Which thread is it that `teller` knows by this id, in a container or not? 0 if none is known. */
int32_t memory_find_thread(struct memory *memory, const struct thread_memory *teller, int64_t id);
