/* An estimate of what a recording has cost its target. */
#pragma once

#include "record/sites.h"

struct recording_cost {
	uint64_t total_ns;	    /* of CPU time in the target's threads */
	uint64_t text_ns, stack_ns; /* the parts that went into copying */
	const char *dearest_probe;  /* the one with the largest part, or NULL */
	const char *advice;	    /* as in struct hit_cost */
};

/* A lost hit has cost as much as any, and is priced as the average one. */
struct recording_cost cost_estimate(const struct sites *sites, const struct hit_cost *prices,
				    uint32_t max_string, bool stacks, uint64_t lost_hits);
