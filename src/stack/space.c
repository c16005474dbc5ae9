#include "stack/space.h"

struct sdt_error *space_unshare(struct space **space)
{
	struct space *shared = *space;
	AUTO_FREE struct space *own = NULL;

	if (shared && shared->users == 1)
		return NULL;
	TRY_ALLOC(own = calloc(1, sizeof(*own)));
	own->users = 1;
	if (shared) {
		TRY(vec_reserve(&own->regions, shared->regions.count));
		vec_each(region, &shared->regions) {
			own->regions.items[own->regions.count++] = *region;
			if (region->module)
				region->module->users++;
		}
		shared->users--;
	}
	*space = TAKE(own);
	return NULL;
}

void space_drop(struct space *space, struct modules *modules)
{
	if (!space || --space->users)
		return;
	vec_each(region, &space->regions)
		modules_drop(modules, region->module);
	vec_free(&space->regions);
	free(space);
}

/* The index of the first region that ends after the address. */
static size_t first_after(const struct space *space, uint64_t address)
{
	size_t low = 0, high = space->regions.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (space->regions.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct region *space_find(const struct space *space, uint64_t address)
{
	size_t index = space ? first_after(space, address) : 0;

	if (!space || index == space->regions.count || space->regions.items[index].start > address)
		return NULL;
	return &space->regions.items[index];
}

static struct region part_of(struct region region, uint64_t start, uint64_t end)
{
	if (region.module)
		region.module->users++;
	return (struct region){ start, end, region.offset + (start - region.start), region.module };
}

struct sdt_error *space_map(struct space *space, struct modules *modules, struct region region)
{
	struct sdt_error *error = vec_reserve(&space->regions, space->regions.count + 2);
	struct region *items = space->regions.items, parts[3];
	size_t first = first_after(space, region.start), after = first, count = 0;
	bool has_room = !error && space->regions.count < REGIONS_MAX;

	if (!has_room)
		modules_drop(modules, TAKE(region.module));
	if (error)
		return error;
	while (after < space->regions.count && items[after].start < region.end)
		after++;
	if (first < after && items[first].start < region.start)
		parts[count++] = part_of(items[first], items[first].start, region.start);
	if (region.module || space->regions.count < REGIONS_MAX / 2)
		parts[count++] = region;
	if (first < after && items[after - 1].end > region.end && has_room)
		parts[count++] = part_of(items[after - 1], region.end, items[after - 1].end);
	for (size_t i = first; i < after; i++)
		modules_drop(modules, items[i].module);
	memmove(&items[first + count], &items[after],
		(space->regions.count - after) * sizeof(*items));
	memcpy(&items[first], parts, count * sizeof(*items));
	space->regions.count += count - (after - first);
	return NULL;
}
