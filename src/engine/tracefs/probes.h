/* The sites of a recording: armed under its lease, and found again from the kernel's records. */
#pragma once

#include "engine/tracefs/decode.h"
#include "filter/filter.h"
#include "reconcile/lease/lease.h"
#include "reconcile/uprobe_table.h"
#include "trace/event.h"

struct armed_site {
	struct trace_site trace;
	struct capture capture;
	struct decoder decoder;
	struct bound_filter *filter;	  /* or NULL */
	const struct wanted_site *wanted; /* NULL for a borrowed event */
	struct site_binding binding;
	bool is_armed;
	uint64_t armed_ns; /* of a late site */
	uint64_t hits;
};

struct probes_options {
	struct capture_options capture;
	struct filter *filter; /* or NULL */
	bool filter_in_kernel, reuse;
	const struct tracefs *tracefs;
	const struct notifier *notifier;
};

struct probes;

struct sdt_error *probes_new(const struct probes_options *options, struct probes **probes);
void probes_free(struct probes *probes);

/* Each adds a site without touching the kernel, and warns of what it will not give. */
struct sdt_error *probes_add(struct probes *probes, const struct wanted_site *wanted);
/* Another's event, to be recorded with the fields that it has. */
struct sdt_error *probes_add_event(struct probes *probes, const struct uprobe_entry *entry,
				   const char *provider, const char *name);

/* Arms the sites added since the last call. If that fails, they are dropped. */
struct sdt_error *probes_arm(struct probes *probes, struct lease *lease, bool late);

size_t probes_count(const struct probes *probes);
struct armed_site *probes_site(const struct probes *probes, size_t index);

struct record_header {
	struct armed_site *site; /* NULL if the record is none of this recording's */
	int32_t global_id;
	uint64_t address; /* of the site, in the process */
};

struct record_header probes_identify(const struct probes *probes, const uint8_t *record,
				     uint32_t size);
