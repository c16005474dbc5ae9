/*
 * What a waker was doing is noted at once, since a live recording cannot go back to look.
 *
 * The waker may itself have been waiting in a call, as the second in the queue for a lock is. Its
 * wait has its own chain of wakers already, so a chain grows by copying. A wait outside any call,
 * such as an idle server's for its client, continues no chain: that thread is the one to blame.
 */
#include "calls/threads.h"

/* Of a longer transaction, so many of the last calls are kept, and the first ones. */
#define TRANSACTION_LAST_CALLS 16
/* A shorter part holds up no other request to speak of. */
#define OCCUPATION_MIN_NS 1000000

struct sdt_error *blame_remember(struct thread *thread, const struct call *call)
{
	struct history *history = &thread->history;
	const struct call *kept, **calls;
	size_t at = 0;

	if (thread->transaction != history->transaction)
		history->transaction_calls = history->left_out = 0;
	history->transaction = thread->transaction;
	history->transaction_calls += thread->transaction != 0;
	memcpy(history->comm, call->end->thread.comm, COMM_SIZE);
	TRY(vec_reserve(&history->calls, history->calls.count + 1));
	TRY(call_keep_bare(call, &kept));
	calls = history->calls.items;
	/* A trace of --slower-than may have a thread's older calls after a newer one. */
	while (at < history->calls.count && calls[at]->end->time_ns > call->end->time_ns)
		at++;
	memmove(calls + at + 1, calls + at, (history->calls.count++ - at) * sizeof(*calls));
	calls[at] = kept;
	if (history->transaction_calls > TRANSACTION_CALLS_MAX) {
		at = TRANSACTION_LAST_CALLS;
		history->known_from_ns = MAX(history->known_from_ns, calls[at]->end->time_ns);
		call_drop(calls[at]);
		memmove(calls + at, calls + at + 1, (--history->calls.count - at) * sizeof(*calls));
		history->transaction_calls--;
		history->left_out++;
	}
	while (history->calls.count > MAX(history->transaction_calls, (uint32_t)LAST_CALLS_MAX)) {
		kept = calls[--history->calls.count];
		history->known_from_ns = MAX(history->known_from_ns, kept->end->time_ns);
		call_drop(kept);
	}
	return NULL;
}

/* A call that sdt found under way has the time at which its thread was looked at. */
static uint64_t start_of(const struct call *call)
{
	return call->began_before ? 0 : call->begin->time_ns;
}

/* The time from `since_ns` on in which the waker is known to have been in no call. */
static uint64_t idle_time(const struct history *history, const struct waker *waker,
			  uint64_t since_ns)
{
	uint64_t until_ns = waker->call ? start_of(waker->call) : waker->time_ns, idle_ns = 0;

	since_ns = MAX(since_ns, history->known_from_ns);
	vec_each(call, &history->calls) {
		idle_ns += until_ns - MIN(until_ns, MAX((*call)->end->time_ns, since_ns));
		until_ns = MIN(until_ns, start_of(*call));
	}
	return idle_ns + until_ns - MIN(until_ns, since_ns);
}

/* The waker holds its `call`. The rest is borrowed from the thread. */
static struct sdt_error *describe(struct calls *calls, uint64_t since_ns, struct waker *waker)
{
	const struct thread *thread = thread_find(calls, waker->thread.tid);
	const struct tracked_call *open = thread_main_call(thread);
	const struct history *history;
	size_t newer = 0, count;

	waker->idle_ns = waker->time_ns - since_ns;
	if (!thread)
		return NULL;
	history = &thread->history;
	if (open && !open->failure && open->begin.time_ns <= waker->time_ns) {
		struct call facts = open->open.call;

		facts.duration_ns = waker->time_ns - open->begin.time_ns;
		facts.context = thread->context;
		TRY(call_keep_bare(&facts, &waker->call));
	}
	/* A wait may be reported after the waker's later hits. */
	for (; newer < history->calls.count &&
	       history->calls.items[newer]->end->time_ns > waker->time_ns;
	     newer++)
		if (!waker->call && history->calls.items[newer]->begin->time_ns <= waker->time_ns)
			waker->call = call_hold(history->calls.items[newer]);
	waker->in_transaction = thread->transaction;
	count = MIN(history->calls.count, newer + LAST_CALLS_MAX);
	if (thread->transaction) {
		count = thread->transaction == history->transaction ? history->transaction_calls
								    : 0;
		waker->before_left_out = count ? history->left_out : 0;
	}
	waker->before_count = (uint16_t)(count - MIN(newer, count));
	waker->before = waker->before_count ? history->calls.items + newer : NULL;
	waker->context = thread->context;
	waker->idle_ns = idle_time(history, waker, since_ns);
	return NULL;
}

/* The wakers of a wait that is being made. Each holds its `call`. */
struct chain {
	struct waker wakers[WAKERS_MAX];
	uint8_t count;
};

static void chain_release(struct chain *chain)
{
	while (chain->count)
		call_drop(chain->wakers[--chain->count].call);
}

static struct sdt_error *make_wait(const struct woken_wait *times, const struct chain *chain,
				   const struct woken_wait **made)
{
	size_t before_count = 0;
	const struct call **room;
	struct woken_wait *wait;

	for (uint8_t i = 0; i < chain->count; i++)
		before_count += chain->wakers[i].before_count;
	TRY_ALLOC(wait = malloc(sizeof(*wait) + chain->count * sizeof(*wait->wakers) +
				before_count * sizeof(*room)));
	*wait = *times;
	wait->references = 1;
	wait->waker_count = chain->count;
	room = (const struct call **)(wait->wakers + chain->count);
	for (uint8_t i = 0; i < chain->count; i++) {
		const struct waker *waker = &chain->wakers[i];

		wait->wakers[i] = *waker;
		wait->wakers[i].before = room;
		call_hold(waker->call);
		context_hold(waker->context);
		for (size_t k = 0; k < waker->before_count; k++)
			*room++ = call_hold(waker->before[k]);
	}
	*made = wait;
	return NULL;
}

/* Takes over the reference. */
static void remember_wait(struct thread *thread, const struct woken_wait *wait)
{
	const struct woken_wait **waits = thread->longest_waits;
	size_t count = 0;

	while (count < RECENT_WAITS_MAX && waits[count] &&
	       waits[count]->duration_ns > wait->duration_ns)
		count++;
	for (size_t i = count; i < RECENT_WAITS_MAX; i++)
		woken_wait_drop(TAKE(waits[i]));
	if (count == RECENT_WAITS_MAX) {
		woken_wait_drop(waits[0]);
		memmove(waits, waits + 1, --count * sizeof(*waits));
	}
	waits[count] = wait;
}

static struct sdt_error *add_blocker(struct breakdown *parts, const struct woken_wait *wait)
{
	return breakdown_add_blocker(parts, &(struct blocker){ woken_wait_head(wait)->thread, 1,
							       wait->duration_ns, 1,
							       wait->duration_ns, wait });
}

/* Takes over the reference. */
static struct sdt_error *charge_wait(struct thread *thread, const struct woken_wait *wait,
				     struct call *facts)
{
	remember_wait(thread, wait);
	wait_offer(&facts->longest_wait, wait);
	return wait->waker_count ? add_blocker(&facts->parts, wait) : NULL;
}

static struct sdt_error *charge(struct thread *thread, const struct woken_wait *times,
				const struct chain *chain, struct call *facts)
{
	const struct woken_wait *wait;

	TRY(make_wait(times, chain, &wait));
	return charge_wait(thread, wait, facts);
}

/* The wait of the waker that another thread ended, and that covers over half of the given time. */
static const struct woken_wait *covering_wait(const struct thread *waker, uint64_t since_ns,
					      uint64_t until_ns)
{
	for (size_t i = 0; waker && i < RECENT_WAITS_MAX && waker->longest_waits[i]; i++) {
		const struct woken_wait *wait = waker->longest_waits[i];
		uint64_t from_ns = MAX(wait->since_ns, since_ns);

		if (wait->waker_count && wait->wakers[0].time_ns > from_ns &&
		    wait->wakers[0].time_ns - from_ns > (until_ns - since_ns) / 2)
			return wait;
	}
	return NULL;
}

/* A chain ends before a waker that woke in the first half of this wait: it did not cause most. */
static void extend_chain(struct chain *chain, struct woken_wait *times, const struct thread *thread,
			 const struct woken_wait *earlier)
{
	uint64_t middle_ns = times->since_ns + (chain->wakers[0].time_ns - times->since_ns) / 2;

	for (uint8_t i = 0; i < earlier->waker_count && earlier->wakers[i].time_ns > middle_ns &&
			    earlier->wakers[i].thread.tid != thread->tid;
	     i++) {
		if (chain->count == WAKERS_MAX) {
			call_drop(chain->wakers[--chain->count].call);
			times->left_out++;
		}
		times->left_out += i + 1 == earlier->waker_count ? earlier->left_out : 0;
		chain->wakers[chain->count++] = earlier->wakers[i];
		call_hold(earlier->wakers[i].call);
	}
}

static int32_t team_of(const struct thread *thread)
{
	return thread->served_tid ? thread->served_tid : thread->tid;
}

static struct sdt_error *find_wakers(const struct tracked_call *call,
				     const struct trace_thread *waker, uint64_t now_ns,
				     struct woken_wait *times, struct chain *chain)
{
	const struct woken_wait *earlier =
		covering_wait(thread_find(call->owner, waker->tid), times->since_ns, now_ns);

	chain->wakers[chain->count++] =
		(struct waker){ *waker,
				call->is_holder_sure && waker->tid == call->holder_tid ? BLAME_HOLDS
										       : BLAME_WOKE,
				.time_ns = now_ns };
	TRY(describe(call->owner, times->since_ns, chain->wakers));
	if (earlier)
		extend_chain(chain, times, call->thread, earlier);
	return NULL;
}

/*
 * A call that names a holder is one wait for a lock, however often timers and signals interrupt
 * it. Only the last thread to wake it has let it go on, so blame_holder() charges that one.
 */
static struct sdt_error *note_wake(struct tracked_call *call, const struct woken_wait *piece,
				   const struct trace_thread *waker, uint64_t now_ns)
{
	struct woken_wait whole = *piece;
	AUTO(chain) chain = { .count = 0 };

	TRY(charge(call->thread, piece, &chain, &call->open.call));
	/* A sleep in another system call, such as a write to the log, is not for the lock. */
	if (piece->syscall != call->open.call.longest_wait->syscall)
		return NULL;
	woken_wait_drop(TAKE(call->last_wake));
	if (waker->tid < 0)
		return NULL;
	whole.since_ns = call->begin.time_ns;
	whole.duration_ns = now_ns - whole.since_ns;
	TRY(find_wakers(call, waker, now_ns, &whole, &chain));
	return make_wait(&whole, &chain, &call->last_wake);
}

struct sdt_error *blame_waker(struct tracked_call *call, const struct woken_wait *times,
			      const struct trace_thread *waker, uint64_t now_ns)
{
	const struct thread *other = waker->tid < 0 ? NULL : thread_find(call->owner, waker->tid);
	struct woken_wait wait = *times;
	AUTO(chain) chain;

	chain.count = 0;
	if (call->holder_tid && !call->has_blamed)
		return note_wake(call, times, waker, now_ns);
	/* A call and its helpers work together, and do not hold each other up. */
	if (waker->tid >= 0 && !call->has_helpers &&
	    (!other || team_of(other) != team_of(call->thread))) {
		call->has_blamed = true;
		TRY(find_wakers(call, waker, now_ns, &wait, &chain));
	}
	return charge(call->thread, &wait, &chain, &call->open.call);
}

static bool has_thread(const struct chain *chain, int32_t tid)
{
	for (uint8_t i = 0; i < chain->count; i++)
		if (chain->wakers[i].thread.tid == tid)
			return true;
	return false;
}

struct sdt_error *blame_holder(struct tracked_call *call, uint64_t now_ns, bool goes_on,
			       struct call *facts)
{
	struct woken_wait times = { call->begin.time_ns, now_ns - call->begin.time_ns,
				    .pair = facts->pair, .goes_on = goes_on };
	const struct tracked_call *waiting = call;
	AUTO(chain) chain = { .count = 0 };

	if (call->has_blamed || !call->thread || now_ns <= call->begin.time_ns)
		return NULL;
	/* Whoever wakes a call that then fails has cancelled it, and may hold nothing. */
	if (call->last_wake && (goes_on || facts->outcome == CALL_WHOLE)) {
		struct thread *waker =
			thread_find(call->owner, call->last_wake->wakers[0].thread.tid);

		if (waker && !goes_on)
			waker->let_go_ns = call->last_wake->wakers[0].time_ns;
		return charge_wait(call->thread, woken_wait_hold(call->last_wake), facts);
	}
	while (waiting && !waiting->failure && chain.count < WAKERS_MAX) {
		/* The holder of a wait that is over has let go, of course. */
		int32_t tid = waiting == call && !goes_on && facts->outcome == CALL_WHOLE
				      ? call->holder_tid
				      : call_present_holder(waiting);
		const struct thread *holder = tid ? thread_find(call->owner, tid) : NULL;
		struct waker waker = { { holder ? holder->process->pid : tid, tid, "" },
				       waiting->is_holder_sure && tid == waiting->holder_tid
					       ? BLAME_HOLDS
					       : BLAME_MAY_HOLD,
				       .time_ns = now_ns };

		times.is_deadlock = holder == call->thread && chain.count;
		if (!tid || holder == call->thread || has_thread(&chain, tid))
			break;
		if (holder)
			memcpy(waker.thread.comm, holder->history.comm, COMM_SIZE);
		chain.wakers[chain.count] = waker;
		TRY(describe(call->owner, times.since_ns, &chain.wakers[chain.count++]));
		waiting = holder ? holder->top : NULL;
	}
	times.syscall = facts->longest_wait ? facts->longest_wait->syscall : NULL;
	return chain.count ? charge(call->thread, &times, &chain, facts) : NULL;
}

/* A long part counts as recent while the requests that piled up behind it may be worked off. */
struct sdt_error *blame_note_part(struct thread *thread, const struct call *part,
				  const struct call *request)
{
	struct occupation *last = &thread->occupation;
	uint64_t last_ns = last->until_ns - last->since_ns, since_ns = part->begin->time_ns;

	if (part->duration_ns < OCCUPATION_MIN_NS ||
	    (part->duration_ns < last_ns && since_ns < last->until_ns + last_ns))
		return NULL;
	call_drop(last->request);
	*last = (struct occupation){ NULL, part->begin->thread, since_ns,
				     since_ns + part->duration_ns };
	return call_keep_bare(request, &last->request);
}

struct sdt_error *blame_request(const struct thread *thread, const struct call *waiting,
				const struct woken_wait *times, struct breakdown *parts,
				const struct woken_wait **longest_wait)
{
	const struct occupation *last = &thread->occupation;
	struct woken_wait behind = { MAX(times->since_ns, last->since_ns), .pair = times->pair };
	const struct woken_wait *wait;
	struct sdt_error *error;
	struct chain chain;

	behind.duration_ns = last->until_ns - MIN(behind.since_ns, last->until_ns);
	if (!last->request || last->request->id == waiting->id ||
	    behind.duration_ns <= times->duration_ns / 4)
		return NULL;
	chain.count = 1;
	chain.wakers[0] = (struct waker){ last->ids, BLAME_HOLDS, .time_ns = last->until_ns,
					  .call = last->request };
	TRY(make_wait(&behind, &chain, &wait));
	wait_offer(longest_wait, wait);
	error = add_blocker(parts, wait);
	woken_wait_drop(wait);
	return error;
}
