/* The sites of a recording. Each arrives the same way, whenever and wherever it was found. */
#pragma once

#include "engine/engine.h"
#include "record/rules/rules.h"
#include "record/search.h"
#include "record/target.h"

struct sites;

/* The filter and the signatures may be NULL. All must outlive the sites. */
struct sdt_error *sites_new(struct engine *engine, const struct target *target,
			    struct filter *filter, const struct signatures *signatures,
			    const struct notifier *notifier, struct sites **sites);
void sites_free(struct sites *sites);
DEFINE_AUTO_PTR(sites, sites_free)

/*
 * Plans the sites that the search has found since the last call, and warns of what they will not
 * give. The kernel is not touched.
 */
struct sdt_error *sites_take(struct sites *sites, const struct search *search);
/* Fails if the engine has refused a site that the user selected. */
struct sdt_error *sites_check_refusals(const struct sites *sites);
/* Fails if it would harm a process to arm the sites from that id on. */
struct sdt_error *sites_check_harm(const struct sites *sites, size_t first);
/* Arms the sites that were taken since the last call. If that fails, they are dropped. */
struct sdt_error *sites_arm(struct sites *sites, bool late);

/* The binary was overwritten at that time. Hits from then on are counted as lost. */
struct sdt_error *sites_disarm(struct sites *sites, const struct binary *binary, uint64_t time_ns);

/* A site with the arguments that are fetched. */
struct trace_site sites_describe(const struct wanted_site *wanted);
/* Adds the rules and the filter to it, whether it is to be armed or not. */
struct sdt_error *sites_show(struct sites *sites, const struct binary *binary,
			     const struct trace_site *fetched, struct shown_site **shown);

/* --filter, if it needs call_filter.h; else NULL. */
struct filter *sites_filter_by_call(const struct sites *sites);
struct rules *sites_rules(const struct sites *sites);
const struct signatures *sites_signatures(const struct sites *sites);
const struct engine_type *sites_engine(const struct sites *sites);
size_t sites_count(const struct sites *sites);
/* By their ids. Those of one binary are adjacent. */
struct armed_site *const *sites_all(const struct sites *sites);

/* At the end: gives the hint of each probe that has one and never fired. */
struct sdt_error *sites_explain_silence(const struct sites *sites);
