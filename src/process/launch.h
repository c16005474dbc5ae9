/* The command of "-- COMMAND": forked at once, and held until all is armed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

struct launch_options {
	char *const *argv;
	const char *user;      /* or NULL */
	bool output_to_stderr; /* standard output carries the trace */
};

struct launch {
	char *path;  /* of the program, found through PATH */
	int32_t pid; /* 0 unless it was forked */
	uid_t user;  /* whom it will run as */
	int pidfd, channel;
	bool started, ended;
	bool refused; /* the command itself could not be run; the error has the errnum */
	int status;   /* as wait() gives it */
};

#define LAUNCH_NONE ((struct launch){ .pidfd = -1, .channel = -1 })

/* Finds the program and the user, and forks. The child keeps nothing that sdt opens later. */
struct sdt_error *launch_prepare(struct launch *launch, const struct launch_options *options);
/* Adds a library to the held command's LD_PRELOAD, and NAME=VALUE to its environment. */
struct sdt_error *launch_preload(struct launch *launch, const char *library, const char *setting);
/* Lets the command exec. */
void launch_go(struct launch *launch);
/* Waits until it has, or has failed to. */
struct sdt_error *launch_confirm(struct launch *launch);

/* Whether the command has ended, waiting for that or for a signal if `block` is set. */
bool launch_reap(struct launch *launch, bool block);
void launch_signal(const struct launch *launch, int number);

/* Ends a child that was never started, and leaves one that was. */
void launch_release(struct launch *launch);
