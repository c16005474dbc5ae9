#include "engine/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "base/embed.h"
#include "base/proc.h"
#include "base/units.h"
#include "process/global_ids.h"

/* One block holds a hit with a text of the default limit. */
#define BLOCK_SIZE_MIN (17 * KIB)
/* The rings are mapped, so they count as sdt's resident memory. */
#define RINGS_TOTAL (16 * MIB)
#define RINGS_TOTAL_WITH_STACKS (64 * MIB)
/* The verifier wants every offset to be under twice this. */
#define RING_SIZE_MAX (256 * MIB)

EMBED(hits_object, "hits.bpf.o");

/* The last is only for a cgroup. */
static const char *const follower_names[FOLLOWER_COUNT] = { "follow_fork", "follow_exec",
							    "follow_move" };

static struct bpf_map *map_named(const struct program *program, const char *name)
{
	return bpf_object__find_map_by_name(program->object, name);
}

static struct bpf_program *program_named(const struct program *program, const char *name)
{
	return bpf_object__find_program_by_name(program->object, name);
}

static struct sdt_error *explain_refusal(int errnum)
{
	struct sdt_error *error = error_system(errnum, "the kernel refuses sdt's BPF program");

	if (errnum == EPERM)
		return error_hint(error, "it needs the bpf system call, and CAP_BPF with "
					 "CAP_PERFMON or else CAP_SYS_ADMIN");
	return error_hint(error, "it needs Linux 6.1 or later, built with CONFIG_BPF_EVENTS and "
				 "CONFIG_DEBUG_INFO_BTF, and /sys/kernel/btf");
}

static uint64_t power_of_two_from(uint64_t least)
{
	return UINT64_C(1) << (64 - __builtin_clzll(least - 1));
}

static struct sdt_error *blame_rings(const struct program *program, uint64_t size,
				     struct sdt_error *error)
{
	return error_hint(error_context(error, "cannot make %" PRIu32 " buffers of %s",
					program->cpu_count, format_size(size).text),
			  "give a smaller --buffer-size");
}

/* A ring holds at least two hits of `hit_size` bytes. */
static struct sdt_error *size_rings(struct program *program, uint64_t wanted, uint64_t hit_size)
{
	struct program_constants *constants = &program->constants;
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	uint64_t total =
		MIN(constants->stack_size ? RINGS_TOTAL_WITH_STACKS : RINGS_TOTAL, memory / 32);

	if (!wanted)
		wanted = MAX(power_of_two_from(total / MAX(program->cpu_count, 2U) + 1) / 2, MIB);
	constants->ring_size = MIN(power_of_two_from(MAX(wanted, 2 * hit_size)), RING_SIZE_MAX);
	if (MAX(wanted, constants->ring_size) > memory / 4 / program->cpu_count)
		return blame_rings(
			program, MAX(wanted, constants->ring_size),
			error_new(ERROR_LIMIT, "they would take over a quarter of the memory"));
	program->ring_stride =
		constants->ring_size + (uint64_t)HIT_BLOCKS_MAX * constants->block_size;
	return NULL;
}

/* Gives false and sets errno if it fails. */
static bool size_maps(struct program *program)
{
	const struct program_constants *constants = &program->constants;
	struct bpf_map *rings = map_named(program, "rings");
	struct bpf_map *scratch = map_named(program, "scratch_memory");
	/* The verifier adds the highest offset of a hit to the most that any hit can take. */
	uint32_t scratch_size = (SCRATCH_BLOCKS + HIT_BLOCKS_MAX + 1) * constants->block_size;

	return !bpf_map__set_initial_value(map_named(program, ".rodata"), constants,
					   sizeof(*constants)) &&
	       !bpf_map__set_max_entries(rings, program->cpu_count) &&
	       !bpf_map__set_value_size(rings, (uint32_t)program->ring_stride) &&
	       !bpf_map__set_max_entries(map_named(program, "doorbell"), (uint32_t)getpagesize()) &&
	       !bpf_map__set_max_entries(map_named(program, "cpu_states"), program->cpu_count) &&
	       !bpf_map__set_max_entries(scratch, program->cpu_count) &&
	       !bpf_map__set_value_size(scratch, scratch_size);
}

const char *const wait_programs[WAIT_PROGRAM_COUNT] = {
	"follow_softirq_end", "follow_softirq", "follow_timer_end", "follow_timer",
	"follow_packet",      "follow_waking",	"follow_switch",
};

static bool include_waits(const struct program *program)
{
	for (size_t i = 0; i < WAIT_PROGRAM_COUNT; i++)
		if (bpf_program__set_autoload(program_named(program, wait_programs[i]), true))
			return false;
	return !bpf_map__set_max_entries(map_named(program, "thread_states"), WATCHED_THREADS_MAX);
}

static bool include_stacks(const struct program *program)
{
	return !bpf_map__set_max_entries(map_named(program, "python_processes"),
					 PYTHON_PROCESSES_MAX) &&
	       !bpf_program__set_autoload(program_named(program, "record_sample"),
					  program->constants.sample_stack_size);
}

/* Inside the kernel, a device's number has 20 bits for its minor. */
static void note_pid_namespace(struct program_constants *constants)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return;
	constants->pid_namespace_device =
		(uint64_t)major(status.st_dev) << 20 | minor(status.st_dev);
	constants->pid_namespace_inode = status.st_ino;
}

/* All pages at once, or the recorder would seem to grow until it has been round each ring. */
static void *map_memory(const struct program *program, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
			    bpf_map__fd(map_named(program, name)), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static struct sdt_error *load_object(struct program *program)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = "sdt");

	program->object = bpf_object__open_mem(
		hits_object, (uintptr_t)hits_object_end - (uintptr_t)hits_object, &options);
	if (!program->object || !size_maps(program) ||
	    ((program->constants.stack_size || program->constants.sample_stack_size) &&
	     !include_stacks(program)) ||
	    (program->constants.has_waits && !include_waits(program)))
		return error_system(errno, "libbpf cannot open sdt's BPF program");
	if (bpf_object__load(program->object) == 0)
		return NULL;
	return errno == ENOMEM ? blame_rings(program, program->constants.ring_size,
					     error_system(errno, "bpf"))
			       : explain_refusal(errno);
}

struct sdt_error *program_load(struct program *program, const struct program_options *options)
{
	static const char *const table_names[TABLE_COUNT] = {
		[TABLE_SITE_NUMBERS] = "site_numbers",
		[TABLE_SITES] = "sites",
		[TABLE_FETCHES] = "fetches",
		[TABLE_TESTS] = "tests",
		[TABLE_PATTERNS] = "patterns",
		[TABLE_DOORBELL] = "doorbell",
		[TABLE_THREAD_STATES] = "thread_states",
		[TABLE_PYTHON_PROCESSES] = "python_processes",
	};
	/* A hit with the longest stack and two of the longest texts. It takes about four blocks. */
	uint32_t hit_size = options->stack_size + 2 * options->max_string + KIB;
	uint32_t block_size = hit_size / 4 / KIB * KIB + KIB;
	struct utsname system;

	if (!fetch_runs_arch(ARCH_X86_64) && !fetch_runs_arch(ARCH_AARCH64))
		return error_new(ERROR_FAILED, "the BPF engine runs only on x86-64 and arm64");
	*program = (struct program){
		.cpu_count = cpu_number_limit(),
		.constants = { .register_count = fetch_register_count,
			       .pc_register = fetch_register("ip"),
			       .sp_register = fetch_register("sp"),
			       .block_size = MAX(block_size, (uint32_t)BLOCK_SIZE_MIN),
			       .stack_size = options->stack_size,
			       .sample_stack_size = options->sample_stack_size,
			       .has_waits = options->has_waits,
			       .is_realtime = uname(&system) == 0 &&
					      strstr(system.version, "PREEMPT_RT") },
	};
	note_pid_namespace(&program->constants);
	TRY(size_rings(program, options->ring_size,
		       MAX(hit_size, options->sample_stack_size) +
			       (options->stack_size || options->sample_stack_size
					? stack_copy_size(0)
					: 0)));
	/* SDT_BPF_LOG=1 leaves libbpf free to print why the verifier refuses. */
	if (!secure_getenv("SDT_BPF_LOG"))
		libbpf_set_print(NULL);
	TRY(load_object(program));
	program->hit_program = bpf_program__fd(program_named(program, "record_hit"));
	program->sample_program = bpf_program__fd(program_named(program, "record_sample"));
	for (enum program_table table = 0; table < TABLE_COUNT; table++)
		program->tables[table] = bpf_map__fd(map_named(program, table_names[table]));
	program->shared = map_memory(program, "shared_state", sizeof(*program->shared));
	program->cpu_states =
		map_memory(program, "cpu_states", program->cpu_count * sizeof(struct cpu_state));
	program->rings = map_memory(program, "rings", program->cpu_count * program->ring_stride);
	return program->shared && program->cpu_states && program->rings
		       ? NULL
		       : error_system(errno, "cannot map the BPF program's memory");
}

void program_release(struct program *program)
{
	for (size_t i = 0; i < FOLLOWER_COUNT; i++)
		bpf_link__destroy(program->followers[i]);
	if (program->shared)
		munmap(program->shared, sizeof(*program->shared));
	if (program->cpu_states)
		munmap(program->cpu_states, program->cpu_count * sizeof(struct cpu_state));
	if (program->rings)
		munmap(program->rings, program->cpu_count * program->ring_stride);
	bpf_object__close(program->object);
	*program = (struct program){ 0 };
}

struct bpf_link *program_attach(const struct program *program, const char *name)
{
	return bpf_program__attach(program_named(program, name));
}

struct sdt_error *program_follow_members(struct program *program, bool has_cgroup)
{
	program->shared->has_members = true;
	program->shared->has_cgroup = has_cgroup;
	for (int i = 0; i < FOLLOWER_COUNT - !has_cgroup; i++)
		if (!(program->followers[i] = program_attach(program, follower_names[i])))
			return error_system(errno, "cannot follow the target's processes with BPF");
	return NULL;
}

uint64_t program_skipped_runs(const struct program *program, const char *name)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(program_named(program, name)), &info, &size);
	return info.recursion_misses;
}

uint64_t program_unfollowed(const struct program *program)
{
	uint64_t count = 0;

	for (size_t i = 0; i < FOLLOWER_COUNT && program->followers[i]; i++)
		count += program_skipped_runs(program, follower_names[i]);
	return count;
}

struct sdt_error *program_store(const struct program *program, enum program_table table,
				uint32_t key, const void *value)
{
	return bpf_map_update_elem(program->tables[table], &key, value, BPF_ANY)
		       ? error_system(errno, "cannot fill a table of the BPF program")
		       : NULL;
}
