/*
 * The state behind calls.h. Private to this folder. Each file calls only those that are declared
 * before it here.
 */
#pragma once

#include "calls/calls.h"
#include "calls/pairs/pair_table.h"

/* No search for a partner, an enclosing call or a part looks at more calls than this. */
#define SEARCH_DEPTH_MAX 64U
#define RECENT_WAITS_MAX 8
#define RECENT_LANES 4

LIST_HEAD(call_list, tracked_call);

enum bucket_scope {
	BUCKET_OWN_PROCESS,
	BUCKET_ANY_PROCESS, /* with --match */
	BUCKET_SCOPES,
};

/* A place in the list of the open calls with one identity, newest first. */
struct bucket_link {
	uint64_t hash; /* 0 if it is in none */
	struct tracked_call *newer, *older;
};

/*
 * The time of a call that its thread's stack cannot explain, since it is handed over or
 * interleaves. It alternates between parts, which carry its identity, and the gaps between them.
 */
struct route {
	int32_t tid;		   /* of its begin or its last part */
	bool has_company;	   /* another call of its pair was open in its thread */
	bool has_parts, has_moved; /* it had one, and one in another thread */
	uint64_t gap_since_ns, marked_ns, covered_ns;
	struct call_list open_parts;

	/* What follows keeps its memory while the struct waits to be used again. */
	VEC(uint64_t) totals;	 /* the thread's totals of waits at `marked_ns` */
	struct shares gap, gaps; /* the present one up to `marked_ns`, and the earlier ones */
	struct breakdown parts;
	const struct woken_wait *longest_wait;
};

/*
 * While it is open, `open.call.parts` has what happened while it was the newest call of its
 * thread, and what the calls that have left it gave it. Its own time on the CPU is not in there.
 */
struct tracked_call {
	struct open_call open;
	struct role *role;
	struct thread *thread; /* NULL once that has ended, or if it is not known */
	struct lane *lane;
	struct tracked_call *above;   /* the reverse of `around` */
	struct tracked_call *request; /* that it is a part or a helper of, or NULL */
	struct call_list helpers;
	const struct call *failure; /* what it is if its end does not come; see ends.c */
	uint64_t own_ns, inner_ns;
	uint64_t callees_ns;  /* see nests_by_stack() */
	uint64_t outlived_ns; /* when a call around it ended, or 0 */
	const struct woken_wait
		*last_wake; /* of a call that names a holder, until it sleeps again */
	int32_t holder_tid, other_holder_tid;
	bool is_on_stack, is_hashed;
	bool is_done; /* of a status pair */
	bool is_helper, has_helpers;
	bool is_crossed; /* by an older call of its pair, which ended first */
	bool has_twin;	 /* a later call began at the same site and stack pointer */
	bool has_equal_twin;
	bool is_holder_sure, was_holder_known, is_lock_lasting, has_blamed;
	struct bucket_link buckets[BUCKET_SCOPES];

	struct calls *owner;
	struct call_queue *home; /* the list of `in_thread`, or NULL */
	uint64_t process_serial, covered_at_begin_ns;
	TAILQ_ENTRY(tracked_call) by_age, in_thread, in_lane, in_unhashed;
	LIST_ENTRY(tracked_call) in_request; /* or among the spare ones */

	/* What follows keeps its memory while the struct waits to be used again. */
	struct route route;
	struct shares lent; /* its time that calls which it outlived have taken, by their pairs */
	struct trace_event begin;
	struct value *begin_values; /* and the bytes that they point to */
	size_t begin_capacity;
};

static inline struct tracked_call *tracked(const struct open_call *open)
{
	return (struct tracked_call *)open;
}

/* The open calls of one pair that one thread began. */
struct lane {
	struct pair_entry *entry;
	struct call_queue calls; /* newest first */
	size_t count;
	size_t doubtful; /* its oldest calls, which were open during a loss */
	LIST_ENTRY(lane) in_busy;
	uint64_t covered_ns; /* by its calls that have ended */
	uint64_t taken_hash; /* of its last call that another thread ended */
	bool has_hits;
};

struct process {
	int32_t pid;
	uint64_t serial; /* a new one after exec, and when the pid is used again */
	LIST_HEAD(, thread) threads;
	struct call_queue orphans;   /* requests whose threads have ended */
	struct intmap matched_pairs; /* by index: those of --match that it has begun */
};

struct thread {
	int32_t tid;
	struct process *process;
	LIST_ENTRY(thread) in_process;
	struct call_queue open;			 /* oldest first */
	struct intmap lanes;			 /* by the pair's index */
	struct lane *recent_lanes[RECENT_LANES]; /* by its low bits; or NULL */
	LIST_HEAD(, lane) busy_lanes;
	struct tracked_call *top, *root; /* of its stack; and the outermost there that nests */
	struct tracked_call *early;	 /* its last hit of a begin whose end has no site yet */
	uint64_t clock_ns;		 /* of its last begin or end */
	uint64_t clean_from_ns;		 /* that of the tracker, as its stack last saw it */
	uint64_t doubtful_id;		 /* that of the newest call then */
	uint64_t request_id;		 /* of the open request whose part it ran last, or 0 */
	bool has_marks;			 /* perhaps; see ends.c */
	int32_t served_tid;		 /* of the thread that it helps, or 0 */
	uint32_t recorder_depth;	 /* see calls->recorder_pairs */
	const struct context *context;
	uint64_t transaction;
	uint64_t no_transaction_ns; /* when it was last seen outside one, or in a new one */
	uint64_t let_go_ns;	    /* when it last woke a call whose holder it was */

	/* Only if parts are wanted. */
	struct shares wait_totals;
	uint64_t waited_until_ns;
	bool is_asleep; /* still, as far as is known */
	const char *asleep_in;
	/* Those in calls: each later and shorter than the last. */
	const struct woken_wait *longest_waits[RECENT_WAITS_MAX];
	struct unwoken_waits {
		uint64_t since_ns, total_ns, call_id;
		uint64_t until_ns; /* its end, and later by the time that it then lacked a CPU */
		const char *syscall;
	} unwoken; /* the last run of waits that no thread ended */
	struct occupation {
		const struct call *request; /* or NULL */
		struct trace_thread ids;
		uint64_t since_ns, until_ns;
	} occupation; /* the longest of its recent parts of requests */
	struct history {
		VEC(const struct call *) calls; /* its last outermost ones, newest first */
		uint64_t transaction;
		uint32_t transaction_calls, left_out;
		uint64_t
			known_from_ns; /* before then it may have been in calls that are not here */
		char comm[COMM_SIZE];
	} history;
};

struct calls {
	struct calls_options *options;
	struct calls_consumer consumer;
	struct pair_table pairs;
	/* With --latency: the pairs of the recorder, which kept the waits only in their calls. */
	struct pair_table *recorder_pairs;
	bool tracks_waits;

	struct intmap processes, threads; /* by pid, and by tid */
	struct thread *last_thread;	  /* the last one found, or NULL */
	size_t threads_after_pruning;

	struct call_queue open; /* oldest first */
	size_t open_bytes, memory_max;
	struct call_list spare;
	size_t spare_count;
	struct intmap buckets; /* the newest call of each, by their hash */
	struct intmap filters; /* bound to lists of sites, by the hash of their ids */
	struct strmap syscalls, hot_functions;
	struct arena arena;
	struct buf scratch;

	uint64_t last_id, last_serial, evicted;
	uint64_t now_ns;
	uint64_t clean_from_ns;	      /* no hit is known to be lost at or after it */
	uint64_t waits_clean_from_ns; /* likewise, no wait */
};

/* tracked_call.c: the memory of an open call. */

/* It has a copy of the hit as its begin. */
struct sdt_error *tracked_new(struct calls *calls, const struct trace_event *hit,
			      struct tracked_call **call);
struct sdt_error *tracked_set_begin(struct tracked_call *call, const struct trace_event *hit);
void tracked_free(struct tracked_call *call);
void calls_free_spare(struct calls *calls);

static inline size_t tracked_memory(const struct tracked_call *call)
{
	return sizeof(*call) + call->begin_capacity;
}

/* Small questions about threads and calls. threads.h finds and makes threads. */

/* What the thread works on: the newest call of the outermost pair. NULL without one. */
static inline struct tracked_call *thread_main_call(const struct thread *thread)
{
	return thread && thread->root ? TAILQ_FIRST(&thread->root->lane->calls) : NULL;
}

/* Whether it is a part of a request, or the outermost call of its thread is of another pair. */
static inline bool call_is_enclosed(const struct tracked_call *call)
{
	const struct tracked_call *root = call->thread ? call->thread->root : NULL;

	return call->request ||
	       (root && root->lane != call->lane && root->open.call.id < call->open.call.id);
}

static inline bool nests_by_stack(const struct tracked_call *call)
{
	return call->role->entry->declared->recursive && call->begin.hit.stack_pointer;
}

static inline size_t lane_company(const struct lane *lane)
{
	return lane->count - lane->doubtful;
}

/* Whether its calls are open together without lying in each other. */
static inline bool lane_is_shared(const struct lane *lane)
{
	return lane_company(lane) > 1 && lane->entry->habits.interleaves &&
	       !lane->entry->declared->recursive;
}

/* A thread id in a hit, or 0. */
static inline int32_t hit_tid_at(const struct trace_event *hit, uint8_t index)
{
	const struct value *value = index == NO_ARGUMENT ? NULL : &hit->hit.values[index];

	return value && value->state == VALUE_PRESENT && value->u <= INT32_MAX &&
			       !value_type_is_buffer(hit->hit.site->arguments[index].type)
		       ? (int32_t)value->u
		       : 0;
}

/* enclosing.c: --by and --filter see the arguments of the calls around a call. */

/* The nearest call of another pair that it lies in, in its thread; or NULL. */
struct tracked_call *call_enclosing(const struct tracked_call *call);
/* Applies the options to a call that has its outcome, or is running. */
struct sdt_error *call_select(struct tracked_call *call, struct call *facts);

/* partner.c: which begin an end belongs to, and which request a call is part of. */

/* Sets *partner to NULL if there is none. */
struct sdt_error *partner_find(struct calls *calls, struct thread *thread, const struct role *role,
			       const struct trace_event *end, struct tracked_call **partner);
/* Sets *request to NULL if the new call carries the identity of none. */
struct sdt_error *partner_find_request(struct tracked_call *call, struct tracked_call **request);
/* For two begins that cannot nest: if the older gets an end, they interleave. */
void partner_note_twin(struct tracked_call *older, const struct tracked_call *call);
/* Whether the stack pointers or a declaration show that a begin of its pair lies in the call. */
bool is_recursion(const struct tracked_call *outer, const struct trace_event *inner);

/* stack.c: the stack of a thread's calls, and the time that each gives to the one around it. */

void stack_push(struct tracked_call *call);
/* The newest open call, which the thread's time now goes to; or NULL. */
struct tracked_call *stack_owner(struct thread *thread);
/* Before each begin and end of the thread. */
struct sdt_error *stack_advance(struct calls *calls, struct thread *thread, uint64_t now_ns);
/* Adds to the thread's totals and to its newest call. It covers the time up to `until_ns`. */
struct sdt_error *stack_add_wait(struct thread *thread, const struct share *share,
				 uint64_t until_ns);
/* Before an event of the thread: its time since the last is unknown if waits were lost. */
struct sdt_error *stack_note_lost_waits(struct calls *calls, struct thread *thread,
					uint64_t until_ns);
/* Takes an open call off the stack, as one that overlaps. `ended` is its parent, or NULL. */
struct sdt_error *stack_lift(struct tracked_call *call, const struct call *ended);
/* For a call whose outcome is set: gives it to the call around it, and takes it off. */
struct sdt_error *stack_leave(struct tracked_call *call, bool is_part);
/* Tells the consumer that the call is no parent. */
struct sdt_error *stack_pass_on(struct tracked_call *call);
/* Adds a call's complete parts to others, with its own time under `pair`. */
struct sdt_error *parts_give(struct breakdown *to, const struct woken_wait **longest_wait,
			     const struct call *from, const struct pair *pair);
/* Adds parts as they are. */
struct sdt_error *parts_add(struct call *to, const struct breakdown *more,
			    const struct woken_wait *longest_wait);
/* Cuts the shares to a total, and makes what they leave of it own time on the CPU. */
struct sdt_error *shares_complete(struct shares *shares, uint64_t total_ns);
/* Makes it the longest if it is longer than that. Accepts NULL. */
void wait_offer(const struct woken_wait **longest, const struct woken_wait *wait);

/* blame.c: who held up a wait, and what that thread was doing. */

/* `times` has all but the wakers. `waker` may be NO_THREAD. */
struct sdt_error *blame_waker(struct tracked_call *call, const struct woken_wait *times,
			      const struct trace_thread *waker, uint64_t now_ns);
/* For a call that names a holder: blames the thread that let it go on, or else that holder. */
struct sdt_error *blame_holder(struct tracked_call *call, uint64_t now_ns, bool goes_on,
			       struct call *facts);
/* Adds a call that has ended to its thread's history. */
struct sdt_error *blame_remember(struct thread *thread, const struct call *call);
/* Notes that a part which has ended has kept its thread from other requests. */
struct sdt_error *blame_note_part(struct thread *thread, const struct call *part,
				  const struct call *request);
/* Blames the request that took much of the thread's time from `times->since_ns` on, if one did. */
struct sdt_error *blame_request(const struct thread *thread, const struct call *waiting,
				const struct woken_wait *times, struct breakdown *parts,
				const struct woken_wait **longest_wait);

/* route.c: requests and their parts. */

/* For a call that has just entered its lane, and for the others there. */
struct sdt_error *route_begin(struct tracked_call *call);
/* For the others in the lane, before a call leaves it. */
struct sdt_error *route_leave_lane(struct tracked_call *call);
struct sdt_error *route_begin_part(struct tracked_call *request, struct tracked_call *part);
void route_begin_helper(struct tracked_call *served, struct tracked_call *helper);
/* Of either, with its final facts. */
struct sdt_error *route_end_part(struct tracked_call *part);
/* Lets go of the parts that are still open. */
void route_end(struct tracked_call *request);
/*
 * Fills in the parts of `facts`, which are empty, up to its duration. `tid` is the thread that ends
 * the call, or 0. `open_parts` has the time of the parts that have not ended.
 */
struct sdt_error *route_fill(const struct tracked_call *call, int32_t tid,
			     const struct call *open_parts, struct call *facts);

/* waits.c: waits and samples. */

struct sdt_error *waits_put(struct calls *calls, struct thread *thread,
			    const struct trace_event *event);
/* Counts the wait of a thread that is still asleep, up to now. */
struct sdt_error *waits_catch_up(struct calls *calls, struct thread *thread, uint64_t now_ns);
struct sdt_error *waits_put_sample(struct calls *calls, const struct trace_event *sample);

/* settle.c: the end of a call. It builds on facts.h. */

/* Ends a call, tells the consumer, and frees it. `end` may be NULL. */
struct sdt_error *settle_call(struct tracked_call *call, enum call_outcome outcome,
			      const struct trace_event *end);
/* The same for a marked call, whose end has not come. */
struct sdt_error *settle_failure(struct tracked_call *call);
struct sdt_error *settle_lone_end(struct calls *calls, struct role *role,
				  const struct trace_event *hit);
/* Takes a call whose thread ends out of that thread. It stays open. */
struct sdt_error *settle_orphan(struct tracked_call *call);

/* ends.c: the ways in which a call ends. `thread` is NULL if the hit's is not known. */

struct sdt_error *ends_put_hit(struct calls *calls, struct thread *thread,
			       const struct site_roles *roles, const struct trace_event *hit);
/* For a call whose end will not come: as CALL_RUNNING or CALL_NO_END, unless more is known. */
struct sdt_error *ends_give_up(struct tracked_call *call, enum call_outcome outcome);
/* For a marked call, before its thread begins another of its pair. */
struct sdt_error *ends_put_next_begin(struct tracked_call *call, const struct trace_event *hit);
/* Before a hit of the thread: no call that was open during a loss is a parent. */
struct sdt_error *ends_put_loss(struct calls *calls, struct thread *thread);
struct sdt_error *ends_put_thread_end(struct calls *calls, struct thread *thread);
/* An exit or an exec. */
struct sdt_error *ends_put_process_end(struct calls *calls, const struct trace_event *event);
/* For the call of the pair that the thread has just begun, if --slower-than left out the rest. */
struct sdt_error *ends_put_omitted(struct thread *thread, const char *pair);

static inline bool is_idle_status(const struct trace_event *hit)
{
	return hit->hit.site->argument_count && hit->hit.values[0].state == VALUE_NULL;
}

/* The thread's call that follows a status, or NULL. */
static inline struct tracked_call *thread_status_call(const struct thread *thread)
{
	const struct lane *lane = LIST_FIRST(&thread->busy_lanes);

	while (lane && !lane->entry->undone)
		lane = LIST_NEXT(lane, in_busy);
	return lane ? TAILQ_FIRST(&lane->calls) : NULL;
}
