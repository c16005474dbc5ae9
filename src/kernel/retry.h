/* Bounded waits: a stopped process must never make sdt hang. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct retry {
	uint64_t deadline, pause; /* ns */
};

struct retry retry_for_ms(uint64_t ms);
/* Sleeps for a moment. False once the time is up. */
bool retry_wait(struct retry *retry);

/* flock(), for at most `ms`. `what` is for messages. */
struct sdt_error *lock_with_timeout(int fd, int operation, uint64_t ms, const char *what);

/*
 * For a step that undoes something: makes the call again for half a second, until it succeeds or
 * `is_final` holds of its `failure`. Whoever reads a file of an instance keeps it busy, as another
 * sdt does for a moment.
 */
#define RETRIED(call, is_final)                                                                    \
	({                                                                                         \
		struct retry retry_ = retry_for_ms(500);                                           \
		struct sdt_error *failure;                                                         \
                                                                                                   \
		while ((failure = (call)) && !(is_final) && retry_wait(&retry_))                   \
			error_free(failure);                                                       \
		failure;                                                                           \
	})
