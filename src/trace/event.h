/* sdt's events: what a recording produces, a trace stores and every analysis consumes. */
#pragma once

#include "base/error.h"
#include "base/pair.h"
#include "base/proc.h"
#include "base/value.h"

#define STACK_FRAMES_MAX 128

/* The version that is written. The first had at most 12 arguments, of up to 2,048 bytes each. */
#define TRACE_VERSION 2

struct trace_header {
	uint32_t version; /* of the format, in a trace that is read */
	const char *sdt_version, *arch, *host, *kernel, *command_line;
	uint32_t cpu_count; /* one more than the highest CPU number */
	uint64_t start_ns;  /* the monotonic clock when the recording began */
	uint64_t wall_ns;   /* the wall clock at the same moment */
	uint32_t part;	    /* 0, then counting up in the files that --rotate opens */
	const char *engine; /* "tracefs" or "bpf"; NULL in a trace of release 0.1 */
	bool has_waits;	    /* --off-cpu: a thread in a call is on a CPU unless a wait says not */
	uint32_t sample_hz; /* of --on-cpu, or 0 */
	/* After these words a statement is masked, as in "PASSWORD,IDENTIFIED BY"; or NULL. */
	const char *secret_words;
	/* Which arguments are statements, as in "pg=query,pg:start=arg0"; or NULL. */
	const char *statements;
	bool rotates;	   /* it was recorded with --rotate */
	const char *match; /* the recorder's --match, or NULL */
};

/* A site that was armed. It stays valid, at one address, until its source is closed. */
struct trace_site {
	uint32_t id;			     /* counts up from 0 in the order of arming */
	uint32_t line;			     /* in file */
	const char *provider, *name, *probe; /* probe is "provider:name" */
	const char *binary;
	uint64_t address;
	const char *function, *file; /* or NULL */
	struct argument arguments[ARGS_MAX];
	uint8_t positions[ARGS_MAX]; /* of each argument's operand, or NO_POSITION */
	uint8_t argument_count;
	bool late; /* armed after the recording began: earlier hits were not seen */
	/* Its hits are no firings: they tell what threads were doing when the recording began. */
	bool is_state;
};

/* A frame of an interpreted function has a line and no address, and `binary` is its source file. */
struct trace_frame {
	uint64_t address;	       /* in the binary, or in the process if binary is NULL */
	const char *function, *binary; /* or NULL */
	uint64_t function_offset;      /* also in a function that has no name; 0 if not known */
	uint32_t line;		       /* or 0 */
};

/* With the binary, this tells one nameless function from another. */
static inline uint64_t trace_frame_start(const struct trace_frame *frame)
{
	return frame->address - frame->function_offset;
}

struct trace_stack {
	const struct trace_frame *frames; /* innermost first */
	uint32_t count;
	const char *cut; /* why it ends before the thread's first frame, or NULL */
};

/* An id is -1, and the name "", where it is not known. */
struct trace_thread {
	int32_t pid, tid;
	char comm[COMM_SIZE];
};

#define NO_THREAD ((struct trace_thread){ -1, -1, "" })

struct trace_hit {
	const struct trace_site *site;
	const struct value *values;	 /* one for each of the site's arguments */
	const struct trace_stack *stack; /* or NULL */
	uint32_t stack_pointer;		 /* its low bits, which tell coroutines apart; or 0 */
};

/* Where a thread was when it had used another period of CPU time. */
struct trace_sample {
	const struct trace_stack *stack; /* of user code, also if the thread was in the kernel */
	uint64_t period_ns;
	bool in_kernel;
};

/*
 * It stands at the start of the time in which the events were lost. A count of 0 means that nobody
 * counted them: the recording was paused, or a rotated file is missing.
 */
struct trace_loss {
	enum loss_kind {
		LOSS_HITS,
		LOSS_PROCESS_EVENTS,
		LOSS_SAMPLES,
	} kind;
	uint64_t count;
	uint64_t until_ns;
	const char *reason;
};

static inline const char *loss_noun(enum loss_kind kind)
{
	return kind == LOSS_HITS ? "hit" : kind == LOSS_SAMPLES ? "sample" : "process event";
}

/* The reason of a loss without a count, during which the probes were disarmed. */
#define LOSS_PAUSED "the recording paused, as the probes fired faster than --max-rate"

static inline bool trace_loss_is_pause(const struct trace_loss *loss)
{
	return !loss->count && strcmp(loss->reason, LOSS_PAUSED) == 0;
}

struct trace_exit {
	enum exit_kind {
		EXIT_UNKNOWN, /* the kernel did not tell */
		EXIT_STATUS,
		EXIT_SIGNAL,
	} kind;
	int32_t number;
};

/* What ended a sleep, if no thread did. */
enum wake_source {
	WAKE_NOT_KNOWN,
	WAKE_TIMER,
	WAKE_NETWORK,
	WAKE_DISK,
};

/* A time that a thread spent off the CPU. It stands at the end of that time. */
struct trace_wait {
	enum wait_kind {
		WAIT_BLOCKED,  /* asleep, until it was woken */
		WAIT_RUNNABLE, /* woken or preempted, until it got a CPU */
		WAIT_UNKNOWN,  /* --slower-than left out what the thread did */
	} kind;
	uint64_t since_ns;
	/* Of a blocked thread. */
	const char *syscall;	   /* or NULL */
	struct trace_thread waker; /* NO_THREAD unless a thread woke it */
	enum wake_source source;
	bool goes_on; /* it has not ended yet; its end will tell of all of it again */
};

/* The calls of one pair that --slower-than left out since the last such event. */
struct trace_omitted {
	const char *pair;
	uint64_t slower_than_ns;
	uint64_t calls, total_ns;
};

/* What the user was told while recording. */
struct trace_note {
	bool is_warning;
	const char *text;
};

struct trace_totals {
	uint64_t hits, lost_hits, lost_process_events;
	uint64_t unavailable_values, truncated_values, cut_stacks;
	uint64_t samples, lost_samples, cut_samples;
};

struct trace_end {
	struct trace_totals totals; /* of this file; the writer counts them itself */
	const char *reason;	    /* such as "the command ended" */
};

enum trace_event_type {
	TRACE_HEADER,
	TRACE_SITE,
	TRACE_HIT,
	TRACE_LOST,
	TRACE_FORK,   /* the thread made a new process */
	TRACE_EXEC,   /* the thread has its new name */
	TRACE_RENAME, /* likewise */
	TRACE_EXIT,   /* of a whole process */
	TRACE_NOTE,
	TRACE_END,
	TRACE_THREAD_END, /* of a thread that has had hits; its id may be given out again */
	TRACE_WAIT,
	TRACE_PAIR,
	TRACE_RESTART, /* the cgroup or unit that is recorded has started anew */
	TRACE_OMITTED,
	TRACE_SAMPLE,
};

/* What a selection such as -e or --since decided of an event. Files do not store it. */
enum trace_selection {
	EVENT_SELECTED,	    /* also if nothing selects */
	EVENT_FILTERED_OUT, /* only --filter rejects it */
	EVENT_OUT_OF_SCOPE,
};

/*
 * The header comes first, each site before its hits, and the end last. Events come in the order
 * of their times, but for the rare one that the kernel showed late, which keeps its true time.
 * Except for the header, sites and pairs, what an event points to is valid until the next event.
 */
struct trace_event {
	enum trace_event_type type;
	int32_t cpu; /* or -1 */
	uint64_t time_ns;
	struct trace_thread thread;
	union {
		const struct trace_header *header;
		const struct trace_site *site;
		struct trace_hit hit;
		struct trace_loss loss;
		int32_t child_pid;
		const char *exec_path; /* or NULL */
		const char *old_comm;
		struct trace_exit exit;
		struct trace_note note;
		struct trace_end end;
		struct trace_wait wait;
		const struct trace_pair *pair; /* before the hits of its probes */
		const char *restarted;	       /* the target's name */
		struct trace_omitted omitted;
		struct trace_sample sample;
	};
	enum trace_selection selection;
};

/* Adds a hit, a sample or a loss to the totals; other events leave them alone. */
static inline void trace_totals_add(struct trace_totals *totals, const struct trace_event *event)
{
	if (event->type == TRACE_HIT) {
		const struct value *value = event->hit.values;

		totals->hits++;
		for (unsigned int left = event->hit.site->argument_count; left; left--, value++) {
			if (unlikely(value->state == VALUE_UNAVAILABLE))
				totals->unavailable_values++;
			if (unlikely(value->truncated))
				totals->truncated_values++;
		}
		if (unlikely(event->hit.stack) && event->hit.stack->cut)
			totals->cut_stacks++;
	} else if (event->type == TRACE_LOST && event->loss.kind == LOSS_HITS) {
		totals->lost_hits += event->loss.count;
	} else if (event->type == TRACE_SAMPLE) {
		totals->samples++;
		totals->cut_samples += event->sample.stack->cut != NULL;
	} else if (event->type == TRACE_LOST && event->loss.kind == LOSS_SAMPLES) {
		totals->lost_samples += event->loss.count;
	} else if (event->type == TRACE_LOST) {
		totals->lost_process_events += event->loss.count;
	}
}

/* A consumer of events, live or from a file. */
struct trace_sink {
	struct sdt_error *(*put)(void *context, const struct trace_event *event);
	/* Passes on whatever is held back. May be NULL. */
	struct sdt_error *(*flush)(void *context);
	void *context;
};
