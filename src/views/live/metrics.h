/* Totals since the start of a recording, in Prometheus's text format. */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"

/* The first so many keys get a label value of their own, and all later ones share one. */
#define METRICS_KEYS_MAX 200
#define METRICS_OTHER_KEY "(other)"
/* In bytes. A longer key is cut and ends in "...". */
#define METRICS_LABEL_MAX 256
#define METRICS_BUCKETS 21

/* The calls of a pair, or the hits of a probe, that have one key. */
struct metrics_series {
	const char *labels; /* as they stand between the braces */
	bool is_probe;
	uint64_t count, failed, running, total_ns;
	uint64_t buckets[METRICS_BUCKETS]; /* not cumulative */
};

struct metrics_part {
	const char *labels;
	uint64_t total_ns;
};

/* All zeros is an empty set. */
struct metrics {
	VEC(struct metrics_series *) series;
	VEC(struct metrics_part *) parts;
	struct strmap by_labels;
	size_t key_count;
	uint64_t hits, lost_hits, losses, restarts;
	struct buf labels;
	struct arena arena;
};

void metrics_release(struct metrics *metrics);

/* Finds or adds a series. `name` is the pair's or the probe's, and `key` may be empty. */
struct sdt_error *metrics_get(struct metrics *metrics, const char *name, bool is_probe,
			      const struct buf *key, struct metrics_series **series);
void metrics_add_call(struct metrics_series *series, uint64_t duration_ns);
/* Adds to the time that the calls of a pair spent in one part. */
struct sdt_error *metrics_add_part(struct metrics *metrics, const char *pair, const char *name,
				   uint64_t ns);

void metrics_print(const struct metrics *metrics, struct buf *out);
