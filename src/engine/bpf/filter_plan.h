/*
 * From a site's filter to the tests that the program runs before it copies a hit. They keep at
 * least the hits that the filter does, and sdt tests each of those again.
 */
#pragma once

#include "base/map.h"
#include "engine/bpf/program.h"

/* What the sites of a recording have in the program's tables. All zeros is none. */
struct filter_tables {
	VEC(struct filter_test) tests;
	VEC(struct text_pattern) patterns;
	struct intmap pattern_numbers; /* by the number of a comparison: its pattern's, plus 1 */
};

void filter_tables_release(struct filter_tables *tables);

/*
 * A pure function. It appends to the tables, and sets `first_test` and `tested` in the entry.
 * `has_global_ids` says that pid and tid mean the same in the kernel as in the trace.
 */
struct sdt_error *filter_plan_make(const struct armed_site *site, const struct fetch_plan *fetches,
				   bool has_global_ids, struct filter_tables *tables,
				   struct site_entry *entry);
