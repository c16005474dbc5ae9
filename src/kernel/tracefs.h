/* The way into tracefs. Every change that sdt makes to the kernel goes through this file. */
#pragma once

#include <limits.h>

#include "kernel/uprobe_table.h"

struct tracefs;

/*
 * Uses the mounted tracefs, or else a mount that no other process sees. Without root, tracefs
 * or uprobes it fails with the cause and the remedy.
 */
struct sdt_error *tracefs_open(struct tracefs **tracefs);
void tracefs_close(struct tracefs *tracefs);
DEFINE_AUTO_PTR(tracefs, tracefs_close)

/* Paths are relative to the root of tracefs. Replaces the contents of `out`. */
struct sdt_error *tracefs_read(const struct tracefs *tracefs, const char *path, struct buf *out);
/* Reads uprobe_events. Replaces the contents of the table. */
struct sdt_error *tracefs_read_uprobes(const struct tracefs *tracefs, struct uprobe_table *table);

/* The rest is for the reconciler. */

#define INSTANCES "instances"
/* An errno that the kernel lets out for an instruction that it cannot probe. */
#define KERNEL_ENOTSUPP 524

/* Non-blocking and close-on-exec; `flags` adds to that. */
struct sdt_error *tracefs_open_file(const struct tracefs *tracefs, const char *path, int flags,
				    int *fd);
/* The one descriptor that the object holds. */
int tracefs_descriptor(const struct tracefs *tracefs);
bool tracefs_is_private(const struct tracefs *tracefs);

/* Appends the names of all instances; they live in `arena`. */
struct sdt_error *tracefs_list_instances(const struct tracefs *tracefs, struct arena *arena,
					 struct strings *names);
struct sdt_error *tracefs_make_instance(struct tracefs *tracefs, const char *instance);
/* One that is not there is no error. */
struct sdt_error *tracefs_remove_instance(struct tracefs *tracefs, const char *instance);
/* Appends to a file of an instance. Nothing at the top level can be written this way. */
struct sdt_error *tracefs_write(struct tracefs *tracefs, const char *instance, const char *path,
				const char *text);
/* Enabling fails with errnum EINTR while perf holds the event. */
struct sdt_error *tracefs_switch(struct tracefs *tracefs, const char *instance, const char *group,
				 const char *event, bool on);

/* Adds one line to uprobe_events. It refuses any but a "p:" line without a string. */
struct sdt_error *tracefs_define(struct tracefs *tracefs, const char *line);

/* Where ftrace has an event enabled, as a clause such as "instance 'foo'"; "" for nowhere. */
struct event_user {
	char text[NAME_MAX + 16];
};

/* `except` is an instance that does not count, or NULL. */
struct sdt_error *tracefs_find_user(const struct tracefs *tracefs, const char *group,
				    const char *event, const char *except, struct event_user *user);
/* Fails with errnum EBUSY if there is any. */
struct sdt_error *tracefs_check_unused(const struct tracefs *tracefs, const char *group,
				       const char *event);
/*
 * Fails with errnum EBUSY, and without asking the kernel, if ftrace has the event enabled. That
 * perf holds no event of several sites is for the caller to know. A missing event is no error.
 */
struct sdt_error *tracefs_delete(struct tracefs *tracefs, const char *group, const char *event);
