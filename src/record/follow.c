#include "record/follow.h"

#include "base/units.h"
#include "engine/semaphores.h"
#include "record/armed_files.h"

/* A program that moves its code first maps the copy, and is done with the move by this time. */
#define MOVE_NS (100 * NS_PER_MS)
#define MOVERS_MAX 1024

struct follower {
	struct search *search;
	struct sites *sites;
	struct target *target;
	const struct notifier *notifier;
	int32_t first_pid; /* of the target, at the start */
	bool has_stopped;
	struct semaphores *semaphores;
	bool semaphores_pending;

	size_t noted;	      /* of the sites */
	bool target_maps_any; /* of the armed binaries, as far as is known */
	/* By pid: ahead of the process table, who is new to the target, and who has just execed. */
	struct intmap newborn, execing;
	struct armed_files *files;
	/* The processes that have mapped code of no file, and when they are checked. */
	struct ids movers;
	uint64_t movers_ns;
};

static bool is_target(const struct follower *follower, int32_t pid)
{
	const struct target *target = follower->target;
	enum membership now = target->cgroup ? cgroup_has(target->cgroup, pid) : MEMBERSHIP_UNKNOWN;

	if (now != MEMBERSHIP_UNKNOWN)
		return now == MEMBER;
	return target_is_whole_system(target) || intmap_get(&follower->newborn, (uint64_t)pid) ||
	       processes_shows(target->processes, pid);
}

/* By the time that a hit is merged, its process may be gone: so its mappings are read now. */
struct sdt_error *follower_scan(struct follower *follower, const struct family *family)
{
	const struct target *target = follower->target;

	TRY(runtimes_take_sites(&follower->target->runtimes, sites_all(follower->sites),
				sites_count(follower->sites)));
	vec_each(member, family) {
		if (member->pid != member->tid || !is_target(follower, member->pid))
			continue;
		follower->first_pid = follower->first_pid ?: member->pid;
		TRY(runtimes_take_process(&follower->target->runtimes, member->pid,
					  sites_all(follower->sites),
					  sites_count(follower->sites)));
		if (!armed_files_check_process(follower->files, member->pid))
			continue;
		follower->target_maps_any = true;
		TRY(processes_read_mappings(target->processes, member->pid));
	}
	if (follower->first_pid && !target->launch->pid && follower_saw_no_use(follower))
		notify(follower->notifier, NOTICE_INFO,
		       "no process of the target has '%s' loaded yet",
		       sites_all(follower->sites)[0]->trace.binary);
	return NULL;
}

static bool is_code_of_no_file(const struct mapping *mapping)
{
	return !*mapping->path || strstr(mapping->path, " (deleted)");
}

static struct sdt_error *note_mover(struct follower *follower, int32_t pid)
{
	vec_each(known, &follower->movers)
		if (*known == pid)
			return NULL;
	if (follower->movers.count == MOVERS_MAX || !is_target(follower, pid))
		return NULL;
	if (!follower->movers.count)
		follower->movers_ns = clock_ns(CLOCK_MONOTONIC) + MOVE_NS;
	return vec_push(&follower->movers, pid);
}

static void check_movers(struct follower *follower)
{
	vec_each(pid, &follower->movers)
		armed_files_check_process(follower->files, *pid);
	follower->movers.count = 0;
}

static struct sdt_error *note_new_sites(struct follower *follower)
{
	for (const struct binary *last = NULL; follower->noted < sites_count(follower->sites);) {
		const struct wanted_site *wanted =
			sites_all(follower->sites)[follower->noted++]->wanted;

		if (!wanted)
			continue;
		if (sites_engine(follower->sites)->sets_breakpoints)
			TRY(semaphores_add(follower->semaphores, wanted));
		if (wanted->binary != last)
			TRY(armed_files_add(follower->files, wanted->binary));
		last = wanted->binary;
	}
	return NULL;
}

static void arm_mapping(struct follower *follower, const struct task_event *event)
{
	size_t before = sites_count(follower->sites), added;
	AUTO_PTR(sdt_error) error = selection_add_mapping(follower->search->selection, event->pid,
							  follower->first_pid, &event->mapping);

	error = error_first(error, sites_take(follower->sites, follower->search));
	error = error_first(error, sites_arm(follower->sites, true));
	error = error_first(error, note_new_sites(follower));
	added = sites_count(follower->sites) - before;
	if (error)
		notify(follower->notifier, NOTICE_WARNING, "'%s' is not armed%s: %s",
		       event->mapping.path, added ? " in full" : "", error->message);
	if (!sites_engine(follower->sites)->sets_breakpoints)
		return;
	if (added && !event->time_ns)
		notify(follower->notifier, NOTICE_WARNING,
		       "armed %zu site%s in %s, which was loaded while process events were lost; "
		       "hits before that were not seen",
		       added, plural(added), event->mapping.path);
	else if (added)
		notify(follower->notifier, NOTICE_WARNING,
		       "armed %zu site%s in %s, %s after it was loaded; hits before that were not "
		       "seen",
		       added, plural(added), event->mapping.path,
		       format_duration(clock_ns(CLOCK_MONOTONIC) - event->time_ns).text);
}

static struct sdt_error *take_mapping(struct follower *follower, const struct task_event *event,
				      bool recorded)
{
	if (recorded)
		TRY(runtimes_take_mapping(&follower->target->runtimes, event->pid,
					  &event->mapping));
	/* This may be the new code of a file whose old sites must go first. */
	if (armed_files_may_include(follower->files, &event->mapping))
		TRY(armed_files_check(follower->files, false));
	if (recorded && !follower->has_stopped && search_follows(follower->search, &event->mapping))
		arm_mapping(follower, event);
	follower->target_maps_any |=
		recorded && armed_files_may_include(follower->files, &event->mapping);
	return semaphores_notice(follower->semaphores, event->pid, &event->mapping, recorded);
}

static struct sdt_error *take_process(struct follower *follower, int32_t pid, uint64_t time_ns)
{
	struct task_event event = { TASK_MAP, .pid = pid, .time_ns = time_ns };
	AUTO(mappings) mappings = { 0 };

	if (pid != getpid())
		error_free(proc_read_mappings(pid, &mappings));
	vec_each(mapping, &mappings) {
		if (!mapping->executable || !mapping->file.inode)
			continue;
		event.mapping = *mapping;
		TRY(take_mapping(follower, &event, true));
	}
	return NULL;
}

/* A process that enters the cgroup brings the binaries that it has loaded. */
static struct sdt_error *take_move(struct follower *follower, const struct task_event *move)
{
	const struct target *target = follower->target;
	int32_t pid;

	if (!cgroup_shares_hierarchy(target->cgroup, move->cgroup.where))
		return NULL;
	pid = local_pid_of(target->sources.global_ids, move->cgroup.global_id);
	if (!pid || cgroup_has_moved(target->cgroup, pid, move->cgroup.where) != MEMBER)
		return NULL;
	TRY(intmap_put(&follower->newborn, (uint64_t)pid, follower));
	return take_process(follower, pid, move->time_ns);
}

static struct sdt_error *note_event(struct follower *follower, const struct task_event *event)
{
	if (event->type == TASK_LOST) {
		/* The exits that would have removed them may be among those. */
		intmap_release(&follower->newborn);
		intmap_release(&follower->execing);
	} else if (event->type == TASK_MOVE) {
		return take_move(follower, event);
	} else if (!event->pid || event->pid == getpid()) {
		return NULL;
	} else if (event->type == TASK_MAP && event->mapping.file.inode) {
		intmap_remove(&follower->execing, (uint64_t)event->pid);
		return take_mapping(follower, event, is_target(follower, event->pid));
	} else if (event->type == TASK_EXEC && is_target(follower, event->pid)) {
		return intmap_put(&follower->execing, (uint64_t)event->pid, follower);
	} else if (event->type == TASK_FORK && event->child.pid == event->child.tid &&
		   !target_is_whole_system(follower->target) && is_target(follower, event->pid)) {
		return intmap_put(&follower->newborn, (uint64_t)event->child.pid, follower);
	} else if (event->type == TASK_EXIT && event->pid == event->tid &&
		   !intmap_get(&follower->execing, (uint64_t)event->pid)) {
		intmap_remove(&follower->newborn, (uint64_t)event->pid);
	}
	return NULL;
}

struct sdt_error *follower_read(struct follower *follower, uint64_t until_ns, bool *any)
{
	struct task_events *tasks = follower->target->sources.tasks;

	*any = false;
	TRY(armed_files_check(follower->files, false));
	for (const struct task_event *event;
	     (event = task_events_peek(tasks, PASS_EARLY, until_ns));) {
		if (event->type == TASK_MAP && event->pid && is_code_of_no_file(&event->mapping))
			TRY(note_mover(follower, event->pid));
		TRY(note_event(follower, event));
		task_events_pop(tasks, PASS_EARLY);
		*any = true;
	}
	if (until_ns >= follower->movers_ns)
		check_movers(follower);
	follower->semaphores_pending = semaphores_retry(follower->semaphores);
	return NULL;
}

struct sdt_error *follower_rescan(struct follower *follower, const struct family *family)
{
	vec_each(member, family)
		if (follower_is_urgent(follower) && member->pid == member->tid &&
		    is_target(follower, member->pid))
			TRY(take_process(follower, member->pid, 0));
	return NULL;
}

int follower_descriptor(const struct follower *follower)
{
	return armed_files_descriptor(follower->files);
}

struct sdt_error *follower_check_files(struct follower *follower)
{
	return armed_files_check(follower->files, true);
}

struct sdt_error *follower_new(struct search *search, struct sites *sites, struct target *target,
			       const struct notifier *notifier, struct follower **follower)
{
	TRY_ALLOC(*follower = calloc(1, sizeof(**follower)));
	**follower = (struct follower){
		.search = search, .sites = sites, .target = target, .notifier = notifier
	};
	TRY(semaphores_new(notifier, &(*follower)->semaphores));
	TRY(armed_files_new(search, sites, notifier, &(*follower)->files));
	return note_new_sites(*follower);
}

void follower_free(struct follower *follower)
{
	semaphores_free(follower->semaphores);
	intmap_release(&follower->newborn);
	intmap_release(&follower->execing);
	ids_release(&follower->movers);
	armed_files_auto_free(&follower->files);
	free(follower);
}

bool follower_is_urgent(const struct follower *follower)
{
	return follower->search->follow != FOLLOW_NOTHING || semaphores_any(follower->semaphores);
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

	follower->has_stopped = true;
	TRY(follower_read(follower, clock_ns(CLOCK_MONOTONIC), &any));
	check_movers(follower);
	while (semaphores_retry(follower->semaphores))
		poll(NULL, 0, 1);
	return NULL;
}

void follower_report(const struct follower *follower)
{
	armed_files_report(follower->files);
	semaphores_report(follower->semaphores);
	runtimes_report(&follower->target->runtimes);
}

bool follower_saw_no_use(const struct follower *follower)
{
	return !target_is_whole_system(follower->target) && armed_files_count(follower->files) &&
	       !follower->target_maps_any;
}
