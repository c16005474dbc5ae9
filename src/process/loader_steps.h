/* Watches a launched command while the kernel and the dynamic loader map it. */
#pragma once

#include "process/launch.h"

/* Called while the command is stopped. Returns true once it needs no more stops. */
typedef bool loader_step(void *context, int32_t pid);

/*
 * Does launch_go(), then stops the command after its exec and at each system call of its loader,
 * and lets go of it at the first that is not. Where ptrace is denied, there are no stops.
 */
void loader_steps_run(struct launch *launch, loader_step *step, void *context);
