#include "engine/tracefs/probes.h"

#include <inttypes.h>

#include "base/map.h"
#include "base/units.h"
#include "engine/tracefs/kernel_filter.h"
#include "engine/tracefs/named_event.h"
#include "reconcile/event_format.h"
#include "reconcile/inode_check.h"

/* A site's number in a record has 16 bits. */
#define ARMED_MAX 65535

/* A kernel event, and the sites behind its records. */
struct armed_event {
	struct format format;
	struct format_field thread, address, number;
	uint32_t least_size;
	uint16_t address_mask; /* gives the number where no field does */
	VEC(struct armed_site *) by_number;
	struct kernel_filter filter;
	const struct armed_site *first;
};

struct probes {
	struct probes_options options;
	VEC(struct armed_site *) sites;
	size_t armed_count;
	VEC(struct armed_event *) events;
	VEC(struct armed_event *) by_id;
	struct strmap by_name, warned;
	struct arena arena;
};

struct sdt_error *probes_new(const struct probes_options *options, struct probes **probes)
{
	TRY_ALLOC(*probes = calloc(1, sizeof(**probes)));
	(*probes)->options = *options;
	return NULL;
}

static void drop_sites_from(struct probes *probes, size_t first)
{
	while (probes->sites.count > first) {
		struct armed_site *site = probes->sites.items[--probes->sites.count];

		if (site->filter)
			bound_filter_free(site->filter);
	}
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	drop_sites_from(probes, 0);
	vec_each(event, &probes->events) {
		format_release(&(*event)->format);
		kernel_filter_release(&(*event)->filter);
		vec_free(&(*event)->by_number);
	}
	vec_free(&probes->sites);
	vec_free(&probes->events);
	vec_free(&probes->by_id);
	strmap_release(&probes->by_name);
	strmap_release(&probes->warned);
	arena_release(&probes->arena);
	free(probes);
}

/* Sites of one probe mostly have the same trouble, which is said once. */
static struct sdt_error *warn_once(struct probes *probes, struct buf *text)
{
	TRY(buf_check(text));
	if (strmap_get(&probes->warned, text->data, text->size))
		return NULL;
	notify(probes->options.notifier, NOTICE_WARNING, "%s", buf_text(text));
	return strmap_put(&probes->warned, text->data, text->size, probes);
}

static struct sdt_error *warn_of_gaps(struct probes *probes, const struct armed_site *site)
{
	AUTO(buf) text = { 0 };

	for (uint8_t i = 0; i < site->trace.argument_count; i++) {
		const struct captured_argument *argument = &site->capture.arguments[i];

		if (!argument->unavailable && !argument->caveat)
			continue;
		text.size = 0;
		buf_printf(&text, "%s: %s ", site->trace.probe, site->trace.arguments[i].name);
		if (argument->unavailable)
			buf_printf(&text, "will be null where it is '%s': %s",
				   site->wanted->site->operands[site->trace.positions[i]].text,
				   argument->unavailable);
		else
			buf_puts(&text, argument->caveat);
		TRY(warn_once(probes, &text));
	}
	if (!probes->options.capture.stack || site->capture.registers)
		return NULL;
	text.size = 0;
	buf_printf(&text, "%s will have no stacks: %s", site->trace.probe,
		   site->wanted ? "sdt cannot unwind this architecture"
				: "its event does not fetch them; name the binary with -b");
	return warn_once(probes, &text);
}

static struct sdt_error *admit(struct probes *probes, struct armed_site *site)
{
	if (probes->sites.count == ARMED_MAX)
		return error_hint(
			error_new(ERROR_LIMIT, "more than %d sites are selected", ARMED_MAX),
			"select fewer probes");
	site->trace.id = (uint32_t)probes->sites.count;
	site->decoder.capture = &site->capture;
	TRY(vec_reserve(&probes->sites, probes->sites.count + 1));
	TRY(warn_of_gaps(probes, site));
	if (probes->options.filter)
		TRY(filter_bind(probes->options.filter, site->trace.arguments,
				site->trace.positions, site->trace.argument_count, &site->filter));
	return vec_push(&probes->sites, site);
}

static struct trace_site describe(const struct wanted_site *wanted)
{
	const struct site *site = wanted->site;
	struct trace_site trace = { .provider = site->provider,
				    .name = site->name,
				    .probe = wanted->probe,
				    .binary = wanted->binary->path,
				    .address = site->note_address,
				    .function = site->function,
				    .file = site->file,
				    .line = site->line,
				    .argument_count = wanted->argument_count };

	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];

		trace.arguments[i] = (struct argument){ argument->name, argument->type };
		trace.positions[i] = argument->position;
	}
	return trace;
}

struct sdt_error *probes_add(struct probes *probes, const struct wanted_site *wanted)
{
	AUTO_PTR(sdt_error) unsafe = binary_check_site(wanted->binary, wanted->site);
	struct armed_site *site;

	if (unsafe) {
		notify(probes->options.notifier, NOTICE_WARNING, "a site of %s is not armed: %s",
		       wanted->probe, unsafe->message);
		return NULL;
	}
	TRY_ALLOC(site = arena_alloc(&probes->arena, 1, sizeof(*site)));
	site->wanted = wanted;
	site->trace = describe(wanted);
	TRY(capture_make(wanted, &probes->options.capture, &probes->arena, &site->capture));
	return admit(probes, site);
}

struct sdt_error *probes_add_event(struct probes *probes, const struct uprobe_entry *entry,
				   const char *provider, const char *name)
{
	struct armed_site *site = arena_alloc(&probes->arena, 1, sizeof(*site));

	TRY_ALLOC(site);
	TRY(named_event_describe(entry, provider, name, probes->options.notifier, &probes->arena,
				 site));
	return admit(probes, site);
}

static struct sdt_error *find_field(struct armed_event *event, const char *name, size_t size,
				    struct format_field *field)
{
	TRY(format_find(&event->format, name, size, field));
	event->least_size = MAX(event->least_size, (uint32_t)(field->offset + size));
	return NULL;
}

static struct sdt_error *find_event(struct probes *probes, const struct armed_site *site,
				    struct armed_event **found)
{
	AUTO(buf) name = { 0 };
	struct armed_event *event;

	buf_printf(&name, "%s/%s", site->binding.group, site->binding.event);
	*found = strmap_get(&probes->by_name, name.data, name.size);
	if (*found)
		return NULL;
	TRY_ALLOC(*found = event = arena_alloc(&probes->arena, 1, sizeof(*event)));
	TRY(vec_push(&probes->events, event));
	event->first = site;
	TRY(format_read(probes->options.tracefs, site->binding.group, site->binding.event,
			&event->format));
	TRY(find_field(event, "common_pid", sizeof(int32_t), &event->thread));
	TRY(find_field(event, "__probe_ip", sizeof(uint64_t), &event->address));
	if (site->binding.is_numbered)
		TRY(find_field(event, SITE_FIELD, sizeof(uint16_t), &event->number));
	while (probes->by_id.count <= event->format.id)
		TRY(vec_push(&probes->by_id, NULL));
	probes->by_id.items[event->format.id] = event;
	return strmap_put(&probes->by_name, name.data, name.size, event);
}

static struct sdt_error *bind_site(struct probes *probes, struct armed_site *site)
{
	const struct site_binding *binding = &site->binding;
	const struct site_request *request = &site->capture.request;
	uint16_t number = binding->number;
	uint16_t *offsets = arena_alloc(&probes->arena, request->field_count + 1, sizeof(*offsets));
	struct armed_event *event;

	TRY_ALLOC(site->decoder.offsets = offsets);
	TRY(find_event(probes, site, &event));
	event->address_mask = site->wanted && binding->reused ? SITE_ADDRESS_MASK : 0;
	for (size_t i = 0; i < request->field_count; i++) {
		const struct field_request *wanted = &request->fields[i];
		struct format_field field;

		TRY(find_field(event, binding->field_names[i],
			       (size_t)wanted->size * MAX(wanted->count, 1), &field));
		offsets[i] = field.offset;
	}
	while (event->by_number.count <= number)
		TRY(vec_push(&event->by_number, NULL));
	if (!event->by_number.items[number])
		event->by_number.items[number] = site;
	if (!site->filter || binding->reused || !probes->options.filter_in_kernel)
		return NULL;
	return kernel_filter_add(&event->filter, site->filter, &site->capture, binding,
				 &event->format);
}

static struct sdt_error *provide(struct probes *probes, struct lease *lease, bool reuse)
{
	size_t most = probes->sites.count - probes->armed_count, count = 0;
	AUTO_FREE struct site_request *requests = calloc(most, sizeof(*requests));
	AUTO_FREE struct site_binding *bindings = calloc(most, sizeof(*bindings));
	struct armed_site **sites = probes->sites.items + probes->armed_count;

	TRY_ALLOC(requests && bindings);
	for (size_t i = 0; i < most; i++)
		if (sites[i]->wanted)
			requests[count++] = sites[i]->capture.request;
	if (count)
		TRY(lease_provide(lease, requests, count, reuse, bindings));
	for (size_t i = 0, next = 0; i < most; i++) {
		struct site_binding *binding = &sites[i]->binding;

		if (sites[i]->wanted)
			*binding = bindings[next++];
		else
			TRY(lease_borrow(lease, binding->group, binding->event));
		TRY(bind_site(probes, sites[i]));
	}
	return NULL;
}

static struct sdt_error *arm(struct probes *probes, struct lease *lease, bool late)
{
	size_t first_event = probes->events.count;

	TRY(provide(probes, lease, probes->options.reuse && !late));
	for (size_t i = first_event; i < probes->events.count; i++) {
		struct armed_event *event = probes->events.items[i];

		kernel_filter_apply(&event->filter, lease, event->first->binding.group,
				    event->first->binding.event);
	}
	TRY(lease_enable(lease));
	for (size_t i = probes->armed_count; i < probes->sites.count; i++) {
		const struct armed_site *site = probes->sites.items[i];

		if (site->wanted && inode_check_is_refused(&site->capture.request))
			return error_hint(
				error_new(ERROR_FAILED,
					  "cannot arm %s: this kernel refuses its long nop",
					  site->wanted->probe),
				"use a later kernel, or build %s with plain nops",
				site->wanted->binary->path);
	}
	return NULL;
}

struct sdt_error *probes_arm(struct probes *probes, struct lease *lease, bool late)
{
	struct sdt_error *error;

	if (probes->armed_count == probes->sites.count)
		return NULL;
	error = arm(probes, lease, late);
	if (error)
		drop_sites_from(probes, probes->armed_count);
	for (uint64_t now = clock_ns(CLOCK_MONOTONIC); probes->armed_count < probes->sites.count;) {
		struct armed_site *site = probes->sites.items[probes->armed_count++];

		site->trace.late = late;
		site->armed_ns = late ? now : 0;
		site->is_armed = true;
	}
	return error;
}

size_t probes_count(const struct probes *probes)
{
	return probes->sites.count;
}

struct armed_site *probes_site(const struct probes *probes, size_t index)
{
	return probes->sites.items[index];
}

struct record_header probes_identify(const struct probes *probes, const uint8_t *record,
				     uint32_t size)
{
	size_t id = size < sizeof(uint16_t) ? SIZE_MAX : load_number(record, sizeof(uint16_t));
	const struct armed_event *event = id < probes->by_id.count ? probes->by_id.items[id] : NULL;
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
