/* Finds the secrets in any text, whether or not they are quoted as literals. */
#pragma once

#include "base/buf.h"

/*
 * Replaces by "?", in the text from `start` on: each value of a URL's query, the password in
 * "scheme://user:password@host", and what follows one of the words. `words` has commas between
 * them, as in "password,identified by", and may be NULL.
 */
void secrets_remove(struct buf *text, size_t start, const char *words);
