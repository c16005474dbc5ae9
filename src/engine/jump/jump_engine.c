#include <errno.h>
#include <sys/eventfd.h>

#include "base/units.h"
#include "engine/jump/conditions.h"
#include "engine/jump/jump.h"
#include "engine/jump/lanes.h"
#include "engine/jump/tasks.h"

/* More than these wait only while sdt is far behind, and are joined. */
#define LOSSES_MAX 1024
#define LOSS_DAMAGED "the program has overwritten the shared buffer"

struct jump_engine {
	struct engine engine;
	struct engine_options options;
	char *library;
	struct plans plans;
	struct lanes lanes;
	struct task_events *tasks;
	int always_ready;
	uint64_t looked_ns, reclaim_ns, stop_ns;

	VEC(struct engine_item) losses; /* that wait for their time */

	/* Of the item at hand. */
	struct engine_item item;
	struct value values[ARGS_MAX];
	struct wide_texts texts;
};

static struct jump_engine *own(const struct engine *engine)
{
	return (struct jump_engine *)engine;
}

static struct sdt_error *close_engine(struct engine *base)
{
	struct jump_engine *engine = own(base);

	lanes_release(&engine->lanes);
	plans_release(&engine->plans);
	wide_texts_release(&engine->texts);
	vec_free(&engine->losses);
	fd_close(&engine->always_ready);
	free(engine->library);
	free(engine);
	return NULL;
}

static struct sdt_error *open_engine(const struct engine_options *options, struct engine **out)
{
	struct jump_engine *engine = calloc(1, sizeof(*engine));
	struct sdt_error *error;

	TRY_ALLOC(engine);
	engine->engine = (struct engine){ .type = &jump_engine, .spares_others = true };
	engine->options = *options;
	engine->plans.notifier = options->notifier;
	engine->always_ready = -1;
	engine->stop_ns = UINT64_MAX;
	plans_size_lanes(&engine->plans, options->buffer_size,
			 engine_max_string(&jump_engine, options->max_string));
	error = jump_check_machine(&engine->library);
	if (!error && options->launch)
		error = jump_check_program(options->launch->path, options->launch->user);
	if (error)
		return error_first(error, close_engine(&engine->engine));
	*out = &engine->engine;
	return NULL;
}

static struct sdt_error *plan(struct engine *base, struct armed_site *site)
{
	if (!site->wanted)
		return error_hint(
			error_new(ERROR_FAILED,
				  "the jump engine cannot use another tracer's event for %s",
				  site->trace.probe),
			"name the binary with -b, or give --engine tracefs");
	return plans_add(&own(base)->plans, site, own(base)->options.max_string);
}

static struct sdt_error *preview(struct engine *base, struct armed_site *const *sites, size_t count,
				 preview_handler *show, void *context)
{
	(void)base;
	for (size_t i = 0; i < count; i++) {
		const struct wanted_site *wanted = sites[i]->wanted;

		show(context, &(struct site_preview){ wanted->probe, wanted->binary->path,
						      wanted->site->offset, false,
						      plans_describe(sites[i]) });
	}
	return NULL;
}

static struct sdt_error *watch(struct engine *base, const struct task_options *options,
			       struct task_sources *sources)
{
	struct jump_engine *engine = own(base);
	struct sdt_error *error;

	(void)options;
	TRY(plans_share(&engine->plans, engine->options.launch->user));
	error = jump_tasks_open(&engine->plans, engine->options.launch, &sources->tasks);
	engine->tasks = sources->tasks;
	return error;
}

static struct sdt_error *set_target(struct engine *base, const struct engine_target *target,
				    struct family *family)
{
	struct jump_engine *engine = own(base);
	const struct lane_set *set = &engine->plans.lanes[LANES_OF_HITS];

	base->cpu_count = cpu_number_limit();
	base->buffer_size =
		(uint64_t)set->count * set->size / (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	base->poll_count = 1;
	engine->always_ready = eventfd(1, EFD_CLOEXEC);
	if (engine->always_ready < 0)
		return error_system(errno, "cannot wait for hits");
	TRY(lanes_init(&engine->lanes, engine->plans.state, LANES_OF_HITS, set));
	return family_add_process(target->roots->items[0], NULL, family);
}

static struct sdt_error *arm(struct engine *base, struct armed_site *const *sites, size_t count)
{
	(void)sites, (void)count;
	return plans_publish(&own(base)->plans);
}

/* The jump stays, and the stub returns at once. */
static struct sdt_error *switch_site(const struct armed_site *site, bool is_on)
{
	__atomic_store_n(&((struct jump_site *)site->plan)->shared->is_on, is_on, __ATOMIC_RELEASE);
	return NULL;
}

static struct sdt_error *disarm(struct engine *base, struct armed_site *site)
{
	(void)base;
	return switch_site(site, false);
}

static struct sdt_error *rearm(struct engine *base, struct armed_site *site)
{
	(void)base;
	return switch_site(site, true);
}

static struct sdt_error *start(struct engine *base)
{
	own(base)->looked_ns = clock_ns(CLOCK_MONOTONIC);
	__atomic_store_n(&own(base)->plans.shared->is_on, true, __ATOMIC_RELEASE);
	return NULL;
}

static struct sdt_error *prepare_launch(struct engine *base, struct launch *launch)
{
	return launch_preload(launch, own(base)->library, own(base)->plans.setting);
}

/* The timer of the task events wakes the recorder, which then asks here. */
static void poll_set(const struct engine *base, struct pollfd *set)
{
	*set = (struct pollfd){ .fd = lanes_are_filling(&own(base)->lanes) ? own(base)->always_ready
									   : -1,
				.events = POLLIN };
}

static struct sdt_error *add_loss(struct jump_engine *engine, struct shared_loss loss,
				  uint64_t now_ns, const char *reason)
{
	if (!loss.count)
		return NULL;
	for (size_t i = engine->losses.count; engine->losses.count >= LOSSES_MAX && i--;) {
		struct trace_loss *earlier = &engine->losses.items[i].loss;

		if (earlier->reason != reason)
			continue;
		earlier->count += loss.count;
		earlier->until_ns = now_ns;
		return NULL;
	}
	return vec_push(&engine->losses,
			(struct engine_item){ ITEM_LOSS, -1,
					      MIN(loss.since_ns ?: engine->looked_ns, now_ns),
					      .loss = { LOSS_HITS, loss.count, now_ns, reason } });
}

static struct sdt_error *refill(struct engine *base)
{
	static const char *const reasons[LOSS_CAUSES] = {
		[LOST_HITS] = "the shared buffer was full",
		[LOST_ABANDONED] = "a signal handler jumped out of the hit",
		[LOST_NAMESPACE] = "the process is in another PID or time namespace",
		[LOST_CONFINED] = "the process has confined itself, as with seccomp",
	};
	struct jump_engine *engine = own(base);
	uint64_t now_ns = MIN(clock_ns(CLOCK_MONOTONIC), engine->stop_ns);

	for (enum loss_cause cause = 0; cause < LOSS_CAUSES; cause++)
		if (reasons[cause])
			TRY(add_loss(engine, lanes_take_loss(engine->plans.state, cause), now_ns,
				     reasons[cause]));
	lanes_refill(&engine->lanes);
	TRY(add_loss(engine, (struct shared_loss){ engine->lanes.damages, 0 }, now_ns,
		     LOSS_DAMAGED));
	engine->lanes.damages = 0;
	engine->looked_ns = now_ns;
	if (now_ns >= engine->reclaim_ns) {
		lanes_reclaim(&engine->lanes);
		engine->reclaim_ns = now_ns + NS_PER_S / 10;
	}
	return NULL;
}

static inline void decode(struct jump_engine *engine, const struct lane_record *record)
{
	const struct hit_record *hit = record->bytes;
	struct engine_item *item = &engine->item;
	struct armed_site *site =
		plans_decode(&engine->plans, record, &engine->texts, engine->values);

	if (unlikely(!site)) {
		*item = (struct engine_item){ ITEM_LOSS, -1, record->time_ns,
					      .loss = { LOSS_HITS, 1, 0, LOSS_DAMAGED } };
		return;
	}
	item->kind = ITEM_HIT;
	item->cpu = (uint32_t)record->cpu < engine->engine.cpu_count ? record->cpu : -1;
	item->time_ns = record->time_ns;
	item->global_id = hit->head.global_id;
	item->stack_pointer = hit->head.stack_pointer * 16U;
	item->site = site;
	item->values = engine->values;
}

static struct sdt_error *next(struct engine *base, uint64_t until_ns,
			      const struct engine_item **item)
{
	struct jump_engine *engine = own(base);
	struct engine_item *loss = engine->losses.count ? engine->losses.items : NULL;
	const struct lane_record *record =
		lanes_next(&engine->lanes, loss ? MIN(until_ns, loss->time_ns) : until_ns);

	*item = &engine->item;
	if (likely(record)) {
		decode(engine, record);
	} else if (loss && loss->time_ns <= until_ns) {
		engine->item = *loss;
		memmove(loss, loss + 1, --engine->losses.count * sizeof(*loss));
	} else {
		*item = NULL;
	}
	return NULL;
}

static bool stack(struct engine *base, struct stack_sample *sample)
{
	(void)base, (void)sample;
	return false;
}

static struct sdt_error *list_threads(struct engine *base, struct family *family)
{
	return jump_tasks_list(own(base)->tasks, family);
}

static struct sdt_error *stop(struct engine *base, uint64_t *stop_ns)
{
	__atomic_store_n(&own(base)->plans.shared->is_on, false, __ATOMIC_SEQ_CST);
	*stop_ns = own(base)->stop_ns = clock_ns(CLOCK_MONOTONIC);
	return NULL;
}

static struct sdt_error *final_loss(struct engine *base, uint32_t cpu, struct engine_item *item)
{
	struct jump_engine *engine = own(base);

	(void)cpu;
	*item = (struct engine_item){ ITEM_LOSS, -1, engine->stop_ns,
				      .loss = { LOSS_HITS, engine->lanes.damages, 0,
						LOSS_DAMAGED } };
	engine->lanes.damages = 0;
	return NULL;
}

const struct engine_type jump_engine = {
	.name = "jump",
	.cost = { .base_ns = 50, .text_ns = 1200 },
	.default_max_string = DEFAULT_MAX_STRING_LONG,
	.open = open_engine,
	.plan = plan,
	.preview = preview,
	.watch = watch,
	.set_target = set_target,
	.arm = arm,
	.disarm = disarm,
	.rearm = rearm,
	.start = start,
	.prepare_launch = prepare_launch,
	.poll_set = poll_set,
	.refill = refill,
	.next = next,
	.stack = stack,
	.list_threads = list_threads,
	.stop = stop,
	.final_loss = final_loss,
	.close = close_engine,
};
