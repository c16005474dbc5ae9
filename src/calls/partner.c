/*
 * An end looks in its own thread first. The arguments that begin and end share by name are
 * compared, and the partner is the begin that differs in the fewest; of several such, the newest on
 * the end's stack. A begin that differs in a decisive argument is never the partner: those are the
 * pair's given identity, or else the texts with a name. Other numbers are not decisive, since one
 * name may stand for the size that was asked for and the size that was got.
 *
 * Then it looks in its process, for an equal begin. Workers of one program tend to use the same
 * ids, so only with --match, and only if its process has begun no such call, does it look further.
 */
#include "calls/identity.h"
#include "calls/threads.h"

/* With more begins open in a thread than this, an end looks for an equal one by a hash first. */
#define UNHASHED_BEGINS_MAX 8
/* A call's two probes fire within so many bytes of stack, and a call in it within so many. */
#define SAME_FRAME_BYTES 8192
#define RECURSION_BYTES 65536

static bool has_cut_text(struct side side)
{
	for (argument_set left = side.arguments->set; left; left &= left - 1)
		if (value_of(side, first_of(left))->truncated)
			return true;
	return false;
}

/* How far the stack has grown from one hit to another, or 0 if that is not known. */
static inline int32_t stack_growth(const struct trace_event *from, const struct trace_event *to)
{
	return from->hit.stack_pointer && to->hit.stack_pointer
		       ? (int32_t)(from->hit.stack_pointer - to->hit.stack_pointer)
		       : 0;
}

static inline bool is_on_other_stack(const struct tracked_call *call, const struct trace_event *end)
{
	return llabs(stack_growth(&call->begin, end)) > SAME_FRAME_BYTES;
}

bool is_recursion(const struct tracked_call *outer, const struct trace_event *inner)
{
	int32_t growth = stack_growth(&outer->begin, inner);

	/* An interpreter need not use its own stack for a call. */
	return growth < RECURSION_BYTES &&
	       growth > (outer->role->entry->declared->recursive ? -SAME_FRAME_BYTES : 0);
}

void partner_note_twin(struct tracked_call *older, const struct tracked_call *call)
{
	older->has_twin = true;
	older->has_equal_twin |=
		!(differences(older, begin_of(call)) & older->role->entry->identity);
}

/* Lower is better. Being on the end's stack decides only between begins that are as equal. */
static int rank(const struct tracked_call *call, struct side end, argument_set differing)
{
	return 2 * __builtin_popcount(differing) + is_on_other_stack(call, end.hit);
}

/* Two begins fit an end equally well. The newer is right if calls nest, and else a guess. */
static void note_rival(struct tracked_call *best, struct tracked_call *rival, struct side end,
		       bool is_equal)
{
	struct pair_habits *habits = &best->role->entry->habits;
	bool is_cut = has_cut_text(end) && !is_recursion(rival, &best->begin);

	if (is_equal && !is_cut && (!habits->interleaves || is_recursion(rival, &best->begin)))
		return;
	best->open.call.guessed = true;
	rival->open.call.guessed |= is_equal;
	habits->has_cut_twins |= is_cut;
	habits->has_twins |= is_equal;
}

/* Sets *differing to the arguments that speak against it. */
static struct tracked_call *choose_closest(const struct candidates *found, const struct lane *lane,
					   struct side end, argument_set *differing)
{
	const struct pair_entry *entry = lane->entry;
	struct tracked_call *best = NULL, *rival = NULL;
	bool passes_over = false;
	int best_rank = 0;

	for (size_t i = 0; i < found->count && !(rival && !best_rank); i++) {
		struct tracked_call *call = found->calls[i];
		argument_set own = differences(call, end);
		int own_rank = rank(call, end, own);

		if (call->lane != lane || own & entry->decisive)
			continue;
		if (!best || own_rank < best_rank) {
			passes_over = best && own != *differing;
			best = call;
			best_rank = own_rank;
			*differing = own;
			rival = NULL;
		} else if (own_rank == best_rank && !rival) {
			rival = call;
		}
	}
	if (rival)
		note_rival(best, rival, end, !*differing);
	/* A newer begin has the same texts, and differs only in a number. */
	if (passes_over && end.arguments->set & entry->decisive)
		best->open.call.guessed = true;
	return best;
}

static void list_lane(const struct lane *lane, struct candidates *found)
{
	found->count = 0;
	for (struct tracked_call *call = TAILQ_FIRST(&lane->calls);
	     call && found->count < SEARCH_DEPTH_MAX; call = TAILQ_NEXT(call, in_lane))
		found->calls[found->count++] = call;
}

/*
 * An end whose begin came before the recording may equal another thread's begin, and take it. So
 * without a given identity, a thread's first end is a guess, and an end whose own begin was taken
 * takes no other: the mistake would else go round for ever.
 */
static struct tracked_call *choose_in_process(const struct candidates *equal, struct lane *lane)
{
	struct pair_entry *entry = lane->entry;
	struct tracked_call *newest = equal->count ? equal->calls[0] : NULL;

	if (!newest || (!entry->has_given_identity && lane->taken_hash == equal->hash))
		return NULL;
	for (size_t i = 0; equal->count > 1 && i < equal->count; i++)
		equal->calls[i]->open.call.guessed = entry->habits.has_twins = true;
	newest->open.call.guessed |= !entry->has_given_identity && !lane->has_hits;
	if (newest->lane)
		newest->lane->taken_hash = equal->hash;
	return newest;
}

/* Notes why an end has no partner, for pair_advice(). */
static void note_lone_end(const struct lane *lane, struct side end)
{
	struct pair_entry *entry = lane->entry;
	const struct tracked_call *call = TAILQ_FIRST(&lane->calls);
	argument_set differing, agreeing;

	if (!call) {
		entry->habits.strays += entry->open_count && lane->has_hits && !entry->identity &&
					!entry->declared->recursive && !entry->has_given_identity;
		return;
	}
	for (size_t depth = 0; call && depth < SEARCH_DEPTH_MAX && !entry->has_given_identity;
	     call = TAILQ_NEXT(call, in_lane), depth++) {
		differing = differences(call, end);
		agreeing = call->role->arguments.set & end.arguments->set & ~differing;
		if (!(differing & entry->decisive))
			continue;
		entry->habits.refusals += !depth;
		entry->habits.refused_text =
			entry->argument_names[first_of(differing & entry->decisive)];
		if (agreeing) {
			entry->habits.agreeing_argument = entry->argument_names[first_of(agreeing)];
			return;
		}
	}
}

static struct sdt_error *search(struct calls *calls, struct thread *thread, struct lane *lane,
				struct side end, struct tracked_call **partner)
{
	const struct pair_entry *entry = lane->entry;
	bool is_hashed = lane->count > UNHASHED_BEGINS_MAX;
	struct candidates equal, own;
	struct tracked_call *other;
	argument_set differing = 0;

	*partner = NULL;
	if (is_hashed) {
		TRY(identity_find(calls, thread->process, end, &equal));
		*partner = choose_closest(&equal, lane, end, &differing);
	}
	if (!*partner && !(is_hashed && equal.hash && entry->has_given_identity)) {
		list_lane(lane, &own);
		*partner = choose_closest(&own, lane, end, &differing);
	}
	/* It stands unless all that the two hits share speaks against it. */
	if (*partner && (differing != (end.arguments->set & (*partner)->role->arguments.set) ||
			 !(differing & entry->named)))
		return NULL;
	if (!is_hashed)
		TRY(identity_find(calls, thread->process, end, &equal));
	other = entry->has_given_identity || !has_cut_text(end) ? choose_in_process(&equal, lane)
								: NULL;
	if (*partner) {
		*partner = other ? other : *partner;
		(*partner)->open.call.guessed = true;
	} else {
		*partner = other;
	}
	return NULL;
}

struct sdt_error *partner_find(struct calls *calls, struct thread *thread, const struct role *role,
			       const struct trace_event *end, struct tracked_call **partner)
{
	const struct side side = { &role->arguments, end };
	struct lane *lane;

	TRY(thread_lane(thread, role->entry, &lane));
	*partner = TAILQ_FIRST(&lane->calls);
	if (unlikely(!*partner || differences(*partner, side) ||
		     (lane->count > 1 && (role->entry->habits.interleaves ||
					  is_on_other_stack(*partner, end) || has_cut_text(side)))))
		TRY(search(calls, thread, lane, side, partner));
	if (*partner && (*partner)->begin.time_ns > end->time_ns)
		*partner = NULL;
	if (*partner && unlikely((*partner)->has_equal_twin))
		(*partner)->open.call.guessed = role->entry->habits.has_twins = true;
	else if (*partner)
		(*partner)->open.call.guessed |= pair_has_strays(role->entry);
	else if (!role->ends_if_open)
		note_lone_end(lane, side);
	lane->has_hits = true;
	return NULL;
}

/* In the call's own thread the newest is nearest. Elsewhere it is the oldest: the rest are its
 * parts. */
static bool is_nearer(const struct tracked_call *call, const struct tracked_call *one,
		      const struct tracked_call *other)
{
	bool is_own = one->thread == call->thread;

	if (!other || is_own != (other->thread == call->thread))
		return !other || is_own;
	return is_own == (one->open.call.id > other->open.call.id);
}

struct sdt_error *partner_find_request(struct tracked_call *call, struct tracked_call **request)
{
	struct tracked_call *around = tracked(call->open.around);
	struct calls *calls = call->owner;
	struct candidates equal;

	*request = NULL;
	if (unlikely(call->role->carried_sites != calls->pairs.sites.count))
		TRY(role_find_carried(&calls->pairs, call->role));
	for (const struct role_arguments *carried = call->role->carried; carried;
	     carried = carried->next) {
		const struct side side = { carried, &call->begin };

		if (around && around->role->entry == carried->entry && !differences(around, side)) {
			*request = around;
			return NULL;
		}
		if (!carried->entry->open_count)
			continue;
		TRY(identity_find(calls, call->thread->process, side, &equal));
		for (size_t i = 0; i < equal.count; i++)
			if ((equal.count == 1 || equal.calls[i]->thread == call->thread) &&
			    is_nearer(call, equal.calls[i], *request))
				*request = equal.calls[i];
	}
	return NULL;
}
