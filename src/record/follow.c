#include "record/follow.h"

#include "base/units.h"
#include "record/semaphores.h"

struct follower {
	struct search *search;
	struct sites *sites;
	struct target *target;
	const struct notifier *notifier;
	enum follow_mode mode;
	struct semaphores *semaphores;
	bool semaphores_pending;

	size_t noted;	      /* of the sites */
	bool target_maps_any; /* of the armed binaries, as far as is known */
	/* By pid: ahead of the process table, who is new to the target, and who has just execed. */
	struct intmap newborn, execing;
	struct intmap inodes;		     /* of the armed binaries */
	VEC(const struct binary *) in_place; /* the binaries that their paths still lead to */
};

static bool path_leads_to(const struct binary *binary)
{
	struct stat status;

	return stat(binary->path, &status) == 0 && file_id_equal(file_id_of(&status), binary->id);
}

static struct sdt_error *note_binary(struct follower *follower, const struct binary *binary)
{
	struct file_id mapped_as;

	TRY(proc_mapped_id(binary->fd, &mapped_as));
	TRY(intmap_put(&follower->inodes, mapped_as.inode, follower));
	TRY(intmap_put(&follower->inodes, binary->id.inode, follower));
	return path_leads_to(binary) ? vec_push(&follower->in_place, binary) : NULL;
}

static bool note_use(struct follower *follower, const struct mapping *mapping)
{
	bool is_armed = intmap_get(&follower->inodes, mapping->file.inode);

	follower->target_maps_any |= is_armed;
	return is_armed;
}

static bool maps_any(struct follower *follower, int32_t pid)
{
	AUTO(mappings) mappings = { 0 };

	error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings)
		if (note_use(follower, mapping))
			return true;
	return false;
}

/* By the time that a hit is merged, its process may be gone: so its mappings are read now. */
struct sdt_error *follower_scan(struct follower *follower, const struct family *family)
{
	const struct target *target = follower->target;
	bool is_needed = target->roots.count || target->unwinder;

	vec_each(member, family) {
		if (!is_needed || member->pid != member->tid || !maps_any(follower, member->pid))
			continue;
		TRY(processes_read_mappings(target->processes, member->pid));
		is_needed = !target->roots.count;
	}
	return NULL;
}

static struct sdt_error *note_new_sites(struct follower *follower)
{
	for (const struct binary *last = NULL; follower->noted < sites_count(follower->sites);) {
		const struct wanted_site *wanted =
			sites_all(follower->sites)[follower->noted++]->wanted;

		if (!wanted)
			continue;
		TRY(semaphores_add(follower->semaphores, wanted));
		if (wanted->binary != last)
			TRY(note_binary(follower, wanted->binary));
		last = wanted->binary;
	}
	return NULL;
}

static void arm_mapping(struct follower *follower, const struct task_event *event)
{
	size_t before = sites_count(follower->sites), added;
	AUTO_PTR(sdt_error) error =
		selection_add_mapping(follower->search->selection, event->pid, &event->mapping);

	error = error_first(error, sites_take(follower->sites, follower->search));
	error = error_first(error, sites_arm(follower->sites, true));
	error = error_first(error, note_new_sites(follower));
	added = sites_count(follower->sites) - before;
	if (error)
		notify(follower->notifier, NOTICE_WARNING, "'%s' is not armed%s: %s",
		       event->mapping.path, added ? " in full" : "", error->message);
	if (added)
		notify(follower->notifier, NOTICE_INFO,
		       "armed %zu site%s in %s, %s after it was loaded; hits before that were not "
		       "seen",
		       added, plural(added), event->mapping.path,
		       format_duration(clock_ns(CLOCK_MONOTONIC) - event->time_ns).text);
}

static bool is_target(const struct follower *follower, int32_t pid)
{
	return !follower->target->roots.count || intmap_get(&follower->newborn, (uint64_t)pid) ||
	       processes_has(follower->target->processes, pid);
}

static struct sdt_error *note_mapping(struct follower *follower, const struct task_event *event)
{
	bool is_program = intmap_remove(&follower->execing, (uint64_t)event->pid);
	bool recorded = is_target(follower, event->pid);

	if (recorded && follower->mode >= (is_program ? FOLLOW_PROGRAMS : FOLLOW_ALL))
		arm_mapping(follower, event);
	if (recorded)
		note_use(follower, &event->mapping);
	return semaphores_notice(follower->semaphores, event->pid, &event->mapping, recorded);
}

static struct sdt_error *note_event(struct follower *follower, const struct task_event *event)
{
	if (event->type ==
	    TASK_LOST) { /* the exits that would have removed them may be among those */
		intmap_release(&follower->newborn);
		intmap_release(&follower->execing);
	} else if (!event->pid || event->pid == getpid()) {
		return NULL;
	} else if (event->type == TASK_MAP && event->mapping.file.inode) {
		return note_mapping(follower, event);
	} else if (event->type == TASK_EXEC && is_target(follower, event->pid)) {
		return intmap_put(&follower->execing, (uint64_t)event->pid, follower);
	} else if (event->type == TASK_FORK && event->child.pid == event->child.tid &&
		   follower->target->roots.count && is_target(follower, event->pid)) {
		return intmap_put(&follower->newborn, (uint64_t)event->child.pid, follower);
	} else if (event->type == TASK_EXIT && event->pid == event->tid &&
		   !intmap_get(&follower->execing, (uint64_t)event->pid)) {
		intmap_remove(&follower->newborn, (uint64_t)event->pid);
	}
	return NULL;
}

struct sdt_error *follower_read(struct follower *follower, uint64_t until_ns, bool *any)
{
	struct task_events *tasks = follower->target->tasks;

	*any = false;
	for (const struct task_event *event;
	     (event = task_events_peek(tasks, PASS_EARLY, until_ns));) {
		TRY(note_event(follower, event));
		task_events_pop(tasks, PASS_EARLY);
		*any = true;
	}
	follower->semaphores_pending = semaphores_retry(follower->semaphores);
	return NULL;
}

void follower_check_paths(struct follower *follower)
{
	size_t kept = 0;

	vec_each(binary, &follower->in_place) {
		if (path_leads_to(*binary) || access((*binary)->path, F_OK) < 0)
			follower->in_place.items[kept++] = *binary;
		else
			notify(follower->notifier, NOTICE_WARNING,
			       "'%s' was replaced: processes of the old file are still recorded, "
			       "and "
			       "the new one %s",
			       (*binary)->path,
			       follower->mode == FOLLOW_ALL ? "is armed once it is loaded"
			       : follower->mode == FOLLOW_PROGRAMS
				       ? "is armed if the target execs it"
				       : "is not armed");
	}
	follower->in_place.count = kept;
}

struct sdt_error *follower_new(struct search *search, struct sites *sites, struct target *target,
			       const struct notifier *notifier, struct follower **follower)
{
	TRY_ALLOC(*follower = calloc(1, sizeof(**follower)));
	**follower = (struct follower){ .search = search,
					.sites = sites,
					.target = target,
					.notifier = notifier,
					.mode = search->follow };
	TRY(semaphores_new(notifier, &(*follower)->semaphores));
	return note_new_sites(*follower);
}

void follower_free(struct follower *follower)
{
	semaphores_free(follower->semaphores);
	intmap_release(&follower->newborn);
	intmap_release(&follower->execing);
	intmap_release(&follower->inodes);
	vec_free(&follower->in_place);
	free(follower);
}

bool follower_is_urgent(const struct follower *follower)
{
	return follower->mode != FOLLOW_NOTHING || semaphores_any(follower->semaphores);
}

struct sdt_error *follower_launch(struct follower *follower)
{
	return semaphores_launch(follower->semaphores, follower->target->launch);
}

bool follower_is_waiting(const struct follower *follower)
{
	return follower->semaphores_pending;
}

struct sdt_error *follower_stop(struct follower *follower)
{
	bool any;

	follower->mode = FOLLOW_NOTHING;
	TRY(follower_read(follower, clock_ns(CLOCK_MONOTONIC), &any));
	while (semaphores_retry(follower->semaphores))
		poll(NULL, 0, 1);
	return NULL;
}

void follower_report(const struct follower *follower)
{
	semaphores_report(follower->semaphores);
}

bool follower_saw_no_use(const struct follower *follower)
{
	return follower->target->roots.count && follower->inodes.count &&
	       !follower->target_maps_any;
}
