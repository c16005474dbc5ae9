/* Gives each wanted site an event: another tracer's, checked and enabled, or a new one. */
#include "base/units.h"
#include "reconcile/candidates.h"
#include "reconcile/inode_check.h"
#include "reconcile/lease/lease_state.h"
#include "reconcile/naming.h"
#include "reconcile/pack.h"

/* One call of lease_provide(). */
struct provision {
	const struct site_request *requests;
	size_t count;
	struct existing_events existing;
	struct plan plan;
	struct site_binding *bindings;
};

static void provision_release(struct provision *provision)
{
	existing_events_release(&provision->existing);
	plan_release(&provision->plan);
}

/* Enables another's event. Only then can nobody replace it, so it is compared once more. */
static struct sdt_error *hold(struct lease *lease, const struct uprobe_event *event,
			      const char **refusal)
{
	AUTO(uprobe_table) table = { 0 };
	struct sdt_error *error = lease_switch(lease, event->group, event->name, true);
	const struct uprobe_event *now;

	*refusal = error ? inode_check_explain(error) : NULL;
	if (*refusal)
		return NULL;
	TRY(tracefs_read_uprobes(lease->tracefs, &table));
	now = uprobe_table_find(&table, event->group, event->name);
	if (!now || !uprobe_event_equal(event, now)) {
		*refusal = "was changed just now";
		return lease_switch(lease, event->group, event->name, false);
	}
	if (event->count > 1) /* its owner has no reason to think that it is enabled */
		notify(lease->notifier, NOTICE_WARNING,
		       "%s/%s has several sites, so deleting it before sdt ends can crash the "
		       "kernel",
		       event->group, event->name);
	return NULL;
}

struct sdt_error *lease_enable_named(struct lease *lease, const char *group, const char *event)
{
	AUTO(uprobe_table) table = { 0 };
	const struct uprobe_event *found;
	const char *refusal = NULL;
	struct token token;

	TRY(tracefs_read_uprobes(lease->tracefs, &table));
	found = uprobe_table_find(&table, group, event);
	if (!found)
		refusal = "is gone";
	else if (token_parse(group, &token))
		refusal = "is a recorder's own";
	else if (uprobe_event_has_string(found))
		refusal = "fetches a string, which a long text makes unsafe";
	else
		TRY(hold(lease, found, &refusal));
	if (refusal)
		return error_hint(
			error_new(ERROR_FAILED, "the entry %s/%s %s", group, event, refusal),
			"name the binary with -b, and sdt makes probes of its own");
	return NULL;
}

/*
 * The check has an instance of its own. When an event is deleted, the kernel empties the buffers of
 * every instance that ever enabled it, and one that fails the check is not held by sdt.
 */
static struct sdt_error *try_reuse(struct lease *lease, struct provision *provision,
				   struct candidate *candidate)
{
	candidate->refusal = inode_check_obstacle(provision->requests, provision->count,
						  &provision->plan, candidate);
	if (candidate->refusal)
		return NULL;
	if (!lease->has_check_instance)
		TRY(tracefs_make_instance(lease->tracefs, lease->token.check_instance));
	lease->has_check_instance = true;
	TRY(inode_check_run(lease->tracefs, lease->token.check_instance, provision->requests,
			    provision->count, &provision->plan, candidate, &candidate->refusal));
	if (!candidate->refusal)
		TRY(hold(lease, candidate->event, &candidate->refusal));
	candidate->held = !candidate->refusal;
	lease->reused_count += candidate->held;
	return NULL;
}

static void tell_reuse(const struct lease *lease, const struct candidate *candidate,
		       const char *probe)
{
	const struct uprobe_event *event = candidate->event;

	if (candidate->held)
		notify(lease->notifier, NOTICE_INFO, "reusing the entry %s/%s for %s", event->group,
		       event->name, probe);
	else
		notify(lease->notifier, NOTICE_INFO, "not reusing the entry %s/%s for %s: it %s",
		       event->group, event->name, probe, candidate->refusal);
}

/* Plans until every event that the plan reuses has passed the inode check and is enabled. */
static struct sdt_error *settle(struct lease *lease, struct provision *provision)
{
	size_t allowance = REUSED_EVENTS_MAX - lease->reused_count;
	const struct candidates candidates = provision->existing.candidates;
	bool again;

	do {
		TRY(plan_make(provision->requests, provision->count, &candidates, allowance,
			      &provision->plan));
		again = false;
		for (size_t i = 0; i < provision->count; i++) {
			struct candidate *candidate = provision->plan.steps[i].reused;

			if (!candidate || candidate->held || candidate->refusal)
				continue;
			TRY(try_reuse(lease, provision, candidate));
			tell_reuse(lease, candidate, provision->requests[i].probe);
			again |= !candidate->held;
			allowance -= !candidate->held; /* a failed check takes as long */
		}
	} while (again);
	return NULL;
}

static struct sdt_error *bind_reused(struct lease *lease, const struct plan_step *step,
				     const struct site_request *request,
				     struct site_binding *binding)
{
	size_t field_count = request->field_count;

	*binding = (struct site_binding){
		.group = arena_strdup(&lease->arena, step->reused->event->group),
		.event = arena_strdup(&lease->arena, step->reused->event->name),
		.reused = true,
		.number = request->offset & SITE_ADDRESS_MASK,
		.field_names = arena_alloc(&lease->arena, field_count + 1, sizeof(char *)),
	};
	TRY_ALLOC(binding->group && binding->event && binding->field_names);
	for (size_t i = 0; i < field_count; i++)
		if (step->field_names[i])
			TRY_ALLOC(binding->field_names[i] =
					  arena_strdup(&lease->arena, step->field_names[i]));
	return NULL;
}

static struct sdt_error *define_site(struct lease *lease, const struct packed_site *site,
				     struct own_event *event, struct site_binding *binding)
{
	const struct site_request *request = site->request;
	AUTO(buf) line = { 0 };
	struct descriptor_path path;
	struct sdt_error *error;

	TRY(descriptor_path_of(request->fd, &path));
	uprobe_line_start(&line, lease->token.name, event->name, path.text,
			  request->offset + request->lead, request->semaphore_offset);
	buf_puts(&line, site->fields);
	if (!event->site_count++)
		event->probe = arena_strdup(&lease->arena, request->probe);
	TRY_ALLOC(event->probe && !line.failed);
	error = tracefs_define(lease->tracefs, buf_text(&line));
	if (error)
		return explain_refused_site(lease->tracefs, request, error);
	*binding = (struct site_binding){ lease->token.name, event->name,  false,
					  site->is_numbered, site->number, site->field_names };
	return NULL;
}

/* Always in new events: a site that joins an enabled one stays unarmed. */
static struct sdt_error *create(struct lease *lease, const struct provision *provision,
				struct packed_site *sites, size_t count)
{
	size_t first = lease->events.count, event_count;

	TRY(pack_sites(sites, count, &lease->arena, &event_count));
	while (lease->events.count < first + event_count) {
		struct own_event event = {
			.name = arena_printf(&lease->arena, "e%zu", lease->events.count),
			.disabled_since = clock_ns(CLOCK_MONOTONIC),
		};

		TRY_ALLOC(event.name);
		TRY(vec_push(&lease->events, event));
	}
	for (const struct packed_site *site = sites; site < sites + count; site++)
		TRY(define_site(lease, site, &lease->events.items[first + site->event],
				&provision->bindings[site->request - provision->requests]));
	for (size_t i = first; i < lease->events.count; i++)
		lease->events.items[i].state = EVENT_READY;
	return NULL;
}

static struct sdt_error *apply(struct lease *lease, const struct provision *provision)
{
	AUTO_FREE struct packed_site *missing = calloc(provision->count + 1, sizeof(*missing));
	size_t missing_count = 0;

	TRY_ALLOC(missing);
	for (size_t i = 0; i < provision->count; i++) {
		if (provision->plan.steps[i].reused)
			TRY(bind_reused(lease, &provision->plan.steps[i], &provision->requests[i],
					&provision->bindings[i]));
		else
			missing[missing_count++].request = &provision->requests[i];
	}
	return create(lease, provision, missing, missing_count);
}

struct sdt_error *lease_provide(struct lease *lease, const struct site_request *requests,
				size_t count, bool reuse, struct site_binding *bindings)
{
	AUTO(provision) provision = { .requests = requests, .count = count, .bindings = bindings };

	if (reuse)
		TRY(existing_events_read(lease->tracefs, requests, count, true,
					 &provision.existing));
	TRY(settle(lease, &provision));
	return apply(lease, &provision);
}
