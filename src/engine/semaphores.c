/*
 * lld and mold let two segments share the file page of a semaphore. In a process that starts
 * after arming, the kernel raises the semaphore in the first of them, a copy that RELRO then
 * seals. When the probe is removed it lowers the one that is writable by then, the real one.
 *
 * So sdt writes to the real one the count that the kernel meant to. The kernel's own release then
 * restores it, however sdt ends, and two recorders write the same count. It writes only to a
 * process that it records, while all of its threads are stopped, and by mappings read during that
 * stop.
 */
#include "engine/semaphores.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/same_file.h"
#include "base/units.h"
#include "process/freeze.h"
#include "process/loader_steps.h"

#define RETRY_NS (500 * NS_PER_MS)
#define PENDING_MAX 1024
#define COUNTED_MAX 4096
#define REMEDY "link it with -z separate-loadable-segments or with GNU ld"

struct shadowed {
	const struct binary *binary;
	struct file_id mapped_as;
	VEC(const struct site *) sites;
	bool starts_down;    /* in a new process, so that hits are missed until it is raised */
	int32_t settled_pid; /* the launched command, until its mapping has been noticed */
};

struct pending {
	int32_t pid;
	size_t binary;
	bool is_recorded;
	uint64_t until_ns;
};

struct semaphores {
	const struct notifier *notifier;
	VEC(struct shadowed) binaries;
	VEC(struct pending) pending;
	struct intmap late, unstoppable, bystanders; /* sets of pids, of at most COUNTED_MAX */
	const struct binary *last_binary;
	bool last_is_miscounted;
};

enum permission {
	LOOK,
	WRITE, /* only while all threads of the process are stopped */
};

enum outcome {
	NOT_MAPPED,
	ALREADY_UP,
	DOWN,
	RAISED,
	GONE,
	UNSTOPPABLE,
};

struct sdt_error *semaphores_new(const struct notifier *notifier, struct semaphores **semaphores)
{
	TRY_ALLOC(*semaphores = calloc(1, sizeof(**semaphores)));
	(*semaphores)->notifier = notifier;
	return NULL;
}

void semaphores_free(struct semaphores *semaphores)
{
	if (!semaphores)
		return;
	vec_each(shadowed, &semaphores->binaries)
		vec_free(&shadowed->sites);
	vec_free(&semaphores->binaries);
	vec_free(&semaphores->pending);
	intmap_release(&semaphores->late);
	intmap_release(&semaphores->unstoppable);
	intmap_release(&semaphores->bystanders);
	free(semaphores);
}

static bool is_miscounted(const struct binary *binary)
{
	for (size_t i = 0; i < binary->site_count; i++)
		if (binary->sites[i].shadow || binary->sites[i].is_mapped_twice)
			return true;
	return false;
}

struct sdt_error *semaphores_add(struct semaphores *semaphores, const struct wanted_site *wanted)
{
	struct shadowed added = { .binary = wanted->binary }, *shadowed = NULL;

	if (wanted->site->shadow == SHADOW_ALWAYS)
		notify(semaphores->notifier, NOTICE_WARNING,
		       "%s may never fire: '%s' maps its semaphore twice, and the kernel raises "
		       "the "
		       "unused copy; " REMEDY,
		       wanted->probe, wanted->binary->path);
	if (wanted->binary != semaphores->last_binary)
		semaphores->last_is_miscounted = is_miscounted(wanted->binary);
	semaphores->last_binary = wanted->binary;
	if (!semaphores->last_is_miscounted || !wanted->site->semaphore_offset ||
	    wanted->site->shadow == SHADOW_ALWAYS)
		return NULL;
	vec_each(known, &semaphores->binaries)
		if (known->binary == wanted->binary)
			shadowed = known;
	if (!shadowed) {
		TRY(proc_mapped_id(wanted->binary->fd, &added.mapped_as));
		TRY(vec_push(&semaphores->binaries, added));
		shadowed = &semaphores->binaries.items[semaphores->binaries.count - 1];
	}
	shadowed->starts_down |= wanted->site->shadow != SHADOW_NONE;
	return vec_push(&shadowed->sites, wanted->site);
}

bool semaphores_any(const struct semaphores *semaphores)
{
	return semaphores->binaries.count;
}

static bool maps_offset(const struct mapping *mapping, const struct shadowed *shadowed,
			uint64_t offset, uint64_t *address)
{
	*address = mapping->start + offset - mapping->offset;
	return mapping->file.inode == shadowed->mapped_as.inode && offset >= mapping->offset &&
	       *address < mapping->end;
}

/* Where the process has the real semaphore of the site that it has at that address. */
static bool find_semaphore(const struct mappings *mappings, const struct shadowed *shadowed,
			   const struct site *site, uint64_t site_address, uint64_t *address)
{
	vec_each(data, mappings)
		if (data->writable &&
		    maps_offset(data, shadowed, site->semaphore_offset, address) &&
		    *address - site->semaphore_address == site_address - site->address)
			return true;
	return false;
}

static bool has_breakpoint(int memory, uint64_t address, const struct shadowed *shadowed,
			   const struct site *site)
{
	uint8_t in_file, in_memory;

	return pread(shadowed->binary->fd, &in_file, 1, (off_t)site->offset) == 1 &&
	       pread(memory, &in_memory, 1, (off_t)address) == 1 && in_file != in_memory;
}

/*
 * The kernel counts breakpoints, however many events share one. These linkers also let segments
 * share the page of a site, which then has a breakpoint in each that is not writable.
 */
static uint16_t count_breakpoints(int memory, const struct mappings *mappings,
				  const struct shadowed *shadowed, uint64_t semaphore_offset)
{
	uint64_t address, last_offset = 0;
	uint16_t count = 0;

	vec_each(each, &shadowed->sites) {
		const struct site *site = *each;

		if (site->semaphore_offset != semaphore_offset || site->offset == last_offset)
			continue;
		last_offset = site->offset;
		vec_each(mapping, mappings)
			count += !mapping->writable &&
				 maps_offset(mapping, shadowed, site->offset, &address) &&
				 has_breakpoint(memory, address, shadowed, site);
	}
	return count;
}

/* With a descriptor that cannot write, it only looks. */
static enum outcome raise_site(int32_t pid, int memory, const struct mappings *mappings,
			       const struct shadowed *shadowed, const struct site *site,
			       enum permission access)
{
	vec_each(code, mappings) {
		uint64_t site_address, address;
		uint16_t count, wanted;

		if (!code->executable ||
		    !maps_offset(code, shadowed, site->offset, &site_address) ||
		    !find_semaphore(mappings, shadowed, site, site_address, &address) ||
		    !has_breakpoint(memory, site_address, shadowed, site) ||
		    !mapping_may_be_of(pid, code, shadowed->binary->fd))
			continue;
		wanted = count_breakpoints(memory, mappings, shadowed, site->semaphore_offset);
		if (pread(memory, &count, sizeof(count), (off_t)address) != sizeof(count))
			return GONE;
		if (count >= wanted)
			return ALREADY_UP;
		if (access == LOOK)
			return DOWN;
		return pwrite(memory, &wanted, sizeof(wanted), (off_t)address) > 0 ? RAISED : DOWN;
	}
	return NOT_MAPPED;
}

static enum outcome raise_all(const struct shadowed *shadowed, int32_t pid, enum permission access)
{
	AUTO(mappings) mappings = { 0 };
	AUTO_PTR(sdt_error) error = NULL;
	AUTO_FD int memory = -1;
	enum outcome overall = ALREADY_UP;
	char path[32];

	/* Opened first, it stays with this address space even if the pid execs or is used again. */
	snprintf(path, sizeof(path), "/proc/%" PRId32 "/mem", pid);
	memory = open(path, (access == LOOK ? O_RDONLY : O_RDWR) | O_CLOEXEC);
	error = proc_read_mappings(pid, &mappings);
	if (memory < 0 || error || !mappings.count)
		return GONE;
	vec_each(site, &shadowed->sites) {
		enum outcome outcome = raise_site(pid, memory, &mappings, shadowed, *site, access);

		if (outcome == NOT_MAPPED || outcome == GONE)
			return outcome;
		overall = MAX(overall, outcome);
	}
	return overall;
}

/* The command is stopped, and has one thread while its loader runs. */
static bool settle_command(void *context, int32_t pid)
{
	struct semaphores *semaphores = context;
	bool done = true;

	vec_each(shadowed, &semaphores->binaries) {
		enum outcome outcome =
			shadowed->settled_pid == pid ? ALREADY_UP : raise_all(shadowed, pid, WRITE);

		if (outcome == RAISED || outcome == ALREADY_UP)
			shadowed->settled_pid = pid;
		done = done && shadowed->settled_pid == pid;
	}
	return done;
}

struct sdt_error *semaphores_launch(struct semaphores *semaphores, struct launch *launch)
{
	if (semaphores_any(semaphores))
		loader_steps_run(launch, settle_command, semaphores);
	else
		launch_go(launch);
	return launch_confirm(launch);
}

static void count_process(struct semaphores *semaphores, const struct pending *pending,
			  enum outcome outcome)
{
	struct intmap *set = NULL;

	if (!pending->is_recorded)
		set = outcome == DOWN ? &semaphores->bystanders : NULL;
	else if (outcome == UNSTOPPABLE || outcome == DOWN)
		set = &semaphores->unstoppable;
	else if (outcome != ALREADY_UP && semaphores->binaries.items[pending->binary].starts_down)
		set = &semaphores->late;
	if (set && set->count < COUNTED_MAX)
		error_free(intmap_put(set, (uint64_t)pending->pid, set));
}

struct sdt_error *semaphores_notice(struct semaphores *semaphores, int32_t pid,
				    const struct mapping *mapping, bool recorded)
{
	for (size_t i = 0; i < semaphores->binaries.count; i++) {
		struct shadowed *shadowed = &semaphores->binaries.items[i];
		struct pending pending = { pid, i, recorded, clock_ns(CLOCK_MONOTONIC) + RETRY_NS };
		struct pending *known = NULL;

		/* Only a sieve: on overlayfs, perf and /proc may name the file differently. */
		if (mapping->file.inode != shadowed->mapped_as.inode &&
		    mapping->file.inode != shadowed->binary->id.inode)
			continue;
		vec_each(other, &semaphores->pending)
			if (other->pid == pid && other->binary == i)
				known = other;
		if (shadowed->settled_pid == pid)
			shadowed->settled_pid = 0;
		else if (known)
			*known = pending;
		else if (semaphores->pending.count < PENDING_MAX)
			TRY(vec_push(&semaphores->pending, pending));
		else
			count_process(semaphores, &pending, UNSTOPPABLE);
	}
	return NULL;
}

static int raise_while_frozen(void *shadowed, int32_t pid)
{
	return (int)raise_all(shadowed, pid, WRITE);
}

/* A look at the running process tells whether a stop is worth it. */
static enum outcome settle(struct semaphores *semaphores, const struct pending *pending)
{
	struct shadowed *shadowed = &semaphores->binaries.items[pending->binary];
	enum outcome outcome = raise_all(shadowed, pending->pid, LOOK);
	int result;

	if (outcome != DOWN || !pending->is_recorded)
		return outcome;
	return process_freeze_for(pending->pid, raise_while_frozen, shadowed, &result)
		       ? (enum outcome)result
		       : UNSTOPPABLE;
}

bool semaphores_retry(struct semaphores *semaphores)
{
	size_t kept = 0;

	vec_each(pending, &semaphores->pending) {
		enum outcome outcome = settle(semaphores, pending);

		if (outcome == NOT_MAPPED && clock_ns(CLOCK_MONOTONIC) < pending->until_ns)
			semaphores->pending.items[kept++] = *pending;
		else
			count_process(semaphores, pending, outcome);
	}
	semaphores->pending.count = kept;
	return kept;
}

static void report_set(const struct semaphores *semaphores, const struct intmap *set,
		       const char *fate)
{
	if (set->count)
		notify(semaphores->notifier, NOTICE_WARNING, "%s%s process%s %s " REMEDY,
		       set->count == COUNTED_MAX ? "at least " : "", format_count(set->count).text,
		       set->count == 1 ? "" : "es", fate);
}

void semaphores_report(const struct semaphores *semaphores)
{
	report_set(semaphores, &semaphores->late,
		   "may have missed hits just after loading a binary of lld or mold: the kernel "
		   "does not raise its semaphores, so sdt stopped the process for a moment to do "
		   "it; to prevent that,");
	report_set(semaphores, &semaphores->unstoppable,
		   "missed hits, because sdt could not stop the process to raise the semaphores of "
		   "a binary of lld or mold; attach with -p once the binary is loaded, or");
	report_set(semaphores, &semaphores->bystanders,
		   "outside the target loaded an armed binary of lld or mold, and may keep idle "
		   "breakpoints until it is unloaded; record with -p and --engine bpf, or");
}
