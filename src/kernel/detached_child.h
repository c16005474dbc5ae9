/* Processes that must outlive a kill -9 that is aimed at sdt. */
#pragma once

#include <signal.h>

#include "base/macros.h"

/* Takes a child out of reach of kills by process group, by exact name and by command line. */
void detach_process(const char *name);

/*
 * The kernel abandons these changes to tracefs half-way if their process is killed: a mkdir with a
 * warning, which panic_on_warn makes a panic, and the others with breakpoints and semaphores left
 * in the traced programs.
 */
enum fragile_change {
	CHANGE_MAKE_INSTANCE,
	CHANGE_REMOVE_INSTANCE,
	CHANGE_SWITCH,
};

/*
 * Makes the change in a detached child, and returns 0 or an errno. `text` is a path under
 * the folder `fd`, or what to write to the `enable` file `fd`.
 */
int change_in_child(enum fragile_change change, int fd, const char *text);

/*
 * Calls a function in such a child, and waits. The child shares sdt's descriptors, so what it opens
 * or closes counts for sdt too. Of sdt's memory it has a copy.
 */
void call_in_child(void (*function)(void *context), void *context);

struct held_signals {
	sigset_t before;
};

static inline struct held_signals hold_signals(void)
{
	struct held_signals held;
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &held.before);
	return held;
}

static inline void held_signals_release(struct held_signals *held)
{
	pthread_sigmask(SIG_SETMASK, &held->before, NULL);
}

/* Blocks all signals until the end of the scope. */
#define HOLD_SIGNALS() __attribute__((unused)) AUTO(held_signals) held_ = hold_signals()
