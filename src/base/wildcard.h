/* Shell-style patterns over runs of bytes, the same in every locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * `*` is any run, `?` one byte, `[a-z]` and `[!a-z]` one of a set, and a backslash makes the next
 * byte plain. It takes at most the product of the two sizes in steps.
 */
bool wildcard_match(const char *pattern, size_t pattern_size, const char *text, size_t text_size);

/* Says which bytes the pattern's first item, not a star, matches. Gives what follows the item. */
const char *wildcard_item(const char *pattern, const char *end, bool matches[static 256]);

/* Of all the texts that start with `text` and go on: whether some match, and whether all do. */
struct wildcard_outlook {
	bool some, all;
};

struct wildcard_outlook wildcard_match_start(const char *pattern, size_t pattern_size,
					     const char *text, size_t text_size);
