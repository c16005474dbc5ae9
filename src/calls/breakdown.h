/* Sums the parts of calls. */
#pragma once

#include "calls/call.h"

/* The share of the same pair and state, or NULL. */
static inline struct share *shares_find(const struct shares *shares, const struct share *like)
{
	vec_each(share, shares)
		if (share->pair == like->pair && share->state == like->state &&
		    share->syscall == like->syscall)
			return share;
	return NULL;
}

/* Adds a share to the one of its pair and state. */
struct sdt_error *shares_add(struct shares *shares, const struct share *more);

/* Adds all but the blockers, which are many. */
struct sdt_error *breakdown_add(struct breakdown *sum, const struct breakdown *more);
struct sdt_error *breakdown_add_blocker(struct breakdown *sum, const struct blocker *more);
struct sdt_error *breakdown_add_hot(struct breakdown *sum, const struct hot *more);
/* The greatest time first. */
void breakdown_sort_blockers(struct breakdown *breakdown);
