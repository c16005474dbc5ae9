#include "process/loader_steps.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/proc.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

struct range {
	uint64_t start, end;
};

static bool where_stopped(int32_t pid, uint64_t *address)
{
	struct __ptrace_syscall_info info = { 0 };
	bool known = ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(info), &info) > 0;

	*address = info.instruction_pointer;
	return known;
}

/* After an exec the first instruction is the loader's, if the program has one. */
static struct range find_loader(int32_t pid)
{
	AUTO(mappings) mappings = { 0 };
	struct range loader = { 0 };
	uint64_t address;
	bool several = false;

	error_free(proc_read_mappings(pid, &mappings));
	if (!where_stopped(pid, &address))
		return loader;
	vec_each(mapping, &mappings) {
		if (address >= mapping->start && address < mapping->end)
			loader = (struct range){ mapping->start, mapping->end };
		else if (mapping->executable && mapping->file.inode)
			several = true;
	}
	return several ? loader : (struct range){ 0 };
}

static bool is_in(int32_t pid, struct range range)
{
	uint64_t address;

	return where_stopped(pid, &address) && address >= range.start && address < range.end;
}

/* False if the command has ended instead. */
static bool wait_for_stop(struct launch *launch, int *status)
{
	while (waitpid(launch->pid, status, 0) < 0)
		if (errno != EINTR)
			return false;
	launch->ended = !WIFSTOPPED(*status);
	launch->status = *status;
	return !launch->ended;
}

void loader_steps_run(struct launch *launch, loader_step *step, void *context)
{
	const long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
	bool attached = ptrace(PTRACE_SEIZE, launch->pid, NULL, options) == 0;
	struct range loader = { 0 };

	launch_go(launch);
	for (int status; attached && wait_for_stop(launch, &status);) {
		int event = status >> 16;
		bool is_step = event == PTRACE_EVENT_EXEC || WSTOPSIG(status) == SYSCALL_STOP;
		long passed_signal = is_step || event ? 0 : WSTOPSIG(status);

		if (event == PTRACE_EVENT_EXEC)
			loader = find_loader(launch->pid);
		if (is_step)
			attached = !step(context, launch->pid) && is_in(launch->pid, loader);
		else if (event) /* stopped by job control */
			attached = false;
		ptrace(!attached    ? PTRACE_DETACH
		       : loader.end ? PTRACE_SYSCALL
				    : PTRACE_CONT,
		       launch->pid, NULL, passed_signal);
	}
}
