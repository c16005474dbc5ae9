#include "reconcile/inode_check.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

enum instruction {
	INSTRUCTION_UNKNOWN, /* the file cannot be mapped or read */
	INSTRUCTION_NOP,
	INSTRUCTION_BREAKPOINT,
};

/*
 * The kernel plants its breakpoints in every new private mapping. Reading that through /proc
 * gives an error, not SIGBUS, if the file has shrunk.
 */
static enum instruction read_instruction(const struct site_request *request)
{
	size_t page = (size_t)getpagesize(), within = request->offset % page;
	AUTO_FD int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	char *map = mmap(NULL, page, PROT_READ, MAP_PRIVATE, request->fd,
			 (off_t)(request->offset - within));
	char mapped, stored;
	bool seen;

	if (map == MAP_FAILED)
		return INSTRUCTION_UNKNOWN;
	seen = pread(memory, &mapped, 1, (off_t)(uintptr_t)(map + within)) == 1 &&
	       pread(request->fd, &stored, 1, (off_t)request->offset) == 1;
	munmap(map, page);
	if (!seen)
		return INSTRUCTION_UNKNOWN;
	return mapped == stored ? INSTRUCTION_NOP : INSTRUCTION_BREAKPOINT;
}

static bool all_show(const struct site_request *requests, size_t count, const struct plan *plan,
		     const struct candidate *candidate, enum instruction expected)
{
	for (size_t i = 0; i < count; i++)
		if (plan->steps[i].reused == candidate &&
		    read_instruction(&requests[i]) != expected)
			return false;
	return true;
}

const char *inode_check_obstacle(const struct site_request *requests, size_t count,
				 const struct plan *plan, const struct candidate *candidate)
{
	if (all_show(requests, count, plan, candidate, INSTRUCTION_NOP))
		return NULL;
	return "cannot be proven to be in this file while the site is being traced";
}

static bool is_passed_over(const struct site_request *request)
{
	uint8_t first;

	/* Of the nops, only those of x86 with a prefix are ever refused. */
	return pread(request->fd, &first, 1, (off_t)request->offset) == 1 &&
	       (first == 0x66 || first == 0x2e) && read_instruction(request) == INSTRUCTION_NOP;
}

const char *inode_check_explain(struct sdt_error *error)
{
	bool perf_holds = error->errnum == EINTR;

	error_free(error);
	return perf_holds ? "is in use by perf" : "cannot be enabled";
}

struct sdt_error *inode_check_run(struct tracefs *tracefs, const char *instance,
				  const struct site_request *requests, size_t count,
				  const struct plan *plan, const struct candidate *candidate,
				  const char **refusal)
{
	const struct uprobe_event *event = candidate->event;
	struct sdt_error *error;

	*refusal = inode_check_obstacle(requests, count, plan, candidate);
	if (*refusal)
		return NULL;
	error = tracefs_switch(tracefs, instance, event->group, event->name, true);
	if (error) {
		*refusal = inode_check_explain(error);
		return NULL;
	}
	if (!all_show(requests, count, plan, candidate, INSTRUCTION_BREAKPOINT))
		*refusal = "is in a file that has since been replaced";
	TRY(tracefs_switch(tracefs, instance, event->group, event->name, false));
	/* A breakpoint that stays may have been another tracer's. */
	if (!*refusal)
		*refusal = inode_check_obstacle(requests, count, plan, candidate);
	return NULL;
}

struct sdt_error *inode_check_armed(const struct site_request *request)
{
	if (!is_passed_over(request))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "cannot arm %s: this kernel refuses its long nop",
				    request->probe),
			  "use a later kernel, or build %s with plain nops", request->path);
}
