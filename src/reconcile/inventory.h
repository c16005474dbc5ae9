/* Every uprobe entry and every lease, with its owner. Taking it changes nothing. */
#pragma once

#include "reconcile/lease/token.h"
#include "reconcile/ledger.h"

enum owner {
	OWNER_FOREIGN,
	OWNER_ADDED,
	OWNER_RECORDER,
	OWNER_ORPHAN,
};

struct inventory_lease {
	struct token token;
	bool live, has_instance;
};

struct inventory_item {
	const struct uprobe_entry *entry;
	enum owner owner;
	const char *probe, *binary; /* NULL where unknown */
	/* After inventory_inspect(). */
	bool is_enabled; /* by ftrace, or by a recorder's BPF engine */
	bool has_hits;
	uint64_t hits;
};

struct inventory {
	struct inventory_item *items; /* in the order of the table */
	size_t count;
	VEC(struct inventory_lease) leases;
	struct uprobe_table table;
	struct ledger ledger;
	struct arena arena;
};

/* The first fills in only the leases and the table. */
struct sdt_error *inventory_take_leases(const struct tracefs *tracefs, struct inventory *inventory);
struct sdt_error *inventory_take(const struct tracefs *tracefs, struct inventory *inventory);
/* Adds what takes longer to find: what is enabled, hit counts, and the probes' names from the
 * binaries. */
struct sdt_error *inventory_inspect(const struct tracefs *tracefs, struct inventory *inventory);
void inventory_release(struct inventory *inventory);
size_t inventory_count_orphans(const struct inventory *inventory);
