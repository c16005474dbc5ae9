#include <alloca.h>
#include <dirent.h>
#include <execinfo.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "stack/module.h"
#include "stack/unwinder.h"
#include "tests/unit/unit.h"

#define KEEP __attribute__((noinline))
#define OTHER_PID 5000000

static struct stack_sample sample;
static char bytes[1 << 16];
static int backtrace_depth;
static volatile int calls;

static uint64_t register_value(const mcontext_t *context, unsigned int number)
{
#ifdef __x86_64__
	static const int slots[] = {
		[3] = REG_RBX,	[6] = REG_RBP,	[7] = REG_RSP,	[10] = REG_R10, [12] = REG_R12,
		[13] = REG_R13, [14] = REG_R14, [15] = REG_R15, [16] = REG_RIP,
	};

	sample.registers = register_set_of(ARCH_X86_64);
	return (uint64_t)context->gregs[slots[number]];
#else
	sample.registers = register_set_of(ARCH_AARCH64);
	return number == 32 ? context->pc : number == 31 ? context->sp : context->regs[number];
#endif
}

/* What a hit's record would hold here. */
KEEP static void take_sample(void)
{
	AUTO_FD int memory = open("/proc/self/mem", O_RDONLY);
	static void *addresses[1024];
	static ucontext_t context;
	const struct register_set *set;

	backtrace_depth = backtrace(addresses, ARRAY_SIZE(addresses));
	getcontext(&context);
	register_value(&context.uc_mcontext, 3);
	set = sample.registers;
	for (int i = 0; i < set->count; i++)
		sample.values[i] = register_value(&context.uc_mcontext, set->numbers[i]);
	sample.site_address = register_value(&context.uc_mcontext, set->pc_number);
	sample.bytes = bytes;
	sample.size = sizeof(bytes);
	require(pread(memory, bytes, sizeof(bytes),
		      (off_t)register_value(&context.uc_mcontext, set->stack_number)) > 0);
}

KEEP static void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		take_sample();
	calls++;
}

/* Its frame can be found only through a register that its callees leave alone, or save. */
KEEP static void with_dynamic_frame(void)
{
	char aligned[64] __attribute__((aligned(64))), *room = alloca(16 + calls % 16);

	__asm__ volatile("" : : "r"(aligned), "r"(room) : "memory");
	recurse(1);
	calls++;
}

static struct unwinder *seeded(void)
{
	struct unwinder *unwinder;

	assert_ok(unwinder_new(&unwinder));
	assert_ok(unwinder_seed(unwinder, getpid()));
	return unwinder;
}

static struct trace_stack walk(struct unwinder *unwinder, int32_t pid)
{
	struct trace_stack stack;

	assert_ok(unwinder_walk(unwinder, pid, &sample, &stack));
	return stack;
}

static void assert_names(struct trace_stack stack, const char *expected)
{
	AUTO(buf) names = { 0 };

	for (uint32_t i = 0; i < stack.count; i++)
		buf_printf(&names, "%s ", stack.frames[i].function ?: "?");
	if (!strstr(buf_text(&names), expected))
		fail_msg("'%s' is not in '%s' (%s)", expected, buf_text(&names),
			 stack.cut ?: "whole");
}

static void assert_cut(struct trace_stack stack, const char *reason)
{
	require(stack.cut && strstr(stack.cut, reason));
}

TEST(a_stack_is_whole_and_named)
{
	struct unwinder *unwinder = seeded();
	struct trace_stack stack;

	with_dynamic_frame();
	stack = walk(unwinder, getpid());
	assert_names(stack,
		     "take_sample recurse recurse with_dynamic_frame a_stack_is_whole_and_named ");
	assert_names(stack, " _start ");
	assert_null(stack.cut);
	/* A sanitizer adds a frame of its own to backtrace(). */
	assert_in_range(backtrace_depth, stack.count, stack.count + 1);
	unwinder_free(unwinder);
}

TEST(fewer_bytes_give_a_prefix_that_is_marked)
{
	struct unwinder *unwinder = seeded();
	uint64_t addresses[STACK_FRAMES_MAX] = { 0 };
	struct trace_stack whole, part;

	with_dynamic_frame();
	whole = walk(unwinder, getpid());
	for (uint32_t i = 0; i < whole.count; i++)
		addresses[i] = whole.frames[i].address;
	for (sample.size = 0; (part = walk(unwinder, getpid())).count < whole.count;
	     sample.size++) {
		assert_cut(part, "deeper than");
		for (uint32_t i = 0; i < part.count; i++)
			assert_int_equal(part.frames[i].address, addresses[i]);
	}
	recurse(STACK_FRAMES_MAX);
	assert_cut(walk(unwinder, getpid()), "more frames");
	unwinder_free(unwinder);
}

#ifdef __x86_64__
static void handler(int number)
{
	recurse(number - SIGUSR1);
	calls++;
}
#endif

/* On aarch64 a handler returns through the vDSO, which is no file. */
TEST(a_signal_handler_leads_to_the_interrupted_code)
{
#ifdef __x86_64__
	struct unwinder *unwinder = seeded();

	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handler }, NULL);
	raise(SIGUSR1);
	assert_names(walk(unwinder, getpid()), " a_signal_handler_leads_to_the_interrupted_code ");
	assert_null(walk(unwinder, getpid()).cut);
	unwinder_free(unwinder);
#else
	skip();
#endif
}

TEST(a_fork_keeps_its_own_mappings)
{
	struct unwinder *unwinder = seeded();
	struct mapping jit = { .path = "", .executable = true };

	recurse(0);
	assert_ok(unwinder_fork(unwinder, getpid(), OTHER_PID));
	jit.start = sample.site_address;
	jit.end = jit.start + 1;
	assert_ok(unwinder_map(unwinder, getpid(), &jit));
	assert_cut(walk(unwinder, getpid()), "no known file");
	assert_null(walk(unwinder, getpid()).frames[0].binary);
	/* What is left on both sides of the new mapping still has its place in the file. */
	sample.site_address++;
	assert_names(walk(unwinder, getpid()),
		     "take_sample recurse a_fork_keeps_its_own_mappings ");
	sample.site_address--;
	unwinder_forget(unwinder, getpid());
	assert_null(walk(unwinder, OTHER_PID).cut);
	unwinder_forget(unwinder, OTHER_PID);
	assert_cut(walk(unwinder, OTHER_PID), "no known file");
	unwinder_free(unwinder);
}

TEST(garbage_on_the_stack_is_survived)
{
	struct unwinder *unwinder = seeded();
	uint64_t seed = 3, code, cut = 0;

	recurse(0);
	code = sample.site_address;
	for (int round = 0; round < 2000; round++) {
		for (size_t at = 0; at < 2048; at += 8)
			memcpy(bytes + at, &(uint64_t){ code + draw(&seed, 1 << 16) - (1 << 15) },
			       8);
		sample.values[draw(&seed, sample.registers->preserved_count)] = draw(&seed, 0);
		sample.size = 2048;
		cut += walk(unwinder, getpid()).cut != NULL;
	}
	assert_true(cut > 1000);
	unwinder_free(unwinder);
}

static int open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	require(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void map_path(struct unwinder *unwinder, int32_t pid, const char *path, uint64_t start)
{
	struct stat status;

	require(stat(path, &status) == 0);
	assert_ok(unwinder_map(unwinder, pid,
			       &(struct mapping){ start, start + (uint64_t)status.st_size, 0,
						  file_id_of(&status), false, true, path }));
}

TEST(memory_and_descriptors_stay_bounded)
{
	int before = open_descriptors();
	struct unwinder *unwinder = seeded();
	char path[64];
	size_t early = 0;

	recurse(0);
	for (int child = 0; child < 20000; child++) {
		assert_ok(unwinder_fork(unwinder, getpid(), OTHER_PID + child));
		if (child % 10 == 0) {
			AUTO_FD int plugin = memfd_create("plugin", 0);

			require(ftruncate(plugin, 4096) == 0);
			snprintf(path, sizeof(path), "/proc/self/fd/%d", plugin);
			map_path(unwinder, OTHER_PID + child, path, 4096);
		}
		assert_null(walk(unwinder, OTHER_PID + child).cut);
		unwinder_forget(unwinder, OTHER_PID + child);
		if (child == 2000)
			early = mallinfo2().uordblks;
	}
	assert_true(mallinfo2().uordblks <= early + early / 50);
	assert_in_range(open_descriptors() - before, OPEN_MODULES_MAX, OPEN_MODULES_MAX + 16);
	unwinder_free(unwinder);
	assert_int_equal(open_descriptors(), before);
}

TEST(aarch64_is_unwound_on_any_host_after_its_file_is_deleted)
{
	const uint64_t base = 0x7f0000000000, text = base + 0x10000, top = 0x7ffff0000000;
	uint64_t memory[8] = { [3] = (text + 28) | UINT64_C(0x2a) << 48 };
	char path[] = "/tmp/sdt-frames-XXXXXX", command[256];
	struct unwinder *unwinder;
	struct trace_stack stack;

	close(mkstemp(path));
	snprintf(command, sizeof(command),
		 "clang --target=aarch64-linux-gnu -nostdlib -static -fuse-ld=lld "
		 "-Wl,-estart,--image-base=0,-Ttext=0x10000 tests/fixtures/frames_aarch64.S -o %s",
		 path);
	assert_int_equal(system(command), 0);
	assert_ok(unwinder_new(&unwinder));
	map_path(unwinder, OTHER_PID, path, base);
	unlink(path);
	/* The last three registers are x29, x30 and sp. */
	sample = (struct stack_sample){ register_set_of(ARCH_AARCH64),
					{ [10] = top + 16, text + 24, top },
					text,
					memory,
					.size = sizeof(memory) };
	stack = walk(unwinder, OTHER_PID);
	assert_names(stack, "leaf outer start ");
	assert_null(stack.cut);
	assert_int_equal(stack.frames[1].address, 0x10000 + 24);
	assert_int_equal(stack.frames[1].function_offset, 16);
	unwinder_free(unwinder);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_is_whole_and_named),
		cmocka_unit_test(fewer_bytes_give_a_prefix_that_is_marked),
		cmocka_unit_test(a_signal_handler_leads_to_the_interrupted_code),
		cmocka_unit_test(a_fork_keeps_its_own_mappings),
		cmocka_unit_test(garbage_on_the_stack_is_survived),
		cmocka_unit_test(memory_and_descriptors_stay_bounded),
		cmocka_unit_test(aarch64_is_unwound_on_any_host_after_its_file_is_deleted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
