/*
 * A wait goes to the newest open call of its thread. If a thread ended it, what that waker was
 * doing is noted at once, since a live recording cannot go back to look.
 *
 * The waker may itself have been waiting, as the second in the queue for a lock is. Its wait has
 * its own chain of wakers already, so a chain grows by copying, and nothing has to follow it later.
 */
#include "calls/tracker.h"

/* Linux has fewer. Further names count as not known. */
#define SYSCALLS_MAX 1024

const struct woken_wait *woken_wait_hold(const struct woken_wait *wait)
{
	if (wait)
		((struct woken_wait *)wait)->references++;
	return wait;
}

void woken_wait_drop(const struct woken_wait *wait)
{
	struct woken_wait *owned = (struct woken_wait *)wait;

	if (!owned || --owned->references)
		return;
	for (uint8_t i = 0; i < owned->waker_count; i++) {
		call_unreference(owned->wakers[i].call);
		for (size_t k = 0; k < WAKER_CALLS_MAX; k++)
			call_unreference(owned->wakers[i].before[k]);
	}
	free(owned);
}

void waits_offer_longest(struct call *call, const struct woken_wait *wait)
{
	if (call->longest_wait && wait->duration_ns <= call->longest_wait->duration_ns)
		return;
	woken_wait_drop(call->longest_wait);
	call->longest_wait = woken_wait_hold(wait);
}

void waits_find_longest(struct tracked_call *call)
{
	for (size_t i = 0; i < RECENT_WAITS_MAX; i++) {
		const struct woken_wait *wait = call->thread->longest_waits[i];

		if (wait && wait->since_ns >= call->call.begin->time_ns &&
		    wait->since_ns < call->call.end->time_ns)
			waits_offer_longest(&call->call, wait);
	}
}

struct sdt_error *waits_snapshot(const struct thread *thread, struct wait_snapshot *snapshot)
{
	snapshot->count = 0;
	vec_each(total, &thread->wait_totals)
		TRY(vec_push(snapshot, total->ns));
	return NULL;
}

static uint64_t snapshot_at(const struct wait_snapshot *snapshot, size_t index)
{
	return index < snapshot->count ? snapshot->items[index] : 0;
}

struct sdt_error *waits_add_between(const struct thread *thread, const struct wait_snapshot *since,
				    const struct wait_snapshot *until, struct shares *shares)
{
	for (size_t i = 0; i < thread->wait_totals.count; i++) {
		struct share share = thread->wait_totals.items[i];

		share.ns = (until ? snapshot_at(until, i) : share.ns) - snapshot_at(since, i);
		if (share.ns)
			TRY(shares_add(shares, &share));
	}
	return NULL;
}

void waits_remember_call(struct thread *thread, struct call *call)
{
	struct call **last = thread->last_calls;
	size_t at = 0;

	/* The recorder's --slower-than may write a thread's older calls after a newer one. */
	while (at < WAKER_CALLS_MAX && last[at] && last[at]->end->time_ns > call->end->time_ns)
		at++;
	if (at == WAKER_CALLS_MAX)
		return;
	call_unreference(last[WAKER_CALLS_MAX - 1]);
	memmove(last + at + 1, last + at, (WAKER_CALLS_MAX - 1 - at) * sizeof(*last));
	last[at] = call_reference(call);
}

void waits_release(struct thread *thread)
{
	vec_free(&thread->wait_totals);
	for (size_t i = 0; i < RECENT_WAITS_MAX; i++)
		woken_wait_drop(thread->longest_waits[i]);
	for (size_t i = 0; i < WAKER_CALLS_MAX; i++)
		call_unreference(thread->last_calls[i]);
}

/*
 * A wait may be reported after the waker's later hits, so its calls are told apart by their times.
 */
static struct waker describe_waker(const struct thread *thread, const struct trace_event *event)
{
	struct waker waker = { .thread = event->wait.waker, .time_ns = event->time_ns };
	size_t count = 0;

	/*
	 * The bottom of the stack may be a begin that lost its end. A later one of its pair is not.
	 */
	if (thread && thread->bottom) {
		struct call *call = &thread->bottom->begins->innermost->call;

		waker.call = call->begin->time_ns <= event->time_ns ? call : NULL;
	}
	for (size_t i = 0; thread && i < WAKER_CALLS_MAX && thread->last_calls[i]; i++) {
		struct call *call = thread->last_calls[i];

		if (call->end->time_ns < event->time_ns)
			waker.before[count++] = call;
		else if (call->begin->time_ns <= event->time_ns)
			waker.call = call;
	}
	return waker;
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

/*
 * A chain ends at a waker that woke in the first half of this wait, as it did not cause most of it;
 * and before one with no calls, such as the client of an idle server.
 */
static uint8_t causing_wakers(const struct woken_wait *earlier, const struct woken_wait *wait,
			      const struct trace_event *event)
{
	uint64_t middle_ns = wait->since_ns + (event->time_ns - wait->since_ns) / 2;
	uint8_t count = 0;

	while (count < earlier->waker_count && earlier->wakers[count].time_ns > middle_ns &&
	       earlier->wakers[count].thread.tid != event->thread.tid &&
	       waker_has_calls(&earlier->wakers[count]))
		count++;
	return count;
}

static void add_waker(struct woken_wait *wait, const struct waker *waker)
{
	wait->wakers[wait->waker_count++] = *waker;
	call_reference(waker->call);
	for (size_t i = 0; i < WAKER_CALLS_MAX; i++)
		call_reference(waker->before[i]);
}

static struct sdt_error *new_wait(struct calls *calls, const struct woken_wait *times,
				  const struct trace_event *event, struct woken_wait **made)
{
	bool has_waker = event->wait.waker.tid >= 0;
	const struct thread *thread = has_waker ? thread_find(calls, &event->wait.waker) : NULL;
	const struct woken_wait *earlier = covering_wait(thread, times->since_ns, event->time_ns);
	uint8_t further = earlier ? causing_wakers(earlier, times, event) : 0;
	uint8_t count = (uint8_t)MIN(has_waker + further, WAKERS_MAX);
	struct woken_wait *wait = malloc(sizeof(*wait) + count * sizeof(*wait->wakers));
	struct waker first = describe_waker(thread, event);

	TRY_ALLOC(*made = wait);
	*wait = *times;
	wait->references = 1;
	if (has_waker)
		add_waker(wait, &first);
	if (!further)
		return NULL;
	for (uint8_t i = 0; wait->waker_count < count - 1; i++)
		add_waker(wait, &earlier->wakers[i]);
	add_waker(wait, &earlier->wakers[further - 1]);
	wait->left_out =
		(further == earlier->waker_count ? earlier->left_out : 0) + 1U + further - count;
	return NULL;
}

/*
 * A timer may break one wait into several, as PostgreSQL's check for deadlocks does after a second.
 * So a wait that a thread ends includes those right before it in the same call and system call.
 */
static void join_unwoken(struct thread *thread, struct woken_wait *wait, uint64_t call_id,
			 bool has_waker)
{
	struct unwoken_waits *run = &thread->unwoken;
	uint64_t until_ns = wait->since_ns + wait->duration_ns;

	if (run->call_id != call_id || run->syscall != wait->syscall ||
	    wait->since_ns - run->until_ns > run->total_ns / 8)
		*run = (struct unwoken_waits){ .since_ns = wait->since_ns,
					       .call_id = call_id,
					       .syscall = wait->syscall };
	run->until_ns = until_ns;
	run->total_ns += wait->duration_ns;
	if (has_waker) {
		wait->since_ns = run->since_ns;
		wait->duration_ns = run->total_ns;
		run->call_id = 0;
	}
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

static struct sdt_error *note_blocked(struct calls *calls, struct thread *thread, struct call *call,
				      const struct trace_event *event, const struct share *share)
{
	struct woken_wait times = { .since_ns = event->time_ns - share->ns,
				    .duration_ns = share->ns,
				    .syscall = share->syscall,
				    .pair = call ? call->pair : NULL };
	struct woken_wait *wait;

	if (call)
		join_unwoken(thread, &times, call->id, event->wait.waker.tid >= 0);
	TRY(new_wait(calls, &times, event, &wait));
	remember_wait(thread, wait);
	if (!call)
		return NULL;
	waits_offer_longest(call, wait);
	if (!wait->waker_count)
		return NULL;
	return breakdown_add_blocker(&call->parts, &(struct blocker){ woken_wait_head(wait)->thread,
								      1, wait->duration_ns, wait });
}

static struct sdt_error *intern_syscall(struct calls *calls, const char *name,
					const char **interned)
{
	char *copy = strmap_get(&calls->syscalls, name, strlen(name));

	if (!copy && calls->syscalls.count < SYSCALLS_MAX) {
		TRY_ALLOC(copy = arena_strdup(&calls->arena, name));
		TRY(strmap_put(&calls->syscalls, name, strlen(name), copy));
	}
	*interned = copy;
	return NULL;
}

/* After a failing end, a wait is the call's only if the call turns out to go on. */
static struct call *waiting_call(const struct thread *thread)
{
	struct tracked_call *top = thread->top;

	if (!top || top->failure == FAILURE_LIKELY)
		return NULL;
	return LIST_EMPTY(&top->overlapping) ? &top->call : &LIST_FIRST(&top->overlapping)->call;
}

struct sdt_error *waits_put(struct calls *calls, struct thread *thread,
			    const struct trace_event *event)
{
	uint64_t since_ns =
		MAX(event->wait.since_ns, MAX(thread->clock_ns, thread->waited_until_ns));
	bool is_blocked = event->wait.kind == WAIT_BLOCKED;
	struct share share = { .state = is_blocked ? SHARE_BLOCKED : SHARE_RUNNABLE,
			       .ns = event->time_ns - since_ns };
	struct call *call = waiting_call(thread);

	if (event->time_ns <= since_ns)
		return NULL;
	thread->waited_until_ns = event->time_ns;
	if (is_blocked && event->wait.syscall)
		TRY(intern_syscall(calls, event->wait.syscall, &share.syscall));
	TRY(shares_add(&thread->wait_totals, &share));
	if (call)
		TRY(shares_add(&call->parts.shares, &share));
	return is_blocked ? note_blocked(calls, thread, call, event, &share) : NULL;
}
