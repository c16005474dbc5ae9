/* Gives each wanted site an event: another's that is proven and held, or a new one. */
#include "base/units.h"
#include "reconcile/candidates.h"
#include "reconcile/inode_check.h"
#include "reconcile/lease/lease_state.h"
#include "reconcile/naming.h"
#include "reconcile/pack.h"

/* One call of lease_provide(). */
struct order {
	const struct site_request *requests;
	size_t count;
	struct survey survey;
	struct plan plan;
	struct site_binding *bindings;
};

static void order_release(struct order *order)
{
	survey_release(&order->survey);
	plan_release(&order->plan);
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
	TRY(uprobe_table_read(lease->tracefs, &table));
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

	TRY(uprobe_table_read(lease->tracefs, &table));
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
 * The proof runs in an instance apart. When an event is deleted, the kernel empties the buffers of
 * every instance that ever enabled it, and one that fails its proof is not ours to keep.
 */
static struct sdt_error *try_reuse(struct lease *lease, struct order *order,
				   struct candidate *candidate)
{
	candidate->refusal =
		inode_check_obstacle(order->requests, order->count, &order->plan, candidate);
	if (candidate->refusal)
		return NULL;
	if (!lease->has_scratch)
		TRY(tracefs_make_instance(lease->tracefs, lease->token.scratch));
	lease->has_scratch = true;
	TRY(inode_check_run(lease->tracefs, lease->token.scratch, order->requests, order->count,
			    &order->plan, candidate, &candidate->refusal));
	if (!candidate->refusal)
		TRY(hold(lease, candidate->event, &candidate->refusal));
	candidate->held = !candidate->refusal;
	lease->reused_count += candidate->held;
	return NULL;
}

static void tell_verdict(const struct lease *lease, const struct candidate *candidate,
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

/* Plans until every event that the plan reuses is proven and held. */
static struct sdt_error *settle(struct lease *lease, struct order *order)
{
	size_t allowance = REUSED_EVENTS_MAX - lease->reused_count;
	const struct candidates candidates = order->survey.candidates;
	bool again;

	do {
		TRY(plan_make(order->requests, order->count, &candidates, allowance, &order->plan));
		again = false;
		for (size_t i = 0; i < order->count; i++) {
			struct candidate *candidate = order->plan.steps[i].reused;

			if (!candidate || candidate->held || candidate->refusal)
				continue;
			TRY(try_reuse(lease, order, candidate));
			tell_verdict(lease, candidate, order->requests[i].probe);
			again |= !candidate->held;
			allowance -= !candidate->held; /* a failed proof costs as much */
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
	for (size_t i = 0; i < field_count; i++) {
		binding->field_names[i] = arena_strdup(&lease->arena, step->field_names[i]);
		TRY_ALLOC(binding->field_names[i]);
	}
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
	uprobe_line_start(&line, lease->token.name, event->name, path.text, request->offset,
			  request->semaphore_offset);
	buf_puts(&line, site->fields);
	if (!event->site_count++)
		event->probe = arena_strdup(&lease->arena, request->probe);
	TRY_ALLOC(event->probe && !line.failed);
	error = tracefs_define(lease->tracefs, buf_text(&line));
	if (error)
		return survey_explain(lease->tracefs, request, error);
	*binding = (struct site_binding){ lease->token.name, event->name,  false,
					  site->is_numbered, site->number, site->field_names };
	return NULL;
}

/* Always in new events: a site that joins an enabled one stays unarmed. */
static struct sdt_error *create(struct lease *lease, const struct order *order,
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
				&order->bindings[site->request - order->requests]));
	for (size_t i = first; i < lease->events.count; i++)
		lease->events.items[i].state = EVENT_READY;
	return NULL;
}

static struct sdt_error *apply(struct lease *lease, const struct order *order)
{
	AUTO_FREE struct packed_site *missing = calloc(order->count + 1, sizeof(*missing));
	size_t missing_count = 0;

	TRY_ALLOC(missing);
	for (size_t i = 0; i < order->count; i++) {
		if (order->plan.steps[i].reused)
			TRY(bind_reused(lease, &order->plan.steps[i], &order->requests[i],
					&order->bindings[i]));
		else
			missing[missing_count++].request = &order->requests[i];
	}
	return create(lease, order, missing, missing_count);
}

struct sdt_error *lease_provide(struct lease *lease, const struct site_request *requests,
				size_t count, bool reuse, struct site_binding *bindings)
{
	AUTO(order) order = { .requests = requests, .count = count, .bindings = bindings };

	if (reuse)
		TRY(survey_take(lease->tracefs, requests, count, true, &order.survey));
	TRY(settle(lease, &order));
	return apply(lease, &order);
}
