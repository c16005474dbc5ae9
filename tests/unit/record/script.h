/*
 * A recording without a kernel. The engine and the task events are read from a script, and what
 * the merge puts out is kept as lines of text. Times are in microseconds from the start.
 */
#pragma once

#include <inttypes.h>

#include "tests/unit/unit.h"

#include "base/units.h"
#include "record/merge.h"

#define CPUS 2
/* No system gives out such ids, so /proc knows nothing of them. */
#define ID_BASE 5000000
#define ID(n) (ID_BASE + (n))
#define ROOT 1

struct scripted_tasks {
	struct task_events base;
	VEC(struct task_event) list;
	size_t next;
	uint64_t untold[CPUS];
};

struct script {
	struct engine engine;
	VEC(struct engine_item) items;
	size_t next_item;
	struct value value;
	uint64_t untold_hits[CPUS];
	struct scripted_tasks tasks;

	uint64_t start_ns;
	struct specs specs;
	struct search search;
	struct launch launch;
	struct target target;
	struct sites *sites;
	struct state state;
	struct merge *merge;
	struct buf lines;
	size_t room; /* the hits that the sink still takes */
};

static const struct task_event *scripted_peek(struct task_events *source, enum task_pass pass,
					      uint64_t until_ns)
{
	const struct scripted_tasks *events = (struct scripted_tasks *)source;

	assert_int_equal(pass, PASS_MERGE);
	if (events->next == events->list.count ||
	    events->list.items[events->next].time_ns > until_ns)
		return NULL;
	return &events->list.items[events->next];
}

static void scripted_pop(struct task_events *source, enum task_pass pass)
{
	assert_int_equal(pass, PASS_MERGE);
	((struct scripted_tasks *)source)->next++;
}

static uint64_t scripted_untold(struct task_events *source, uint32_t cpu)
{
	return ((struct scripted_tasks *)source)->untold[cpu];
}

static const struct task_events_type scripted_source = { scripted_peek, scripted_pop,
							 .untold = scripted_untold };

static struct sdt_error *scripted_plan(struct engine *engine, struct armed_site *site)
{
	(void)engine;
	site->trace.arguments[0] = (struct argument){ .name = "n", .type = TYPE_U64 };
	site->trace.argument_count = 1;
	return NULL;
}

static struct sdt_error *scripted_arm(struct engine *engine, struct armed_site *const *sites,
				      size_t count)
{
	(void)engine;
	(void)sites;
	assert_true(count > 0);
	return NULL;
}

static struct sdt_error *scripted_refill(struct engine *engine)
{
	(void)engine;
	return NULL;
}

static struct sdt_error *scripted_next(struct engine *engine, uint64_t until_ns,
				       const struct engine_item **item)
{
	struct script *script = (struct script *)engine;
	bool is_due = script->next_item < script->items.count &&
		      script->items.items[script->next_item].time_ns <= until_ns;

	*item = is_due ? &script->items.items[script->next_item++] : NULL;
	return NULL;
}

static struct sdt_error *scripted_final_loss(struct engine *engine, uint32_t cpu,
					     struct engine_item *item)
{
	const struct script *script = (struct script *)engine;

	*item = (struct engine_item){ ITEM_LOSS, (int32_t)cpu, script->start_ns,
				      .loss = { LOSS_HITS, script->untold_hits[cpu], 0, "full" } };
	return NULL;
}

static const struct engine_type scripted_engine = { .name = "script",
						    .plan = scripted_plan,
						    .arm = scripted_arm,
						    .refill = scripted_refill,
						    .next = scripted_next,
						    .final_loss = scripted_final_loss };

static uint64_t at(const struct script *script, uint64_t us)
{
	return script->start_ns + us * 1000;
}

static uint64_t us_of(const struct script *script, uint64_t time_ns)
{
	return (time_ns - script->start_ns) / 1000;
}

static void put_thread(struct buf *out, const struct trace_thread *thread)
{
	buf_printf(out, " %" PRId32 "/%" PRId32 "(%s)",
		   thread->pid < 0 ? -1 : thread->pid - ID_BASE,
		   thread->tid < 0 ? -1 : thread->tid - ID_BASE, thread->comm);
}

static struct sdt_error *keep_line(void *context, const struct trace_event *event)
{
	static const char *const names[] = {
		[TRACE_SITE] = "site", [TRACE_HIT] = "hit",	   [TRACE_LOST] = "lost",
		[TRACE_FORK] = "fork", [TRACE_EXEC] = "exec",	   [TRACE_RENAME] = "rename",
		[TRACE_EXIT] = "exit", [TRACE_THREAD_END] = "end", [TRACE_WAIT] = "wait",
	};
	struct script *script = context;
	struct buf *out = &script->lines;

	if (event->type == TRACE_HIT && !script->room--)
		return error_new(ERROR_LIMIT, "no room");
	buf_printf(out, "%" PRIu64 " %s", us_of(script, event->time_ns), names[event->type]);
	if (event->type == TRACE_SITE)
		buf_printf(out, " %s%s", event->site->probe, event->site->late ? " late" : "");
	else if (event->type == TRACE_LOST)
		buf_printf(out, " %" PRIu64 " %s until %" PRIu64, event->loss.count,
			   event->loss.kind == LOSS_HITS ? "hits" : "events",
			   us_of(script, event->loss.until_ns));
	else
		put_thread(out, &event->thread);
	if (event->type == TRACE_HIT)
		buf_printf(out, " %s", event->hit.site->probe);
	if (event->type == TRACE_EXEC)
		buf_printf(out, " %s", event->exec_path ? event->exec_path : "?");
	if (event->type == TRACE_WAIT) {
		buf_printf(out, " since %" PRIu64 " by", us_of(script, event->wait.since_ns));
		put_thread(out, &event->wait.waker);
	}
	buf_putc(out, '\n');
	return NULL;
}

static void ignore_notice(void *context, enum notice_level level, const char *text)
{
	(void)context;
	(void)level;
	(void)text;
}

static const struct notifier silence = { ignore_notice, NULL };

/* A time of 0 arms it before the recording. */
static struct armed_site *add_site(struct script *script, const char *probe, uint64_t us)
{
	const struct named_entry entry = { .probe = probe };
	struct armed_site *site;

	assert_ok(vec_push(&script->search.named.taken, entry));
	assert_ok(sites_take(script->sites, &script->search));
	assert_ok(sites_arm(script->sites, us > 0));
	site = sites_all(script->sites)[sites_count(script->sites) - 1];
	site->armed_ns = us ? at(script, us) : 0;
	return site;
}

/* The target is the process ROOT, named "root", and the site "p:first" is armed. */
static int script_begin(void **state)
{
	struct script *script = *state = calloc(1, sizeof(*script));
	struct member root = { ID(ROOT), ID(ROOT), ID(ROOT), .comm = "root" };
	struct target *target;

	require(script);
	script->engine = (struct engine){ .type = &scripted_engine, .cpu_count = CPUS };
	script->room = SIZE_MAX;
	script->launch = LAUNCH_NONE;
	target = &script->target;
	target->sources.exits.socket = -1;
	target->launch = &script->launch;
	script->tasks.base.type = &scripted_source;
	target->sources.tasks = &script->tasks.base;
	assert_ok(vec_push(&target->roots, root.pid));
	assert_ok(processes_new(&(struct processes_options){ .roots = &target->roots },
				&(struct family){ &root, 1, 1 }, &target->processes));
	assert_ok(selection_new(&script->specs, NULL, NULL, &silence, &script->search.selection));
	assert_ok(
		sites_new(&script->engine, &script->target, NULL, NULL, &silence, &script->sites));
	add_site(script, "p:first", 0);
	script->start_ns = clock_ns(CLOCK_MONOTONIC);
	assert_ok(
		merge_new(&(struct merge_options){ .engine = &script->engine,
						   .sites = script->sites,
						   .state = &script->state,
						   .target = target,
						   .notifier = &silence,
						   .sink = { .put = keep_line, .context = script },
						   .start_ns = script->start_ns },
			  &script->merge));
	assert_ok(merge_announce(script->merge));
	assert_string_equal(buf_text(&script->lines), "0 site p:first\n");
	script->lines.size = 0;
	return 0;
}

static int script_end(void **state)
{
	struct script *script = *state;

	merge_free(script->merge);
	sites_free(script->sites);
	search_release(&script->search);
	processes_free(script->target.processes);
	ids_release(&script->target.roots);
	vec_free(&script->items);
	vec_free(&script->tasks.list);
	buf_release(&script->lines);
	free(script);
	return 0;
}

static void add_item(struct script *script, uint64_t us, int32_t tid, struct engine_item item)
{
	item.time_ns = at(script, us);
	item.global_id = ID(tid);
	assert_ok(vec_push(&script->items, item));
}

static void hit_at(struct script *script, uint64_t us, int32_t tid, struct armed_site *site)
{
	add_item(script, us, tid,
		 (struct engine_item){ ITEM_HIT, .site = site, .values = &script->value });
}

static void hit(struct script *script, uint64_t us, int32_t tid)
{
	hit_at(script, us, tid, sites_all(script->sites)[0]);
}

static void task(struct script *script, uint64_t us, int32_t pid, int32_t tid,
		 struct task_event event)
{
	event.time_ns = at(script, us);
	event.pid = ID(pid);
	event.tid = ID(tid);
	assert_ok(vec_push(&script->tasks.list, event));
}

/* The first thread of `parent` makes a thread or a process. */
static void spawn(struct script *script, uint64_t us, int32_t parent, int32_t pid, int32_t tid)
{
	task(script, us, parent, parent,
	     (struct task_event){ TASK_FORK, .child = { ID(pid), ID(tid) } });
}

static void leave(struct script *script, uint64_t us, int32_t pid, int32_t tid)
{
	task(script, us, pid, tid, (struct task_event){ .type = TASK_EXIT });
}

static void advance(struct script *script, uint64_t us)
{
	for (bool arrived = false; !arrived;)
		assert_ok(merge_advance(script->merge, at(script, us), &arrived));
}

/* Compares the lines since the last call. */
#define assert_lines(script, expected)                                                             \
	do {                                                                                       \
		assert_string_equal(buf_text(&(script)->lines), expected);                         \
		(script)->lines.size = 0;                                                          \
	} while (0)
