/*
 * Deleting an enabled event of several sites corrupts most kernels, so everything here leads up
 * to knowing that nobody has it enabled. ftrace's users show in the `enable` files, which
 * tracefs_delete() reads. perf shows nowhere, but an event serves only one of the two at a time:
 * if it is enabled in our instance, or can be, perf does not hold it.
 */
#include "reconcile/lease/teardown.h"

#include <errno.h>
#include <stdio.h>

#include "kernel/retry.h"
#include "reconcile/lease/perf_events.h"

struct lease_event {
	const struct uprobe_event *event;
	bool perf_holds;
};

struct lease_events {
	struct lease_event *items;
	size_t count, capacity;
	struct uprobe_table table;
};

static void lease_events_release(struct lease_events *own)
{
	vec_free(own);
	uprobe_table_release(&own->table);
}

static struct sdt_error *find_events(const struct tracefs *tracefs, const struct token *token,
				     struct lease_events *own)
{
	TRY(tracefs_read_uprobes(tracefs, &own->table));
	vec_each(event, &own->table.events)
		if (strcmp((*event)->group, token->name) == 0)
			TRY(vec_push(own, (struct lease_event){ .event = *event }));
	return NULL;
}

/* The kernel looks for perf first, so its refusal to arm a site also says that perf is absent. */
static bool settles_perf_use(const struct sdt_error *error)
{
	return error->errnum == EINTR || error->errnum == EINVAL || error->errnum == ENOEXEC ||
	       error->errnum == EOPNOTSUPP || error->errnum == KERNEL_ENOTSUPP;
}

static struct sdt_error *look_for_perf(struct tracefs *tracefs, struct lease_event *own)
{
	const struct uprobe_event *event = own->event;
	struct sdt_error *error;

	if (event->count == 1) /* the kernel refuses safely */
		return NULL;
	if (latch_shows_unused(tracefs, event))
		return NULL;
	if (uprobe_event_has_string(event))
		return error_new(ERROR_FAILED, "%s/%s fetches a string, so sdt did not make it",
				 event->group, event->name);
	error = RETRIED(tracefs_switch(tracefs, event->group, event->group, event->name, true),
			settles_perf_use(failure));
	if (error && !settles_perf_use(error))
		return error;
	own->perf_holds = error && error->errnum == EINTR;
	error_free(error);
	return NULL;
}

static struct sdt_error *delete_event(struct tracefs *tracefs, const struct lease_event *own,
				      struct teardown *done)
{
	const struct uprobe_event *event = own->event;
	struct sdt_error *error;

	if (own->perf_holds)
		error = error_new(ERROR_FAILED, "perf is using %s/%s", event->group, event->name);
	else
		error = RETRIED(tracefs_delete(tracefs, event->group, event->name),
				failure->errnum == EBUSY);
	if (!error) {
		done->events++;
		done->sites += event->count;
		return NULL;
	}
	done->may_be_ours |= !event->entries[0]->field_count;
	done->in_use |= own->perf_holds || error->errnum == EBUSY;
	return error;
}

static struct sdt_error *remove_instance(struct tracefs *tracefs, const char *instance)
{
	struct sdt_error *error = RETRIED(tracefs_remove_instance(tracefs, instance), false);

	if (error && error->errnum == EBUSY)
		return error_hint(error, "end the process that reads it, then run 'sdt cleanup'");
	return error;
}

struct sdt_error *teardown_owned(struct tracefs *tracefs, const struct token *token, bool ask_perf,
				 struct teardown *done)
{
	AUTO(lease_events) own = { 0 };
	AUTO_FD int instances = -1;
	struct sdt_error *error = find_events(tracefs, token, &own);

	vec_each(event, &own)
		if (ask_perf && !error)
			error = look_for_perf(tracefs, event);
	/* Removal disables too. This spares the traced programs also where the rest fails. */
	error_free(tracefs_write(tracefs, token->name, "events/enable", "0"));
	TRY(error_first(error, remove_instance(tracefs, token->check_instance)));

	TRY(instances_lock(tracefs, LOCK_MODE_SHARED, &instances));
	TRY(remove_instance(tracefs, token->name));
	vec_each(event, &own)
		error = error_first(error, delete_event(tracefs, event, done));
	if (error && done->in_use)
		return error_hint(error, "it was left in place: once that tracer has let go of "
					 "it, run 'sdt cleanup'");
	return error;
}

/* Only under the exclusive lock is a group without an instance certain to be abandoned. */
static struct sdt_error *adopt(struct tracefs *tracefs, const struct token *token,
			       enum lock_mode mode, enum token_state *state, int *lock,
			       struct teardown *done)
{
	AUTO(lease_events) own = { 0 };
	AUTO_FD int instances = -1;

	TRY(instances_lock(tracefs, mode, &instances));
	TRY(token_take(tracefs, token, state, lock));
	done->had_instance |= *state == TOKEN_TAKEN;
	if (*state != TOKEN_NO_INSTANCE)
		return NULL;
	TRY(remove_instance(tracefs, token->check_instance));
	TRY(find_events(tracefs, token, &own));
	if (!own.count)
		return NULL;
	if (mode == LOCK_MODE_SHARED) {
		fd_close(&instances);
		return adopt(tracefs, token, LOCK_MODE_EXCLUSIVE, state, lock, done);
	}
	*state = TOKEN_TAKEN;
	return token_create(tracefs, token, lock);
}

struct sdt_error *teardown_orphan(struct tracefs *tracefs, const struct token *token,
				  enum lock_mode mode, bool *live, struct teardown *done)
{
	enum token_state state = TOKEN_NO_INSTANCE;
	AUTO_FD int lock = -1;

	*live = false;
	TRY(adopt(tracefs, token, mode, &state, &lock, done));
	*live = state == TOKEN_LIVE;
	return state == TOKEN_TAKEN ? teardown_owned(tracefs, token, true, done) : NULL;
}
