/*
 * Each moment of a thread goes to its newest open call. A call that ends gives all that it has to
 * the call around it, as a part, so the work is the same however many calls are open.
 *
 * A call that is still open when one around it ends may have missed its end, or may only overlap.
 * It is lifted off the stack, and what it had becomes the own time of the call that ends. From then
 * on it is no parent, but it returns to the stack for the times in which it is the newest.
 *
 * If the end of a lifted call does come, as that of PostgreSQL's sort comes after the execution
 * that began it, it takes its time back in the parts of the call further out.
 */
#include "calls/tracker.h"

void wait_offer(const struct woken_wait **longest, const struct woken_wait *wait)
{
	/* Of two accounts of one wait, that which names the holder tells more. */
	if (!wait || (*longest && wait->duration_ns + (wait->waker_count > 0) <=
					  (*longest)->duration_ns + ((*longest)->waker_count > 0)))
		return;
	woken_wait_drop(*longest);
	*longest = woken_wait_hold(wait);
}

struct sdt_error *shares_complete(struct shares *shares, uint64_t total_ns)
{
	vec_each(share, shares) {
		share->ns = MIN(share->ns, total_ns);
		total_ns -= share->ns;
	}
	return shares_add(shares, &(struct share){ .state = SHARE_ON_CPU, .ns = total_ns });
}

/* What is no share. Waits that a selected call has told of are not new to the next. */
static inline struct sdt_error *give_rest(struct breakdown *to,
					  const struct woken_wait **longest_wait,
					  const struct call *from, bool is_told)
{
	vec_each(blocker, &from->parts.blockers) {
		struct blocker given = *blocker;

		if (is_told)
			given.new_ns = given.new_waits = 0;
		TRY(breakdown_add_blocker(to, &given));
	}
	vec_each(hot, &from->parts.hot)
		TRY(breakdown_add_hot(to, hot));
	vec_each(share, &from->parts.helpers)
		TRY(shares_add(&to->helpers, share));
	wait_offer(longest_wait, from->longest_wait);
	return NULL;
}

/* Counts a call in the share of its pair. Only the longest is copied. */
static struct sdt_error *count_call(struct shares *shares, const struct call *call, uint64_t ns)
{
	const struct share counted = { .pair = call->pair, .state = SHARE_ON_CPU };
	struct share *share = shares_find(shares, &counted);

	if (!share) {
		TRY(vec_push(shares, counted));
		share = &shares->items[shares->count - 1];
	}
	share->ns += ns;
	share->calls++;
	if (share->longest && share->longest->duration_ns >= call->duration_ns)
		return NULL;
	call_drop(share->longest);
	return call_keep_bare(call, &share->longest);
}

struct sdt_error *parts_give(struct breakdown *to, const struct woken_wait **longest_wait,
			     const struct call *from, const struct pair *pair)
{
	vec_each(share, &from->parts.shares) {
		struct share given = *share;

		given.pair = share->pair ? share->pair : pair;
		TRY(!share->pair && share->state == SHARE_ON_CPU
			    ? count_call(&to->shares, from, share->ns)
			    : shares_add(&to->shares, &given));
	}
	return give_rest(to, longest_wait, from, from->selected);
}

struct sdt_error *parts_add(struct call *to, const struct breakdown *more,
			    const struct woken_wait *longest_wait)
{
	vec_each(blocker, &more->blockers)
		TRY(breakdown_add_blocker(&to->parts, blocker));
	wait_offer(&to->longest_wait, longest_wait);
	return breakdown_add(&to->parts, more);
}

static void link_on_top(struct tracked_call *call)
{
	struct thread *thread = call->thread;

	call->open.around = thread->top ? &thread->top->open : NULL;
	if (thread->top)
		thread->top->above = call;
	thread->top = call;
	call->is_on_stack = true;
}

void stack_push(struct tracked_call *call)
{
	struct thread *thread = call->thread;

	call->open.call.overlaps = false;
	call->open.call.depth = thread->top ? thread->top->open.call.depth + 1 : 0;
	link_on_top(call);
	if (!thread->root)
		thread->root = call;
}

struct tracked_call *stack_owner(struct thread *thread)
{
	struct tracked_call *newest = TAILQ_LAST(&thread->open, call_queue);

	if (newest && unlikely(!newest->is_on_stack))
		link_on_top(newest);
	return newest;
}

/* The call keeps its own `around`. */
static void unlink_call(struct tracked_call *call)
{
	struct tracked_call *around = tracked(call->open.around), *above = TAKE(call->above);
	struct thread *thread = call->thread;

	if (around)
		around->above = above;
	if (above)
		above->open.around = call->open.around;
	else
		thread->top = around;
	call->is_on_stack = false;
	if (thread->root != call)
		return;
	while (above && above->open.call.overlaps)
		above = above->above;
	thread->root = above;
}

struct sdt_error *stack_add_wait(struct thread *thread, const struct share *share,
				 uint64_t until_ns)
{
	struct tracked_call *owner = stack_owner(thread);

	thread->waited_until_ns = until_ns;
	TRY(shares_add(&thread->wait_totals, share));
	return owner ? shares_add(&owner->open.call.parts.shares, share) : NULL;
}

struct sdt_error *stack_note_lost_waits(struct calls *calls, struct thread *thread,
					uint64_t until_ns)
{
	uint64_t known_ns = MAX(thread->clock_ns, thread->waited_until_ns);
	bool was_dropped = calls->recorder_pairs && calls->recorder_pairs->entries.count &&
			   !thread->recorder_depth;

	if (until_ns <= known_ns || !known_ns ||
	    (known_ns >= calls->waits_clean_from_ns && !was_dropped))
		return NULL;
	return stack_add_wait(thread,
			      &(struct share){ .state = SHARE_UNKNOWN, .ns = until_ns - known_ns },
			      until_ns);
}

struct sdt_error *stack_advance(struct calls *calls, struct thread *thread, uint64_t now_ns)
{
	struct tracked_call *owner = stack_owner(thread);

	/* Between its calls a thread may go back, as in a trace of --slower-than. */
	if (unlikely(now_ns < thread->clock_ns)) {
		if (!owner)
			thread->clock_ns = thread->waited_until_ns = now_ns;
		return NULL;
	}
	if (calls->tracks_waits)
		TRY(stack_note_lost_waits(calls, thread, now_ns));
	if (owner)
		owner->own_ns += now_ns - thread->clock_ns;
	thread->clock_ns = now_ns;
	return NULL;
}

struct sdt_error *stack_pass_on(struct tracked_call *call)
{
	const struct calls_consumer *consumer = &call->owner->consumer;

	return call->open.user && consumer->pass_on
		       ? consumer->pass_on(consumer->context, &call->open, call->open.around)
		       : NULL;
}

/* Takes from `left` what there is of the share's time, and gives how much that was. */
static uint64_t take_time(uint64_t *left_ns, uint64_t ns)
{
	ns = MIN(ns, *left_ns);
	*left_ns -= ns;
	return ns;
}

/* How much of the call's own time in a state counts as its pair's; the rest is the heir's own. */
static uint64_t time_as_part(const struct tracked_call *call, const struct share *share,
			     uint64_t part_ns)
{
	const struct share *before;

	if (!part_ns || likely(!call->failure))
		return part_ns ? share->ns : 0;
	before = shares_find(&call->failure->parts.shares, share);
	return before ? MIN(before->ns, share->ns) : 0;
}

/* Of the call's own time, `part_ns` goes under its pair. `is_counted` if it has ended. */
static struct sdt_error *give_to(struct tracked_call *heir, const struct tracked_call *call,
				 uint64_t part_ns, bool is_counted)
{
	const struct call *from = &call->open.call;
	struct call *to = &heir->open.call;
	uint64_t left_ns = part_ns;

	heir->inner_ns += call->inner_ns + part_ns;
	heir->own_ns += call->own_ns - part_ns;
	if (!call->owner->options->wants_parts)
		return NULL;
	vec_each(share, &from->parts.shares) {
		struct share part = *share, own = *share;

		if (!share->pair) {
			part.pair = from->pair;
			part.ns = take_time(&left_ns, time_as_part(call, share, part_ns));
			own.ns -= part.ns;
			TRY(part.ns ? shares_add(&to->parts.shares, &part) : NULL);
		}
		TRY(share->pair || own.ns ? shares_add(&to->parts.shares, &own) : NULL);
	}
	if (is_counted)
		TRY(count_call(&to->parts.shares, from, left_ns));
	return give_rest(&to->parts, &to->longest_wait, from,
			 from->selected && from->outcome != CALL_SPANS_LOSS);
}

/* Notes the call's own time so far, which the call that has ended is about to take. */
static struct sdt_error *lend_time(struct tracked_call *call, const struct call *ended)
{
	uint64_t left_ns = call->own_ns;

	vec_each(share, &call->open.call.parts.shares)
		if (!share->pair)
			TRY(shares_add(&call->lent,
				       &(struct share){ ended->pair, share->state, share->syscall,
							.ns = take_time(&left_ns, share->ns) }));
	return shares_add(&call->lent, &(struct share){ .pair = ended->pair, .ns = left_ns });
}

static struct sdt_error *take_back_time(const struct tracked_call *call, struct shares *shares)
{
	vec_each(lent, &call->lent) {
		struct share *holder = shares_find(shares, lent), own = *lent;

		own.pair = call->open.call.pair;
		own.ns = holder ? take_time(&holder->ns, lent->ns) : 0;
		if (!own.ns)
			continue;
		if (!holder->ns && holder->state != SHARE_ON_CPU)
			*holder = shares->items[--shares->count];
		TRY(shares_add(shares, &own));
	}
	return NULL;
}

struct sdt_error *stack_lift(struct tracked_call *call, const struct call *ended)
{
	struct tracked_call *heir = tracked(call->open.around);

	if (ended && ended->pair != call->open.call.pair && call->owner->options->wants_parts)
		TRY(lend_time(call, ended));
	call->open.call.selected = false;
	if (heir)
		TRY(give_to(heir, call, 0, false));
	TRY(call->is_crossed && !call->outlived_ns && nests_by_stack(call) ? NULL
									   : stack_pass_on(call));
	unlink_call(call);
	call->open.around = NULL;
	call->open.call.overlaps = true;
	call->own_ns = call->inner_ns = 0;
	breakdown_clear(&call->open.call.parts);
	woken_wait_drop(TAKE(call->open.call.longest_wait));
	return NULL;
}

struct sdt_error *stack_leave(struct tracked_call *call, bool is_part)
{
	struct tracked_call *heir =
		call->is_on_stack ? tracked(call->open.around) : call_enclosing(call);
	uint64_t part_ns = call->failure ? MIN(call->failure->self_ns, call->own_ns) : call->own_ns;

	is_part &= !call->role->entry->is_transparent;
	if (heir && is_part)
		TRY(take_back_time(call, &heir->open.call.parts.shares));
	if (heir)
		TRY(give_to(heir, call, is_part ? part_ns : 0, is_part));
	if (call->is_on_stack)
		unlink_call(call);
	return NULL;
}
