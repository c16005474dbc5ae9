/* What a dry run says of each site. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What an engine would do at a site, and why. */
struct site_preview {
	const char *probe, *path;
	uint64_t offset;
	bool is_shared;
	const char *reason;
};

typedef void preview_handler(void *context, const struct site_preview *preview);
