#include "engine/tracefs/thread_filter.h"

#include <inttypes.h>

#define CGROUP_ROUNDS 50

static struct sdt_error *read_listed(const struct lease *lease, struct intmap *listed)
{
	AUTO(buf) listing = { 0 };
	char *end;

	TRY(lease_read(lease, "set_event_pid", &listing));
	for (const char *at = buf_text(&listing);; at = end) {
		uint64_t id = strtoull(at, &end, 10);

		if (end == at)
			return NULL;
		TRY(intmap_put(listed, id, listed));
	}
}

struct sdt_error *thread_filter_keep_listed(const struct lease *lease, struct family *family)
{
	AUTO(intmap) listed = { 0 };
	size_t kept = 0;

	TRY(read_listed(lease, &listed));
	vec_each(member, family)
		if (intmap_get(&listed, (uint64_t)member->global_id))
			family->items[kept++] = *member;
	family->count = kept;
	return NULL;
}

static struct sdt_error *list_missing(void *lease, const struct family *family, bool *any)
{
	AUTO(intmap) listed = { 0 };
	AUTO(buf) missing = { 0 };

	TRY(read_listed(lease, &listed));
	vec_each(member, family) {
		struct proc_thread thread;

		if (!intmap_get(&listed, (uint64_t)member->global_id) &&
		    proc_thread_read(member->tid, &thread))
			buf_printf(&missing, " %" PRId32, member->global_id);
	}
	TRY(buf_check(&missing));
	*any = missing.size;
	return *any ? lease_write(lease, "set_event_pid", buf_text(&missing)) : NULL;
}

/* A fork that coincides with a write can drop off the list, so all members are looked at again. */
struct sdt_error *thread_filter_add_cgroup(struct lease *lease, const struct engine_target *target)
{
	bool any = true;

	for (int round = 0; any && round < CGROUP_ROUNDS; round++) {
		AUTO(family) family = { 0 };
		AUTO(ids) pids = { 0 };

		TRY(cgroup_list(target->cgroup, &pids));
		/* An empty list would let every thread through. */
		TRY(vec_push(&pids, getpid()));
		vec_each(pid, &pids)
			TRY(family_add_process(*pid, target->global_ids, &family));
		TRY(list_missing(lease, &family, &any));
	}
	return NULL;
}

struct sdt_error *thread_filter_set(struct lease *lease, const struct engine_target *target,
				    const struct notifier *notifier, struct family *family)
{
	TRY(lease_write(lease, "options/event-fork", "1"));
	if (target->cgroup) {
		TRY(thread_filter_add_cgroup(lease, target));
		return family_scan(target->roots, target->global_ids, family);
	}
	return family_cover(target->roots, target->global_ids, list_missing, lease, notifier,
			    family);
}
