/*
 * Without perf events, what happens to processes is seen at the C library's functions. Each wrapper
 * passes the call on as it came. Hits depend on none of them, except after vfork() and clone(),
 * and under seccomp.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): one macro serves several */
#include <dlfcn.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/jump/preload/preload.h"

/* clang-format off */
#define WRAPPED(X) \
	X(fork) X(vfork) X(clone) X(syscall) X(prctl) X(pthread_setname_np) \
	X(execve) X(execv) X(execvp) X(execvpe) X(posix_spawn) X(posix_spawnp) \
	X(wait) X(waitpid) X(wait3) X(wait4) X(waitid)
/* clang-format on */

#define DECLARE(name) static void *next_##name;
WRAPPED(DECLARE)

static void *find_next(void **next, const char *name)
{
	if (!*next)
		*next = dlsym(RTLD_NEXT, name);
	return *next;
}

#define NEXT(name) ((__typeof__(name) *)find_next(&next_##name, #name))

/* Ahead of their use, which may be in a signal handler. */
void find_wrapped(void)
{
#define FIND(name) (void)NEXT(name);
	WRAPPED(FIND)
}

/* For entry.S. */
void *before_vfork(void);
void *before_clone(const long *arguments);
void *before_syscall(const long *arguments);

EXPORTED pid_t fork(void)
{
	pid_t child;

	identify();
	child = NEXT(fork)();
	if (!child)
		identify();
	return child;
}

static void share_storage(enum sharing sharing)
{
	if (identify() && sharing > thread.sharing) {
		thread.sharing = sharing;
		STORE(thread.epoch, 0);
	}
}

void *before_vfork(void)
{
	share_storage(SHARED_WITH_VFORK);
	return NEXT(vfork);
}

void *before_clone(const long *arguments)
{
	if ((arguments[2] & (CLONE_VM | CLONE_VFORK)) == CLONE_VM)
		library.has_one_thread = NULL;
	if ((arguments[2] & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM)
		share_storage(arguments[2] & CLONE_VFORK ? SHARED_WITH_VFORK : SHARED_FOR_GOOD);
	return NEXT(clone);
}

/* The program's filter may kill it for a system call of ours, so there are none from now on. */
static void confine(void)
{
	if (identify())
		send_note(&(struct note){ .kind = NOTE_CONFINED }, NULL, NULL);
	STORE(library.is_confined, true);
	if (library.plans)
		renew_epoch();
}

/* Without the time stamp counter, reading the clock is fatal too. */
static void before_prctl(long option, long mode, long filter)
{
	if (((int)option == PR_SET_SECCOMP && (mode == SECCOMP_MODE_STRICT || filter)) ||
	    ((int)option == PR_SET_TSC && mode == PR_TSC_SIGSEGV))
		confine();
}

/* Libraries ask what the kernel supports with calls that must fail. */
void *before_syscall(const long *arguments)
{
	if (arguments[0] == SYS_prctl)
		before_prctl(arguments[1], arguments[2], arguments[3]);
	if (arguments[0] == SYS_seccomp &&
	    (((int)arguments[1] == SECCOMP_SET_MODE_STRICT && !(int)arguments[2]) ||
	     ((int)arguments[1] == SECCOMP_SET_MODE_FILTER && arguments[3])))
		confine();
	return NEXT(syscall);
}

static void after_rename(void)
{
	if (identify())
		renew_epoch();
}

EXPORTED int prctl(int option, ...)
{
	long given[4];
	va_list list;
	int result;

	va_start(list, option);
	for (int i = 0; i < 4; i++)
		given[i] = va_arg(list, long);
	va_end(list);
	before_prctl(option, given[0], given[1]);
	result = NEXT(prctl)(option, given[0], given[1], given[2], given[3]);
	if (option == PR_SET_NAME)
		after_rename();
	return result;
}

EXPORTED int pthread_setname_np(pthread_t target_thread, const char *name)
{
	int result = NEXT(pthread_setname_np)(target_thread, name);

	after_rename();
	return result;
}

/* sdt warns of a program that then does not load this library. */
static void note_exec(pid_t pid, uint64_t time_ns, const char *path)
{
	int32_t tid = identify();
	char first;

	if (tid && read_own_memory(tid, &first, (uintptr_t)path, 1))
		send_note(&(struct note){ time_ns, NOTE_EXEC_BEGINS,
					  .other = pid ?: (int32_t)SYSCALL(SYS_getpid) },
			  NULL, path);
}

static int note_failed_exec(int result)
{
	if (identify())
		send_note(&(struct note){ .kind = NOTE_EXEC_FAILED }, NULL, NULL);
	return result;
}

#define WRAP_EXEC(name, parameters, ...)                                                           \
	EXPORTED int name parameters                                                               \
	{                                                                                          \
		note_exec(0, 0, path);                                                             \
		return note_failed_exec(NEXT(name)(path, __VA_ARGS__));                            \
	}

WRAP_EXEC(execv, (const char *path, char *const argv[]), argv)
WRAP_EXEC(execvp, (const char *path, char *const argv[]), argv)
WRAP_EXEC(execve, (const char *path, char *const argv[], char *const envp[]), argv, envp)
WRAP_EXEC(execvpe, (const char *path, char *const argv[], char *const envp[]), argv, envp)

#define WRAP_SPAWN(name)                                                                           \
	EXPORTED int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
			  const posix_spawnattr_t *attributes, char *const argv[],                 \
			  char *const envp[])                                                      \
	{                                                                                          \
		uint64_t time_ns = identify() ? now_ns() : 0;                                      \
		pid_t own, *child = pid ?: &own;                                                   \
		int result = NEXT(name)(child, path, actions, attributes, argv, envp);             \
                                                                                                   \
		if (!result)                                                                       \
			note_exec(*child, time_ns, path);                                          \
		return result;                                                                     \
	}

WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

static pid_t note_reaped(pid_t child, const int *status)
{
	if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)) && identify())
		send_note(&(struct note){ .kind = NOTE_REAPED, .other = child, .number = *status },
			  NULL, NULL);
	return child;
}

#define WRAP_WAIT(name, parameters, ...)                                                           \
	EXPORTED pid_t name parameters                                                             \
	{                                                                                          \
		int own;                                                                           \
                                                                                                   \
		status = status ?: &own;                                                           \
		return note_reaped(NEXT(name)(__VA_ARGS__), status);                               \
	}

WRAP_WAIT(wait, (int *status), status)
WRAP_WAIT(waitpid, (pid_t pid, int *status, int flags), pid, status, flags)
WRAP_WAIT(wait3, (int *status, int flags, struct rusage *usage), status, flags, usage)
WRAP_WAIT(wait4, (pid_t pid, int *status, int flags, struct rusage *usage), pid, status, flags,
	  usage)

EXPORTED int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
	int result = NEXT(waitid)(idtype, id, infop, options);

	if (!result && infop && infop->si_code >= CLD_EXITED && infop->si_code <= CLD_DUMPED)
		note_reaped(infop->si_pid,
			    &(int){ infop->si_status << (infop->si_code == CLD_EXITED ? 8 : 0) });
	return result;
}

/* AddressSanitizer otherwise refuses to run behind another library. */
EXPORTED const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
	return "verify_asan_link_order=0";
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
