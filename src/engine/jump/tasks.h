/*
 * The task events of the jump engine: from the notes that the library sends, and from looking
 * whether threads still live. sdt adopts the command's orphans meanwhile, so none gets out of
 * sight.
 */
#pragma once

#include "engine/jump/plans.h"
#include "process/task_events.h"

/* Both must outlive it. */
struct sdt_error *jump_tasks_open(struct plans *plans, const struct launch *launch,
				  struct task_events **events);
/* The living threads of all that descends from sdt. It watches them from now on. */
struct sdt_error *jump_tasks_list(struct task_events *events, struct family *family);
