#include "engine/uprobes.h"

#include "process/perf_tasks.h"

struct sdt_error *uprobes_check(void)
{
	AUTO_PTR(tracefs) tracefs = NULL;

	return tracefs_open(&tracefs);
}

struct sdt_error *uprobes_watch(struct engine *engine, const struct task_options *options,
				struct task_sources *sources)
{
	AUTO_PTR(tracefs) tracefs = NULL;

	(void)engine;
	TRY(tracefs_open(&tracefs));
	TRY(global_ids_open(tracefs, &sources->global_ids));
	TRY(perf_tasks_open(tracefs, options, sources->global_ids, &sources->tasks));
	if (!sources->global_ids)
		exits_open(&sources->exits);
	return NULL;
}
