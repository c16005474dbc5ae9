/* Gives one key to the texts that have one shape, such as a statement with any values. */
#pragma once

#include "base/buf.h"

/*
 * Appends the text with "?" for each constant and each value of a URL's query, one blank for each
 * run of blanks and comments, and one item for each run of equal items in a list. Of a text that
 * was cut it appends only a start that does not depend on where the cut fell.
 */
void normalize_text(struct buf *out, const char *text, size_t size, bool is_cut);
/* The same, but with all of a text that was cut. */
void normalize_literals(struct buf *out, const char *text, size_t size, bool is_cut);

/* Remembers the last text, since the calls inside a query all have its key. All zeros is new. */
struct normalizer {
	struct buf text, key;
	bool is_cut;
};

/* As normalize_text(). */
void normalizer_put(struct normalizer *last, struct buf *out, const char *text, size_t size,
		    bool is_cut);
/* Accepts NULL. */
void normalizer_free(struct normalizer *last);
