/* The threads that a recording covers, as /proc shows them now, and the kernel's filter on them. */
#pragma once

#include "base/proc.h"
#include "process/global_ids.h"
#include "reconcile/lease/lease.h"

struct member {
	int32_t pid, tid, global_id;
	char comm[COMM_SIZE];
	bool ended; /* a first thread that others outlive: one of them takes its id if it execs */
};

struct family {
	struct member *items;
	size_t count, capacity;
};

static inline void family_release(struct family *family)
{
	vec_free(family);
}

/* The living threads of these processes and their descendants, but for sdt; with none, of all. */
struct sdt_error *family_scan(const struct ids *roots, struct global_ids *global_ids,
			      struct family *family);

/* Makes the instance record only that family, and all that it starts. Gives the last scan. */
struct sdt_error *family_confine(struct lease *lease, const struct ids *roots,
				 struct global_ids *global_ids, const struct notifier *notifier,
				 struct family *family);

/* The living threads that the instance records now. The kernel's list misses no fork. */
struct sdt_error *family_recorded(const struct lease *lease, const struct ids *roots,
				  struct global_ids *global_ids, struct family *family);

/* Only the threads of one process, appended. */
struct sdt_error *family_add_process(int32_t pid, struct global_ids *global_ids,
				     struct family *family);
