/*
 * In a binary, only call frame information leads from a frame to its caller. A frame pointer would
 * get further at times, but can skip a caller in silence, so a stack ends there and is cut. A JIT's
 * code has nothing else, so there the frame pointer is followed if it leads to code.
 */
#include "stack/unwinder.h"

#include "stack/runtime/perf_map.h"
#include "stack/runtime/python_stack.h"
#include "stack/space.h"

/* The frames of an interpreter are passed without being kept. */
#define STEPS_MAX 1024
#define CUT_TOO_MANY "more frames than sdt keeps"
#define CUT_NO_FILE "code that is in no known file, and has no frame pointer"

struct jit {
	struct jit_names names;
	struct perf_map map;
};

struct unwinder {
	struct intmap spaces, jits; /* by pid */
	size_t jit_bytes;
	struct python_calls python;
	struct modules modules;
	struct trace_frame frames[STACK_FRAMES_MAX];
};

struct sdt_error *unwinder_new(struct unwinder **unwinder)
{
	TRY_ALLOC(*unwinder = calloc(1, sizeof(**unwinder)));
	return NULL;
}

static void free_jit(struct jit *jit)
{
	if (!jit)
		return;
	jit_names_release(&jit->names);
	perf_map_close(&jit->map);
	free(jit);
}

static struct sdt_error *find_jit(struct unwinder *unwinder, int32_t pid, struct jit **jit)
{
	struct sdt_error *error;

	*jit = intmap_get(&unwinder->jits, (uint64_t)pid);
	if (*jit)
		return NULL;
	TRY_ALLOC(*jit = calloc(1, sizeof(**jit)));
	(*jit)->names.bytes = &unwinder->jit_bytes;
	perf_map_open(&(*jit)->map, pid);
	error = intmap_put(&unwinder->jits, (uint64_t)pid, *jit);
	if (error)
		free_jit(*jit);
	return error;
}

struct sdt_error *unwinder_name_code(struct unwinder *unwinder, int32_t pid, uint64_t start,
				     uint64_t size, struct word name)
{
	struct jit *jit;

	TRY(find_jit(unwinder, pid, &jit));
	return jit_names_add(&jit->names, start, size, name);
}

void unwinder_free(struct unwinder *unwinder)
{
	struct space *space;
	struct jit *jit;

	if (!unwinder)
		return;
	for (size_t position = 0; (space = intmap_next(&unwinder->spaces, &position));)
		space_drop(space, &unwinder->modules);
	intmap_release(&unwinder->spaces);
	for (size_t position = 0; (jit = intmap_next(&unwinder->jits, &position));)
		free_jit(jit);
	intmap_release(&unwinder->jits);
	python_calls_release(&unwinder->python);
	modules_release(&unwinder->modules);
	free(unwinder);
}

void unwinder_forget(struct unwinder *unwinder, int32_t pid)
{
	space_drop(intmap_remove(&unwinder->spaces, (uint64_t)pid), &unwinder->modules);
	free_jit(intmap_remove(&unwinder->jits, (uint64_t)pid));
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
	bool is_file = mapping_may_be_binary(mapping) ||
		       (strcmp(mapping->path, VDSO) == 0 && region.start > UINT32_MAX);
	struct jit *jit;

	/* The kernel's pages for uprobes hold no JIT's code, and have no frame pointer to follow.
	 */
	if (region.start >= region.end ||
	    strncmp(mapping->path, "[uprobes", strlen("[uprobes")) == 0 ||
	    strcmp(mapping->path, "[vsyscall]") == 0)
		return NULL;
	TRY(space_unshare(&space));
	TRY(assign(unwinder, pid, space));
	if (is_file)
		TRY(modules_take(&unwinder->modules, pid, mapping, &region.module));
	else /* its perf map must be found while the process lives */
		TRY(find_jit(unwinder, pid, &jit));
	TRY(space_map(space, &unwinder->modules, region));
	modules_trim(&unwinder->modules);
	return NULL;
}

struct sdt_error *unwinder_seed(struct unwinder *unwinder, int32_t pid)
{
	AUTO(mappings) mappings = { 0 };
	AUTO_PTR(sdt_error) error = proc_read_mappings(pid, &mappings);

	space_drop(intmap_remove(&unwinder->spaces, (uint64_t)pid), &unwinder->modules);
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
	bool has_read_map;
	const struct module *interpreter; /* Python frames stand in for its own; or NULL */
	uint32_t next_python;
	struct trace_stack *stack;
};

/* What is known of the code at the program counter. */
struct place {
	struct trace_frame frame;
	const struct region *region;	 /* or NULL */
	const struct frame_rules *rules; /* or NULL */
	bool is_jit;
};

/* Without a name, all code of one mapping counts as one function. */
static struct sdt_error *describe_jit(struct walk *walk, struct place *place)
{
	uint64_t pc = place->frame.address;
	const struct jit_function *function;
	struct jit *jit;

	TRY(find_jit(walk->unwinder, walk->pid, &jit));
	if (!walk->has_read_map)
		TRY(perf_map_update(&jit->map, &jit->names));
	walk->has_read_map = true;
	function = jit_names_find(&jit->names, pc - walk->after_call);
	place->is_jit = function || (place->region && !place->region->module);
	place->frame.function = function ? function->name : NULL;
	if (place->is_jit)
		place->frame.function_offset =
			pc - (function ? function->start : place->region->start);
	return NULL;
}

static struct sdt_error *describe(struct walk *walk, struct place *place)
{
	uint64_t pc = walk->state.values[walk->state.set->pc_number];
	const struct region *region = space_find(walk->space, pc - walk->after_call);
	const struct code_point *point = NULL;

	*place = (struct place){ { .address = pc }, .region = region };
	if (region && region->module) {
		const struct mapping mapping = { region->start, region->end, region->offset,
						 region->module->stamp.id,
						 .path = region->module->path };

		TRY(modules_find(&walk->unwinder->modules, region->module, walk->pid, &mapping,
				 walk->state.set, pc - walk->after_call, &point));
	}
	/* A loader first maps all of a file as code, and the kernel does not tell of the rest. */
	if (!point && region && region->module && region->module->image)
		place->region = NULL;
	if (!point)
		return describe_jit(walk, place);
	place->frame = (struct trace_frame){ point->address + walk->after_call, point->function,
					     .binary = region->module->path };
	if (point->function || point->function_offset)
		place->frame.function_offset = point->function_offset + walk->after_call;
	place->rules = point->rules;
	return NULL;
}

/* Moves to the caller, or returns why it cannot. */
static const char *step(struct walk *walk, const struct place *place)
{
	walk->after_call = !place->rules || !place->rules->is_signal;
	if (place->rules)
		return frame_step(&walk->state, place->rules);
	if (place->frame.binary)
		return "code without call frame information";
	if (place->is_jit)
		return frame_follow_pointer(&walk->state) ? NULL : CUT_NO_FILE;
	return place->region ? "code in a file that cannot be read" : CUT_NO_FILE;
}

/* False if the stack is full. */
static bool push(struct walk *walk, const struct trace_frame *frame)
{
	if (walk->stack->count == STACK_FRAMES_MAX) {
		walk->stack->cut = CUT_TOO_MANY;
		return false;
	}
	walk->unwinder->frames[walk->stack->count++] = *frame;
	return true;
}

/* Adds the Python frames that native ones below `address` run. False if the stack ends there. */
static bool push_python(struct walk *walk, uint64_t address)
{
	const struct python_calls *calls = &walk->unwinder->python;

	for (; walk->next_python < calls->count; walk->next_python++) {
		if (calls->items[walk->next_python].entry >= address)
			return true;
		if (!push(walk, &calls->items[walk->next_python].frame))
			return false;
	}
	if (!calls->is_whole)
		walk->stack->cut = "a Python frame that was not in memory, or had no room";
	return calls->is_whole;
}

static struct sdt_error *walk_frames(struct walk *walk)
{
	struct trace_stack *stack = walk->stack;
	struct place place;

	for (uint32_t steps = 0; steps < STEPS_MAX; steps++) {
		bool is_replaced, was_jit = steps && place.is_jit;

		TRY(describe(walk, &place));
		/* What is no code is no return address, whatever the rules said. */
		if (steps && !place.region && !place.is_jit) {
			stack->cut = was_jit ? CUT_NO_FILE : NO_CALLER;
			return NULL;
		}
		is_replaced = walk->interpreter && place.region &&
			      place.region->module == walk->interpreter;
		if ((!is_replaced && !push(walk, &place.frame)) ||
		    (place.rules && place.rules->is_outermost) ||
		    (stack->cut = step(walk, &place)) ||
		    (is_replaced &&
		     !push_python(walk, walk->state.values[walk->state.set->stack_number])))
			return NULL;
	}
	stack->cut = CUT_TOO_MANY;
	return NULL;
}

struct sdt_error *unwinder_walk(struct unwinder *unwinder, int32_t pid,
				const struct stack_sample *sample, struct trace_stack *stack)
{
	const struct register_set *set = sample->registers;
	struct walk walk = { unwinder, pid, intmap_get(&unwinder->spaces, (uint64_t)pid),
			     .state = { set, .bytes = sample->bytes, .size = sample->size },
			     .stack = stack };
	const struct region *python;

	modules_trim(&unwinder->modules);
	for (uint8_t i = 0; i < set->count; i++)
		frame_state_set(&walk.state, set->numbers[i], sample->values[i]);
	frame_state_set(&walk.state, set->pc_number, sample->site_address);
	walk.state.start = walk.state.values[set->stack_number] - sample->below;
	*stack = (struct trace_stack){ .frames = unwinder->frames };
	TRY(python_calls_read(&unwinder->python, sample->python, sample->python_size));
	python = unwinder->python.count ? space_find(walk.space, unwinder->python.code) : NULL;
	walk.interpreter = python ? python->module : NULL;
	TRY(walk_frames(&walk));
	/* These are callers too, also where the native frames that run them were not reached. */
	if (walk.interpreter || !unwinder->python.count)
		push_python(&walk, UINT64_MAX);
	return NULL;
}
