/* Finds CPython among the files that processes map, and where it keeps its frames. */
#pragma once

#include "base/map.h"
#include "base/notice.h"
#include "base/proc.h"
#include "stack/runtime/python_frames.h"
#include "trace/event.h"

struct python {
	bool is_found;
	struct python_process process;
	struct python_layout layout;
};

/* All zeros is a new one. */
struct pythons {
	struct strmap files;  /* what each has turned out to be, by its stamp */
	struct python newest; /* of the last new file, as for a program; the caller clears it */
	bool has_warned;
	struct arena arena;
};

/*
 * Looks at a mapping of code. An interpreter whose frames sdt cannot read is not found, and gets
 * one warning. `obstacle` is a clause that says why none can be read, or NULL.
 */
struct sdt_error *pythons_look(struct pythons *pythons, int32_t pid, const struct mapping *mapping,
			       const char *obstacle, const struct notifier *notifier,
			       struct python *python);
/* Finds it in a program's own file, so that a new process has frames from its very start. */
struct python python_of_program(int fd, const char *path);
/* Whether a native frame is that of the interpreter's loop, which runs Python's functions. */
bool python_runs_in(const struct trace_frame *frame);
void pythons_release(struct pythons *pythons);
