/*
 * The jump engine's reader of the shared memory. The input is the count of bytes that a lane claims
 * to hold, and then its contents. It goes into a lane of hits and into one of notes.
 */
#include <assert.h>

#include "base/units.h"
#include "engine/jump/lanes.h"
#include "engine/jump/tasks.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct operand constant = { .size = 8, .fetch.kind = FETCH_CONSTANT };
static const struct operand unavailable = { .size = 8, .fetch.reason = "a reason" };
static const int64_t no_offset;
static const struct access number = { &constant, .size = 4, .is_signed = true };
#define POINTER .at = { &constant, &no_offset, .depth = 1 }

static const struct {
	enum value_type type;
	struct reading reading;
} kinds[] = {
	{ TYPE_S32, { READ_NUMBER, .at = { &constant, .size = 4 } } },
	{ TYPE_U64, { READ_NUMBER, .at = { &unavailable, .size = 8 } } },
	{ TYPE_STR, { READ_TEXT, POINTER, .unit = 1 } },
	{ TYPE_STR16, { READ_TEXT, POINTER, .unit = 2 } },
	{ TYPE_ARRAY | TYPE_U32, { READ_RUN, POINTER, .unit = 4, .counter = &number } },
	{ TYPE_STR, { READ_TEXT, .at.operand = &constant, .unit = 1, .count = 8 } },
};

static struct wanted_argument *arguments;
static struct plans plans;
static struct wide_texts texts;

static void prepare(void)
{
	static struct binary binary = { .pointer_size = 8 };
	static struct site place;
	static struct wanted_site wanted = { &binary, &place, .argument_count = ARRAY_SIZE(kinds) };
	static struct jump_site plan;
	static struct armed_site site = { &wanted, .plan = &plan, .is_armed = true };
	struct sdt_error *error;

	wanted.arguments = arguments = calloc(ARRAY_SIZE(kinds), sizeof(*arguments));
	assert(arguments);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		arguments[i] = (struct wanted_argument){ .type = kinds[i].type,
							 .reading = kinds[i].reading };
	binary.arch = fetch_runs_arch(ARCH_AARCH64) ? ARCH_AARCH64 : ARCH_X86_64;
	plans_size_lanes(&plans, 4 * KIB, 64);
	error = fetch_plan_make(&site, 64, &(struct fetch_room){ .size = 2 * KIB }, &plans.arena,
				&plan.fetches);
	error = error ?: vec_push(&plans.sites, &site);
	error = error ?: plans_share(&plans, geteuid());
	assert(!error);
}

static void fill(enum lane_use use, const uint8_t *data, size_t size)
{
	const struct lane_set *set = &plans.lanes[use];
	char *start = (char *)plans.state + set->data;

	memcpy((char *)plans.state + set->heads, data, sizeof(uint64_t));
	memset(start, 0, set->size);
	memcpy(start, data + sizeof(uint64_t), MIN(size - sizeof(uint64_t), set->size));
}

static void check_value(const struct wanted_argument *argument, const struct value *value,
			const struct lane_record *record)
{
	const char *start = record->bytes;

	assert(value->state != VALUE_UNAVAILABLE || value->reason);
	if (value->state == VALUE_PRESENT && argument->reading.kind != READ_NUMBER &&
	    argument->type != TYPE_STR16)
		assert(value->bytes >= start && value->bytes + value->size <= start + record->size);
}

static void read_hits(void)
{
	struct value values[ARGS_MAX];
	uint64_t last_ns = 0;
	struct lanes lanes;

	error_free(lanes_init(&lanes, plans.state, LANES_OF_HITS, &plans.lanes[LANES_OF_HITS]));
	lanes_refill(&lanes);
	for (const struct lane_record *record; (record = lanes_next(&lanes, UINT64_MAX));) {
		struct armed_site *site = plans_decode(&plans, record, &texts, values);

		assert(record->time_ns >= last_ns);
		last_ns = record->time_ns;
		for (size_t i = 0; site && i < ARRAY_SIZE(kinds); i++)
			check_value(&arguments[i], &values[i], record);
	}
	lanes_release(&lanes);
}

static void read_notes(void)
{
	const struct launch launch = { .pid = getpid() };
	struct task_events *tasks;

	error_free(jump_tasks_open(&plans, &launch, &tasks));
	for (enum task_pass pass = 0; pass < PASS_COUNT; pass++) {
		for (const struct task_event *event;
		     (event = task_events_peek(tasks, pass, UINT64_MAX));) {
			assert(event->type == TASK_LOST || event->type == TASK_FORK ||
			       event->pid > 0);
			assert(event->type != TASK_MAP ||
			       strlen(event->mapping.path) < JUMP_PATH_MAX);
			assert((event->type != TASK_SEEN && event->type != TASK_EXEC) ||
			       strlen(event->comm) < COMM_SIZE);
			task_events_pop(tasks, pass);
		}
	}
	tasks->type->close(tasks);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < sizeof(uint64_t))
		return 0;
	if (!plans.state)
		prepare();
	fill(LANES_OF_HITS, data, size);
	fill(LANES_OF_NOTES, data, size);
	read_hits();
	read_notes();
	return 0;
}
