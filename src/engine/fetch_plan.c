#include "engine/fetch_plan.h"

_Static_assert(ARGS_MAX <= ARGUMENT_WORDS, "a record has a word for each argument");
_Static_assert(ACCESS_DEPTH_MAX < FETCH_STEPS_MAX, "an operand in memory takes a step too");
_Static_assert(TEXT_MAX + 2 * sizeof(uint32_t) <= COPY_MAX, "a text is read past its limit");

/* What a buffer can take beyond its limit, while its end is looked for. */
#define BUFFER_SPARE 8U
/* So fine that every argument keeps some bytes in the smallest ring. */
#define SHARE_STEP 16U

/* In the order of the kernel's struct pt_regs. */
#if defined(__aarch64__)
static const char *const register_names[] = {
	"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",	 "x7",	"x8",  "x9",	 "x10", "x11",
	"x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",	 "x22", "x23",
	"x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",	"ip",  "pstate",
};
#else
static const char *const register_names[] = {
	"r15", "r14", "r13", "r12", "bp",      "bx", "r11", "r10",   "r9", "r8", "ax",
	"cx",  "dx",  "si",  "di",  "orig_ax", "ip", "cs",  "flags", "sp", "ss",
};
#endif

const uint8_t fetch_register_count = ARRAY_SIZE(register_names);

bool fetch_runs_arch(enum arch arch)
{
#if defined(__aarch64__) && defined(__AARCH64EL__)
	return arch == ARCH_AARCH64;
#elif defined(__x86_64__)
	return arch == ARCH_X86_64 || arch == ARCH_I386;
#else
	(void)arch;
	return false;
#endif
}

uint8_t fetch_register(const char *name)
{
	for (uint8_t i = 0; name && i < ARRAY_SIZE(register_names); i++)
		if (strcmp(name, register_names[i]) == 0)
			return i;
	return NO_REGISTER;
}

struct bit_field bit_field_of_size(uint32_t size, bool is_signed)
{
	uint8_t spare = (uint8_t)(64 - 8 * size);

	return (struct bit_field){ spare, spare, is_signed };
}

struct bit_field bit_field_of_access(const struct access *access)
{
	if (!access->bit_size)
		return bit_field_of_size(access->size, access->is_signed);
	return (struct bit_field){ (uint8_t)(64 - access->bit_size - access->bit_offset),
				   (uint8_t)(64 - access->bit_size), access->is_signed };
}

static bool is_in_memory(const struct fetch *fetch)
{
	return fetch->kind == FETCH_MEMORY || fetch->kind == FETCH_INDEXED;
}

/* The first number is the operand's value, or its address if it is in memory. */
static void start_at(const struct wanted_site *wanted, const struct operand *operand,
		     struct fetch_entry *entry)
{
	const struct fetch *fetch = &operand->fetch;

	*entry = (struct fetch_entry){ .form = FETCH_FORM_NUMBER,
				       .base = NO_REGISTER,
				       .index = NO_REGISTER,
				       .mask = UINT64_MAX,
				       .has_short_pointers = wanted->binary->pointer_size == 4 };
	if (fetch->kind == FETCH_CONSTANT) {
		entry->constant = fetch->constant;
	} else if (fetch->kind == FETCH_REGISTER) {
		entry->base = fetch_register(fetch->base);
		entry->shift = fetch->shift;
	} else {
		entry->constant = (uint64_t)fetch->offset;
		entry->mask = entry->has_short_pointers ? UINT32_MAX : UINT64_MAX;
		if (fetch->anchor == ANCHOR_REGISTER)
			entry->base = fetch_register(fetch->base);
		if (fetch->anchor == ANCHOR_FILE) {
			entry->base = fetch_register("ip");
			entry->constant -= wanted->site->offset;
		}
	}
	if (fetch->kind == FETCH_INDEXED) {
		entry->index = fetch_register(fetch->index);
		entry->scale = fetch->scale;
		entry->index_bits = bit_field_of_size(fetch->index_size ?: 8, fetch->index_signed);
	}
}

/*
 * The steps end by reading `last_size` bytes, or for a size of 0 at their address. Gives why the
 * program cannot get there, or NULL.
 */
static const char *plan_access(const struct wanted_site *wanted, const struct access *access,
			       uint32_t last_size, struct fetch_entry *entry)
{
	const struct operand *operand = access->operand;

	if (operand->fetch.kind == FETCH_UNAVAILABLE)
		return operand->fetch.reason;
	if (!fetch_runs_arch(wanted->binary->arch))
		return "the binary is for another architecture";
	if ((last_size && !size_is_scalar(last_size)) ||
	    (access->depth && !size_is_scalar(operand->size)))
		return "the operand is not of 1, 2, 4 or 8 bytes";
	if (access->depth && operand->size < 4)
		return "the operand is too small for an address";
	start_at(wanted, operand, entry);
	if (is_in_memory(&operand->fetch))
		entry->steps[entry->step_count++].size = (uint8_t)operand->size;
	else if (access->depth)
		entry->mask = bits_extend(UINT64_MAX, (uint8_t)operand->size, false);
	for (uint8_t i = 0; i < access->depth; i++) {
		if (access->offsets[i] < INT32_MIN || access->offsets[i] > INT32_MAX)
			return "an offset on the way to it is over 2 GiB";
		entry->steps[entry->step_count++] =
			(struct fetch_step){ (int32_t)access->offsets[i],
					     wanted->binary->pointer_size, FAILURE_NULL_ON_WAY };
	}
	if (entry->step_count)
		entry->steps[entry->step_count - 1].size = (uint8_t)last_size;
	return NULL;
}

static const char *plan_number(const struct wanted_site *wanted, const struct access *access,
			       uint32_t size, struct fetch_entry *entry)
{
	return size ? plan_access(wanted, access, size, entry)
		    : "the operand is not of 1, 2, 4 or 8 bytes";
}

static const char *plan_buffer(const struct wanted_site *wanted, const struct reading *reading,
			       struct fetch_plan *plan, struct fetch_entry *entry)
{
	const char *reason = plan_access(wanted, &reading->at, 0, entry);
	const struct access *counter = reading->counter;

	if (reason)
		return reason;
	if (reading->is_nullable && reading->at.depth)
		entry->steps[entry->step_count - 1].if_zero = FAILURE_NULL;
	entry->form = reading->kind == READ_TEXT ? FETCH_FORM_TEXT : FETCH_FORM_RUN;
	if (!counter)
		return NULL;
	entry->form = FETCH_FORM_COUNTED_RUN;
	entry->counter = plan->entry_count++;
	entry->counter_bits = bit_field_of_access(counter);
	return plan_number(wanted, counter, counter->size, &plan->entries[entry->counter])
		       ? "its length cannot be fetched"
		       : NULL;
}

static const char *plan_argument(const struct wanted_site *wanted, const struct reading *reading,
				 struct fetch_plan *plan, struct fetch_entry *entry)
{
	const struct access *at = &reading->at;

	if (reading->kind == READ_NUMBER)
		return plan_number(wanted, at, at->size, entry);
	if (!at->depth && !is_in_memory(&at->operand->fetch)) /* the bytes of a register */
		return plan_number(wanted, at, at->operand->size, entry);
	return plan_buffer(wanted, reading, plan, entry);
}

static bool is_buffer(const struct fetch_entry *entry)
{
	return entry->form >= FETCH_FORM_RUN;
}

static void set_limit(const struct reading *reading, uint32_t limit, struct fetch_entry *entry)
{
	uint64_t declared = (uint64_t)reading->count * reading->unit;

	entry->unit = reading->unit;
	entry->limit = limit / reading->unit * reading->unit;
	entry->size = entry->limit + reading->unit;
	if (reading->kind == READ_RUN || reading->count)
		entry->size = (uint32_t)MIN(declared, entry->size);
}

/* A step that reads nothing and adds nothing only tests for NULL, which the short cut refuses. */
static bool is_direct(const struct fetch_entry *entry)
{
	if (entry->shift || entry->scale || entry->mask != UINT64_MAX)
		return false;
	if (entry->form == FETCH_FORM_NUMBER)
		return !entry->step_count;
	return entry->form == FETCH_FORM_TEXT && entry->unit == 1 && entry->step_count == 1 &&
	       !entry->steps[0].offset && !entry->has_short_pointers;
}

static uint32_t buffer_bytes(const struct fetch_plan *plan, uint8_t argument_count, uint32_t share)
{
	uint32_t total = 0;

	for (uint8_t i = 0; i < argument_count; i++)
		if (is_buffer(&plan->entries[i]))
			total += MIN(plan->entries[i].limit, share) + BUFFER_SPARE;
	return total;
}

/*
 * A record must fit its room. If not, its longest buffers are cut
 * alike. That is told beforehand only of those that fall short of `promised`.
 */
static struct sdt_error *fit_buffers(struct armed_site *site, uint32_t promised,
				     const struct fetch_room *room, struct arena *arena,
				     struct fetch_plan *plan)
{
	const struct wanted_site *wanted = site->wanted;
	uint32_t share = TEXT_MAX;

	while (buffer_bytes(plan, wanted->argument_count, share) > room->size - plan->record_size)
		share -= SHARE_STEP;
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct reading *reading = &wanted->arguments[i].reading;

		if (!is_buffer(&plan->entries[i]) || plan->entries[i].limit <= share)
			continue;
		set_limit(reading, share, &plan->entries[i]);
		if (share < reading_limit(reading, promised))
			TRY_ALLOC(site->gaps[i].caveat =
					  arena_printf(arena, "is cut at %u bytes, because %s",
						       share, room->cause));
	}
	plan->record_size += buffer_bytes(plan, wanted->argument_count, share);
	return NULL;
}

static void plan_stack(struct armed_site *site, uint32_t stack_size, struct fetch_plan *plan)
{
	enum arch arch = site->wanted->binary->arch;

	plan->has_stack = fetch_runs_arch(arch);
	if (!plan->has_stack) {
		site->no_stack = "sdt cannot unwind this architecture";
		return;
	}
	plan->record_size += stack_copy_size(stack_size);
}

struct sdt_error *fetch_plan_make(struct armed_site *site, uint32_t max_string,
				  const struct fetch_room *room, struct arena *arena,
				  struct fetch_plan *plan)
{
	const struct wanted_site *wanted = site->wanted;

	*plan = (struct fetch_plan){
		.entries =
			arena_alloc(arena, 2U * wanted->argument_count + 1, sizeof(*plan->entries)),
		.entry_count = wanted->argument_count,
		.record_size = sizeof(struct hit_record),
	};
	TRY_ALLOC(plan->entries);
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct reading *reading = &wanted->arguments[i].reading;
		struct fetch_entry *entry = &plan->entries[i];

		site->gaps[i].unavailable = plan_argument(wanted, reading, plan, entry);
		if (site->gaps[i].unavailable)
			entry->form = FETCH_FORM_UNAVAILABLE;
		else if (reading->kind != READ_NUMBER)
			set_limit(reading,
				  reading_limit(reading, max_string ?: DEFAULT_MAX_STRING_LONG),
				  entry);
		entry->is_direct = is_direct(entry);
	}
	if (room->stack_size && !site->is_implied)
		plan_stack(site, room->stack_size, plan);
	TRY(fit_buffers(site, max_string ?: DEFAULT_MAX_STRING, room, arena, plan));
	return NULL;
}

static struct value failed_value(enum fetch_failure failure, const char *unavailable)
{
	static const char *const reasons[] = {
		[FAILURE_NULL_ON_WAY] = REASON_NULL_POINTER,
		[FAILURE_UNREADABLE] = REASON_UNREADABLE,
		[FAILURE_NO_ADDRESS] = "the argument is not an address",
		[FAILURE_NEGATIVE_SIZE] = "its length is negative",
	};

	if (failure == FAILURE_NULL)
		return (struct value){ .state = VALUE_NULL };
	return (struct value){ .state = VALUE_UNAVAILABLE,
			       .reason = failure < ARRAY_SIZE(reasons) ? reasons[failure]
								       : unavailable };
}

static void decode_buffer(const struct fetch_entry *entry, const struct wanted_argument *argument,
			  const struct hit_record *record, const __u64 *word,
			  struct wide_texts *texts, struct value *value)
{
	const struct reading *reading = &argument->reading;
	const char *bytes = (const char *)record + (uint32_t)*word;
	uint32_t size = (uint32_t)(*word >> 32);

	if (!is_buffer(entry)) {
		bytes = (const char *)word;
		size = MIN(entry->size, reading->at.operand->size);
		if (reading->kind == READ_TEXT)
			size = reading_text_size(reading, bytes, size);
	}
	value_from_buffer(reading, argument->type, bytes, size, entry->limit, texts, value);
}

bool fetch_plan_is_sound(const struct fetch_plan *plan, const struct armed_site *site,
			 const struct hit_record *record, uint32_t size)
{
	const uint8_t count = site->wanted->argument_count;

	if (size < offsetof(struct hit_record, words) + count * sizeof(*record->words))
		return false;
	for (uint8_t i = 0; i < count; i++) {
		const struct fetch_entry *entry = &plan->entries[i];
		const uint64_t word = record->words[i];
		const bool has_failed = record->head.failed >> i & 1;

		if (entry->form == FETCH_FORM_UNAVAILABLE) {
			if (!has_failed || word != FAILURE_UNAVAILABLE)
				return false;
		} else if (has_failed ? word == FAILURE_NONE || word >= FAILURE_UNAVAILABLE
				      : is_buffer(entry) &&
						((word >> 32) % entry->unit ||
						 (uint32_t)word + MIN(word >> 32, entry->limit) >
							 size)) {
			return false;
		}
	}
	return true;
}

void fetch_plan_decode(const struct fetch_plan *plan, const struct armed_site *site,
		       const struct hit_record *record, struct wide_texts *texts,
		       struct value *values)
{
	const struct wanted_site *wanted = site->wanted;

	texts->used = 0;
	for (uint8_t i = 0; i < wanted->argument_count; i++) {
		const struct wanted_argument *argument = &wanted->arguments[i];

		if (unlikely(record->head.failed >> i & 1))
			values[i] = failed_value((enum fetch_failure)record->words[i],
						 site->gaps[i].unavailable);
		else if (argument->reading.kind == READ_NUMBER)
			value_from_number(&argument->reading.at, argument->type, record->words[i],
					  &values[i]);
		else
			decode_buffer(&plan->entries[i], argument, record, &record->words[i], texts,
				      &values[i]);
	}
}
