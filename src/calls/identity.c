#include "calls/identity.h"

static uint64_t mix(uint64_t first, uint64_t second)
{
	return hash_bytes((uint64_t[]){ first, second }, 2 * sizeof(uint64_t)) | 1;
}

/* 0 unless the hit has a value for all of its pair's identity. */
static uint64_t hash_identity(struct side side)
{
	const struct pair_entry *entry = side.arguments->entry;
	uint64_t hash = entry->pair.index;

	if (!entry->identity || (side.arguments->set & entry->identity) != entry->identity)
		return 0;
	for (argument_set left = entry->identity; left; left &= left - 1) {
		const struct value *value = value_of(side, first_of(left));
		bool is_buffer = entry->buffers >> first_of(left) & 1;

		if (value->state != VALUE_PRESENT || (is_buffer && !value->size))
			return 0;
		hash = mix(hash, is_buffer ? hash_bytes(value->bytes, value->size) : value->u);
	}
	return hash;
}

/* It is odd, and that for any process is even. */
static uint64_t hash_in_process(uint64_t hash, uint64_t serial)
{
	return hash ^ serial << 1;
}

static struct sdt_error *add_to_bucket(struct tracked_call *call, enum bucket_scope scope,
				       uint64_t hash)
{
	struct tracked_call *older = intmap_get(&call->owner->buckets, hash);

	TRY(intmap_put(&call->owner->buckets, hash, call));
	call->buckets[scope] = (struct bucket_link){ hash, NULL, older };
	if (older)
		older->buckets[scope].newer = call;
	return NULL;
}

struct sdt_error *identity_offer(struct tracked_call *call)
{
	struct pair_entry *entry = call->role->entry;

	TAILQ_INSERT_TAIL(&entry->unhashed, call, in_unhashed);
	entry->open_count++;
	call->process_serial = call->thread ? call->thread->process->serial : 0;
	return unlikely(entry->crosses_processes) && call->thread
		       ? intmap_put(&call->thread->process->matched_pairs, entry->pair.index, entry)
		       : NULL;
}

void identity_withdraw(struct tracked_call *call)
{
	struct intmap *buckets = &call->owner->buckets;

	call->role->entry->open_count--;
	if (likely(!call->is_hashed)) {
		TAILQ_REMOVE(&call->role->entry->unhashed, call, in_unhashed);
		return;
	}
	for (enum bucket_scope scope = 0; scope < BUCKET_SCOPES; scope++) {
		const struct bucket_link *link = &call->buckets[scope];

		if (link->older)
			link->older->buckets[scope].newer = link->newer;
		if (link->newer)
			link->newer->buckets[scope].older = link->older;
		else if (link->older) /* Replacing a value takes no memory. */
			error_free(intmap_put(buckets, link->hash, link->older));
		else if (link->hash)
			intmap_remove(buckets, link->hash);
	}
}

/* Begins are hashed only when there is need, and oldest first, so that buckets keep their order. */
static struct sdt_error *hash_open_calls(struct pair_entry *entry)
{
	for (struct tracked_call *call; (call = TAILQ_FIRST(&entry->unhashed));) {
		uint64_t hash = hash_identity(begin_of(call));

		TAILQ_REMOVE(&entry->unhashed, call, in_unhashed);
		call->is_hashed = true;
		memset(call->buckets, 0, sizeof(call->buckets));
		if (hash)
			TRY(add_to_bucket(call, BUCKET_OWN_PROCESS,
					  hash_in_process(hash, call->process_serial)));
		if (hash && entry->crosses_processes)
			TRY(add_to_bucket(call, BUCKET_ANY_PROCESS, hash & ~1ULL));
	}
	return NULL;
}

struct sdt_error *identity_find(struct calls *calls, const struct process *process,
				struct side side, struct candidates *found)
{
	struct pair_entry *entry = side.arguments->entry;
	enum bucket_scope scope = BUCKET_OWN_PROCESS;
	struct tracked_call *call;

	found->count = 0;
	found->hash = hash_identity(side);
	if (!found->hash)
		return NULL;
	TRY(hash_open_calls(entry));
	if (entry->crosses_processes && !intmap_get(&process->matched_pairs, entry->pair.index))
		scope = BUCKET_ANY_PROCESS;
	call = intmap_get(&calls->buckets, scope == BUCKET_ANY_PROCESS
						   ? found->hash & ~1ULL
						   : hash_in_process(found->hash, process->serial));
	for (size_t depth = 0; call && depth < SEARCH_DEPTH_MAX;
	     call = call->buckets[scope].older, depth++)
		if (call->role->entry == entry && !(differences(call, side) & entry->identity))
			found->calls[found->count++] = call;
	return NULL;
}
