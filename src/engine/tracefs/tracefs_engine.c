/* The engine that reads hits from the ring buffers of a tracefs instance. */
#include <inttypes.h>

#include "base/units.h"
#include "engine/tracefs/events.h"
#include "engine/tracefs/named_event.h"
#include "engine/tracefs/rings.h"
#include "engine/tracefs/thread_filter.h"
#include "engine/uprobes.h"
#include "reconcile/preview.h"

struct tracefs_engine {
	struct engine engine;
	struct engine_options options;
	struct engine_target target;
	struct tracefs *tracefs;
	struct lease *lease;
	struct rings *rings;
	struct armed_events events;
	bool has_started;
	struct arena arena;

	/* Of the item at hand. */
	struct engine_item item;
	const uint8_t *record;
	uint64_t site_address;
	struct decoded decoded;
};

static struct tracefs_engine *own(const struct engine *engine)
{
	return (struct tracefs_engine *)engine;
}

static struct sdt_error *open_engine(const struct engine_options *options, struct engine **out)
{
	AUTO_PTR(tracefs) tracefs = NULL;
	struct tracefs_engine *engine;

	TRY(tracefs_open(&tracefs));
	TRY_ALLOC(engine = calloc(1, sizeof(*engine)));
	engine->events.tracefs = engine->tracefs = TAKE(tracefs);
	engine->engine.type = &tracefs_engine;
	engine->options = *options;
	engine->options.max_string = engine_max_string(&tracefs_engine, options->max_string);
	engine->events.options = &engine->options;
	*out = &engine->engine;
	return NULL;
}

static struct sdt_error *plan(struct engine *base, struct armed_site *site)
{
	struct tracefs_engine *engine = own(base);
	const struct engine_options *options = &engine->options;
	struct site_plan *plan = site->plan = arena_alloc(&engine->arena, 1, sizeof(*plan));

	TRY_ALLOC(plan);
	plan->decoder.capture = &plan->capture;
	if (site->wanted)
		TRY(capture_make(site->wanted,
				 &(struct capture_options){ options->max_string, options->stack },
				 &engine->arena, &plan->capture));
	else
		TRY(named_event_plan(site, options->notifier, &engine->arena));
	for (uint8_t i = 0; i < plan->capture.argument_count; i++)
		site->gaps[i] = (struct argument_gap){ plan->capture.arguments[i].unavailable,
						       plan->capture.arguments[i].caveat };
	if (options->stack && !plan->capture.registers)
		site->no_stack = site->wanted
					 ? "sdt cannot unwind this architecture"
					 : "its event does not fetch them; name the binary with -b";
	return NULL;
}

static struct sdt_error *preview(struct engine *base, struct armed_site *const *sites, size_t count,
				 preview_handler *show, void *context)
{
	const struct engine_options *options = &own(base)->options;
	AUTO_FREE struct site_request *requests = calloc(count + 1, sizeof(*requests));
	AUTO(buf) reason = { 0 };
	size_t request_count = 0;

	TRY_ALLOC(requests);
	for (size_t i = 0; i < count; i++) {
		const struct trace_site *trace = &sites[i]->trace;

		if (sites[i]->wanted) {
			requests[request_count++] = plan_of(sites[i])->capture.request;
			continue;
		}
		reason.size = 0;
		buf_printf(&reason, "%s/%s has that name", sites[i]->named->entry.group,
			   sites[i]->named->entry.event);
		show(context, &(struct site_preview){ trace->probe, trace->binary, trace->address,
						      true, buf_text(&reason) });
	}
	return preview_plan(own(base)->tracefs, requests, request_count, options->may_share, show,
			    context);
}

static struct sdt_error *set_target(struct engine *base, const struct engine_target *target,
				    struct family *family)
{
	struct tracefs_engine *engine = own(base);
	const struct engine_options *options = &engine->options;

	engine->target = *target;
	TRY(lease_acquire(engine->tracefs, options->notifier, &engine->lease));
	TRY(lease_write(engine->lease, "tracing_on", "0"));
	TRY(rings_open(engine->lease, options->buffer_size, &engine->rings));
	base->poll_count = base->cpu_count = rings_cpu_count(engine->rings);
	base->buffer_size = rings_buffer_size(engine->rings);
	if (!target->roots->count && !target->cgroup)
		return family_scan(target->roots, target->global_ids, family);
	return thread_filter_set(engine->lease, target, options->notifier, family);
}

/* Finding out whether an event can be reused takes too long for a binary that is running. */
static struct sdt_error *arm(struct engine *base, struct armed_site *const *sites, size_t count)
{
	struct tracefs_engine *engine = own(base);

	return armed_events_add(&engine->events, engine->lease, sites, count,
				engine->options.may_share && !engine->has_started);
}

static struct sdt_error *disarm(struct engine *base, struct armed_site *site)
{
	const struct site_binding *binding = &plan_of(site)->binding;

	if (!binding->reused)
		return lease_disable_event(own(base)->lease, binding->event);
	/* It would go on planting breakpoints in the new code. */
	return armed_events_is_outdated(&own(base)->events, site)
		       ? lease_disable_reused(own(base)->lease, binding->group, binding->event)
		       : NULL;
}

static struct sdt_error *rearm(struct engine *base, struct armed_site *site)
{
	const struct site_binding *binding = &plan_of(site)->binding;

	return binding->reused ? NULL : lease_enable_event(own(base)->lease, binding->event);
}

static struct sdt_error *start(struct engine *base)
{
	own(base)->has_started = true;
	return lease_write(own(base)->lease, "tracing_on", "1");
}

static void poll_set(const struct engine *base, struct pollfd *set)
{
	rings_poll_set(own(base)->rings, set);
}

static struct sdt_error *refill(struct engine *base)
{
	return rings_refill(own(base)->rings);
}

static void describe_gap(const struct ring_item *gap, struct engine_item *item)
{
	*item = (struct engine_item){ ITEM_LOSS, gap->cpu, gap->time_ns,
				      .loss = { LOSS_HITS, gap->lost, gap->until_ns,
						LOSS_BUFFER_FULL } };
}

static inline void decode_record(struct tracefs_engine *engine, const struct ring_item *record)
{
	struct record_header header =
		armed_events_identify(&engine->events, record->record, record->size);
	struct engine_item *item = &engine->item;

	item->cpu = record->cpu;
	item->time_ns = record->time_ns;
	if (unlikely(!header.site)) {
		item->kind = ITEM_LOSS;
		item->loss = (struct trace_loss){ LOSS_HITS, 1, item->time_ns,
						  "a record of no known site" };
		return;
	}
	item->kind = ITEM_HIT;
	item->global_id = header.global_id;
	item->site = header.site;
	item->values = engine->decoded.values;
	engine->record = record->record;
	engine->site_address = header.address;
	decode_values(&plan_of(header.site)->decoder, record->record, &engine->decoded);
}

static struct sdt_error *next(struct engine *base, uint64_t until_ns,
			      const struct engine_item **item)
{
	struct tracefs_engine *engine = own(base);
	const struct ring_item *oldest;

	TRY(rings_next(engine->rings, until_ns, &oldest));
	*item = oldest ? &engine->item : NULL;
	if (likely(oldest && oldest->record))
		decode_record(engine, oldest);
	else if (oldest)
		describe_gap(oldest, &engine->item);
	return NULL;
}

static bool stack(struct engine *base, struct stack_sample *sample)
{
	struct tracefs_engine *engine = own(base);
	const struct site_plan *plan = plan_of(engine->item.site);

	sample->site_address = engine->site_address;
	if (plan->capture.registers)
		decode_stack(&plan->decoder, engine->record, &engine->decoded, sample);
	return plan->capture.registers;
}

static struct sdt_error *admit(struct engine *base)
{
	return thread_filter_add_cgroup(own(base)->lease, &own(base)->target);
}

static struct sdt_error *list_threads(struct engine *base, struct family *family)
{
	const struct tracefs_engine *engine = own(base);

	if (engine->target.cgroup)
		TRY(admit(base));
	TRY(family_scan(&(struct ids){ 0 }, engine->target.global_ids, family));
	return engine->target.roots->count ? thread_filter_keep_listed(engine->lease, family)
					   : NULL;
}

/* Disabling also waits for the hits that are under way. Reused events go with the lease. */
static struct sdt_error *stop(struct engine *base, uint64_t *stop_ns)
{
	TRY(lease_write(own(base)->lease, "tracing_on", "0"));
	*stop_ns = clock_ns(CLOCK_MONOTONIC);
	return lease_disable(own(base)->lease);
}

static struct sdt_error *final_loss(struct engine *base, uint32_t cpu, struct engine_item *item)
{
	struct ring_item gap;
	uint64_t skipped;

	TRY(rings_untold(own(base)->rings, cpu, &gap, &skipped));
	describe_gap(&gap, item);
	if (!skipped)
		return NULL;
	item->loss.reason = "skipped by the kernel or taken by another reader, at any earlier time";
	notify(own(base)->options.notifier, NOTICE_WARNING,
	       "%s hit%s of CPU %" PRIu32 " never reached sdt: the kernel skipped part of its "
	       "buffer, or another program read it; --engine bpf is safe from both",
	       format_count(skipped).text, plural(skipped), cpu);
	return NULL;
}

static struct sdt_error *close_engine(struct engine *base)
{
	struct tracefs_engine *engine = own(base);
	struct sdt_error *error;

	rings_close(engine->rings);
	error = lease_release(engine->lease);
	tracefs_close(engine->tracefs);
	armed_events_release(&engine->events);
	wide_texts_release(&engine->decoded.wide);
	arena_release(&engine->arena);
	free(engine);
	return error;
}

const struct engine_type tracefs_engine = {
	.name = "tracefs",
	.cost = { .base_ns = 1950,
		  .text_limit_ns = 9,
		  .stack_ns = 26000,
		  .advice = "use --engine bpf" },
	.default_max_string = DEFAULT_MAX_STRING,
	.sets_breakpoints = true,
	.open = open_engine,
	.plan = plan,
	.preview = preview,
	.watch = uprobes_watch,
	.set_target = set_target,
	.arm = arm,
	.disarm = disarm,
	.rearm = rearm,
	.start = start,
	.poll_set = poll_set,
	.refill = refill,
	.next = next,
	.stack = stack,
	.admit = admit,
	.list_threads = list_threads,
	.stop = stop,
	.final_loss = final_loss,
	.close = close_engine,
};
