#include "engine/uprobes.h"

#include <errno.h>

#include "process/perf_tasks.h"

/* On x86-64. Older headers lack it. */
#define SYSCALL_UPROBE 336

struct sdt_error *uprobes_check(void)
{
	AUTO_PTR(tracefs) tracefs = NULL;

	return tracefs_open(&tracefs);
}

struct sdt_error *uprobes_watch(struct engine *engine, const struct task_options *options,
				struct task_sources *sources)
{
	AUTO_PTR(tracefs) tracefs = NULL;

	(void)engine;
	TRY(tracefs_open(&tracefs));
	TRY(global_ids_open(tracefs, &sources->global_ids));
	TRY(perf_tasks_open(tracefs, options, sources->global_ids, &sources->tasks));
	if (!sources->global_ids)
		exits_open(&sources->exits);
	return NULL;
}

/* The kernels that answer ENXIO speed up only a nop of 5 bytes, and overwrite the red zone then. */
static bool kernel_speeds_up_long_nops(void)
{
#ifdef __x86_64__
	return syscall(SYSCALL_UPROBE) < 0 && errno == EPROTO;
#else
	return false;
#endif
}

/*
 * libbpf's usdt.h puts a nop of 10 bytes after the site. Compilers pad with the same bytes, and a
 * branch around a site may land on its padding. So the nop must not look like padding, which ends
 * at a multiple of 16 or goes on with another nop. Nor is it used where sdt mends a semaphore.
 */
uint8_t uprobes_lead(const struct wanted_site *wanted)
{
	static const uint8_t nops[] = { 0x90, 0x66, 0x2e, 0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0 };
	const struct site *site = wanted->site;
	uint8_t code[sizeof(nops) + 2];
	const uint8_t *next = code + sizeof(nops);

	return wanted->binary->arch == ARCH_X86_64 && !site->shadow && !site->is_mapped_twice &&
	       pread(wanted->binary->fd, code, sizeof(code), (off_t)site->offset) == sizeof(code) &&
	       memcmp(code, nops, sizeof(nops)) == 0 && (site->address + sizeof(nops)) % 16 &&
	       next[0] != 0x90 && next[0] != 0x66 && memcmp(next, "\x0f\x1f", 2) != 0 &&
	       kernel_speeds_up_long_nops();
}
