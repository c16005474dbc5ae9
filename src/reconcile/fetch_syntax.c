#include "reconcile/fetch_syntax.h"

#include <inttypes.h>
#include <stdio.h>

uint8_t fetch_width(const struct fetch *fetch, uint8_t size)
{
	unsigned int needed = size + (fetch->kind == FETCH_REGISTER ? fetch->shift / 8U : 0);
	uint8_t width = 1;

	while (width < needed && width < 8)
		width *= 2;
	return width;
}

static bool fits(int length, size_t size)
{
	return length >= 0 && (size_t)length < size;
}

bool fetch_expression(const struct fetch *fetch, int64_t skip, char *out, size_t size)
{
	uint64_t offset = (uint64_t)fetch->offset + (uint64_t)skip;

	if (fetch->kind == FETCH_UNAVAILABLE)
		return false;
	if (fetch->kind == FETCH_CONSTANT)
		return fits(snprintf(out, size, "\\%" PRIu64, fetch->constant), size);
	if (fetch->kind == FETCH_REGISTER)
		return fits(snprintf(out, size, "%%%s", fetch->base), size);
	if (fetch->anchor == ANCHOR_FILE)
		return fits(snprintf(out, size, "@+%" PRId64, (int64_t)offset), size);
	if (fetch->anchor == ANCHOR_ABSOLUTE)
		return fits(snprintf(out, size, "@0x%" PRIx64, offset), size);
	return fits(snprintf(out, size, "%+" PRId64 "(%%%s)", (int64_t)offset, fetch->base), size);
}

bool fetch_target_expression(const struct fetch *fetch, int64_t skip, char *out, size_t size)
{
	const struct fetch absolute = { .kind = FETCH_MEMORY,
					.anchor = ANCHOR_ABSOLUTE,
					.offset = (int64_t)fetch->constant };
	char address[64];

	if (fetch->kind == FETCH_CONSTANT)
		return fetch_expression(&absolute, skip, out, size);
	return fetch->kind != FETCH_INDEXED && !fetch->shift &&
	       fetch_expression(fetch, 0, address, sizeof(address)) &&
	       fits(snprintf(out, size, "%+" PRId64 "(%s)", skip, address), size);
}
