/*
 * The SELECTION of a command line, as a sink. It decides for each event whether the user wants it,
 * and passes that on in the event's `selection`. It works on a file and on a live recording alike.
 */
#pragma once

#include "filter/filter.h"
#include "select/spec/spec.h"
#include "sum/moment.h"
#include "trace/event.h"

/* All zeros selects everything. */
struct selector_options {
	struct specs specs;
	struct ids pids, tids, cpus;
	struct moment since, until;
	struct filter *filter;
};

/* Adds a list with commas to one of the sets of ids. Fails with ERROR_USAGE. */
struct sdt_error *selector_add_ids(struct ids *ids, const char *list);
void selector_options_release(struct selector_options *options);

enum selector_mode {
	SELECTOR_DROP, /* only the selected events go on */
	SELECTOR_MARK, /* all go on: without its begin, an end would be paired with another */
};

struct selector;

/* The options must outlive it, and so must the sites that it is given. */
struct sdt_error *selector_new(const struct selector_options *options, enum selector_mode mode,
			       struct trace_sink next, struct selector **selector);
void selector_free(struct selector *selector);
DEFINE_AUTO_PTR(selector, selector_free)

/*
 * Hits must pass all the options. What happens to a process or a thread must pass the ids and the
 * times, and is left out by -e and --filter. What tells of the recording itself is always selected.
 */
struct trace_sink selector_sink(struct selector *selector);

/*
 * After the last event, since a site may be armed late: fails if a spec has matched no probe, or
 * the filter has a name that no site has. `source` names the trace in the message.
 */
struct sdt_error *selector_check(const struct selector *selector, const char *source);
