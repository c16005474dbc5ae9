/* A process that does nothing until the recorder is gone, and then ends its lease. */
#pragma once

#include <sys/types.h>

#include "reconcile/lease/token.h"

struct guardian {
	pid_t pid;
	int socket; /* its closing is what wakes the guardian */
};

/* Returns once the guardian is out of reach of whatever kills the recorder's process group. */
struct sdt_error *guardian_start(struct tracefs *tracefs, const struct token *token,
				 struct guardian *guardian);

/* Both reap it. The second has it end the lease first, and says whether nothing is left. */
void guardian_stop(struct guardian *guardian);
bool guardian_tear_down(struct guardian *guardian);
