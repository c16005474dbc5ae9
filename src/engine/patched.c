#include "engine/patched.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/same_file.h"
#include "base/units.h"
#include "engine/jump/shared.h"

/* A jump that starts this far before a site takes a byte of it. */
#define REACH 4
#define SPARE_IT "let that process end first, or record only others, with -p and --engine bpf"

static bool is_jump_opcode(enum arch arch, uint8_t byte)
{
	return arch == ARCH_AARCH64 ? (byte & 0xfc) == 0x14 : byte == 0xe9;
}

static bool is_patched(int memory, const struct mapping *code, const struct wanted_site *wanted)
{
	const uint64_t offset = wanted->site->offset, address = code->start + offset - code->offset;
	uint8_t in_file[2 * REACH], in_memory[2 * REACH];
	uint64_t before;
	ssize_t size;

	if (code->file.inode != wanted->binary->id.inode || offset < code->offset ||
	    address >= code->end)
		return false;
	before = MIN(REACH, offset - code->offset);
	size = pread(wanted->binary->fd, in_file, before + REACH, (off_t)(offset - before));
	if (size > 0)
		size = pread(memory, in_memory, (size_t)size, (off_t)(address - before));
	for (ssize_t i = 0; i < size; i++)
		if (in_memory[i] != in_file[i] &&
		    is_jump_opcode(wanted->binary->arch, in_memory[i]))
			return true;
	return false;
}

static const struct armed_site *find_patched(int32_t pid, struct armed_site *const *sites,
					     size_t count)
{
	AUTO(mappings) mappings = { 0 };
	AUTO_FD int memory = -1;
	char path[32];

	error_free(proc_read_mappings(pid, &mappings));
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/mem", pid);
	vec_each(mapping, &mappings)
		if (memory < 0 && strstr(mapping->path, "/" JUMP_LIBRARY))
			memory = open(path, O_RDONLY | O_CLOEXEC);
	vec_each(code, &mappings)
		for (size_t i = 0; memory >= 0 && code->executable && i < count; i++)
			if (sites[i]->wanted && is_patched(memory, code, sites[i]->wanted))
				return sites[i];
	return NULL;
}

/* A patched process keeps the segment of the plans alive, also after its sdt has ended. */
static bool has_segment_of_plans(void)
{
	AUTO(buf) segments = { 0 };
	AUTO_PTR(sdt_error) error =
		io_read_file(AT_FDCWD, "/proc/sysvipc/shm", 16 * MIB, &segments);
	char size[16];

	snprintf(size, sizeof(size), " %u ", JUMP_PLANS_SIZE);
	return error || strstr(buf_text(&segments), size);
}

static ino_t ipc_namespace_of(int32_t pid)
{
	struct stat status;
	char path[32];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/ns/ipc", pid);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static bool is_valgrind(int32_t pid)
{
	char path[32], program[PATH_MAX] = "";

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/exe", pid);
	return readlink(path, program, sizeof(program) - 1) > 0 && strstr(program, "/valgrind/");
}

static struct sdt_error *check_valgrind(int32_t pid, struct armed_site *const *sites, size_t count)
{
	const struct binary *last = NULL;
	struct file_id mapped_as;

	for (size_t i = 0; i < count; i++) {
		if (!sites[i]->wanted || sites[i]->wanted->binary == last)
			continue;
		last = sites[i]->wanted->binary;
		TRY(proc_mapped_id(last->fd, &mapped_as));
		if (process_runs_file(pid, last->fd, mapped_as.inode))
			return error_hint(error_new(ERROR_FAILED,
						    "a uprobe would crash process %" PRId32
						    ", which runs '%s' under valgrind",
						    pid, last->path),
					  SPARE_IT);
	}
	return NULL;
}

/* To read the mappings of all processes takes long, so those that cannot be patched are spared. */
struct sdt_error *patched_check(struct armed_site *const *sites, size_t count,
				const struct processes *only)
{
	const bool has_segment = has_segment_of_plans();
	const ino_t own_namespace = ipc_namespace_of(getpid());
	AUTO(ids) pids = { 0 };

	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids) {
		const struct armed_site *site;

		if (only && !processes_shows(only, *pid))
			continue;
		if (is_valgrind(*pid))
			TRY(check_valgrind(*pid, sites, count));
		if ((!has_segment && ipc_namespace_of(*pid) == own_namespace) ||
		    !(site = find_patched(*pid, sites, count)))
			continue;
		return error_hint(error_new(ERROR_FAILED,
					    "a uprobe could crash process %" PRId32
					    ", in which the jump engine has patched %s",
					    *pid, site->trace.probe),
				  SPARE_IT);
	}
	return NULL;
}
