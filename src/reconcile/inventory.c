#include "reconcile/inventory.h"

struct sdt_error *inventory_take_leases(const struct tracefs *tracefs, struct inventory *inventory)
{
	AUTO(tokens) tokens = { 0 };
	AUTO_FD int instances = -1;

	TRY(instances_lock(tracefs, LOCK_MODE_EXCLUSIVE, &instances));
	TRY(tracefs_read_uprobes(tracefs, &inventory->table));
	TRY(tokens_find(tracefs, &inventory->table, &tokens));
	vec_each(token, &tokens) {
		AUTO_FD int lock = -1;
		enum token_state state;

		TRY(token_take(tracefs, token, &state, &lock));
		TRY(vec_push(&inventory->leases,
			     (struct inventory_lease){ *token, state == TOKEN_LIVE,
						       state != TOKEN_NO_INSTANCE }));
	}
	return NULL;
}

static struct sdt_error *find_owner(struct inventory *inventory, const struct strmap *leases,
				    struct inventory_item *item)
{
	const struct uprobe_entry *entry = item->entry;
	const struct inventory_lease *lease =
		strmap_get(leases, entry->group, strlen(entry->group));
	const struct ledger_record *record =
		ledger_find(&inventory->ledger,
			    uprobe_table_find(&inventory->table, entry->group, entry->event));

	if (lease) {
		item->owner = lease->live ? OWNER_RECORDER : OWNER_ORPHAN;
	} else if (record) {
		item->owner = OWNER_ADDED;
		item->binary = record->path;
		item->probe =
			arena_printf(&inventory->arena, "%s:%s", record->provider, record->name);
		TRY_ALLOC(item->probe);
	}
	return NULL;
}

struct sdt_error *inventory_take(const struct tracefs *tracefs, struct inventory *inventory)
{
	AUTO(strmap) leases = { 0 };

	TRY(inventory_take_leases(tracefs, inventory));
	TRY(ledger_read(&inventory->ledger));
	vec_each(lease, &inventory->leases)
		TRY(strmap_put(&leases, lease->token.name, strlen(lease->token.name), lease));
	inventory->count = inventory->table.count;
	inventory->items =
		arena_alloc(&inventory->arena, inventory->count + 1, sizeof(*inventory->items));
	TRY_ALLOC(inventory->items);
	for (size_t i = 0; i < inventory->count; i++) {
		inventory->items[i].entry = &inventory->table.items[i];
		TRY(find_owner(inventory, &leases, &inventory->items[i]));
	}
	return NULL;
}

void inventory_release(struct inventory *inventory)
{
	vec_free(&inventory->leases);
	uprobe_table_release(&inventory->table);
	ledger_release(&inventory->ledger);
	arena_release(&inventory->arena);
}

size_t inventory_count_orphans(const struct inventory *inventory)
{
	size_t count = 0;

	vec_each(lease, &inventory->leases)
		count += !lease->live;
	return count;
}
