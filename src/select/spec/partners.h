/* Probes that belong together by their names, as query__start and query__done do. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The last words of a begin's and an end's name. */
struct endings {
	const char *begin, *end;
};

/* Each in the order of preference; NULL after the last. */
const struct endings *partner_endings(size_t index);

/* The length of what precedes `word`, if that is the probe's last word; else 0. */
size_t probe_stem_before(const char *probe, const char *word);

static inline bool char_parts_words(char byte)
{
	return byte == '_' || byte == '-' || byte == ':';
}
