/*
 * Carries out the "derive" and "skip" lines of signatures, between the engine and the trace. So a
 * trace holds plain hits with plain arguments, and no reader knows of rules.
 */
#pragma once

#include "filter/filter.h"
#include "select/wanted.h"
#include "trace/event.h"

/* A site as the trace has it. */
struct shown_site {
	struct trace_site trace;     /* its id is given when it is announced */
	struct bound_filter *filter; /* --filter, or NULL */
	struct site_rules *rules;    /* NULL if its hits pass as they are */
	bool is_filtered_by_call;    /* see call_filter.h */
	bool is_hidden;		     /* it only serves the rules of other sites */
};

struct rules;

/* The signatures may be NULL. Fails if a "when" is no filter. */
struct sdt_error *rules_new(const struct signatures *signatures, const struct notifier *notifier,
			    struct rules **rules);
void rules_free(struct rules *rules);

/* Changes the site, which has the arguments that are fetched, to what the rules make of it. */
struct sdt_error *rules_bind(struct rules *rules, const struct binary *binary,
			     struct shown_site *shown);
/* The rule's "when" for these arguments. Both are left alone if it has none. */
struct sdt_error *rules_bind_when(struct rules *rules, const struct rule *rule,
				  const struct argument *arguments, size_t count,
				  const struct bound_filter **when, bool *is_usable);

/*
 * For a hit of a site that has rules: replaces the fetched values, until the next call, or sets
 * them to NULL if the hit is skipped.
 */
struct sdt_error *rules_apply(struct rules *rules, const struct shown_site *shown,
			      struct trace_event *hit);
/* Takes the events that outdate what is remembered: losses, and the ends of threads. */
void rules_notice(struct rules *rules, const struct trace_event *event);

static inline bool hit_passes(const struct bound_filter *filter, const struct trace_event *hit)
{
	const struct filter_subject subject = { hit->hit.values, hit->thread.pid, hit->thread.tid,
						hit->cpu, hit->thread.comm };

	return !filter || bound_filter_test(filter, &subject);
}
