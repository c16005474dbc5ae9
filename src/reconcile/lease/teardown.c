/*
 * Deleting an enabled event of several sites corrupts most kernels, so everything here leads up
 * to knowing that nobody has it enabled. ftrace's users show in the `enable` files, which
 * tracefs_delete() reads. perf shows nowhere, but an event serves only one of the two at a time:
 * if it is enabled in our instance, or can be, perf does not hold it.
 */
#include "reconcile/lease/teardown.h"

#include <errno.h>
#include <stdio.h>

#include "reconcile/retry.h"

struct doomed_event {
	const struct uprobe_event *event;
	bool perf_holds;
};

struct doomed {
	struct doomed_event *items;
	size_t count, capacity;
	struct uprobe_table table;
};

static void doomed_release(struct doomed *doomed)
{
	vec_free(doomed);
	uprobe_table_release(&doomed->table);
}

static struct sdt_error *find_events(const struct tracefs *tracefs, const struct token *token,
				     struct doomed *doomed)
{
	TRY(uprobe_table_read(tracefs, &doomed->table));
	vec_each(event, &doomed->table.events)
		if (strcmp((*event)->group, token->name) == 0)
			TRY(vec_push(doomed, (struct doomed_event){ .event = *event }));
	return NULL;
}

/* The kernel looks for perf first, so its refusal to arm a site also says that perf is absent. */
static bool answers_for_perf(const struct sdt_error *error)
{
	return error->errnum == EINTR || error->errnum == EINVAL || error->errnum == ENOEXEC ||
	       error->errnum == EOPNOTSUPP || error->errnum == KERNEL_ENOTSUPP;
}

static struct sdt_error *look_for_perf(struct tracefs *tracefs, struct doomed_event *doomed)
{
	const struct uprobe_event *event = doomed->event;
	struct sdt_error *error;

	if (event->count == 1) /* the kernel refuses safely */
		return NULL;
	if (uprobe_event_has_string(event))
		return error_new(ERROR_FAILED, "%s/%s fetches a string, so sdt did not make it",
				 event->group, event->name);
	error = RETRIED(tracefs_switch(tracefs, event->group, event->group, event->name, true),
			answers_for_perf(failure));
	if (error && !answers_for_perf(error))
		return error;
	doomed->perf_holds = error && error->errnum == EINTR;
	error_free(error);
	return NULL;
}

static struct sdt_error *delete_event(struct tracefs *tracefs, const struct doomed_event *doomed,
				      struct teardown *done)
{
	const struct uprobe_event *event = doomed->event;
	struct sdt_error *error;

	if (doomed->perf_holds)
		error = error_new(ERROR_FAILED, "perf is using %s/%s", event->group, event->name);
	else
		error = RETRIED(tracefs_delete(tracefs, event->group, event->name),
				failure->errnum == EBUSY);
	if (!error) {
		done->events++;
		done->sites += event->count;
		return NULL;
	}
	done->in_use |= doomed->perf_holds || error->errnum == EBUSY;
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
	AUTO(doomed) doomed = { 0 };
	AUTO_FD int gate = -1;
	struct sdt_error *error = find_events(tracefs, token, &doomed);

	vec_each(event, &doomed)
		if (ask_perf && !error)
			error = look_for_perf(tracefs, event);
	/* Removal disables too. This spares the traced programs also where the rest fails. */
	error_free(tracefs_write(tracefs, token->name, "events/enable", "0"));
	TRY(error_first(error, remove_instance(tracefs, token->scratch)));

	TRY(gate_enter(tracefs, GATE_OWNER, &gate));
	TRY(remove_instance(tracefs, token->name));
	vec_each(event, &doomed)
		error = error_first(error, delete_event(tracefs, event, done));
	if (error && done->in_use)
		return error_hint(error, "it was left in place: once that tracer has let go of "
					 "it, run 'sdt cleanup'");
	return error;
}

/* Only a judge can tell a group that was left behind from one that is being deleted. */
static struct sdt_error *adopt(struct tracefs *tracefs, const struct token *token,
			       enum gate_role role, enum token_state *state, int *lock,
			       struct teardown *done)
{
	AUTO(doomed) doomed = { 0 };
	AUTO_FD int gate = -1;

	TRY(gate_enter(tracefs, role, &gate));
	TRY(token_take(tracefs, token, state, lock));
	done->had_instance |= *state == TOKEN_TAKEN;
	if (*state != TOKEN_NO_INSTANCE)
		return NULL;
	TRY(remove_instance(tracefs, token->scratch));
	TRY(find_events(tracefs, token, &doomed));
	if (!doomed.count)
		return NULL;
	if (role == GATE_OWNER) {
		fd_close(&gate);
		return adopt(tracefs, token, GATE_JUDGE, state, lock, done);
	}
	*state = TOKEN_TAKEN;
	return token_create(tracefs, token, lock);
}

struct sdt_error *teardown_orphan(struct tracefs *tracefs, const struct token *token,
				  enum gate_role role, bool *live, struct teardown *done)
{
	enum token_state state = TOKEN_NO_INSTANCE;
	AUTO_FD int lock = -1;

	*live = false;
	TRY(adopt(tracefs, token, role, &state, &lock, done));
	*live = state == TOKEN_LIVE;
	return state == TOKEN_TAKEN ? teardown_owned(tracefs, token, true, done) : NULL;
}
