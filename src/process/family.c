#include "process/family.h"

#include <errno.h>

#include "base/map.h"

#define COVER_ROUNDS 50

struct sdt_error *family_add_process(int32_t pid, struct global_ids *global_ids,
				     struct family *family)
{
	AUTO(ids) tids = { 0 };
	size_t before = family->count;
	bool lives = false;

	TRY(proc_list_threads(pid, &tids));
	vec_each(tid, &tids) {
		struct member member = { pid, *tid, .global_id = global_id_of(global_ids, *tid) };
		struct proc_thread thread;

		if (!member.global_id || !proc_thread_read(*tid, &thread) ||
		    (thread.ended && *tid != pid))
			continue;
		memcpy(member.comm, thread.comm, COMM_SIZE);
		member.ended = thread.ended;
		lives = lives || !thread.ended;
		TRY(vec_push(family, member));
	}
	family->count = lives ? family->count : before;
	return NULL;
}

struct relative {
	int32_t pid, parent;
	struct relative *first_child, *next_sibling;
	bool queued;
};

static struct sdt_error *enqueue(struct relative *relative, struct ids *queue)
{
	if (!relative || relative->queued || relative->pid == getpid())
		return NULL;
	relative->queued = true;
	return vec_push(queue, relative->pid);
}

/* Replaces a list of all processes by those that descend from the roots. */
static struct sdt_error *keep_descendants(const struct ids *roots, struct ids *pids)
{
	AUTO_FREE struct relative *all = calloc(pids->count + 1, sizeof(*all));
	AUTO(intmap) by_pid = { 0 };
	size_t count = 0;

	TRY_ALLOC(all);
	vec_each(pid, pids) {
		struct proc_thread leader;

		if (!proc_thread_read(*pid, &leader))
			continue;
		all[count] = (struct relative){ .pid = *pid, .parent = leader.parent };
		TRY(intmap_put(&by_pid, (uint64_t)*pid, &all[count++]));
	}
	for (size_t i = 0; i < count; i++) {
		struct relative *parent = intmap_get(&by_pid, (uint64_t)all[i].parent);

		if (parent) {
			all[i].next_sibling = parent->first_child;
			parent->first_child = &all[i];
		}
	}
	pids->count = 0;
	vec_each(root, roots)
		TRY(enqueue(intmap_get(&by_pid, (uint64_t)*root), pids));
	for (size_t i = 0; i < pids->count; i++) {
		const struct relative *parent = intmap_get(&by_pid, (uint64_t)pids->items[i]);

		for (struct relative *child = parent->first_child; child;
		     child = child->next_sibling)
			TRY(enqueue(child, pids));
	}
	return NULL;
}

struct sdt_error *family_scan(const struct ids *roots, struct global_ids *global_ids,
			      struct family *family)
{
	AUTO(ids) pids = { 0 };

	family->count = 0;
	TRY(proc_list_processes(&pids));
	if (roots->count)
		TRY(keep_descendants(roots, &pids));
	vec_each(pid, &pids)
		TRY(family_add_process(*pid, global_ids, family));
	return NULL;
}

/* Those born between a scan and its covering are found by the next scan, until one finds nobody
 * new. */
struct sdt_error *family_cover(const struct ids *roots, struct global_ids *global_ids,
			       family_coverer *cover, void *context,
			       const struct notifier *notifier, struct family *family)
{
	for (int round = 0; round < COVER_ROUNDS; round++) {
		bool any = false;

		TRY(family_scan(roots, global_ids, family));
		TRY(cover(context, family, &any));
		if (!any && round == 0 && roots->count)
			return error_system(ESRCH, "the target ended before it could be recorded");
		if (!any)
			return NULL;
	}
	notify(notifier, NOTICE_WARNING,
	       "the target starts threads so fast that some that it has now may not be recorded");
	return NULL;
}
