/*
 * Only call frame information leads from a frame to its caller. Frame pointers and scans of the
 * stack would get further at times, but can invent a caller, so a stack ends there and is cut.
 */
#include "stack/unwinder.h"

#include "stack/space.h"

struct unwinder {
	struct intmap spaces; /* by pid */
	struct modules modules;
	struct trace_frame frames[STACK_FRAMES_MAX];
};

struct sdt_error *unwinder_new(struct unwinder **unwinder)
{
	TRY_ALLOC(*unwinder = calloc(1, sizeof(**unwinder)));
	return NULL;
}

void unwinder_free(struct unwinder *unwinder)
{
	struct space *space;

	if (!unwinder)
		return;
	for (size_t position = 0; (space = intmap_next(&unwinder->spaces, &position));)
		space_drop(space, &unwinder->modules);
	intmap_release(&unwinder->spaces);
	modules_release(&unwinder->modules);
	free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder, int32_t pid)
{
	space_drop(intmap_remove(&unwinder->spaces, (uint64_t)pid), &unwinder->modules);
}

/* Hands one use of the space to the process. */
static struct sdt_error *assign(struct unwinder *unwinder, int32_t pid, struct space *space)
{
	struct sdt_error *error = intmap_put(&unwinder->spaces, (uint64_t)pid, space);

	if (error) {
		intmap_remove(&unwinder->spaces, (uint64_t)pid);
		space_drop(space, &unwinder->modules);
	}
	return error;
}

struct sdt_error *unwinder_fork(struct unwinder *unwinder, int32_t parent, int32_t child)
{
	struct space *space = intmap_get(&unwinder->spaces, (uint64_t)parent);

	if (space)
		space->users++;
	unwinder_forget(unwinder, child);
	return space ? assign(unwinder, child, space) : NULL;
}

struct sdt_error *unwinder_map(struct unwinder *unwinder, int32_t pid,
			       const struct mapping *mapping)
{
	struct space *space = intmap_get(&unwinder->spaces, (uint64_t)pid);
	struct region region = { mapping->start, mapping->end, mapping->offset, NULL };
	bool is_file = mapping_may_be_binary(mapping);

	if (region.start >= region.end ||
	    (!is_file && !space_overlaps(space, region.start, region.end)))
		return NULL;
	TRY(space_unshare(&space));
	TRY(assign(unwinder, pid, space));
	if (is_file)
		TRY(modules_take(&unwinder->modules, pid, mapping, &region.module));
	TRY(space_map(space, &unwinder->modules, region));
	modules_trim(&unwinder->modules);
	return NULL;
}

struct sdt_error *unwinder_seed(struct unwinder *unwinder, int32_t pid)
{
	AUTO(mappings) mappings = { 0 };
	AUTO_PTR(sdt_error) error = proc_read_mappings(pid, &mappings);

	if (error)
		return error->kind == ERROR_MEMORY ? TAKE(error) : NULL;
	vec_each(mapping, &mappings)
		if (mapping->executable)
			TRY(unwinder_map(unwinder, pid, mapping));
	return NULL;
}

struct walk {
	struct unwinder *unwinder;
	int32_t pid;
	const struct space *space;
	struct frame_state state;
	/*
	 * 1 if the program counter is a return address. The call lies before it, and may be the
	 * last instruction of its function.
	 */
	uint8_t after_call;
};

/* Names the frame, and gives its rules or the reason why there are none. */
static struct sdt_error *describe(struct walk *walk, struct trace_frame *frame,
				  const struct frame_rules **rules, const char **cut)
{
	uint64_t pc = walk->state.values[walk->state.set->pc_number];
	const struct region *region = space_find(walk->space, pc - walk->after_call);
	const struct code_point *point;
	struct mapping mapping;

	*frame = (struct trace_frame){ .address = pc };
	if (!region) {
		*cut = "code that is in no known file, such as a JIT's";
		return NULL;
	}
	mapping = (struct mapping){ region->start, region->end, region->offset,
				    region->module->stamp.id, .path = region->module->path };
	TRY(modules_find(&walk->unwinder->modules, region->module, walk->pid, &mapping,
			 walk->state.set, pc - walk->after_call, &point));
	if (!point) {
		*cut = "code in a file that cannot be read";
		return NULL;
	}
	*frame = (struct trace_frame){
		point->address + walk->after_call, point->function, region->module->path,
		.function_offset = point->function ? point->function_offset + walk->after_call : 0
	};
	*rules = point->rules;
	*cut = point->rules ? NULL : "code without call frame information";
	return NULL;
}

struct sdt_error *unwinder_walk(struct unwinder *unwinder, int32_t pid,
				const struct stack_sample *sample, struct trace_stack *stack)
{
	const struct register_set *set = sample->registers;
	struct walk walk = { unwinder, pid, intmap_get(&unwinder->spaces, (uint64_t)pid),
			     .state = { set, .bytes = sample->bytes, .size = sample->size } };

	modules_trim(&unwinder->modules);
	for (uint8_t i = 0; i < set->count; i++)
		frame_state_set(&walk.state, set->numbers[i], sample->values[i]);
	frame_state_set(&walk.state, set->pc_number, sample->site_address);
	walk.state.start = walk.state.values[set->stack_number];
	*stack = (struct trace_stack){ .frames = unwinder->frames };
	while (stack->count < STACK_FRAMES_MAX) {
		const struct frame_rules *rules = NULL;

		TRY(describe(&walk, &unwinder->frames[stack->count++], &rules, &stack->cut));
		if (!rules || rules->is_outermost || (stack->cut = frame_step(&walk.state, rules)))
			return NULL;
		walk.after_call = !rules->is_signal;
	}
	stack->cut = "more frames than sdt keeps";
	return NULL;
}
