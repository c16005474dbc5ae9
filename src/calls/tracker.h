/* The state behind calls.h. Private to this folder. */
#pragma once

#include <sys/queue.h>

#include "calls/calls.h"
#include "calls/pair_table.h"

/* How many calls are searched for an end's partner, or for an argument of an enclosing call. */
#define SEARCH_DEPTH_MAX 1024
#define RECENT_WAITS_MAX 8

LIST_HEAD(call_list, tracked_call);
TAILQ_HEAD(call_queue, tracked_call);

/* The open calls whose begins have equal values, newest first. */
struct bucket {
	uint64_t hash;
	struct call_list calls;
};

enum bucket_scope {
	BUCKET_OWN,	    /* of one thread, or with --match of one process */
	BUCKET_ANY_PROCESS, /* with --match */
	BUCKET_SCOPES,
};

/* What is known of a call that was open around a failing end. */
enum failure {
	FAILURE_NONE,
	FAILURE_LIKELY,	  /* its thread has begun no call since */
	FAILURE_POSSIBLE, /* its thread went on with calls of other pairs */
};

/* Of each of a thread's totals of waits, at some earlier time. */
struct wait_snapshot {
	uint64_t *items;
	size_t count, capacity;
};

struct stored_hit {
	struct trace_event event;
	struct value *values; /* and the bytes that they point to */
	size_t capacity;
};

struct tracked_call {
	struct call call;
	struct calls *owner;
	uint32_t holds;	     /* these keep all of it; one is for being open */
	uint32_t references; /* these keep its hits only; one is for all the holds */
	const struct role *role;
	enum failure failure;
	bool is_done; /* of a status pair */

	struct thread *thread; /* NULL once that has ended, or if it is not known */
	struct open_begins *begins;
	TAILQ_ENTRY(tracked_call) by_age, in_thread, in_begins;
	LIST_ENTRY(tracked_call) in_parent, in_bucket[BUCKET_SCOPES];
	struct bucket *buckets[BUCKET_SCOPES];

	struct tracked_call *child, *inner; /* the reverse of `parent` and `outer` */
	struct call_list overlapping;	    /* the calls in it that overlap, by `in_parent` */
	uint64_t inner_ns;		    /* of the calls that have ended in it */
	uint64_t alone_ns;    /* if it overlaps: the time in which it was the newest */
	uint64_t outlived_ns; /* when the call around it ended, or 0 */

	/* What follows keeps its memory while the struct waits to be used again. */
	struct shares lent; /* its time that parents which it outlived have taken, by their pairs */
	struct wait_snapshot waits_at_begin, waits_at_failure;
	struct stored_hit stored_begin, stored_end;
};

static inline struct tracked_call *tracked(const struct call *call)
{
	return (struct tracked_call *)call;
}

/* The open calls of one pair that one thread began. */
struct open_begins {
	const struct pair_entry *entry;
	struct call_queue calls; /* newest first */
	size_t count;
	struct tracked_call *innermost; /* of those that nest */
};

struct process {
	int32_t pid;
	uint64_t serial; /* a new one after exec, and when the pid is used again */
	LIST_HEAD(, thread) threads;
	struct intmap matched_pairs; /* by index: those of --match that it has begun */
};

struct thread {
	int32_t tid;
	struct process *process;
	LIST_ENTRY(thread) in_process;
	struct call_queue open;		   /* oldest first */
	struct intmap begins;		   /* struct open_begins, by the pair's index */
	struct open_begins *last_begins;   /* the last one found, or NULL */
	struct tracked_call *bottom, *top; /* of the stack of calls that nest */
	struct tracked_call *early;	   /* its last hit of a begin whose end has no site yet */
	bool has_failing_end;
	uint64_t clock_ns; /* of its last begin or end */

	/* Only if parts are wanted, and the trace has waits. */
	struct shares wait_totals;
	uint64_t waited_until_ns;
	const struct woken_wait
		*longest_waits[RECENT_WAITS_MAX]; /* each later and shorter than the last */
	struct call *last_calls[WAKER_CALLS_MAX]; /* newest first */
	struct unwoken_waits {
		uint64_t since_ns, until_ns, total_ns, call_id;
		const char *syscall;
	} unwoken; /* the last run of waits that no thread ended */
};

struct calls {
	struct calls_options *options;
	struct calls_consumer consumer;
	struct pair_table pairs;
	bool tracks_waits;

	struct intmap processes, threads; /* by pid, and by tid */
	struct thread *last_thread;	  /* the last one found, or NULL */
	size_t threads_after_pruning;

	struct call_queue open; /* oldest first */
	size_t open_bytes, memory_max;
	struct call_list spare; /* by `in_parent` */
	size_t spare_count;
	struct intmap buckets; /* by their hash */
	struct intmap filters; /* bound to lists of sites, by the hash of their ids */
	struct strmap syscalls;
	struct arena arena;
	struct buf scratch;

	uint64_t last_id, last_serial, evicted;
	uint64_t now_ns;
	uint64_t clean_from_ns; /* no hit is known to be lost at or after it */
};

/* call.c: the memory of one call. */

/* It has one hold, and a copy of the hit as its begin. */
struct sdt_error *call_new(struct calls *calls, const struct trace_event *hit,
			   struct tracked_call **call);
/* The copy has no stack. */
struct sdt_error *store_hit(struct stored_hit *stored, const struct trace_event *hit);
/* Both accept NULL. The first returns its argument. */
struct call *call_reference(struct call *call);
void call_unreference(struct call *call);
void calls_free_spare(struct calls *calls);

static inline size_t call_memory(const struct tracked_call *call)
{
	return sizeof(*call) + call->stored_begin.capacity;
}

/* ends.c: the ways in which a call ends. `thread` is NULL if the hit's is not known. */

struct sdt_error *ends_put_hit(struct calls *calls, struct thread *thread,
			       const struct site_roles *roles, const struct trace_event *hit);
/* Before a begin, in a thread that has had a failing end. */
struct sdt_error *ends_settle_failure(struct calls *calls, struct thread *thread,
				      const struct site_roles *roles);
/* For a call whose end will not come. */
struct sdt_error *call_give_up(struct calls *calls, struct tracked_call *call);
struct sdt_error *ends_put_thread_end(struct calls *calls, struct thread *thread);
/* Before the thread's end, if its process has exited and no signal killed it. */
struct sdt_error *ends_put_exit(struct calls *calls, struct thread *thread, uint64_t time_ns);
/* For the call of the pair that the thread has just begun, if --slower-than left out the rest. */
struct sdt_error *ends_put_omitted(struct calls *calls, struct thread *thread, const char *pair);

static inline bool is_in_status_call(const struct thread *thread)
{
	return thread->top && thread->top->role->entry->undone;
}

static inline bool is_idle_status(const struct trace_event *hit)
{
	return hit->hit.site->argument_count && hit->hit.values[0].state == VALUE_NULL;
}

/* partner.c: which begin an end belongs to. */

/* Sets *partner to NULL if there is none. `begins` is NULL for a pair with --match. */
struct sdt_error *partner_find(struct calls *calls, struct open_begins *begins,
			       const struct role *role, const struct trace_event *end,
			       struct tracked_call **partner);
/* Lets a call of a pair with --match be found. Sets *can_end to false if it lacks the value. */
struct sdt_error *partner_offer(struct calls *calls, struct tracked_call *call, bool *can_end);
void partner_withdraw(struct calls *calls, struct tracked_call *call);

/* nesting.c: the stack of a thread's calls, and the time that each gives to its parent. */

/* Before each begin and end of the thread. */
void nesting_advance(struct thread *thread, uint64_t now_ns);
void nesting_push(struct tracked_call *call);
/* Takes a call off the stack, from any depth. It stays open, as one that overlaps. */
struct sdt_error *nesting_unnest(struct tracked_call *call);
/* For a call whose outcome and duration are set. */
struct sdt_error *nesting_leave(struct tracked_call *call);

/* waits.c: time off the CPU, and wakers. */

struct sdt_error *waits_put(struct calls *calls, struct thread *thread,
			    const struct trace_event *event);
struct sdt_error *waits_snapshot(const struct thread *thread, struct wait_snapshot *snapshot);
/* Adds the thread's waits from one snapshot to another, or to now if `until` is NULL. */
struct sdt_error *waits_add_between(const struct thread *thread, const struct wait_snapshot *since,
				    const struct wait_snapshot *until, struct shares *shares);
/* Offers the call the longest of its thread's recent waits that lies in it. */
void waits_find_longest(struct tracked_call *call);
/* Makes it the call's longest wait if it is longer than that. Accepts NULL. */
void waits_offer_longest(struct call *call, const struct woken_wait *wait);
void waits_remember_call(struct thread *thread, struct call *call);
void waits_release(struct thread *thread);

/* threads.c */

/* Returns NULL if the thread is not known. */
struct thread *thread_find(struct calls *calls, const struct trace_thread *ids);
struct sdt_error *thread_add(struct calls *calls, const struct trace_thread *ids,
			     struct thread **thread);
struct sdt_error *thread_find_begins(struct thread *thread, const struct pair_entry *entry,
				     struct open_begins **begins);
/* It must have no open calls. */
void thread_remove(struct calls *calls, struct thread *thread);
struct sdt_error *process_get(struct calls *calls, int32_t pid, struct process **process);
/* It must have no threads. */
void process_remove(struct calls *calls, struct process *process);
void threads_release(struct calls *calls);

static inline struct sdt_error *thread_begins(struct thread *thread, const struct pair_entry *entry,
					      struct open_begins **begins)
{
	*begins = thread->last_begins;
	if (likely(*begins && (*begins)->entry == entry))
		return NULL;
	return thread_find_begins(thread, entry, begins);
}

/* enclosing.c */

/* Applies --filter and --slower-than to a call that has its outcome. */
struct sdt_error *call_select(struct calls *calls, struct call *call);
