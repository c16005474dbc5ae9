/*
 * Turns hits into calls. This is the one place that pairs begins with ends, and that says how a
 * call ended and where its time went. It takes a trace from a file or a live recording, and holds
 * only the calls that are open.
 */
#pragma once

#include "base/notice.h"
#include "calls/breakdown.h"
#include "filter/filter.h"

/* What the open calls may take. Past it, the oldest is given up. */
#define CALLS_MEMORY_MAX ((size_t)128 << 20)
#define LIVE_CALLS_MEMORY_MAX ((size_t)24 << 20)

/* Of a thread that holds up another, so many last calls are told, or of its open transaction. */
#define LAST_CALLS_MAX 5
#define TRANSACTION_CALLS_MAX 64

/* All zeros takes the pairs that the trace declares, and finds others by their probes' names. */
struct calls_options {
	struct pair_rules rules; /* --latency */
	struct key match;	 /* --match */
	struct key by;		 /* --by; without parts, each pair's declared key */
	struct filter *filter;	 /* or NULL; it stays the caller's */
	uint64_t slower_than_ns; /* if not 0, only longer calls are selected */
	size_t memory_max;	 /* 0 for CALLS_MEMORY_MAX */
	bool wants_parts;	 /* fill in `parts` and `longest_wait` */
	const struct notifier *notifier;
};

void calls_options_release(struct calls_options *options);

/* A call that has not left the tracker. Until it ends, only its pair, begin and id hold. */
struct open_call {
	struct call call;
	/*
	 * The nearest open call of its thread that began before it, or NULL. Only the end of that
	 * one shows whether it is a parent: see `pass_on`.
	 */
	struct open_call *around;
	void *user; /* the consumer's, and NULL at first: such as its sum of what lies in the call
		     */
};

/* Each may be NULL. They are told of all calls, selected or not. */
struct calls_consumer {
	/* `hit` is the begin as it came, with its stack. */
	struct sdt_error *(*begin)(void *context, struct open_call *open,
				   const struct trace_event *hit);
	/* Once for each call, with all its facts. CALL_NO_BEGIN had no `begin`. */
	struct sdt_error *(*end)(void *context, struct open_call *open);
	/*
	 * Only for trees. The call is no parent after all, so what its `user` holds lies in `heir`,
	 * or in no call if that is NULL. It comes only while `user` is set, and may come again.
	 */
	struct sdt_error *(*pass_on)(void *context, struct open_call *open, struct open_call *heir);
	/*
	 * For each hit, between the calls that it ends and those it begins; and for each sample.
	 * `around` is NULL outside all calls, and for a sample that several calls share.
	 */
	struct sdt_error *(*event)(void *context, const struct trace_event *event,
				   struct open_call *around);
	bool only_samples; /* `event` is not for hits */
	/* At calls_free(), for each open call whose `user` is set. */
	void (*discard)(void *context, struct open_call *open);
	void *context;
};

struct calls;

/* The options must outlive it, and so must the trace's sites and pairs. */
struct sdt_error *calls_new(struct calls_options *options, struct calls_consumer consumer,
			    struct calls **calls);
/* Kept calls and breakdowns must be released before. */
void calls_free(struct calls *calls);
DEFINE_AUTO_PTR(calls, calls_free)

/* Takes every event, also those that are not selected. */
struct sdt_error *calls_put(struct calls *calls, const struct trace_event *event);
/* Ends the calls that are open. Fails with ERROR_USAGE if the options do not fit the trace. */
struct sdt_error *calls_finish(struct calls *calls);

/* The pairs by their index, then NULL. More may appear as sites do. */
const struct pair *calls_pair(const struct calls *calls, size_t index);

enum hit_use {
	HIT_UNUSED,
	HIT_MARKS_DONE,	 /* it only tells something of a call, such as that its work was done */
	HIT_BOUNDS_CALL, /* it is a begin or an end */
};

/* For a hit that was put. */
enum hit_use calls_use_of(const struct calls *calls, const struct trace_hit *hit);
/* Whether a call that began then and is open now spans a loss. */
bool calls_lost_since(const struct calls *calls, uint64_t time_ns);

/* The call that a hit or a wait of the thread falls in now; or NULL. */
struct open_call *calls_innermost(struct calls *calls, const struct trace_thread *ids);
/* Whether the thread's time may now count for some call. */
bool calls_any_open(struct calls *calls, const struct trace_thread *ids);
/* The call, of any thread, that a new call seems to be a part of; or NULL. */
struct open_call *calls_parent_of(const struct open_call *open);
/* The thread that holds what the call waits for, or that may; or 0. */
int32_t calls_holder_of(const struct open_call *open);
/* Not 0 while the thread is in a transaction, and another number in the next. */
uint64_t calls_transaction_of(struct calls *calls, const struct trace_thread *ids);

/*
 * Walks the calls that are running, oldest first: from NULL until NULL, with no event between.
 * Their `is_enclosed` and `selected` hold too.
 */
struct open_call *calls_next_running(const struct calls *calls, const struct open_call *previous);
/*
 * A kept copy of a running call, with its parts and its wait up to a time until which all events
 * were put.
 */
struct sdt_error *calls_look_at(struct open_call *open, uint64_t now_ns, const struct call **kept);

/*
 * Replaces `out` with the call's value of `pair->key`. Each part comes from the begin, else from
 * the end, else from the nearest call around it. Returns whether every part has a value.
 */
bool calls_key(const struct open_call *open, struct buf *out);
/* The same for any key, of the hit that the consumer is being told of. */
bool calls_hit_key(struct calls *calls, const struct key *key, const struct trace_event *hit,
		   struct buf *out);
/* Whether that hit is selected, once the filter sees the arguments of the calls around it too. */
struct sdt_error *calls_select_hit(struct calls *calls, const struct trace_event *hit,
				   bool *selected);
/* The function that a sample counts for. */
struct sdt_error *calls_hot_function(struct calls *calls, const struct trace_event *sample,
				     const struct hot_function **function);
