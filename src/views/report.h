/* sdt report: counts, histograms, latencies and the call tree. */
#pragma once

#include "sum/sums.h"
#include "views/print/writer.h"

/* Each prints the finished sums as tables, or as one JSON object for each row. */
struct sdt_error *report_print(struct writer *writer, const struct sums *sums);
struct sdt_error *call_tree_print(struct writer *writer, const struct sums *sums);

/* Why the report has no table at all, or NULL if it has one. */
const char *report_emptiness(const struct sums *sums);
/* The object of a pair or of one of its keys, without its closing brace. */
struct sdt_error *report_latency_json(struct buf *out, const struct sums *sums, struct node *row);
