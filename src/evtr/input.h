/* Bytes from a descriptor, expanded if they are zstd. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* Compressed data may grow to the allowance plus this many times its size. */
#define EVTR_EXPANSION_MAX 1024
#define EVTR_EXPANSION_ALLOWANCE (UINT64_C(64) << 20)

struct evtr_input;

/* Called before each read from a pipe or a terminal, which may block. */
struct evtr_waiter {
	struct sdt_error *(*before_wait)(void *context);
	void *context;
};

/* "-" is standard input; any other path must lead to a regular file. */
struct sdt_error *evtr_input_open(const char *path, struct evtr_input **input);
void evtr_input_close(struct evtr_input *input);
void evtr_input_set_waiter(struct evtr_input *input, struct evtr_waiter waiter);

/* Gives some bytes, or none at the end. All that precedes damage arrives before the error. */
struct sdt_error *evtr_input_read(struct evtr_input *input, void *bytes, size_t room, size_t *size);
struct sdt_error *evtr_input_rewind(struct evtr_input *input);

/* The path in quotes, or "standard input". */
const char *evtr_input_name(const struct evtr_input *input);
/* Known after the first read. */
bool evtr_input_is_compressed(const struct evtr_input *input);
bool evtr_input_is_being_written(const struct evtr_input *input);
/* Of the file; for a pipe, what came through it so far. */
uint64_t evtr_input_size(const struct evtr_input *input);

/* ERROR_DAMAGED. The offset counts expanded bytes; without a cause, the file ends there. */
ERROR_RESULT evtr_input_damage(const struct evtr_input *input, uint64_t offset, const char *cause);
