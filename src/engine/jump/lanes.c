#include "engine/jump/lanes.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "base/units.h"

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

struct lane_cursor {
	uint64_t time_ns; /* of the next record; the heap points here */
	struct frame frame;
	uint64_t position, end;
	struct lane *lane;
	const char *data;
};

struct sdt_error *lanes_init(struct lanes *lanes, struct jump_state *state, enum lane_use use,
			     const struct lane_set *set)
{
	*lanes = (struct lanes){ .state = state,
				 .use = use,
				 .set = *set,
				 .cursors = calloc(set->count, sizeof(*lanes->cursors)),
				 .record.bytes = malloc(set->size) };
	TRY_ALLOC(lanes->cursors && lanes->record.bytes &&
		  time_heap_make(&lanes->heap, set->count));
	for (uint32_t i = 0; i < set->count; i++) {
		lanes->cursors[i].lane = (struct lane *)((char *)state + set->heads) + i;
		lanes->cursors[i].data = (char *)state + set->data + (uint64_t)i * set->size;
	}
	return NULL;
}

void lanes_release(struct lanes *lanes)
{
	time_heap_release(&lanes->heap);
	free(lanes->record.bytes);
	free(lanes->cursors);
}

/* False at the end of what was written. A record from the future would hold up the lane. */
static inline bool find_record(struct lanes *lanes, struct lane_cursor *cursor)
{
	while (cursor->position != cursor->end) {
		uint32_t at = cursor->position & (lanes->set.size - 1), left = lanes->set.size - at;
		const uint64_t *words = (const uint64_t *)(cursor->data + at);
		uint64_t word = LOAD(words[0]), written = cursor->end - cursor->position;

		__builtin_prefetch(words + 64);
		memcpy(&cursor->frame, &word, sizeof(word));
		if (unlikely(!cursor->frame.size) && left <= written) {
			cursor->position += left;
			continue;
		}
		if (likely(cursor->frame.size >= sizeof(uint64_t) &&
			   cursor->frame.size <= MIN(left, written) - sizeof(struct frame))) {
			cursor->time_ns = LOAD(words[1]);
			if (likely(cursor->time_ns <= lanes->now_ns))
				return true;
		}
		lanes->damages++;
		cursor->position = cursor->end;
	}
	return false;
}

void lanes_refill(struct lanes *lanes)
{
	struct lane_cursor *const end = lanes->cursors + lanes->set.count;

	for (struct lane_cursor *cursor = lanes->cursors; cursor < end; cursor++) {
		cursor->end = LOAD(cursor->lane->written) & ~7ULL;
		if (cursor->end - cursor->position > lanes->set.size) {
			lanes->damages++;
			cursor->position = cursor->end;
		}
		if (LOAD(cursor->lane->read) != cursor->position)
			__atomic_store_n(&cursor->lane->read, cursor->position, __ATOMIC_RELEASE);
	}
	if (LOAD(lanes->state->is_full[lanes->use]))
		__atomic_store_n(&lanes->state->is_full[lanes->use], false, __ATOMIC_RELEASE);
	lanes->now_ns = clock_ns(CLOCK_MONOTONIC);
	lanes->heap.count = 0;
	for (struct lane_cursor *cursor = lanes->cursors; cursor < end; cursor++)
		if (find_record(lanes, cursor))
			time_heap_append(&lanes->heap, &cursor->time_ns);
	time_heap_order(&lanes->heap);
}

/* A record that comes late was still being written at the time that it gets. */
const struct lane_record *lanes_next(struct lanes *lanes, uint64_t until_ns)
{
	struct lane_record *record = &lanes->record;
	struct lane_cursor *cursor;
	bool has_next;

	if (!time_heap_is_due(&lanes->heap, until_ns))
		return NULL;
	cursor = (struct lane_cursor *)lanes->heap.items[0];
	record->time_ns = MAX(record->time_ns, cursor->time_ns);
	record->cpu = cursor->frame.cpu;
	record->size = cursor->frame.size;
	memcpy(record->bytes,
	       cursor->data + (cursor->position & (lanes->set.size - 1)) + sizeof(struct frame),
	       record->size);
	cursor->position += frame_room(record->size);
	has_next = find_record(lanes, cursor);
	if (!has_next)
		__atomic_store_n(&cursor->lane->read, cursor->position, __ATOMIC_RELEASE);
	time_heap_update_oldest(&lanes->heap, has_next);
	return record;
}

bool lanes_are_filling(const struct lanes *lanes)
{
	uint64_t used = 0;

	for (uint32_t i = 0; i < lanes->set.count; i++)
		used += LOAD(lanes->cursors[i].lane->written) - lanes->cursors[i].position;
	return used >= (uint64_t)lanes->set.count * lanes->set.size / 8;
}

void lanes_reclaim(struct lanes *lanes)
{
	for (uint32_t i = 0; i < lanes->set.count; i++) {
		struct lane *lane = lanes->cursors[i].lane;
		int32_t writer = LOAD(lane->writer);

		if (writer < 0 || (writer && kill(writer, 0) < 0 && errno == ESRCH))
			__atomic_compare_exchange_n(&lane->writer, &writer, 0, false,
						    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
	}
}

struct shared_loss lanes_take_loss(struct jump_state *state, enum loss_cause cause)
{
	struct shared_loss *shared = &state->losses[cause], loss = { 0 };

	if (!LOAD(shared->count))
		return loss;
	loss.count = __atomic_exchange_n(&shared->count, 0, __ATOMIC_ACQ_REL);
	loss.since_ns = __atomic_exchange_n(&shared->since_ns, 0, __ATOMIC_ACQ_REL);
	return loss;
}
