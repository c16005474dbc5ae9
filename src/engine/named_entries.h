/* Entries of uprobe_events that bear a wanted probe's name, in perf's spelling. */
#pragma once

#include "reconcile/ledger.h"
#include "select/search/selection.h"

/* One that is recorded as it is. Its path is the best that is known. */
struct named_entry {
	struct uprobe_entry entry;
	const char *provider, *name, *probe;
};

/* All zeros but for the first five is an empty set. */
struct named_entries {
	bool may_take, wants_stacks;
	const struct specs *specs;
	struct selection *selection;
	const struct notifier *notifier;

	bool is_confined;
	struct intmap mapped; /* the inode numbers of the files that it is confined to */
	struct uprobe_table table;
	struct ledger ledger;
	VEC(struct named_entry) taken;
	struct intmap taken_events; /* by their address */
	struct arena arena;
};

/* There are none where sdt cannot use uprobes. */
struct sdt_error *named_entries_read(struct named_entries *entries);
/* Takes only entries in the files of these processes, since others would slow only strangers. */
struct sdt_error *named_entries_confine(struct named_entries *entries, const struct ids *pids);
void named_entries_release(struct named_entries *entries);

/* Both serve only the specs that are still unmatched. */
struct sdt_error *named_entries_search_binaries(const struct named_entries *entries);
/*
 * Takes the entries as they are. With `only_if_asked`, just for a spec in perf's spelling that
 * wants nothing more than they give.
 */
struct sdt_error *named_entries_take(struct named_entries *entries, bool only_if_asked);
