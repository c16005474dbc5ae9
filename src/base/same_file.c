#include "base/same_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

/* The bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)
#define PAGE_FRAME ((UINT64_C(1) << 55) - 1)

/* The kernel may move a page between two looks, so only a difference that lasts counts. */
#define LOOKS 3
#define PAGES_SEARCHED 512

static uint64_t page_size(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

/* The frame of the first of some pages that comes from a file and is in memory, or 0. */
static uint64_t first_frame(int32_t pid, uint64_t address, uint64_t pages, uint64_t *index)
{
	uint64_t entries[PAGES_SEARCHED];
	AUTO_FD int pagemap = -1;
	char path[32];
	ssize_t got;

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/pagemap", pid);
	pagemap = open(path, O_RDONLY | O_CLOEXEC);
	if (pagemap < 0)
		return 0;
	got = pread(pagemap, entries, MIN(pages, (uint64_t)PAGES_SEARCHED) * sizeof(*entries),
		    (off_t)(address / page_size() * sizeof(*entries)));
	for (*index = 0; got > 0 && *index < (size_t)got / sizeof(*entries); ++*index)
		if (entries[*index] & PAGE_IS_PRESENT && entries[*index] & PAGE_IS_OF_FILE)
			return entries[*index] & PAGE_FRAME;
	return 0;
}

/* A shared mapping gets no breakpoints, and one that is never touched cannot raise SIGBUS. */
static uint64_t frame_of(int fd, uint64_t offset)
{
	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, (off_t)offset);
	uint64_t frame, index;

	if (page == MAP_FAILED)
		return 0;
	frame = first_frame(getpid(), (uintptr_t)page, 1, &index);
	munmap(page, 1);
	return frame;
}

bool same_file(int left, int right)
{
	struct stat one, other;

	if (fstat(left, &one) < 0 || fstat(right, &other) < 0 || one.st_size != other.st_size)
		return false;
	for (int look = 0; look < LOOKS; look++) {
		uint64_t frame = frame_of(left, 0);

		if (!frame)
			return file_id_equal(file_id_of(&one), file_id_of(&other));
		if (frame == frame_of(right, 0))
			return true;
	}
	return false;
}

bool mapping_may_be_of(int32_t pid, const struct mapping *mapping, int fd)
{
	uint64_t pages = (mapping->end - mapping->start) / page_size(), index = 0;

	for (int look = 0; look < LOOKS; look++) {
		uint64_t theirs = first_frame(pid, mapping->start, pages, &index);
		uint64_t ours = theirs ? frame_of(fd, mapping->offset + index * page_size()) : 0;

		if (!ours || ours == theirs)
			return true;
	}
	return false;
}

bool process_runs_file(int32_t pid, int fd, uint64_t inode)
{
	AUTO(mappings) mappings = { 0 };

	error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings)
		if (mapping->executable && mapping->file.inode == inode &&
		    mapping_may_be_of(pid, mapping, fd))
			return true;
	return false;
}

struct sdt_error *list_processes_running(int fd, struct ids *pids)
{
	struct file_id mapped_as;
	size_t kept = 0;

	TRY(proc_mapped_id(fd, &mapped_as));
	TRY(proc_list_processes(pids));
	vec_each(pid, pids)
		if (process_runs_file(*pid, fd, mapped_as.inode))
			pids->items[kept++] = *pid;
	pids->count = kept;
	return NULL;
}
