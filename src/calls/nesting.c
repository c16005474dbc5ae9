/*
 * Each thread has a stack of the open calls that nest so far. A call that ends gives its time to
 * its parent, as a part. A call that turns out not to nest leaves the stack: it never got its end,
 * or the call around it ended first. Its parent then inherits the calls that lay in it.
 *
 * Calls that overlap cannot each give their whole time to the parent, or the parts would add up to
 * more than the whole. So each gives only the time in which it was the newest open call.
 *
 * A call may outlive its parent, as PostgreSQL's sort outlives the execution that began it. When
 * the parent ends, the call may still turn out to have no end, so the parent takes its time as its
 * own. If the end does come, the call takes that time back in the parts of the calls further out.
 */
#include "calls/tracker.h"

void nesting_advance(struct thread *thread, uint64_t now_ns)
{
	struct tracked_call *newest = thread->top ? LIST_FIRST(&thread->top->overlapping) : NULL;

	/* Between its calls a thread may go back, as in a trace of the recorder's --slower-than. */
	if (unlikely(now_ns < thread->clock_ns)) {
		if (TAILQ_EMPTY(&thread->open))
			thread->clock_ns = thread->waited_until_ns = now_ns;
		return;
	}
	if (unlikely(newest))
		newest->alone_ns += now_ns - thread->clock_ns;
	thread->clock_ns = now_ns;
}

void nesting_push(struct tracked_call *call)
{
	struct thread *thread = call->thread;
	struct tracked_call *parent = thread->top, *outer = call->begins->innermost;

	call->call.overlaps = false;
	call->call.parent = parent ? &parent->call : NULL;
	call->call.outer = outer ? &outer->call : NULL;
	call->call.depth = parent ? parent->call.depth + 1 : 0;
	*(parent ? &parent->child : &thread->bottom) = call;
	if (outer)
		outer->inner = call;
	thread->top = call->begins->innermost = call;
}

/* The call keeps its own `parent` and `outer`. */
static void remove_from_stack(struct tracked_call *call)
{
	struct tracked_call *parent = tracked(call->call.parent), *child = TAKE(call->child);
	struct tracked_call *outer = tracked(call->call.outer), *inner = TAKE(call->inner);

	*(parent ? &parent->child : &call->thread->bottom) = child;
	if (child)
		child->call.parent = call->call.parent;
	else
		call->thread->top = parent;
	if (outer)
		outer->inner = inner;
	if (inner)
		inner->call.outer = call->call.outer;
	else
		call->begins->innermost = outer;
}

/* The call's own time goes under `pair`, which is NULL to make it the parent's own. */
static struct sdt_error *give_parts(struct call *parent, struct call *call, const struct pair *pair)
{
	vec_each(share, &call->parts.shares) {
		struct share given = *share;

		if (!share->pair) {
			given.pair = pair;
			given.calls = share->state == SHARE_ON_CPU;
			given.longest = given.calls ? call : NULL;
		}
		TRY(shares_add(&parent->parts.shares, &given));
	}
	vec_each(blocker, &call->parts.blockers)
		TRY(breakdown_add_blocker(&parent->parts, blocker));
	if (call->longest_wait)
		waits_offer_longest(parent, call->longest_wait);
	return NULL;
}

/* Gives all that the call has gathered to its parent, as if it had not been there. */
static struct sdt_error *give_away(struct tracked_call *call)
{
	struct call *parent = call->call.parent;

	if (parent) {
		tracked(parent)->inner_ns += call->inner_ns;
		TRY(give_parts(parent, &call->call, NULL));
	}
	call->inner_ns = call->alone_ns = 0;
	breakdown_clear(&call->call.parts);
	return NULL;
}

/* Before a call leaves the stack: those in it that overlap go on in its parent. */
static struct sdt_error *pass_on_overlapping(struct tracked_call *call)
{
	struct tracked_call *heir = tracked(call->call.parent), *last = NULL;

	for (struct tracked_call *next; (next = LIST_FIRST(&call->overlapping)); last = next) {
		TRY(give_away(next));
		LIST_REMOVE(next, in_parent);
		next->call.parent = call->call.parent;
		if (heir && last)
			LIST_INSERT_AFTER(last, next, in_parent);
		else if (heir)
			LIST_INSERT_HEAD(&heir->overlapping, next, in_parent);
	}
	return NULL;
}

/* Notes the call's own time so far, which the parent that has ended is about to take. */
static struct sdt_error *lend_time(struct tracked_call *call, const struct call *ended,
				   uint64_t own_ns)
{
	struct share lent = { .pair = ended->pair };

	if (!call->owner->options->wants_parts || !ended->parent)
		return NULL;
	vec_each(share, &call->call.parts.shares) {
		if (share->pair)
			continue;
		lent.state = share->state;
		lent.syscall = share->syscall;
		lent.ns = MIN(share->ns, own_ns);
		own_ns -= lent.ns;
		TRY(shares_add(&call->lent, &lent));
	}
	return shares_add(&call->lent, &(struct share){ .pair = lent.pair, .ns = own_ns });
}

static struct sdt_error *take_back_time(struct tracked_call *call)
{
	struct shares *shares = &call->call.parent->parts.shares;

	vec_each(lent, &call->lent) {
		struct share *holder = shares_find(shares, lent), own = *lent;

		own.pair = call->call.pair;
		own.ns = holder ? MIN(holder->ns, lent->ns) : 0;
		if (!own.ns)
			continue;
		holder->ns -= own.ns;
		if (!holder->ns && holder->state != SHARE_ON_CPU)
			*holder = shares->items[--shares->count];
		TRY(shares_add(shares, &own));
	}
	return NULL;
}

/* Of a call on the stack, up to its parent's end or the begin of the call that is open in it. */
static uint64_t own_time_so_far(const struct tracked_call *call, const struct call *ended)
{
	const struct trace_event *until = call->child ? call->child->call.begin : ended->end;
	uint64_t ns = until->time_ns - MIN(until->time_ns, call->call.begin->time_ns);

	return ns - MIN(ns, call->inner_ns);
}

/* `ended` is its parent if that has just ended, and else NULL. */
static struct sdt_error *unnest(struct tracked_call *call, const struct call *ended)
{
	const struct calls_consumer *consumer = &call->owner->consumer;
	struct tracked_call *heir = tracked(call->call.parent);

	if (consumer->unnest)
		TRY(consumer->unnest(consumer->context, &call->call, call->call.parent));
	if (heir)
		LIST_INSERT_HEAD(&heir->overlapping, call, in_parent);
	TRY(pass_on_overlapping(call));
	if (ended)
		TRY(lend_time(call, ended, own_time_so_far(call, ended)));
	remove_from_stack(call);
	if (call->failure == FAILURE_LIKELY)
		call->failure = FAILURE_POSSIBLE;
	call->call.overlaps = true;
	call->call.outer = NULL;
	return give_away(call);
}

struct sdt_error *nesting_unnest(struct tracked_call *call)
{
	return unnest(call, NULL);
}

/* Adds the time on the CPU, which is what the call's own waits leave of `own_ns`. */
static struct sdt_error *complete_parts(struct call *call, uint64_t own_ns)
{
	vec_each(share, &call->parts.shares) {
		if (!share->pair) {
			share->ns = MIN(share->ns, own_ns);
			own_ns -= share->ns;
		}
	}
	return vec_push(&call->parts.shares, (struct share){ .state = SHARE_ON_CPU, .ns = own_ns });
}

static struct sdt_error *leave_stack(struct tracked_call *call)
{
	struct call *parent = call->call.parent;

	for (struct tracked_call *open = LIST_FIRST(&call->overlapping); unlikely(open);
	     open = LIST_NEXT(open, in_parent))
		TRY(lend_time(open, &call->call, open->alone_ns));
	while (unlikely(call->child)) {
		if (!call->child->role->entry->match)
			call->child->outlived_ns = call->call.end->time_ns;
		TRY(unnest(call->child, &call->call));
	}
	if (unlikely(!LIST_EMPTY(&call->overlapping)))
		TRY(pass_on_overlapping(call));
	remove_from_stack(call);
	/* Only events out of the order of their times can make the inner calls too long. */
	if (unlikely(call->inner_ns > call->call.duration_ns)) {
		call->inner_ns = 0;
		breakdown_clear(&call->call.parts);
	}
	call->call.self_ns = call->call.duration_ns - call->inner_ns;
	if (parent)
		tracked(parent)->inner_ns +=
			call->role->entry->is_transparent ? call->inner_ns : call->call.duration_ns;
	if (!call->owner->options->wants_parts)
		return NULL;
	TRY(complete_parts(&call->call, call->call.self_ns));
	return parent ? give_parts(parent, &call->call, call->call.pair) : NULL;
}

static struct call *find_outer(const struct call *call)
{
	struct call *around = call->parent;

	for (size_t depth = 0; around && depth < SEARCH_DEPTH_MAX; around = around->parent, depth++)
		if (around->pair == call->pair)
			return around;
	return NULL;
}

static struct sdt_error *give_time_alone(struct tracked_call *call)
{
	if (!call->role->entry->is_transparent)
		tracked(call->call.parent)->inner_ns += call->alone_ns;
	if (!call->owner->options->wants_parts)
		return NULL;
	TRY(take_back_time(call));
	TRY(complete_parts(&call->call, call->alone_ns));
	return give_parts(call->call.parent, &call->call, call->call.pair);
}

static bool changed_threads(const struct tracked_call *call)
{
	return !call->thread || call->call.end->thread.tid != call->thread->tid;
}

/* A call that overlaps has no calls in it: all its time is its own. */
static struct sdt_error *take_whole_time(struct tracked_call *call)
{
	struct shares *shares = &call->call.parts.shares;

	call->call.self_ns = call->call.duration_ns;
	if (!call->owner->options->wants_parts)
		return NULL;
	breakdown_clear(&call->call.parts);
	if (call->owner->tracks_waits && changed_threads(call)) {
		woken_wait_drop(TAKE(call->call.longest_wait));
		TRY(vec_push(shares, (struct share){ .state = SHARE_BLOCKED,
						     .syscall = WAIT_IN_OTHER_THREAD,
						     .ns = call->call.duration_ns }));
	} else if (call->owner->tracks_waits) {
		bool ended_earlier = call->failure != FAILURE_NONE;

		waits_find_longest(call);
		TRY(waits_add_between(call->thread, &call->waits_at_begin,
				      ended_earlier ? &call->waits_at_failure : NULL, shares));
	}
	return complete_parts(&call->call, call->call.duration_ns);
}

struct sdt_error *nesting_leave(struct tracked_call *call)
{
	bool is_timed = call_is_timed(&call->call);
	bool is_part = is_timed && !changed_threads(call) && call->failure != FAILURE_POSSIBLE;

	if (likely(is_part && !call->call.overlaps))
		return leave_stack(call);
	if (!call->call.overlaps)
		TRY(nesting_unnest(call));
	if (call->call.parent) {
		TRY(is_part ? give_time_alone(call) : give_away(call));
		LIST_REMOVE(call, in_parent);
		if (is_timed && changed_threads(call))
			call->call.parent = NULL;
		call->call.outer = find_outer(&call->call);
	}
	return is_timed ? take_whole_time(call) : NULL;
}
