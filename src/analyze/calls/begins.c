#include "analyze/calls/begins.h"

#include "analyze/calls/hit_copy.h"

struct sdt_error *begins_add_lane(struct begins *begins, uint64_t key, struct lane **lane)
{
	AUTO_FREE struct lane *fresh = malloc(sizeof(*fresh));

	TRY_ALLOC(fresh);
	*fresh = (struct lane){ .key = key };
	TRY(intmap_put(&begins->lanes, key, fresh));
	*lane = TAKE(fresh);
	return NULL;
}

void begins_remove_lane(struct begins *begins, struct lane *lane)
{
	begins->recent = NULL;
	free(intmap_remove(&begins->lanes, lane->key));
}

struct sdt_error *begins_push(struct begins *begins, const struct trace_event *hit,
			      struct lane *const lanes[BEGIN_LANES], struct begin **begin)
{
	size_t size = sizeof(struct begin) + hit_copy_size(&hit->hit);
	struct begin *fresh =
		begins->spare && begins->spare->size == size ? TAKE(begins->spare) : malloc(size);

	TRY_ALLOC(fresh);
	hit_copy(&fresh->event, fresh->values, hit);
	for (size_t i = 0; i < BEGIN_LANES; i++) {
		fresh->places[i] =
			(struct place){ lanes[i], NULL, lanes[i] ? lanes[i]->top : NULL };
		if (fresh->places[i].below)
			fresh->places[i].below->places[i].above = fresh;
		if (lanes[i])
			lanes[i]->top = fresh;
	}
	fresh->older = begins->newest;
	fresh->newer = NULL;
	*(begins->newest ? &begins->newest->newer : &begins->oldest) = fresh;
	begins->newest = fresh;
	fresh->size = size;
	begins->bytes += size;
	*begin = fresh;
	return NULL;
}

void begins_remove(struct begins *begins, struct begin *begin)
{
	for (size_t i = 0; i < BEGIN_LANES && begin->places[i].lane; i++) {
		const struct place *place = &begin->places[i];

		*(place->above ? &place->above->places[i].below : &place->lane->top) = place->below;
		if (place->below)
			place->below->places[i].above = place->above;
		if (!place->lane->top && !place->lane->lasting)
			begins_remove_lane(begins, place->lane);
	}
	*(begin->older ? &begin->older->newer : &begins->oldest) = begin->newer;
	*(begin->newer ? &begin->newer->older : &begins->newest) = begin->older;
	begins->bytes -= begin->size;
	if (begins->spare)
		free(begins->spare);
	begins->spare = begin;
}

void begins_release(struct begins *begins)
{
	size_t position = 0;

	for (struct begin *begin = begins->oldest, *next; begin; begin = next) {
		next = begin->newer;
		free(begin);
	}
	for (struct lane *lane; (lane = intmap_next(&begins->lanes, &position));)
		free(lane);
	intmap_release(&begins->lanes);
	free(begins->spare);
}
