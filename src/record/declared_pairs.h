/* The pairs that signatures declare, each put into the trace before the first site that it has. */
#pragma once

#include "select/signature/signature.h"
#include "trace/event.h"

struct waiting_pair {
	struct trace_pair pair;
	struct specs probes; /* empty once it has been given */
};

/* All zeros is an empty set. */
struct declared_pairs {
	VEC(struct waiting_pair) all;
	uint32_t announced;
};

struct sdt_error *declared_pairs_init(struct declared_pairs *pairs,
				      const struct signatures *signatures);
void declared_pairs_release(struct declared_pairs *pairs);

/* The next pair that the site begins or ends, and that has not been given yet; or NULL. */
const struct trace_pair *declared_pairs_next(struct declared_pairs *pairs,
					     const struct trace_site *site);
