/* Whatever ends the child, be it its timeout or a kill, the kernel lets the threads go. */
#include "process/freeze.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/map.h"
#include "base/proc.h"

#define TIMEOUT_US 500000

struct stopped_thread {
	int32_t tid;
	int signal; /* that was on its way, and must still be delivered */
};

struct frozen {
	VEC(struct stopped_thread) threads;
	struct intmap seen;
};

static bool has_ended(int32_t tid)
{
	struct proc_thread thread;

	return !proc_thread_read(tid, &thread) || thread.ended;
}

/* True also if the thread has ended. */
static bool stop_thread(struct frozen *frozen, int32_t tid)
{
	int status;

	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
		return has_ended(tid);
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) < 0 || waitpid(tid, &status, __WALL) < 0)
		return false;
	return !WIFSTOPPED(status) ||
	       !vec_push(&frozen->threads,
			 (struct stopped_thread){ tid, status >> 16 ? 0 : WSTOPSIG(status) });
}

/* A thread that still runs can start another, so they are listed until none is new. */
static bool stop_all(struct frozen *frozen, int32_t pid)
{
	AUTO(ids) tids = { 0 };

	for (size_t before = SIZE_MAX; before != frozen->seen.count;) {
		before = frozen->seen.count;
		if (proc_list_threads(pid, &tids))
			return false;
		vec_each(tid, &tids)
			if (!intmap_get(&frozen->seen, (uint64_t)*tid) &&
			    (intmap_put(&frozen->seen, (uint64_t)*tid, frozen) ||
			     !stop_thread(frozen, *tid)))
				return false;
	}
	return true;
}

__attribute__((noreturn)) static void run_child(int32_t pid, frozen_work *work, void *context,
						int answer)
{
	struct frozen frozen = { 0 };
	sigset_t others;
	bool stopped;
	int result;

	sigfillset(&others);
	sigdelset(&others, SIGALRM);
	signal(SIGALRM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &others, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = TIMEOUT_US }, NULL);
	stopped = stop_all(&frozen, pid);
	result = stopped ? work(context, pid) : 0;
	vec_each(thread, &frozen.threads)
		ptrace(PTRACE_DETACH, thread->tid, NULL, (long)thread->signal);
	if (stopped)
		(void)!write(answer, &result, sizeof(result));
	_exit(0);
}

bool process_freeze_for(int32_t pid, frozen_work *work, void *context, int *result)
{
	ssize_t got = 0;
	pid_t child;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return false;
	child = fork();
	if (!child)
		run_child(pid, work, context, ends[1]);
	close(ends[1]);
	if (child > 0) {
		got = TEMP_FAILURE_RETRY(read(ends[0], result, sizeof(*result)));
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	}
	close(ends[0]);
	return got == sizeof(*result);
}
