/* Totals since the start of a recording, in Prometheus's text format. */
#pragma once

#include "calls/key/mask.h"
#include "views/top.h"

/* So many keys have series of their own: those that took the most time of late. */
#define METRICS_KEYS_MAX 200

/* All zeros is an empty set. */
struct metrics {
	struct masks *masks; /* or NULL to keep literals */
	VEC(struct series *) series;
	struct strmap by_labels;
	uint64_t hits, losses, restarts, lost[LOSS_KINDS];
	struct buf labels, text;
};

struct sdt_error *metrics_add(struct metrics *metrics, const struct top_interval *interval);
void metrics_print(const struct metrics *metrics, struct buf *out);
void metrics_release(struct metrics *metrics);
