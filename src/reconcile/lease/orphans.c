#include "reconcile/lease/orphans.h"

#include "reconcile/inventory.h"

static struct sdt_error *count_removable(const struct tracefs *tracefs,
					 const struct uprobe_table *table,
					 const struct inventory_lease *lease, struct teardown *done)
{
	struct sdt_error *error = NULL;

	done->had_instance = lease->has_instance;
	vec_each(item, &table->events) {
		const struct uprobe_event *event = *item;
		struct event_user user;

		if (strcmp(event->group, lease->token.name) != 0)
			continue;
		TRY(tracefs_find_user(tracefs, event->group, event->name, event->group, &user));
		if (!user.text[0]) {
			done->events++;
			done->sites += event->count;
		} else if (!error) {
			done->in_use = true;
			error = error_new(ERROR_FAILED, "%s/%s is enabled in %s", event->group,
					  event->name, user.text);
		}
	}
	return error;
}

struct sdt_error *orphans_remove(struct tracefs *tracefs, bool dry_run,
				 const struct notifier *notifier, orphan_observer *observe,
				 void *context)
{
	AUTO(inventory) inventory = { 0 };
	struct sdt_error *first = NULL;

	TRY(inventory_take_leases(tracefs, &inventory));
	vec_each(lease, &inventory.leases) {
		AUTO_PTR(sdt_error) error = NULL;
		struct teardown done = { 0 };
		bool live;

		if (lease->live)
			continue;
		error = dry_run ? count_removable(tracefs, &inventory.table, lease, &done)
				: teardown_orphan(tracefs, &lease->token, LOCK_MODE_EXCLUSIVE,
						  &live, &done);
		if ((!error || done.in_use) && (done.had_instance || done.events))
			observe(context, &lease->token, &done);
		if (error && done.in_use)
			notify(notifier, NOTICE_WARNING, "%s, so it stays", error->message);
		else
			first = error_first(first, TAKE(error));
	}
	return first;
}
