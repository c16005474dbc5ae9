/* Finds the secrets in any text, whether or not they are quoted as literals. */
#pragma once

#include "base/buf.h"

/*
 * Replaces by "?", in the text from `start` on: each value of a URL's query, the password in
 * "scheme://user:password@host", the value that follows one of the words, and all quoted literals
 * from there on. `words` has commas between them, as in "password,identified by,token=", and may be
 * NULL. An unquoted value counts after a word that ends in "=" only if it is assigned to that, or
 * outside SQL if that ends a setting such as --token or client_secret.
 */
void secrets_remove(struct buf *text, size_t start, const char *words, bool is_cut);
