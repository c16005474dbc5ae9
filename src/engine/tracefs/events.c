#include "engine/tracefs/events.h"

#include "base/map.h"
#include "engine/tracefs/kernel_filter.h"
#include "kernel/event_format.h"
#include "reconcile/inode_check.h"

/* A kernel event, and the sites behind its records. */
struct armed_event {
	struct format format;
	struct format_field thread, address, number;
	uint32_t least_size;
	uint16_t address_mask; /* gives the number where no field does */
	VEC(struct armed_site *) by_number;
	struct kernel_filter filter;
	const struct site_binding *binding; /* of its first site */
};

void armed_events_release(struct armed_events *events)
{
	vec_each(event, &events->list) {
		format_release(&(*event)->format);
		kernel_filter_release(&(*event)->filter);
		vec_free(&(*event)->by_number);
	}
	vec_free(&events->list);
	vec_free(&events->by_id);
	strmap_release(&events->by_name);
	arena_release(&events->arena);
}

static struct sdt_error *find_field(struct armed_event *event, const char *name, size_t size,
				    struct format_field *field)
{
	TRY(format_find(&event->format, name, size, field));
	event->least_size = MAX(event->least_size, (uint32_t)(field->offset + size));
	return NULL;
}

static struct sdt_error *find_event(struct armed_events *events, const struct armed_site *site,
				    struct armed_event **found)
{
	const struct site_binding *binding = &plan_of(site)->binding;
	AUTO(buf) name = { 0 };
	struct armed_event *event;

	buf_printf(&name, "%s/%s", binding->group, binding->event);
	*found = strmap_get(&events->by_name, name.data, name.size);
	if (*found)
		return NULL;
	TRY_ALLOC(*found = event = arena_alloc(&events->arena, 1, sizeof(*event)));
	TRY(vec_push(&events->list, event));
	event->binding = binding;
	TRY(format_read(events->tracefs, binding->group, binding->event, &event->format));
	TRY(find_field(event, "common_pid", sizeof(int32_t), &event->thread));
	TRY(find_field(event, "__probe_ip", sizeof(uint64_t), &event->address));
	if (binding->is_numbered)
		TRY(find_field(event, SITE_FIELD, sizeof(uint16_t), &event->number));
	while (events->by_id.count <= event->format.id)
		TRY(vec_push(&events->by_id, NULL));
	events->by_id.items[event->format.id] = event;
	return strmap_put(&events->by_name, name.data, name.size, event);
}

static struct sdt_error *bind_site(struct armed_events *events, struct armed_site *site)
{
	struct site_plan *plan = plan_of(site);
	const struct site_binding *binding = &plan->binding;
	const struct site_request *request = &plan->capture.request;
	uint16_t number = binding->number;
	uint16_t *offsets = arena_alloc(&events->arena, request->field_count + 1, sizeof(*offsets));
	struct armed_event *event;

	TRY_ALLOC(plan->decoder.offsets = offsets);
	TRY(find_event(events, site, &event));
	event->address_mask = site->wanted && binding->reused ? SITE_ADDRESS_MASK : 0;
	for (size_t i = 0; i < request->field_count; i++) {
		const struct field_request *wanted = &request->fields[i];
		struct format_field field;

		if (!binding->field_names[i])
			continue;
		TRY(find_field(event, binding->field_names[i],
			       (size_t)wanted->size * MAX(wanted->count, 1), &field));
		offsets[i] = field.offset;
	}
	while (event->by_number.count <= number)
		TRY(vec_push(&event->by_number, NULL));
	if (!event->by_number.items[number])
		event->by_number.items[number] = site;
	if (!site->filter || binding->reused || !events->options->filter_early)
		return NULL;
	return kernel_filter_add(&event->filter, site->filter, &plan->capture, binding);
}

static struct sdt_error *provide(struct armed_events *events, struct lease *lease,
				 struct armed_site *const *sites, size_t count, bool reuse)
{
	AUTO_FREE struct site_request *requests = calloc(count, sizeof(*requests));
	AUTO_FREE struct site_binding *bindings = calloc(count, sizeof(*bindings));
	size_t request_count = 0;

	TRY_ALLOC(requests && bindings);
	for (size_t i = 0; i < count; i++)
		if (sites[i]->wanted)
			requests[request_count++] = plan_of(sites[i])->capture.request;
	if (request_count)
		TRY(lease_provide(lease, requests, request_count, reuse, bindings));
	for (size_t i = 0, next = 0; i < count; i++) {
		struct site_binding *binding = &plan_of(sites[i])->binding;

		if (sites[i]->wanted)
			*binding = bindings[next++];
		else
			TRY(lease_enable_named(lease, binding->group, binding->event));
		sites[i]->is_shared = binding->reused;
		TRY(bind_site(events, sites[i]));
	}
	return NULL;
}

struct sdt_error *armed_events_add(struct armed_events *events, struct lease *lease,
				   struct armed_site *const *sites, size_t count, bool reuse)
{
	size_t first_event = events->list.count;

	TRY(provide(events, lease, sites, count, reuse));
	for (size_t i = first_event; i < events->list.count; i++) {
		struct armed_event *event = events->list.items[i];

		kernel_filter_apply(&event->filter, lease, event->binding->group,
				    event->binding->event);
	}
	TRY(lease_enable(lease));
	for (size_t i = 0; i < count; i++)
		if (sites[i]->wanted)
			TRY(inode_check_armed(&plan_of(sites[i])->capture.request));
	return NULL;
}

bool armed_events_is_outdated(const struct armed_events *events, const struct armed_site *site)
{
	const struct site_binding *binding = &plan_of(site)->binding;

	vec_each(event, &events->list) {
		if (strcmp((*event)->binding->group, binding->group) != 0 ||
		    strcmp((*event)->binding->event, binding->event) != 0)
			continue;
		vec_each(other, &(*event)->by_number)
			if (*other && !(*other)->outdated_ns)
				return false;
	}
	return true;
}

struct record_header armed_events_identify(const struct armed_events *events, const uint8_t *record,
					   uint32_t size)
{
	size_t id = size < sizeof(uint16_t) ? SIZE_MAX : load_number(record, sizeof(uint16_t));
	const struct armed_event *event = id < events->by_id.count ? events->by_id.items[id] : NULL;
	struct armed_site *site;
	size_t number;

	if (unlikely(!event || size < event->least_size))
		return (struct record_header){ 0 };
	number = event->number.size
			 ? load_number(record + event->number.offset, 2)
			 : load_number(record + event->address.offset, 8) & event->address_mask;
	site = number < event->by_number.count ? event->by_number.items[number] : NULL;
	return (struct record_header){
		.site = site && site->is_armed ? site : NULL,
		.global_id = (int32_t)load_number(record + event->thread.offset, 4),
		.address = load_number(record + event->address.offset, 8),
	};
}
