#include "reconcile/preview.h"

#include "reconcile/candidates.h"
#include "reconcile/inode_check.h"

/* Refuses the reuses that the inode check could not confirm, and counts them. */
static size_t refuse_uncheckable(const struct site_request *requests, size_t count,
				 const struct plan *plan)
{
	size_t refused = 0;

	for (size_t i = 0; i < count; i++) {
		struct candidate *candidate = plan->steps[i].reused;

		if (!candidate || candidate->held || candidate->refusal)
			continue;
		candidate->refusal = inode_check_obstacle(requests, count, plan, candidate);
		candidate->held = !candidate->refusal;
		refused += !candidate->held;
	}
	return refused;
}

static void explain(const struct plan_step *step, struct buf *out)
{
	if (step->reused)
		buf_printf(out, "%s/%s is at this site and fetches all that is needed",
			   step->reused->event->group, step->reused->event->name);
	else if (step->blocker)
		buf_printf(out,
			   "%s/%s is at this site without its semaphore, and blocks it until it is "
			   "removed",
			   step->blocker->event->group, step->blocker->event->name);
	else if (step->passed_over)
		buf_printf(out, "%s/%s %s", step->passed_over->event->group,
			   step->passed_over->event->name, step->reason);
	else
		buf_puts(out, "no entry is at this site");
}

struct sdt_error *preview_plan(const struct tracefs *tracefs, const struct site_request *requests,
			       size_t count, bool reuse, preview_handler *show, void *context)
{
	AUTO(existing_events) existing = { 0 };
	AUTO(plan) plan = { 0 };
	AUTO(buf) reason = { 0 };
	size_t allowance = REUSED_EVENTS_MAX, refused;

	TRY(existing_events_read(tracefs, requests, count, reuse, &existing));
	do {
		TRY(plan_make(requests, count, &existing.candidates, allowance, &plan));
		refused = refuse_uncheckable(requests, count, &plan);
		allowance -= refused;
	} while (refused);
	for (size_t i = 0; i < count; i++) {
		reason.size = 0;
		explain(&plan.steps[i], &reason);
		TRY(buf_check(&reason));
		show(context, &(struct site_preview){ requests[i].probe, requests[i].path,
						      requests[i].offset, plan.steps[i].reused,
						      buf_text(&reason) });
	}
	return NULL;
}
