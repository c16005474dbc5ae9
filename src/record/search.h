/* Where a recording looks for the wanted probes, in which order, and what it found. */
#pragma once

#include "engine/named_entries.h"
#include "process/cgroup.h"
#include "record/options.h"
#include "select/search/selection.h"

enum follow_mode {
	FOLLOW_NOTHING,
	FOLLOW_NAMED, /* new files at the paths of -b */
	FOLLOW_ALL,
};

/* All zeros is one that has not run. */
struct search {
	const struct recording_options *options;
	struct signatures *signatures;
	struct cache *cache;
	struct specs specs; /* those of -e and of the presets */

	struct selection *selection; /* the sites in binaries; it grows while they are followed */
	struct named_entries named;  /* the entries of uprobe_events that are taken as they are */
	enum follow_mode follow;
	bool may_grow;	/* the target is likely to load code that has not been searched */
	bool has_guess; /* nothing but the cache says that the command will run some binary */
};

/* Reads the signature files, so that a bad one stops sdt before anything is started. */
struct sdt_error *search_init(struct search *search, const struct recording_options *options);
void search_release(struct search *search);

struct search_scope {
	const struct ids *roots;
	const char *program; /* the command's, or NULL */
	const struct notifier *notifier;
	const struct cgroup *cgroup; /* or NULL */
	/* Whether a binary can be armed for the target alone. Only then is one armed on a guess. */
	bool (*can_spare_others)(void *context);
	void *context;
};

/* Settles the specs. With neither -e nor --preset, the target's probes choose the presets. */
struct sdt_error *search_choose(struct search *search, const struct search_scope *scope);
/* A spec that matches nothing is an error, unless its probes may turn up in code loaded later. */
struct sdt_error *search_run(struct search *search, const struct search_scope *scope);

/* Names each preset that would suit the sites that were found, and is not used. */
void search_mention_presets(const struct search *search, const struct notifier *notifier);

/* Whether new code of a recorded process is to be searched. */
bool search_follows(const struct search *search, const struct mapping *mapping);

/* The first spec that matches nothing so far, or NULL. */
const struct spec *search_unmatched(const struct search *search);
/* At the end: warns of each such spec. */
void search_warn_unmatched(const struct search *search, const struct notifier *notifier);
