/* What /proc says of processes. Ids are those of sdt's own PID namespace. */
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/io.h"
#include "base/vec.h"

/* The size of a thread's name, with its NUL. */
#define COMM_SIZE 16

DEFINE_LIST(ids, int32_t)

struct proc_thread {
	int32_t pid, parent;
	bool ended; /* a zombie */
	char comm[COMM_SIZE];
};

/* False if the thread is gone. */
bool proc_thread_read(int32_t tid, struct proc_thread *thread);
/* Each replaces the contents of the list. A process that is gone has no threads. */
struct sdt_error *proc_list_processes(struct ids *pids);
struct sdt_error *proc_list_threads(int32_t pid, struct ids *tids);

/* Appends the processes whose parent is that thread. */
struct sdt_error *proc_add_children(int32_t pid, int32_t tid, struct ids *pids);
/* `target` is what a link in /proc/PID/fd shows, in under 64 bytes. */
bool proc_has_descriptor_of(int32_t pid, const char *target);

struct proc_origin {
	int32_t own_pid; /* in its own PID namespace */
	uid_t user;	 /* who owns the files that it makes */
	time_t born;	 /* on the wall clock; a few seconds early */
	/* As its last exec set them; 0 while that is under way. */
	uint64_t stack_start, code_end;
};

/* False if the process has ended, and `origin` is then as it was. */
bool proc_origin_read(int32_t pid, struct proc_origin *origin);

/* For a list as the kernel writes it, such as "0-3,8". */
bool cpu_list_has(const char *list, uint32_t cpu);
/* One more than the highest number that a CPU can have. */
uint32_t cpu_number_limit(void);

struct mapping {
	uint64_t start, end, offset;
	/* As the kernel names the mapped file. On overlayfs and btrfs, stat() says otherwise. */
	struct file_id file;
	bool writable, executable;
	const char *path; /* in the process's own view, perhaps with " (deleted)"; or "" */
};

struct mappings {
	struct mapping *items;
	size_t count, capacity;
	struct arena arena;
};

/* Fails with errnum ESRCH if the process is gone. */
struct sdt_error *proc_read_mappings(int32_t pid, struct mappings *mappings);
void mappings_release(struct mappings *mappings);

/* How a mapping of this file would name it. */
struct sdt_error *proc_mapped_id(int fd, struct file_id *id);

/*
 * Opens the very file of a mapping, also a deleted one or one in another mount namespace. Once
 * the mapping is gone it tries the path, and accepts only the same inode.
 */
struct sdt_error *proc_open_mapping(int32_t pid, const struct mapping *mapping, int *fd);
/* The regular file that a process has at an absolute path, if sdt has another or none there; or -1.
 */
int proc_open_foreign(int32_t pid, const char *path);
