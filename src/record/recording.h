/* A recording, from the search for its probes to the release of the kernel. */
#pragma once

#include <signal.h>

#include "record/cost.h"
#include "record/options.h"
#include "trace/event.h"

/* Set by the caller's signal handler. */
struct interruption {
	volatile sig_atomic_t number;
	volatile sig_atomic_t unhandled;      /* that signal has not been looked at yet */
	volatile sig_atomic_t from_terminal;  /* so the whole foreground job has it */
	volatile sig_atomic_t is_for_command; /* it asks a program to end, and is passed on */
};

enum stop_cause {
	STOP_NOT_YET,
	STOP_TARGET_ENDED,
	STOP_SIGNAL,
	STOP_DURATION,
	STOP_RATE,
	STOP_FULL,
};

struct recording_status {
	const char *engine, *engine_reason;
	const char *fallback; /* what it costs that this engine stands in for another, or NULL */
	const char *cgroup;   /* the name of the cgroup or unit that is the target, or NULL */
	size_t sites, reused_sites, probes;
	struct trace_totals totals;
	uint64_t buffer_size;
	enum stop_cause cause;
	bool has_waits;
	uint32_t sample_hz;
	bool sites_may_grow; /* as when the target loads plug-ins */
	uint64_t duration_ns;
	struct recording_cost cost;
};

struct recording_observer {
	const struct notifier *notifier;
	struct interruption *interruption;
	/*
	 * Called several times a second while events are being passed on, each time before the sink
	 * is flushed. The sink has had every event up to `merged_ns`.
	 */
	void (*progress)(void *context, const struct trace_totals *totals, uint64_t merged_ns,
			 bool armed);
	void *context;
};

struct recording;

/* The three must outlive the recording, which uses `launch` for the command, if there is one. */
struct sdt_error *recording_new(const struct recording_options *options,
				const struct recording_observer *observer, struct launch *launch,
				struct recording **out);
/* Releases the kernel, if that is still to do. */
void recording_free(struct recording *recording);
DEFINE_AUTO_PTR(recording, recording_free)

/* The steps, in their order. The first two leave the kernel alone. */
struct sdt_error *recording_search(struct recording *recording);
struct sdt_error *recording_preview(struct recording *recording, preview_handler *show,
				    void *context);
struct sdt_error *recording_arm(struct recording *recording);
/* Lets the command exec. */
struct sdt_error *recording_launch(struct recording *recording);
/*
 * Passes events to the sink until there is a cause to stop, and releases the kernel. A sink that
 * wants no more says ERROR_LIMIT; it must still take notes, losses and the end.
 */
struct sdt_error *recording_run(struct recording *recording, const struct trace_sink *sink,
				const char *command_line);
/* Passes signals on to the command until it ends. Its exit is recorded unless the trace ended. */
struct sdt_error *recording_await_command(struct recording *recording);
/* Ends the trace. */
struct sdt_error *recording_finish(struct recording *recording);

struct recording_status recording_status(const struct recording *recording);
/* Appends the paths of the binaries that have sites, each once. */
struct sdt_error *recording_binaries(const struct recording *recording, struct strings *paths);
