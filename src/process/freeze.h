/* Doing something to a process while none of its threads runs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef int frozen_work(void *context, int32_t pid);

/*
 * Stops all threads with ptrace, calls `work` and lets them go on. That happens in a child of sdt,
 * so only the result comes back. False if they could not all be stopped within a moment, as when a
 * debugger is attached.
 */
bool process_freeze_for(int32_t pid, frozen_work *work, void *context, int *result);
