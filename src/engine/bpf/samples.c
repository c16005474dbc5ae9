/*
 * Each CPU has one clock, and the program returns at once from a tick that finds a thread outside
 * the target. A clock for each thread would not do: it starts anew in every child, so a process
 * that lives for less than a period is never sampled, and it is reprogrammed at each switch.
 *
 * An isolated CPU is kept free of interrupts for someone's sake. It gets a clock only once a thread
 * of the target may run there.
 */
#include "engine/bpf/samples.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/units.h"
#include "engine/fetch_plan.h"
#include "process/perf_ring.h"

#define CODE_SEGMENT_OF_I386 0x23

static struct sdt_error *start_clock(struct samples *samples, const struct program *program,
				     uint32_t cpu)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = samples->period_ns,
					      .exclude_idle = 1 };
	AUTO_FD int clock = perf_open(&attributes, -1, (int)cpu);

	if (clock < 0) /* the CPU may be offline */
		return errno == ENODEV ? NULL : perf_error("start the clock of --on-cpu");
	if (ioctl(clock, PERF_EVENT_IOC_SET_BPF, program->sample_program) < 0)
		return error_system(errno, "cannot attach the BPF program to the CPU clock");
	TRY(vec_reserve(&samples->clocks, samples->clocks.count + 1));
	return vec_push(&samples->clocks, fd_take(&clock));
}

/* Adds the isolated CPUs to a set from CPU_ALLOC(cpu_count). */
static void add_isolated(uint32_t cpu_count, cpu_set_t *cpus)
{
	static const char *const paths[] = { "/sys/devices/system/cpu/isolated",
					     "/sys/devices/system/cpu/nohz_full",
					     "/sys/fs/cgroup/cpuset.cpus.isolated" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		AUTO(buf) list = { 0 };

		error_free(io_read_file(AT_FDCWD, paths[i], MIB, &list));
		for (uint32_t cpu = 0; cpu < cpu_count; cpu++)
			if (cpu_list_has(buf_text(&list), cpu))
				CPU_SET_S(cpu, CPU_ALLOC_SIZE(cpu_count), cpus);
	}
}

/* Without a notifier, the recording has not begun, and nothing was missed. */
static struct sdt_error *start_needed_clocks(struct samples *samples, const struct program *program,
					     const struct members *members,
					     const struct notifier *notifier)
{
	AUTO_FREE cpu_set_t *needed = CPU_ALLOC(program->cpu_count);

	TRY_ALLOC(needed);
	CPU_ZERO_S(CPU_ALLOC_SIZE(program->cpu_count), needed);
	TRY(members_add_cpus(members, program->cpu_count, needed));
	for (size_t i = samples->spared.count; i--;) {
		uint32_t cpu = samples->spared.items[i];

		if (!CPU_ISSET_S(cpu, CPU_ALLOC_SIZE(program->cpu_count), needed))
			continue;
		samples->spared.items[i] = samples->spared.items[--samples->spared.count];
		TRY(start_clock(samples, program, cpu));
		notify(notifier, NOTICE_WARNING,
		       "the target may now run on the isolated CPU %" PRIu32
		       "; up to a second of its samples there may be missing",
		       cpu);
	}
	return NULL;
}

struct sdt_error *samples_start(struct samples *samples, const struct program *program,
				const struct members *members, uint32_t hz)
{
	const size_t size = CPU_ALLOC_SIZE(program->cpu_count);
	AUTO_FREE cpu_set_t *isolated = NULL;

	if (!hz)
		return NULL;
	TRY_ALLOC(isolated = CPU_ALLOC(program->cpu_count));
	CPU_ZERO_S(size, isolated);
	if (members->shared->has_members)
		add_isolated(program->cpu_count, isolated);
	samples_stop(samples);
	samples->period_ns = NS_PER_S / hz;
	samples->started_ns = clock_ns(CLOCK_MONOTONIC);
	for (uint32_t cpu = 0; cpu < program->cpu_count; cpu++)
		TRY(CPU_ISSET_S(cpu, size, isolated) ? vec_push(&samples->spared, cpu)
						     : start_clock(samples, program, cpu));
	return samples->spared.count ? start_needed_clocks(samples, program, members, NULL) : NULL;
}

/* It looks more often at first, when a command such as taskset chooses its CPUs. */
struct sdt_error *samples_keep_up(struct samples *samples, const struct program *program,
				  const struct members *members, const struct notifier *notifier)
{
	uint64_t now_ns = samples->spared.count ? clock_ns(CLOCK_MONOTONIC) : 0;

	if (now_ns <= samples->next_look_ns)
		return NULL;
	samples->next_look_ns = now_ns + MIN(now_ns - samples->started_ns, NS_PER_S / 2);
	return start_needed_clocks(samples, program, members, notifier);
}

void samples_stop(struct samples *samples)
{
	vec_each(clock, &samples->clocks)
		close(*clock);
	vec_free(&samples->clocks);
	vec_free(&samples->spared);
}

void samples_decode(const struct samples *samples, const struct ring_record *record,
		    struct engine_item *item)
{
	*item = (struct engine_item){
		ITEM_SAMPLE, record->cpu, record->time_ns, .global_id = record->head->global_id,
		.sample = { NULL, samples->period_ns, record->head->kind == RECORD_KERNEL_SAMPLE }
	};
}

bool samples_next_loss(struct samples *samples, const struct program *program, uint64_t until_ns,
		       struct engine_item *item)
{
	uint64_t lost = 0, since_ns = samples->looked_ns;

	for (uint32_t cpu = 0; samples->period_ns && cpu < program->cpu_count; cpu++)
		lost += __atomic_load_n(&program->cpu_states[cpu].lost_samples, __ATOMIC_RELAXED);
	samples->looked_ns = until_ns;
	if (lost == samples->told_lost)
		return false;
	*item = (struct engine_item){ ITEM_LOSS, -1, since_ns,
				      .loss = { LOSS_SAMPLES, lost - samples->told_lost, until_ns,
						LOSS_BUFFER_FULL } };
	samples->told_lost = lost;
	return true;
}

struct sdt_error *samples_read_python(const struct program *program, const struct python *python)
{
	if (bpf_map_update_elem(program->tables[TABLE_PYTHON_PROCESSES], &python->process,
				&python->layout, BPF_ANY))
		return error_system(errno, "cannot tell the BPF program of a Python interpreter");
	return NULL;
}

static const struct register_set *registers_of(const struct stack_copy *copy)
{
	if (fetch_runs_arch(ARCH_AARCH64))
		return register_set_of(ARCH_AARCH64);
	return register_set_of((uint16_t)copy->registers[fetch_register("cs")] ==
					       CODE_SEGMENT_OF_I386
				       ? ARCH_I386
				       : ARCH_X86_64);
}

void record_decode_stack(const struct ring_record *record, uint8_t word,
			 struct stack_sample *sample)
{
	const uint8_t *start = (const uint8_t *)record->head;
	const struct stack_copy *copy =
		(const void *)(start +
			       (uint32_t)((const struct hit_record *)record->head)->words[word]);

	sample->registers = registers_of(copy);
	for (uint8_t i = 0; i < sample->registers->count; i++)
		sample->values[i] = copy->registers[fetch_register(sample->registers->names[i])];
	sample->site_address = copy->registers[fetch_register("ip")];
	sample->bytes = copy + 1;
	sample->size = copy->size;
	sample->below = copy->below;
	sample->python = (const uint8_t *)(copy + 1) + (copy->size + 7) / 8 * 8;
	sample->python_size = (size_t)(start + record->size - (const uint8_t *)sample->python);
}
