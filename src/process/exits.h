/* How threads ended, from the kernel's process connector. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct exit_report {
	uint64_t time_ns;
	int32_t pid, tid;
	int status; /* as wait() gives it */
};

struct exits {
	int socket; /* -1 where the kernel does not tell, as inside most namespaces */
	bool has_next;
	struct exit_report next;
};

void exits_open(struct exits *exits);
void exits_close(struct exits *exits);

/* The next report up to that time, or NULL. Clear `has_next` to move past it. */
const struct exit_report *exits_peek(struct exits *exits, uint64_t until_ns);
