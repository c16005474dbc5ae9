/*
 * The engine that fetches with a BPF program. The reconciler defines uprobe events without fields,
 * arming.c attaches the program to them, and the program finds what to read at each site in tables
 * that are filled here. Nothing is compiled at run time.
 */
#include "base/units.h"
#include "engine/bpf/arming.h"
#include "engine/bpf/filter_plan.h"
#include "engine/bpf/off_cpu.h"
#include "engine/bpf/samples.h"
#include "engine/named_entries.h"
#include "engine/uprobes.h"
#include "reconcile/inode_check.h"

#define DEFAULT_STACK_SIZE (128 * KIB)

/* What this engine keeps in a site's `plan`. */
struct site_plan {
	struct fetch_plan fetches;
	uint32_t event;	 /* its index in the arming */
	uint64_t offset; /* of its breakpoint in the file */
};

struct bpf_engine {
	struct engine engine;
	struct engine_options options;
	struct program program;
	struct ring_buffers *rings;
	struct arming arming;
	struct off_cpu off_cpu;
	struct samples samples;
	struct arena arena;

	/* What is in the program's tables. */
	VEC(struct armed_site *) sites;
	uint32_t fetch_count;
	struct filter_tables filters;

	/* Of the item at hand. */
	struct engine_item item;
	const struct ring_record *record;
	struct value values[ARGS_MAX];
	struct wide_texts texts;
};

static struct bpf_engine *own(const struct engine *engine)
{
	return (struct bpf_engine *)engine;
}

static struct site_plan *plan_of(const struct armed_site *site)
{
	return site->plan;
}

static struct sdt_error *close_engine(struct engine *base)
{
	struct bpf_engine *engine = own(base);
	struct sdt_error *error;

	samples_stop(&engine->samples);
	off_cpu_release(&engine->off_cpu);
	arming_release(&engine->arming);
	ring_buffers_close(engine->rings);
	program_release(&engine->program);
	error = lease_release(engine->arming.lease);
	tracefs_close(engine->arming.tracefs);
	filter_tables_release(&engine->filters);
	wide_texts_release(&engine->texts);
	vec_free(&engine->sites);
	arena_release(&engine->arena);
	free(engine);
	return error;
}

/* Loading the program tries all that the engine needs of the kernel, and attaches nothing. */
static struct sdt_error *open_engine(const struct engine_options *options, struct engine **out)
{
	struct bpf_engine *engine = calloc(1, sizeof(*engine));
	uint32_t stack_size = options->stack_size ? options->stack_size : DEFAULT_STACK_SIZE;
	uint32_t max_string = engine_max_string(&bpf_engine, options->max_string);
	struct sdt_error *error;

	TRY_ALLOC(engine);
	engine->engine.type = &bpf_engine;
	engine->options = *options;
	engine->arming = (struct arming){ .options = &engine->options,
					  .program = &engine->program,
					  .latch = -1 };
	engine->engine.spares_others = perf_can_inherit();
	error = program_load(&engine->program,
			     &(struct program_options){ max_string, options->stack ? stack_size : 0,
							options->buffer_size, options->off_cpu,
							options->sample_hz ? stack_size : 0 });
	if (error)
		return error_first(error, close_engine(&engine->engine));
	*out = &engine->engine;
	return NULL;
}

/* A record must fit its scratch memory, and half of a ring. */
static struct fetch_room room_for_record(const struct program_constants *constants)
{
	const uint64_t in_scratch =
		(uint64_t)HIT_BLOCKS_MAX * constants->block_size - offsetof(struct scratch, record);

	return (struct fetch_room){ MIN(in_scratch, constants->ring_size / 2),
				    constants->ring_size / 2 < in_scratch
					    ? "--buffer-size allows no more"
					    : "one record holds no more",
				    constants->stack_size };
}

static uint8_t blocks_for(const struct fetch_plan *plan, const struct program_constants *constants)
{
	const uint32_t size = offsetof(struct scratch, record) + plan->record_size;

	return (uint8_t)((size - 1) / constants->block_size + 1);
}

static struct sdt_error *plan(struct engine *base, struct armed_site *site)
{
	struct bpf_engine *engine = own(base);
	const struct fetch_room room = room_for_record(&engine->program.constants);

	/* A program on another's event would swallow that tracer's samples. */
	if (!site->wanted)
		return error_hint(error_new(ERROR_FAILED,
					    "the BPF engine cannot use the entry %s/%s, which is "
					    "not its own",
					    site->named->entry.group, site->named->entry.event),
				  "name the binary with -b, or give --engine tracefs");
	TRY_ALLOC(site->plan = arena_alloc(&engine->arena, 1, sizeof(struct site_plan)));
	plan_of(site)->offset = site->wanted->site->offset + uprobes_lead(site->wanted);
	return fetch_plan_make(site, engine->options.max_string, &room, &engine->arena,
			       &plan_of(site)->fetches);
}

static struct sdt_error *preview(struct engine *base, struct armed_site *const *sites, size_t count,
				 preview_handler *show, void *context)
{
	(void)base;
	for (size_t i = 0; i < count; i++) {
		struct site_request request = request_for(sites[i]->wanted);

		show(context,
		     &(struct site_preview){ request.probe, request.path, request.offset, false,
					     "the BPF engine makes its own events" });
	}
	return NULL;
}

static struct sdt_error *set_target(struct engine *base, const struct engine_target *target,
				    struct family *family)
{
	struct bpf_engine *engine = own(base);
	const struct engine_options *options = &engine->options;

	TRY(tracefs_open(&engine->arming.tracefs));
	TRY(lease_acquire(engine->arming.tracefs, options->notifier, &engine->arming.lease));
	TRY(latch_new(&engine->arming.latch));
	TRY(ring_buffers_open(&engine->program, &engine->rings));
	base->cpu_count = engine->program.cpu_count;
	base->buffer_size = engine->program.constants.ring_size;
	base->poll_count = 1;
	return arming_set_target(&engine->arming, target, family);
}

/* A plan counts from the site, and the breakpoint may be `lead` bytes past it. */
static struct sdt_error *store_fetches(struct bpf_engine *engine, const struct fetch_plan *plan,
				       uint64_t lead)
{
	uint32_t first = engine->fetch_count;

	if (first + plan->entry_count > FETCH_ENTRIES_MAX)
		return error_hint(error_new(ERROR_LIMIT, "the sites have over %s arguments in all",
					    format_count(FETCH_ENTRIES_MAX).text),
				  "select fewer probes");
	for (uint8_t i = 0; i < plan->entry_count; i++) {
		struct fetch_entry entry = plan->entries[i];

		entry.counter += first;
		if (entry.base == fetch_register("ip"))
			entry.constant -= lead;
		TRY(program_store(&engine->program, TABLE_FETCHES, engine->fetch_count++, &entry));
	}
	return NULL;
}

static struct sdt_error *store_filter(struct bpf_engine *engine, const struct armed_site *site,
				      struct site_entry *entry)
{
	struct filter_tables *tables = &engine->filters;
	uint32_t test = (uint32_t)tables->tests.count, pattern = (uint32_t)tables->patterns.count;

	TRY(filter_plan_make(site, &plan_of(site)->fetches,
			     !engine->arming.members.target.global_ids, tables, entry));
	for (; test < tables->tests.count; test++)
		TRY(program_store(&engine->program, TABLE_TESTS, test, &tables->tests.items[test]));
	for (; pattern < tables->patterns.count; pattern++)
		TRY(program_store(&engine->program, TABLE_PATTERNS, pattern,
				  &tables->patterns.items[pattern]));
	return NULL;
}

static struct sdt_error *store_site(struct bpf_engine *engine, struct armed_site *site,
				    const struct site_binding *binding)
{
	struct site_plan *plan = plan_of(site);
	struct site_entry entry = { .first_fetch = engine->fetch_count,
				    .number = (uint16_t)engine->sites.count,
				    .argument_count = site->wanted->argument_count,
				    .first_test = VERDICT_KEEP,
				    .blocks =
					    blocks_for(&plan->fetches, &engine->program.constants),
				    .has_stack = plan->fetches.has_stack };

	if (engine->sites.count == SITE_ENTRIES_MAX)
		return error_new(ERROR_LIMIT, "the BPF program's table of sites is full");
	TRY(arming_find_event(&engine->arming, binding, site->wanted, &plan->event));
	TRY(store_fetches(engine, &plan->fetches, plan->offset - site->wanted->site->offset));
	if (site->filter && engine->options.filter_early)
		TRY(store_filter(engine, site, &entry));
	TRY(vec_push(&engine->sites, site));
	return program_store(&engine->program, TABLE_SITES, entry.number, &entry);
}

/* The event's sites are among those from `first_site` on. */
static struct sdt_error *store_event(struct bpf_engine *engine, uint32_t event, size_t first_site)
{
	struct site_numbers numbers = { 0 };

	for (size_t i = first_site; i < engine->sites.count; i++) {
		const struct armed_site *site = engine->sites.items[i];

		if (plan_of(site)->event == event)
			numbers.by_address[plan_of(site)->offset & SITE_ADDRESS_MASK] = (uint16_t)i;
	}
	return program_store(&engine->program, TABLE_SITE_NUMBERS, event, &numbers);
}

static struct sdt_error *arm_new_sites(struct bpf_engine *engine, struct armed_site *const *sites,
				       size_t count)
{
	AUTO_FREE struct site_request *requests = calloc(count, sizeof(*requests));
	AUTO_FREE struct site_binding *bindings = calloc(count, sizeof(*bindings));
	struct arming *arming = &engine->arming;
	size_t first_event = arming->events.count;

	TRY_ALLOC(requests && bindings);
	for (size_t i = 0; i < count; i++) {
		requests[i] = request_for(sites[i]->wanted);
		requests[i].offset = plan_of(sites[i])->offset;
	}
	TRY(lease_provide_for_perf(arming->lease, arming->latch, requests, count, bindings));
	for (size_t i = 0; i < count; i++)
		TRY(store_site(engine, sites[i], &bindings[i]));
	for (size_t event = first_event; event < arming->events.count; event++)
		TRY(store_event(engine, (uint32_t)event, engine->sites.count - count));
	TRY(arming_arm(arming, first_event, arming->events.count - first_event));
	for (size_t i = 0; i < count; i++)
		TRY(inode_check_armed(&requests[i]));
	return NULL;
}

static struct sdt_error *arm(struct engine *base, struct armed_site *const *sites, size_t count)
{
	struct arming *arming = &own(base)->arming;
	size_t first_event = arming->events.count;
	struct sdt_error *error = arm_new_sites(own(base), sites, count);

	if (error)
		arming_disarm(arming, first_event, arming->events.count - first_event);
	return error;
}

static struct sdt_error *disarm(struct engine *base, struct armed_site *site)
{
	arming_disarm(&own(base)->arming, plan_of(site)->event, 1);
	return NULL;
}

static struct sdt_error *rearm(struct engine *base, struct armed_site *site)
{
	return arming_arm(&own(base)->arming, plan_of(site)->event, 1);
}

static struct sdt_error *start_samples(struct bpf_engine *engine)
{
	return samples_start(&engine->samples, &engine->program, &engine->arming.members,
			     engine->options.sample_hz);
}

static struct sdt_error *start(struct engine *base)
{
	struct bpf_engine *engine = own(base);

	if (engine->options.off_cpu)
		TRY(off_cpu_start(&engine->off_cpu, &engine->program, base->watches_all));
	TRY(start_samples(engine));
	__atomic_store_n(&engine->program.shared->is_on, true, __ATOMIC_SEQ_CST);
	if (engine->program.shared->has_members && !base->spares_others)
		notify(engine->options.notifier, NOTICE_WARNING,
		       "arming every process that maps the probed files, because a kernel before "
		       "6.12 cannot arm a target alone; only the target is recorded");
	if (engine->options.buffer_size > base->buffer_size)
		notify(engine->options.notifier, NOTICE_WARNING,
		       "each buffer has %s, the most for the BPF engine",
		       format_size(base->buffer_size).text);
	return NULL;
}

static void poll_set(const struct engine *base, struct pollfd *set)
{
	*set = (struct pollfd){ .fd = own(base)->program.tables[TABLE_DOORBELL], .events = POLLIN };
}

static struct sdt_error *refill(struct engine *base)
{
	struct bpf_engine *engine = own(base);

	ring_buffers_refill(engine->rings);
	TRY(off_cpu_refill(&engine->off_cpu, &engine->program));
	TRY(arming_keep_up(&engine->arming));
	return samples_keep_up(&engine->samples, &engine->program, &engine->arming.members,
			       engine->options.notifier);
}

static void describe_loss(const struct ring_record *record, uint64_t count, uint64_t until_ns,
			  const char *reason, struct engine_item *item)
{
	*item = (struct engine_item){ ITEM_LOSS, record->cpu, record->time_ns,
				      .loss = { LOSS_HITS, count, until_ns, reason } };
}

static inline void decode_hit(struct bpf_engine *engine, const struct ring_record *record)
{
	struct armed_site *site = engine->sites.items[record->head->site];
	struct engine_item *item = &engine->item;

	if (unlikely(!site->is_armed)) {
		describe_loss(record, 1, record->time_ns, "a record of no known site", item);
		return;
	}
	item->kind = ITEM_HIT;
	item->cpu = record->cpu;
	item->time_ns = record->time_ns;
	item->global_id = record->head->global_id;
	item->site = site;
	item->values = engine->values;
	item->stack_pointer = record->head->stack_pointer * 16U;
	fetch_plan_decode(&plan_of(site)->fetches, site, (const struct hit_record *)record->head,
			  &engine->texts, engine->values);
}

static struct sdt_error *next(struct engine *base, uint64_t until_ns,
			      const struct engine_item **item)
{
	struct bpf_engine *engine = own(base);
	uint64_t untold_ns = off_cpu_next_time(&engine->off_cpu);
	const struct ring_record *record =
		ring_buffers_next(engine->rings, MIN(until_ns, untold_ns));

	engine->record = record;
	*item = &engine->item;
	if (!record) {
		if (untold_ns <= until_ns && untold_ns != UINT64_MAX)
			off_cpu_take(&engine->off_cpu, &engine->item);
		else if (!arming_next_loss(&engine->arming, until_ns, &engine->item) &&
			 !samples_next_loss(&engine->samples, &engine->program, until_ns,
					    &engine->item))
			*item = NULL;
		return NULL;
	}
	if (unlikely(!record->head))
		describe_loss(record, record->lost, record->until_ns, LOSS_BUFFER_FULL,
			      &engine->item);
	else if (unlikely(record->is_too_late) && record->head->kind == RECORD_HIT)
		describe_loss(record, 1, record->time_ns, LOSS_TOO_LATE, &engine->item);
	else if (likely(record->head->kind == RECORD_HIT))
		decode_hit(engine, record);
	else if (record->head->kind == RECORD_SAMPLE || record->head->kind == RECORD_KERNEL_SAMPLE)
		samples_decode(&engine->samples, record, &engine->item);
	else
		off_cpu_decode(&engine->off_cpu, record, &engine->item);
	return NULL;
}

static bool stack(struct engine *base, struct stack_sample *sample)
{
	const struct bpf_engine *engine = own(base);
	const struct armed_site *site = engine->item.kind == ITEM_HIT ? engine->item.site : NULL;

	if (site && !plan_of(site)->fetches.has_stack)
		return false;
	record_decode_stack(engine->record, site ? site->wanted->argument_count : 0, sample);
	return true;
}

static struct sdt_error *read_python(struct engine *base, const struct python *python)
{
	return samples_read_python(&own(base)->program, python);
}

static struct sdt_error *list_threads(struct engine *base, struct family *family)
{
	/* One reason to ask is that a CPU has come online. */
	TRY(start_samples(own(base)));
	return members_list_covered(&own(base)->arming.members, family);
}

static struct sdt_error *stop(struct engine *base, uint64_t *stop_ns)
{
	struct bpf_engine *engine = own(base);

	*stop_ns = clock_ns(CLOCK_MONOTONIC);
	__atomic_store_n(&engine->program.shared->is_on, false, __ATOMIC_SEQ_CST);
	samples_stop(&engine->samples);
	ring_buffers_stop(engine->rings, *stop_ns);
	arming_stop(&engine->arming);
	if (!engine->options.off_cpu)
		return NULL;
	return off_cpu_stop(&engine->off_cpu, &engine->program, *stop_ns, engine->options.notifier);
}

static struct sdt_error *final_loss(struct engine *base, uint32_t cpu, struct engine_item *item)
{
	struct ring_record gap = ring_buffers_untold(own(base)->rings, cpu);

	describe_loss(&gap, gap.lost, gap.until_ns, LOSS_BUFFER_FULL, item);
	return NULL;
}

const struct engine_type bpf_engine = {
	.name = "bpf",
	.cost = { .base_ns = 1600, .text_ns = 180, .stack_ns = 2600 },
	.default_max_string = DEFAULT_MAX_STRING_LONG,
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
	.read_python = read_python,
	.list_threads = list_threads,
	.stop = stop,
	.final_loss = final_loss,
	.close = close_engine,
};
