#include "engine/bpf/members.h"

#include "base/same_file.h"

static bool has_bit(const __u64 *bits, int32_t id)
{
	return __atomic_load_n(&bits[(uint32_t)id % THREAD_IDS / 64], __ATOMIC_SEQ_CST) >> id % 64 &
	       1;
}

static void set_bit_to(__u64 *bits, int32_t id, bool value)
{
	__u64 *word = &bits[(uint32_t)id % THREAD_IDS / 64], bit = UINT64_C(1) << id % 64;

	if (value)
		__atomic_fetch_or(word, bit, __ATOMIC_SEQ_CST);
	else
		__atomic_fetch_and(word, ~bit, __ATOMIC_SEQ_CST);
}

static bool process_has_bit(const struct members *members, const __u64 *bits, int32_t pid)
{
	return has_bit(bits, global_id_of(members->target.global_ids, pid));
}

/* Says whether any became a member. A family has each process's first thread before its others. */
static struct sdt_error *place_threads(void *context, const struct family *family, bool *any)
{
	struct members *members = context;
	const struct cgroup *cgroup = members->target.cgroup;
	struct shared_state *shared = members->shared;
	bool first_is_member = false;

	vec_each(thread, family) {
		bool is_member = thread->pid != getpid() &&
				 (!cgroup || cgroup_has(cgroup, thread->tid) == MEMBER);

		*any |= is_member && !has_bit(shared->members, thread->global_id);
		set_bit_to(shared->members, thread->global_id, is_member);
		members->has_leaver |= !is_member && has_bit(shared->armed, thread->global_id);
		if (thread->tid == thread->pid)
			first_is_member = is_member;
		else if (is_member && !first_is_member)
			TRY(intmap_put(&members->split, (uint64_t)thread->pid, members));
	}
	return NULL;
}

struct sdt_error *members_find(struct members *members, const struct notifier *notifier,
			       struct family *family)
{
	const struct engine_target *target = &members->target;

	if (!members->shared->has_members)
		return family_scan(target->roots, target->global_ids, family);
	return family_cover(target->roots, target->global_ids, place_threads, members, notifier,
			    family);
}

void members_release(struct members *members)
{
	intmap_release(&members->split);
}

static struct sdt_error *list_threads(const struct members *members, const struct ids *pids,
				      struct family *family)
{
	family->count = 0;
	vec_each(pid, pids)
		TRY(family_add_process(*pid, members->target.global_ids, family));
	return NULL;
}

static struct sdt_error *list_processes_of_members(const struct members *members,
						   struct family *family)
{
	AUTO(ids) pids = { 0 };
	size_t kept = 0;

	TRY(proc_list_processes(&pids));
	vec_each(pid, &pids)
		if (process_has_bit(members, members->shared->members, *pid) ||
		    intmap_get(&members->split, (uint64_t)*pid))
			pids.items[kept++] = *pid;
	pids.count = kept;
	return list_threads(members, &pids, family);
}

struct sdt_error *members_list_covered(const struct members *members, struct family *family)
{
	const struct engine_target *target = &members->target;

	return target->roots->count ? list_processes_of_members(members, family)
				    : family_scan(target->roots, target->global_ids, family);
}

/* A member's orphans are no longer descendants of the roots, so every member counts as a root. */
struct sdt_error *members_find_again(struct members *members)
{
	const struct engine_target *target = &members->target;
	AUTO(family) family = { 0 };
	AUTO(ids) roots = { 0 };
	bool any = false;

	if (!target->cgroup)
		TRY(list_processes_of_members(members, &family));
	vec_each(thread, &family)
		TRY(vec_push(&roots, thread->pid));
	if (target->cgroup || roots.count)
		TRY(family_scan(&roots, target->global_ids, &family));
	return place_threads(members, &family, &any);
}

static void keep_unarmed(const struct shared_state *shared, struct family *family)
{
	size_t kept = 0;

	vec_each(thread, family)
		if (!thread->ended && has_bit(shared->members, thread->global_id) &&
		    !has_bit(shared->armed, thread->global_id))
			family->items[kept++] = *thread;
	family->count = kept;
}

struct sdt_error *members_list_unarmed(const struct members *members, struct family *family)
{
	TRY(list_processes_of_members(members, family));
	keep_unarmed(members->shared, family);
	return NULL;
}

void members_set_armed(const struct members *members, const struct family *family)
{
	vec_each(thread, family)
		set_bit_to(members->shared->armed, thread->global_id, true);
}

struct sdt_error *members_take_unsettled(const struct members *members, struct ids *pids)
{
	size_t kept = 0;

	if (__atomic_exchange_n(&members->shared->has_unsettled, false, __ATOMIC_SEQ_CST))
		TRY(proc_list_processes(pids));
	vec_each(pid, pids)
		if (process_has_bit(members, members->shared->unsettled, *pid))
			pids->items[kept++] = *pid;
	pids->count = kept;
	return NULL;
}

struct sdt_error *members_place(struct members *members, const struct ids *pids,
				struct family *unarmed)
{
	bool any = false;

	vec_each(pid, pids)
		intmap_remove(&members->split, (uint64_t)*pid);
	TRY(list_threads(members, pids, unarmed));
	TRY(place_threads(members, unarmed, &any));
	keep_unarmed(members->shared, unarmed);
	return NULL;
}

void members_set_settled(const struct members *members, const struct ids *pids)
{
	vec_each(pid, pids)
		set_bit_to(members->shared->unsettled,
			   global_id_of(members->target.global_ids, *pid), false);
}

size_t members_count_processes(const struct members *members)
{
	AUTO(ids) pids = { 0 };
	size_t count = 0;

	error_free(proc_list_processes(&pids));
	vec_each(pid, &pids)
		count += process_has_bit(members, members->shared->members, *pid);
	return count;
}

bool members_alone_run(const struct members *members, int fd)
{
	AUTO(ids) pids = { 0 };
	AUTO_PTR(sdt_error) error = list_processes_running(fd, &pids);

	vec_each(pid, &pids)
		if (!has_bit(members->shared->members, *pid))
			return false;
	return !error;
}

struct sdt_error *members_add_cpus(const struct members *members, uint32_t cpu_count,
				   cpu_set_t *cpus)
{
	AUTO_FREE cpu_set_t *allowed = CPU_ALLOC(cpu_count);
	const size_t size = CPU_ALLOC_SIZE(cpu_count);
	AUTO(family) threads = { 0 };

	TRY_ALLOC(allowed);
	TRY(list_processes_of_members(members, &threads));
	vec_each(thread, &threads)
		if (has_bit(members->shared->members, thread->global_id) &&
		    sched_getaffinity(thread->tid, size, allowed) == 0)
			CPU_OR_S(size, cpus, cpus, allowed);
	return NULL;
}
