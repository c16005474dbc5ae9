/*
 * An engine arms sites and gives back their hits, task events and losses. It owns its resources in
 * the kernel, the decoding of records, their order across its buffers, and the part of a filter
 * that it can run early. The recorder owns the sites' ids, the processes, the final filter,
 * unwinding, limits and the sink.
 */
#pragma once

#include <poll.h>

#include "filter/filter.h"
#include "process/cgroup.h"
#include "process/family.h"
#include "process/launch.h"
#include "select/site_preview.h"
#include "select/wanted.h"
#include "stack/runtime/pythons.h"
#include "stack/unwinder.h"
#include "trace/event.h"

/* The default limits of a text: where each hit pays for the limit, and where for its own length. */
#define DEFAULT_MAX_STRING 256
#define DEFAULT_MAX_STRING_LONG (16 * 1024)
#define STACK_SIZE_MIN 1024
#define STACK_SIZE_MAX (256 * 1024)

struct task_options;
struct task_sources;

struct engine_options {
	uint32_t max_string; /* or 0 for the default of the engine */
	bool stack;
	uint32_t stack_size;  /* the most bytes of a stack that are copied, or 0 for the default */
	bool off_cpu;	      /* also give the waits of the threads that have had hits */
	uint32_t sample_hz;   /* also give samples of the target's threads; or 0 */
	uint64_t buffer_size; /* for each CPU, or 0 for the default */
	bool may_share;	      /* a site may be served by what another tracer has set up */
	bool filter_early;    /* hits that the filter rejects need not be passed on */
	const struct notifier *notifier;
	const struct launch *launch; /* the held command, if there is one */
};

/* A site of a recording. The recorder owns it, and it stays at one address. */
struct armed_site {
	/* It is a binary's site, or else another tracer's entry that bears the probe's name. */
	const struct wanted_site *wanted;
	const struct named_entry *named;
	struct trace_site trace;     /* `plan` adds the arguments of an entry */
	struct bound_filter *filter; /* on those arguments; or NULL */
	struct shown_site *shown;    /* the recorder's own */
	bool has_names;	 /* of code or of C++ types, which the recorder must see in every hit */
	bool is_implied; /* it only names code: its hits need no stack, and are not kept */

	/* What `plan` finds. */
	const char *refusal; /* why this engine cannot arm it, as a clause; or NULL */
	struct argument_gap {
		const char *unavailable; /* why the argument is null in every hit, or NULL */
		const char *caveat;	 /* a clause on when it is null or cut, or NULL */
	} gaps[ARGS_MAX];
	const char *no_stack; /* why its hits get no stacks, though they are asked for; or NULL */
	void *plan;	      /* the engine's own */

	bool is_armed, is_shared;
	uint64_t armed_ns;    /* of a late site */
	uint64_t outdated_ns; /* when its file was overwritten, or 0 */
	uint64_t hits;
};

/* Whose hits are wanted. */
struct engine_target {
	const struct ids *roots; /* these and their descendants; none for the whole system */
	struct global_ids *global_ids;
	const struct cgroup *cgroup; /* or NULL; there are then no roots */
};

/* All that an item points to is valid until the next one is taken. */
struct engine_item {
	enum item_kind {
		ITEM_HIT,
		ITEM_LOSS,
		ITEM_WAIT, /* it stands at the end of the wait */
		ITEM_SAMPLE,
	} kind;
	int32_t cpu;
	uint64_t time_ns;
	int32_t global_id; /* of the thread, in the first PID namespace */
	struct armed_site *site;
	const struct value *values;
	uint32_t stack_pointer; /* of a hit: its low bits, or 0 */
	struct trace_loss loss;
	struct trace_wait wait;
	struct trace_sample sample; /* without its stack */
	int32_t waker_global_id;    /* or 0; the recorder may know more of it than `wait` says */
};

struct engine {
	const struct engine_type *type;
	bool spares_others; /* it arms only the target, and no other process of the same file */
	bool watches_all;   /* set before `start`: waits are wanted also before a thread's first hit
			     */
	/* Known once the target is set. */
	uint32_t cpu_count; /* one more than the highest CPU number */
	uint64_t buffer_size;
	size_t poll_count;
};

/* The time that a hit takes from the traced thread, as measured on x86-64. */
struct hit_cost {
	uint32_t base_ns;
	uint32_t text_ns, text_limit_ns; /* for each text, and for each byte that it may have */
	uint32_t stack_ns;
	const char *advice; /* how texts and stacks come cheaper, as a clause; or NULL */
};

/* The operations, in the order of a recording. The first three leave the kernel as it is. */
struct engine_type {
	const char *name;
	struct hit_cost cost;
	uint32_t default_max_string;
	/*
	 * The kernel then raises the semaphores, and a binary that is loaded late runs for a moment
	 * before it is armed. Without, a process waits until its TASK_MAP is popped from
	 * PASS_EARLY.
	 */
	bool sets_breakpoints;
	struct sdt_error *(*open)(const struct engine_options *options, struct engine **engine);
	struct sdt_error *(*plan)(struct engine *engine, struct armed_site *site);
	struct sdt_error *(*preview)(struct engine *engine, struct armed_site *const *sites,
				     size_t count, preview_handler *show, void *context);

	/* Opens the sources of task events. The caller closes them, and before the engine. */
	struct sdt_error *(*watch)(struct engine *engine, const struct task_options *options,
				   struct task_sources *sources);
	/* Makes the buffers, and gives the threads that are covered so far. */
	struct sdt_error *(*set_target)(struct engine *engine, const struct engine_target *target,
					struct family *family);
	/* All or nothing. It may be called again, with more sites. */
	struct sdt_error *(*arm)(struct engine *engine, struct armed_site *const *sites,
				 size_t count);
	/* Each site of a binary, or none. */
	struct sdt_error *(*disarm)(struct engine *engine, struct armed_site *site);
	/* Undoes that. Neither minds a site that is as wanted already. */
	struct sdt_error *(*rearm)(struct engine *engine, struct armed_site *site);
	struct sdt_error *(*start)(struct engine *engine);
	/* Or NULL. Changes what the held command will start with. */
	struct sdt_error *(*prepare_launch)(struct engine *engine, struct launch *launch);

	/* Fills in `poll_count` descriptors. One is readable when a buffer is filling. */
	void (*poll_set)(const struct engine *engine, struct pollfd *set);
	/* Looks at the buffers again. Take the time to read up to before this. */
	struct sdt_error *(*refill)(struct engine *engine);
	/* The oldest item up to that time, or NULL. */
	struct sdt_error *(*next)(struct engine *engine, uint64_t until_ns,
				  const struct engine_item **item);
	/* The registers and the stack of the item at hand; false if it has none. */
	bool (*stack)(struct engine *engine, struct stack_sample *sample);
	/* Covers those that have entered the cgroup. NULL if the engine notices them itself. */
	struct sdt_error *(*admit)(struct engine *engine);
	/* Or NULL. From now on, the stacks of a process and its forks have Python frames too. */
	struct sdt_error *(*read_python)(struct engine *engine, const struct python *python);
	/* The living threads that are covered now, for when process events were lost. */
	struct sdt_error *(*list_threads)(struct engine *engine, struct family *family);

	/* No hit is taken after `stop_ns`, and those before it can all be read on return. */
	struct sdt_error *(*stop)(struct engine *engine, uint64_t *stop_ns);
	/* Once all is read: what was lost on a CPU that no item has told of. */
	struct sdt_error *(*final_loss)(struct engine *engine, uint32_t cpu,
					struct engine_item *item);
	/* Releases the kernel, and frees the engine and the sites' plans. */
	struct sdt_error *(*close)(struct engine *engine);
};

static inline uint32_t engine_max_string(const struct engine_type *type, uint32_t asked)
{
	return asked ? asked : type->default_max_string;
}

#define LOSS_BUFFER_FULL "the kernel's buffer was full"
