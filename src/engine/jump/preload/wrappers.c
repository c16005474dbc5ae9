/*
 * Without perf events, what happens to processes is seen at the C library's functions. Each wrapper
 * passes the call on as it came. Hits depend on none of them, except after vfork() and clone(),
 * and under seccomp.
 */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): one macro serves several */
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "engine/jump/preload/preload.h"

/* clang-format off */
#define WRAPPED(X) \
	X(fork) X(vfork) X(clone) X(syscall) X(prctl) X(pthread_setname_np) \
	X(execve) X(execv) X(execvp) X(execvpe) X(fexecve) \
	X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(dlmopen) \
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
void *before_dlmopen(const long *arguments);
void *before_system(const char *const *arguments);
void *before_popen(const char *const *arguments);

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

static void note_path(struct note *note, const char *path)
{
	int32_t tid = identify();
	char first;

	if (!tid || !read_own_memory(tid, &first, (uintptr_t)path, 1))
		return;
	note->other = note->other ?: (int32_t)SYSCALL(SYS_getpid);
	send_note(note, NULL, path);
}

/* Another namespace of the loader lacks this library, so its binaries do not call in. */
void *before_dlmopen(const long *arguments)
{
	if (arguments[0] != LM_ID_BASE)
		note_path(&(struct note){ .kind = NOTE_DLMOPEN }, (const char *)arguments[1]);
	return NEXT(dlmopen);
}

/* The C library starts these shells behind the wrappers' back, and does not tell their ids. */
static void check_shell(const char *command)
{
	struct shmid_ds status;

	if (identify() &&
	    (!getenv(JUMP_VARIABLE) || !strstr(getenv("LD_PRELOAD") ?: "", JUMP_LIBRARY) ||
	     SYSCALL(SYS_getuid) != SYSCALL(SYS_geteuid) ||
	     SYSCALL(SYS_getgid) != SYSCALL(SYS_getegid) ||
	     SYSCALL(SYS_shmctl, library.plans->lanes_id, IPC_STAT, &status) < 0))
		note_path(&(struct note){ .kind = NOTE_LOST_SHELL }, command);
}

void *before_system(const char *const *arguments)
{
	check_shell(arguments[0]);
	return NEXT(system);
}

void *before_popen(const char *const *arguments)
{
	check_shell(arguments[0]);
	return NEXT(popen);
}

/* sdt warns of a program that then does not load this library. */
static void note_exec(pid_t pid, uint64_t time_ns, const char *path)
{
	note_path(&(struct note){ time_ns, NOTE_EXEC_BEGINS, .other = pid }, path);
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

/* A descriptor has no path, so the program's own name stands for it. */
static const char *name_in(char *const argv[])
{
	int32_t tid = identify();
	const char *name = NULL;

	return tid && read_own_memory(tid, &name, (uintptr_t)argv, sizeof(name)) && name ? name
											 : "";
}

EXPORTED int fexecve(int fd, char *const argv[], char *const envp[])
{
	note_exec(0, 0, name_in(argv));
	return note_failed_exec(NEXT(fexecve)(fd, argv, envp));
}

/* An older C library has no such function to pass the call on to. */
EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);
EXPORTED int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags)
{
	note_exec(0, 0, flags & AT_EMPTY_PATH ? name_in(argv) : path);
	return note_failed_exec((int)NEXT(syscall)(SYS_execveat, fd, path, argv, envp, flags));
}

/* A list cannot be passed on, so it becomes an array, as in the C library. */
static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list list,
		     bool has_environment)
{
	size_t count = 1;
	va_list counted;
	char **argv;

	va_copy(counted, list);
	while (va_arg(counted, char *))
		count++;
	va_end(counted);
	argv = alloca((count + 1) * sizeof(*argv));
	argv[0] = (char *)first;
	for (size_t i = 1; i <= count; i++)
		argv[i] = va_arg(list, char *);
	note_exec(0, 0, path);
	return note_failed_exec(
		exec(path, argv, has_environment ? va_arg(list, char **) : environ));
}

#define WRAP_EXEC_LIST(name, with_array, has_environment)                                          \
	EXPORTED int name(const char *path, const char *first, ...)                                \
	{                                                                                          \
		va_list list;                                                                      \
		int result;                                                                        \
                                                                                                   \
		va_start(list, first);                                                             \
		result = exec_list(NEXT(with_array), path, first, list, has_environment);          \
		va_end(list);                                                                      \
		return result;                                                                     \
	}

WRAP_EXEC_LIST(execl, execve, false)
WRAP_EXEC_LIST(execle, execve, true)
WRAP_EXEC_LIST(execlp, execvpe, false)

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
