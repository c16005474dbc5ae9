/* Where a search has been and what it came across, to explain a spec that matched nothing. */
#pragma once

#include "select/signature/signature.h"
#include "select/spec/nearest.h"

/* All zeros is an empty log. Its memory is bounded. */
struct search_log {
	struct strings places;
	size_t places_left_out;
	size_t process_place, process_count; /* all processes share the place of the first */
	size_t target_places, target_probes; /* as of the last place that the user named */
	struct probe_names found;	     /* in the files that were opened */
	struct probe_names cached;	     /* in the cache */
	struct arena arena;
};

/* A place that the user named, or that goes with one, after it was looked in. */
struct sdt_error *search_log_add_place(struct search_log *log, const char *format, ...)
	PRINTF(2, 3);
struct sdt_error *search_log_add_process(struct search_log *log, int32_t pid);
/* A place that sdt turned to by itself. The text must outlive the log. */
struct sdt_error *search_log_add_search(struct search_log *log, const char *place);
/* Appends "did you mean ...?", if the spec is near a name that is known. */
bool search_log_suggest(const struct search_log *log, const struct signatures *signatures,
			const struct spec *spec, struct buf *out);
ERROR_RESULT search_log_explain(const struct search_log *log, const struct signatures *signatures,
				const struct spec *spec);
void search_log_release(struct search_log *log);
