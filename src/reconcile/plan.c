#include "reconcile/plan.h"

#include "reconcile/field.h"

/* One request, in a chain of those with the same offset. */
struct slot {
	const struct site_request *request;
	struct plan_step *step;
	struct slot *next;
};

struct planner {
	struct intmap by_offset;
	struct slot **taken; /* by the candidate in hand */
	size_t taken_count;
	size_t allowance;
	struct plan *plan;
};

static void planner_release(struct planner *planner)
{
	intmap_release(&planner->by_offset);
}

/* The first request after `slot`, or of all for NULL, that is at the candidate's entry. */
static struct slot *next_at(const struct planner *planner, const struct candidate *candidate,
			    size_t entry, struct slot *slot)
{
	slot = slot ? slot->next
		    : intmap_get(&planner->by_offset, candidate->event->entries[entry]->offset);
	while (slot && !file_id_equal(slot->request->file, candidate->files[entry]))
		slot = slot->next;
	return slot;
}

static bool find_fields(const struct uprobe_entry *entry, const struct site_request *request,
			const char **names)
{
	for (size_t i = 0; i < request->field_count; i++) {
		names[i] = NULL;
		for (size_t j = 0; j < entry->field_count && !names[i]; j++)
			if (field_serves(&entry->fields[j], &request->fields[i]))
				names[i] = entry->fields[j].name;
		if (!names[i] && !request->fields[i].is_optional)
			return false;
	}
	return true;
}

/* A reused event has no SITE_FIELD, so only the address can say which site a record is from. */
static bool is_distinguishable(const struct planner *planner, const struct site_request *request)
{
	if (planner->taken_count && strcmp(planner->taken[0]->request->probe, request->probe) != 0)
		return false;
	for (size_t i = 0; i < planner->taken_count; i++)
		if (!((planner->taken[i]->request->offset ^ request->offset) & SITE_ADDRESS_MASK))
			return false;
	return true;
}

/* Each of these gives the reason why not, or NULL. */
static const char *why_not_reusable(const struct planner *planner, const struct uprobe_entry *entry,
				    const struct slot *slot)
{
	if (slot->step->reused)
		return "is not needed, as another entry serves the site";
	if (entry->semaphore_offset != slot->request->semaphore_offset)
		return entry->semaphore_offset ? "has another semaphore" : "lacks the semaphore";
	if (!find_fields(entry, slot->request, slot->step->field_names))
		return "does not fetch all that is needed";
	if (!is_distinguishable(planner, slot->request))
		return "has sites whose hits could not be told apart";
	return NULL;
}

static const char *take_entry(struct planner *planner, struct candidate *candidate, size_t index)
{
	const struct uprobe_entry *entry = candidate->event->entries[index];
	const char *reason = "also has a site that is not wanted";

	if (entry->is_return)
		return "is a return probe";
	if (uprobe_entry_has_string(entry))
		return "fetches a string, which a long text makes unsafe";
	for (struct slot *slot = NULL; (slot = next_at(planner, candidate, index, slot));) {
		reason = why_not_reusable(planner, entry, slot);
		if (!reason) {
			slot->step->reused = candidate;
			planner->taken[planner->taken_count++] = slot;
			break;
		}
	}
	return reason;
}

static const char *take_event(struct planner *planner, struct candidate *candidate)
{
	const char *reason = candidate->refusal;

	planner->taken_count = 0;
	for (size_t i = 0; i < candidate->event->count && !reason; i++)
		reason = take_entry(planner, candidate, i);
	if (!reason && !planner->allowance)
		reason = "is one too many: each event that sdt tries slows its start and end";
	if (!reason) {
		planner->allowance--;
		return NULL;
	}
	while (planner->taken_count)
		planner->taken[--planner->taken_count]->step->reused = NULL;
	return reason;
}

static void consider(struct planner *planner, struct candidate *candidate)
{
	const char *reason = take_event(planner, candidate);

	for (size_t i = 0; reason && i < candidate->event->count; i++) {
		uint64_t semaphore = candidate->event->entries[i]->semaphore_offset;

		for (struct slot *slot = NULL; (slot = next_at(planner, candidate, i, slot));) {
			if (semaphore != slot->request->semaphore_offset)
				slot->step->blocker = candidate;
			if (!slot->step->passed_over) {
				slot->step->passed_over = candidate;
				slot->step->reason = reason;
			}
		}
	}
}

static struct sdt_error *index_requests(struct planner *planner,
					const struct site_request *requests, size_t count)
{
	struct plan *plan = planner->plan;
	struct slot *slots = arena_alloc(&plan->arena, count + 1, sizeof(*slots));

	plan->steps = arena_alloc(&plan->arena, count + 1, sizeof(*plan->steps));
	planner->taken = arena_alloc(&plan->arena, count + 1, sizeof(*planner->taken));
	TRY_ALLOC(slots && plan->steps && planner->taken);
	for (size_t i = count; i-- > 0;) {
		struct plan_step *step = &plan->steps[i];

		step->field_names =
			arena_alloc(&plan->arena, requests[i].field_count + 1, sizeof(char *));
		TRY_ALLOC(step->field_names);
		slots[i] = (struct slot){ &requests[i], step,
					  intmap_get(&planner->by_offset, requests[i].offset) };
		TRY(intmap_put(&planner->by_offset, requests[i].offset, &slots[i]));
	}
	return NULL;
}

struct sdt_error *plan_make(const struct site_request *requests, size_t count,
			    const struct candidates *candidates, size_t allowance,
			    struct plan *plan)
{
	AUTO(planner) planner = { .allowance = allowance, .plan = plan };

	plan_release(plan);
	TRY(index_requests(&planner, requests, count));
	vec_each(candidate, candidates)
		if (candidate->held)
			consider(&planner, candidate);
	vec_each(candidate, candidates)
		if (!candidate->held)
			consider(&planner, candidate);
	return NULL;
}

void plan_release(struct plan *plan)
{
	arena_release(&plan->arena);
	*plan = (struct plan){ 0 };
}
