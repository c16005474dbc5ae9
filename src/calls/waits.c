/* Waits and samples go to the newest open call of their thread. */
#include "calls/threads.h"

/* Linux has fewer. Further names count as not known. */
#define SYSCALLS_MAX 1024
/* Further functions count as one without a name. */
#define HOT_FUNCTIONS_MAX 65536

static struct sdt_error *intern_syscall(struct calls *calls, const char *name,
					const char **interned)
{
	char *copy = strmap_get(&calls->syscalls, name, strlen(name));

	if (!copy && calls->syscalls.count < SYSCALLS_MAX) {
		TRY_ALLOC(copy = arena_strdup(&calls->arena, name));
		TRY(strmap_put(&calls->syscalls, name, strlen(name), copy));
	}
	*interned = copy;
	return NULL;
}

/*
 * A timer may break one wait into several, as PostgreSQL's check for deadlocks does after a second.
 * So a wait that a thread ends includes those before it in the same call and system call, if the
 * thread hardly ran in between.
 */
static void join_unwoken(struct thread *thread, struct woken_wait *wait, uint64_t call_id,
			 bool has_waker)
{
	struct unwoken_waits *run = &thread->unwoken;
	uint64_t until_ns = wait->since_ns + wait->duration_ns;

	if (run->call_id != call_id || (run->syscall != wait->syscall && !thread->is_asleep) ||
	    wait->since_ns - run->until_ns > run->total_ns / 8)
		*run = (struct unwoken_waits){ .since_ns = wait->since_ns, .call_id = call_id };
	run->syscall = wait->syscall;
	run->until_ns = until_ns;
	run->total_ns += wait->duration_ns;
	if (has_waker || wait->goes_on || thread->is_asleep) {
		wait->since_ns = run->since_ns;
		wait->duration_ns = run->total_ns;
	}
	if (has_waker)
		run->call_id = 0;
}

/* `syscall` is interned. A wait counts only from where earlier events of its thread leave off. */
static struct sdt_error *put_wait(struct calls *calls, struct thread *thread,
				  const struct trace_wait *wait, uint64_t now_ns,
				  const char *syscall)
{
	static const enum share_state states[] = { [WAIT_BLOCKED] = SHARE_BLOCKED,
						   [WAIT_RUNNABLE] = SHARE_RUNNABLE,
						   [WAIT_UNKNOWN] = SHARE_UNKNOWN };
	struct tracked_call *call = stack_owner(thread);
	struct woken_wait times = { .syscall = syscall,
				    .source = wait->source,
				    .goes_on = wait->goes_on };

	TRY(stack_note_lost_waits(calls, thread, MIN(wait->since_ns, now_ns)));
	times.since_ns = MAX(wait->since_ns, MAX(thread->clock_ns, thread->waited_until_ns));
	if (now_ns < times.since_ns || (now_ns == times.since_ns && !thread->is_asleep))
		return NULL;
	times.duration_ns = now_ns - times.since_ns;
	TRY(stack_add_wait(
		thread,
		&(struct share){ NULL, states[wait->kind], syscall, .ns = times.duration_ns },
		now_ns));
	if (wait->kind == WAIT_RUNNABLE)
		thread->unwoken.until_ns += times.duration_ns;
	if (!call || wait->kind != WAIT_BLOCKED)
		return NULL;
	times.pair = call->open.call.pair;
	join_unwoken(thread, &times, call->open.call.id, wait->waker.tid >= 0);
	return blame_waker(call, &times, &wait->waker, now_ns);
}

struct sdt_error *waits_put(struct calls *calls, struct thread *thread,
			    const struct trace_event *event)
{
	const struct trace_wait *wait = &event->wait;
	const char *syscall = NULL;

	if (wait->kind == WAIT_UNKNOWN)
		thread->history.known_from_ns = MAX(thread->history.known_from_ns, event->time_ns);
	/* It has ended since it was seen. */
	if (wait->goes_on && wait->since_ns < MAX(thread->clock_ns, thread->waited_until_ns) &&
	    !thread->is_asleep)
		return NULL;
	if (wait->kind == WAIT_BLOCKED && wait->syscall)
		TRY(intern_syscall(calls, wait->syscall, &syscall));
	TRY(put_wait(calls, thread, wait, event->time_ns, syscall));
	thread->is_asleep = wait->goes_on && wait->kind == WAIT_BLOCKED;
	thread->asleep_in = syscall;
	thread->waited_until_ns = MAX(thread->waited_until_ns, event->time_ns);
	return NULL;
}

struct sdt_error *waits_catch_up(struct calls *calls, struct thread *thread, uint64_t now_ns)
{
	const struct trace_wait wait = { WAIT_BLOCKED, .waker = NO_THREAD, .goes_on = true };

	return thread && thread->is_asleep && thread->waited_until_ns >= calls->waits_clean_from_ns
		       ? put_wait(calls, thread, &wait, now_ns, thread->asleep_in)
		       : NULL;
}

static struct sdt_error *keep_text(struct calls *calls, const char **text)
{
	if (*text)
		TRY_ALLOC(*text = arena_strdup(&calls->arena, *text));
	return NULL;
}

static struct hot_function hot_function_of(const struct trace_sample *sample)
{
	const struct trace_stack *stack = sample->stack;
	struct hot_function hot = { .in_kernel = sample->in_kernel };

	if (!stack->count)
		return hot;
	hot.frame = stack->frames[0];
	hot.frame.address = hot.frame.function ? 0 : trace_frame_start(&hot.frame);
	hot.frame.function_offset = 0;
	for (uint32_t i = 1; i < stack->count && !hot.frame.function && !hot.named_caller; i++)
		hot.named_caller = stack->frames[i].function;
	return hot;
}

/* Of an interpreted function, the line and the named caller are those of its first sample. */
struct sdt_error *calls_hot_function(struct calls *calls, const struct trace_event *sample,
				     const struct hot_function **function)
{
	static const struct hot_function others;
	struct hot_function hot = hot_function_of(&sample->sample), *kept;
	struct buf *name = &calls->scratch;

	name->size = 0;
	buf_put(name, &hot.frame.address, sizeof(hot.frame.address));
	buf_printf(name, "%d%s%c%s", hot.in_kernel, hot.frame.function ?: "", 0,
		   hot.frame.binary ?: "");
	TRY(buf_check(name));
	*function = strmap_get(&calls->hot_functions, name->data, name->size);
	if (*function || calls->hot_functions.count == HOT_FUNCTIONS_MAX) {
		*function = *function ? *function : &others;
		return NULL;
	}
	TRY(keep_text(calls, &hot.frame.function));
	TRY(keep_text(calls, &hot.frame.binary));
	TRY(keep_text(calls, &hot.named_caller));
	TRY_ALLOC(*function = kept = arena_copy(&calls->arena, &hot, sizeof(hot)));
	return strmap_put(&calls->hot_functions, name->data, name->size, kept);
}

struct sdt_error *waits_put_sample(struct calls *calls, const struct trace_event *sample)
{
	const struct calls_consumer *consumer = &calls->consumer;
	struct thread *thread = thread_find(calls, sample->thread.tid);
	struct tracked_call *call = thread ? stack_owner(thread) : NULL;
	struct hot hot = { .samples = 1 };

	if (call && calls->options->wants_parts) {
		TRY(calls_hot_function(calls, sample, &hot.function));
		TRY(breakdown_add_hot(&call->open.call.parts, &hot));
	}
	if (call && (call->failure || lane_is_shared(call->lane)))
		call = NULL;
	return consumer->event
		       ? consumer->event(consumer->context, sample, call ? &call->open : NULL)
		       : NULL;
}
