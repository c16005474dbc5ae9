#include "reconcile/lease/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/units.h"
#include "reconcile/lease/lease_state.h"
#include "reconcile/lease/teardown.h"

/*
 * perf cannot take an event while we have it enabled. Once one has lain disabled for longer than
 * this, the release pays for finding out whether perf did.
 */
#define UNWATCHED_NS_MAX NS_PER_S

static void lease_free(struct lease *lease)
{
	vec_free(&lease->events);
	arena_release(&lease->arena);
	free(lease);
}

static struct sdt_error *make_instance(struct lease *lease)
{
	AUTO_FD int instances = -1;

	TRY(instances_lock(lease->tracefs, LOCK_MODE_SHARED, &instances));
	return token_create(lease->tracefs, &lease->token, &lease->lock);
}

struct sdt_error *lease_acquire(struct tracefs *tracefs, const struct notifier *notifier,
				struct lease **lease)
{
	AUTO_FREE struct lease *made = malloc(sizeof(*made));
	struct sdt_error *error;

	TRY_ALLOC(made);
	*made = (struct lease){ .tracefs = tracefs, .notifier = notifier, .lock = -1 };
	TRY(token_generate(&made->token));
	TRY(guardian_start(tracefs, &made->token, &made->guardian));
	error = make_instance(made);
	if (error) {
		guardian_tear_down(&made->guardian);
		return error;
	}
	*lease = TAKE(made);
	return NULL;
}

static bool perf_had_time(const struct lease *lease)
{
	uint64_t now = clock_ns(CLOCK_MONOTONIC);

	vec_each(event, &lease->events)
		if (event->state != EVENT_ENABLED && now - event->disabled_since > UNWATCHED_NS_MAX)
			return true;
	return false;
}

struct sdt_error *lease_release(struct lease *lease)
{
	struct teardown done = { 0 };
	struct sdt_error *error;

	if (!lease)
		return NULL;
	error = teardown_owned(lease->tracefs, &lease->token, perf_had_time(lease), &done);
	fd_close(&lease->lock);
	if (error && done.in_use) { /* not a failure of the recording */
		notify(lease->notifier, NOTICE_WARNING, "%s; %s", error->message,
		       error->hint ? error->hint : "it was left in place");
		error_free(TAKE(error));
	}
	if (!error)
		guardian_stop(&lease->guardian);
	else if (guardian_tear_down(&lease->guardian))
		error_free(TAKE(error));
	lease_free(lease);
	return error && !error->hint ? error_hint(error, "run 'sdt cleanup'") : error;
}

struct sdt_error *lease_write(struct lease *lease, const char *path, const char *text)
{
	return tracefs_write(lease->tracefs, lease->token.name, path, text);
}

struct sdt_error *lease_open(const struct lease *lease, const char *path, int *fd)
{
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), INSTANCES "/%s/%s", lease->token.name, path);
	return tracefs_open_file(lease->tracefs, whole, O_RDONLY, fd);
}

struct sdt_error *lease_read(const struct lease *lease, const char *path, struct buf *out)
{
	char whole[PATH_MAX];

	snprintf(whole, sizeof(whole), INSTANCES "/%s/%s", lease->token.name, path);
	return tracefs_read(lease->tracefs, whole, out);
}

static struct sdt_error *explain_arming(struct sdt_error *error, const struct own_event *event)
{
	error = error_context(error, "cannot arm %s%s", event->probe,
			      event->site_count > 1 ? " and the sites that go with it" : "");
	if (error->errnum == EINVAL)
		return error_hint(error, "a BPF tracer may be attached there without the "
					 "semaphore; 'dmesg' has the kernel's reason");
	if (error->errnum == EINTR)
		return error_hint(error, "perf has taken sdt's own event; run sdt again");
	return error;
}

struct sdt_error *lease_enable(struct lease *lease)
{
	vec_each(event, &lease->events) {
		struct sdt_error *error;

		if (event->state != EVENT_READY)
			continue;
		error = lease_switch(lease, lease->token.name, event->name, true);
		event->state = error ? EVENT_DISABLED : EVENT_ENABLED;
		if (error && error->errnum == EINTR)
			event->disabled_since = 0;
		if (error)
			return explain_arming(error, event);
	}
	return NULL;
}

struct sdt_error *lease_disable(struct lease *lease)
{
	return lease_disable_event(lease, NULL);
}

struct sdt_error *lease_disable_event(struct lease *lease, const char *name)
{
	struct sdt_error *error = NULL;

	vec_each(event, &lease->events) {
		struct sdt_error *failure;

		if (event->state != EVENT_ENABLED || (name && strcmp(name, event->name) != 0))
			continue;
		failure = lease_switch(lease, lease->token.name, event->name, false);
		if (!failure) {
			event->state = EVENT_DISABLED;
			event->disabled_since = clock_ns(CLOCK_MONOTONIC);
		}
		error = error_first(error, failure);
	}
	return error;
}

struct sdt_error *lease_disable_reused(struct lease *lease, const char *group, const char *event)
{
	return tracefs_switch(lease->tracefs, lease->token.name, group, event, false);
}

struct sdt_error *lease_enable_event(struct lease *lease, const char *name)
{
	vec_each(event, &lease->events)
		if (event->state == EVENT_DISABLED && strcmp(name, event->name) == 0)
			event->state = EVENT_READY;
	return lease_enable(lease);
}
