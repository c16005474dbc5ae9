#include "record/rules/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/units.h"

/* A thread that has ended by now most likely lived where the one before it does. */
static uint64_t namespace_of(struct memory *memory, int32_t tid)
{
	struct stat status;
	char path[48];

	if (!memory->own_namespace && stat("/proc/self/ns/pid", &status) == 0)
		memory->own_namespace = memory->last_namespace = status.st_ino;
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/ns/pid", tid);
	if (stat(path, &status) == 0)
		memory->last_namespace = status.st_ino;
	return memory->last_namespace;
}

struct sdt_error *memory_of(struct memory *memory, int32_t tid, struct thread_memory **thread)
{
	AUTO_FREE struct thread_memory *made = NULL;

	*thread = intmap_get(&memory->threads, (uint32_t)tid);
	if (likely(*thread))
		return NULL;
	TRY_ALLOC(made = calloc(1, sizeof(*made) + memory->slot_count * sizeof(*made->slots)));
	made->tid = tid;
	made->namespace = namespace_of(memory, tid);
	TRY(intmap_put(&memory->threads, (uint32_t)tid, made));
	*thread = TAKE(made);
	return NULL;
}

static void free_thread(const struct memory *memory, struct thread_memory *thread)
{
	for (size_t i = 0; thread && i < memory->slot_count; i++)
		buf_release(&thread->slots[i].text);
	free(thread);
}

void memory_forget(struct memory *memory, int32_t tid)
{
	free_thread(memory, intmap_remove(&memory->threads, (uint32_t)tid));
}

void memory_release(struct memory *memory)
{
	struct thread_memory *thread;

	for (size_t at = 0; (thread = intmap_next(&memory->threads, &at));)
		free_thread(memory, thread);
	intmap_release(&memory->threads);
}

/* The last number on the line "NSpid:", or -1. */
static int32_t read_inner_tid(int32_t tid)
{
	AUTO_PTR(sdt_error) error = NULL;
	AUTO(buf) status = { 0 };
	const char *line;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%" PRId32 "/status", tid);
	error = io_read_file(AT_FDCWD, path, MIB, &status);
	line = error ? NULL : strstr(buf_text(&status), "\nNSpid:\t");
	if (!line)
		return -1;
	return (int32_t)strtol(memrchr(line, '\t', strcspn(line + 1, "\n")), NULL, 10);
}

int32_t memory_find_thread(struct memory *memory, const struct thread_memory *teller, int64_t id)
{
	struct thread_memory *thread;

	if (id <= 0 || id > INT32_MAX)
		return 0;
	if (teller->namespace == memory->own_namespace)
		return (int32_t)id;
	for (size_t at = 0; (thread = intmap_next(&memory->threads, &at));) {
		if (thread->namespace != teller->namespace)
			continue;
		if (!thread->inner_tid)
			thread->inner_tid = read_inner_tid(thread->tid);
		if (thread->inner_tid == id)
			return thread->tid;
	}
	return 0;
}
