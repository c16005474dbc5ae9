/*
 * An end's partner depends only on that end and on the begins that are open.
 *
 * In a thread, the arguments that begin and end share by name are compared. The partner is the
 * begin that differs in the fewest, and of several such the newest. A begin that differs in a
 * decisive argument is never the partner: those are the texts with a name, or else the identity
 * that the pair declares. Numbers are not decisive, since one name may stand for the size that was
 * asked for and the size that was got. The begins that an end passes over stay open.
 *
 * With --match, the partner is the newest begin with the same value in the end's process. Workers
 * of one program tend to use the same ids, so only a process that has begun no such call itself
 * may end another's.
 */
#include "calls/tracker.h"

/* With more open begins than this, an end looks for an equal one by a hash first. */
#define UNHASHED_BEGINS_MAX 64

static struct sdt_error *add_to_bucket(struct calls *calls, struct tracked_call *call,
				       enum bucket_scope scope, uint64_t hash)
{
	struct bucket *bucket = intmap_get(&calls->buckets, hash);

	if (!bucket) {
		AUTO_FREE struct bucket *fresh = calloc(1, sizeof(*fresh));

		TRY_ALLOC(fresh);
		fresh->hash = hash;
		TRY(intmap_put(&calls->buckets, hash, fresh));
		bucket = TAKE(fresh);
	}
	call->buckets[scope] = bucket;
	LIST_INSERT_HEAD(&bucket->calls, call, in_bucket[scope]);
	return NULL;
}

void partner_withdraw(struct calls *calls, struct tracked_call *call)
{
	for (enum bucket_scope scope = 0; scope < BUCKET_SCOPES && call->buckets[scope]; scope++) {
		struct bucket *bucket = TAKE(call->buckets[scope]);

		LIST_REMOVE(call, in_bucket[scope]);
		if (LIST_EMPTY(&bucket->calls))
			free(intmap_remove(&calls->buckets, bucket->hash));
	}
}

static struct tracked_call *newest_in_bucket(const struct calls *calls, uint64_t hash)
{
	const struct bucket *bucket = intmap_get(&calls->buckets, hash);

	return bucket ? LIST_FIRST(&bucket->calls) : NULL;
}

static uint64_t hash_two(uint64_t first, uint64_t second)
{
	return hash_bytes((uint64_t[]){ first, second }, 2 * sizeof(uint64_t));
}

struct match {
	bool has_value;
	struct process *process;
	uint64_t hashes[BUCKET_SCOPES];
};

static struct sdt_error *match_of(struct calls *calls, const struct pair_entry *entry,
				  const struct trace_event *hit, struct match *match)
{
	struct buf *value = &calls->scratch;

	match->has_value = key_encode_numbers(entry->match, hit, value);
	buf_put(value, &entry->pair.index, sizeof(entry->pair.index));
	TRY(buf_check(value));
	TRY(process_get(calls, hit->thread.pid, &match->process));
	match->hashes[BUCKET_ANY_PROCESS] = hash_bytes(value->data, value->size);
	match->hashes[BUCKET_OWN] =
		hash_two(match->hashes[BUCKET_ANY_PROCESS], match->process->serial);
	return NULL;
}

struct sdt_error *partner_offer(struct calls *calls, struct tracked_call *call, bool *can_end)
{
	struct pair_entry *entry = call->role->entry;
	struct match match;

	TRY(match_of(calls, entry, call->call.begin, &match));
	*can_end = match.has_value;
	if (!match.has_value)
		return NULL;
	TRY(intmap_put(&match.process->matched_pairs, entry->pair.index, entry));
	TRY(add_to_bucket(calls, call, BUCKET_OWN, match.hashes[BUCKET_OWN]));
	return add_to_bucket(calls, call, BUCKET_ANY_PROCESS, match.hashes[BUCKET_ANY_PROCESS]);
}

static struct sdt_error *find_by_match(struct calls *calls, const struct pair_entry *entry,
				       const struct trace_event *end, struct tracked_call **partner)
{
	struct match match;
	bool has_begun;

	TRY(match_of(calls, entry, end, &match));
	has_begun = intmap_get(&match.process->matched_pairs, entry->pair.index);
	if (match.has_value)
		*partner = newest_in_bucket(
			calls, match.hashes[has_begun ? BUCKET_OWN : BUCKET_ANY_PROCESS]);
	return NULL;
}

static inline unsigned int first_of(argument_set set)
{
	return (unsigned int)__builtin_ctz(set);
}

static inline const struct value *value_of(const struct role *role, const struct trace_event *hit,
					   unsigned int argument)
{
	return &hit->hit.values[role->argument_at[argument]];
}

/* A missing value agrees with anything. An empty text may be memory that could not be read. */
static inline bool values_differ(const struct value *a, const struct value *b, bool is_buffer)
{
	if (a->state != VALUE_PRESENT || b->state != VALUE_PRESENT)
		return false;
	if (!is_buffer)
		return a->u != b->u;
	return a->size && b->size &&
	       (a->size != b->size || memcmp(a->bytes, b->bytes, a->size) != 0);
}

/* Those of the given arguments in which the begin and the end differ. */
static inline argument_set differences(const struct tracked_call *call, const struct role *role,
				       const struct trace_event *end, argument_set arguments)
{
	argument_set differing = 0;

	for (arguments &= call->role->arguments; arguments; arguments &= arguments - 1) {
		unsigned int i = first_of(arguments);

		if (values_differ(value_of(call->role, &call->stored_begin.event, i),
				  value_of(role, end, i), role->entry->buffers >> i & 1))
			differing |= 1U << i;
	}
	return differing;
}

static uint64_t hash_arguments(const struct open_begins *begins, const struct role *role,
			       const struct trace_event *hit)
{
	uint64_t hash = (uintptr_t)begins;

	for (argument_set left = role->arguments & role->entry->common; left; left &= left - 1) {
		const struct value *value = value_of(role, hit, first_of(left));
		bool is_buffer = role->entry->buffers >> first_of(left) & 1;

		if (value->state == VALUE_PRESENT)
			hash = hash_two(hash, is_buffer ? hash_bytes(value->bytes, value->size)
							: value->u);
	}
	return hash;
}

/* Begins are hashed only when there is need, and oldest first, so that buckets keep their order. */
static struct sdt_error *find_equal(struct calls *calls, struct open_begins *begins,
				    const struct role *role, const struct trace_event *end,
				    struct tracked_call **equal)
{
	struct tracked_call *call, *oldest = NULL;

	for (call = TAILQ_FIRST(&begins->calls); call && !call->buckets[BUCKET_OWN];
	     call = TAILQ_NEXT(call, in_begins))
		oldest = call;
	for (call = oldest; call; call = TAILQ_PREV(call, call_queue, in_begins))
		TRY(add_to_bucket(calls, call, BUCKET_OWN,
				  hash_arguments(begins, call->role, call->call.begin)));
	call = newest_in_bucket(calls, hash_arguments(begins, role, end));
	if (call && call->begins == begins && !differences(call, role, end, role->arguments))
		*equal = call;
	return NULL;
}

static int count_of(argument_set set)
{
	return __builtin_popcount(set);
}

static struct tracked_call *find_closest(const struct open_begins *begins, const struct role *role,
					 const struct trace_event *end)
{
	const struct pair_entry *entry = role->entry;
	argument_set decisive = role->arguments & entry->decisive, differing = 0, shared;
	struct tracked_call *call = TAILQ_FIRST(&begins->calls), *best = NULL;
	bool has_equal = false, passes_over = false;

	for (size_t depth = 0; call && depth < SEARCH_DEPTH_MAX && (!best || differing);
	     call = TAILQ_NEXT(call, in_begins), depth++) {
		argument_set own = differences(call, role, end, role->arguments & ~decisive);
		int excess = best ? count_of(own) - count_of(differing) : -1;

		if (excess > 0 || (!excess && has_equal) || differences(call, role, end, decisive))
			continue;
		has_equal = !excess;
		if (excess < 0) {
			passes_over = best;
			best = call;
			differing = own;
		}
	}
	if (!best)
		return NULL;
	/*
	 * It is a guess if another begin fits as badly, if a newer one has the same texts, or if
	 * all that the two hits share speaks against it.
	 */
	shared = role->arguments & best->role->arguments;
	best->call.guessed = has_equal || (passes_over && shared & decisive) ||
			     (differing == shared && differing & entry->named);
	return best;
}

struct sdt_error *partner_find(struct calls *calls, struct open_begins *begins,
			       const struct role *role, const struct trace_event *end,
			       struct tracked_call **partner)
{
	*partner = begins ? TAILQ_FIRST(&begins->calls) : NULL;
	if (!begins)
		return find_by_match(calls, role->entry, end, partner);
	if (likely(!*partner || !differences(*partner, role, end, role->arguments)))
		return NULL;
	*partner = NULL;
	if (begins->count > UNHASHED_BEGINS_MAX)
		TRY(find_equal(calls, begins, role, end, partner));
	if (!*partner)
		*partner = find_closest(begins, role, end);
	return NULL;
}
