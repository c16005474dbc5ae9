#include "reconcile/lease/guardian.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "kernel/detached_child.h"
#include "kernel/retry.h"
#include "reconcile/lease/teardown.h"

#define NAME "sdt-guardian"
#define PERSIST_MS 2000
#define DEATH_MS 60000

static bool send_byte(int socket)
{
	return TEMP_FAILURE_RETRY(send(socket, "", 1, MSG_NOSIGNAL)) == 1;
}

static bool receive_byte(int socket)
{
	char byte;

	return TEMP_FAILURE_RETRY(recv(socket, &byte, 1, 0)) == 1;
}

/* From `first` up to, but without, `end`. */
static void close_between(unsigned int first, unsigned int end)
{
	struct rlimit limit;

	if (first >= end || syscall(SYS_close_range, first, end - 1, 0) == 0 ||
	    getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	for (unsigned int fd = first; fd < MIN(end, limit.rlim_cur); fd++)
		close((int)fd);
}

/* It must keep no pipe open, no terminal, no trace file and no folder busy. */
static void detach(int kept, int also_kept)
{
	unsigned int low = (unsigned int)MIN(kept, also_kept);
	unsigned int high = (unsigned int)MAX(kept, also_kept);

	detach_process(NAME);
	close_between(0, low);
	close_between(low + 1, high);
	close_between(high + 1, UINT_MAX);
	if (chdir("/") < 0)
		return; /* a busy folder is no reason not to guard */
}

/*
 * A dying recorder may close the socket before its lock, so a live token is tried again. So is an
 * event that it armed through perf: a child that shares its descriptors may be closing them still.
 */
static bool end_lease(struct tracefs *tracefs, const struct token *token)
{
	struct retry retry = retry_for_ms(PERSIST_MS);
	struct teardown done = { 0 };

	do {
		bool live;
		AUTO_PTR(sdt_error) error =
			teardown_orphan(tracefs, token, LOCK_MODE_SHARED, &live, &done);

		if (!error && !live)
			return true;
	} while ((!done.in_use || done.may_be_ours) && retry_wait(&retry));
	return false;
}

/*
 * A dying recorder may also close the socket before its perf events, which would look like another
 * tracer's. It has closed all by the time that its children get a new parent. One that lives, and
 * only asks for help, leaves its socket half open.
 */
static void await_death(pid_t recorder, int socket)
{
	struct retry retry = retry_for_ms(DEATH_MS);
	bool is_dying = poll(&(struct pollfd){ .fd = socket }, 1, 0) == 1;

	while (is_dying && getppid() == recorder && retry_wait(&retry))
		continue;
}

static _Noreturn void guard(struct tracefs *tracefs, const struct token *token, int socket)
{
	pid_t recorder = getppid();

	detach(tracefs_descriptor(tracefs), socket);
	if (!send_byte(socket) || receive_byte(socket))
		_exit(0);
	await_death(recorder, socket);
	if (end_lease(tracefs, token))
		send_byte(socket);
	_exit(0);
}

static void reap(struct guardian *guardian)
{
	fd_close(&guardian->socket);
	TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, 0));
}

/* The guardian is born with every signal blocked, and stays so. */
static pid_t spawn(struct tracefs *tracefs, const struct token *token, int socket)
{
	HOLD_SIGNALS();
	pid_t pid = fork();

	if (pid == 0)
		guard(tracefs, token, socket);
	return pid;
}

struct sdt_error *guardian_start(struct tracefs *tracefs, const struct token *token,
				 struct guardian *guardian)
{
	AUTO_FD int ours = -1;
	AUTO_FD int theirs = -1;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(errno, "cannot start the guardian");
	ours = ends[0];
	theirs = ends[1];
	guardian->pid = spawn(tracefs, token, theirs);
	if (guardian->pid < 0)
		return error_system(errno, "cannot start the guardian");
	fd_close(&theirs);
	guardian->socket = fd_take(&ours);
	if (receive_byte(guardian->socket))
		return NULL;
	reap(guardian);
	return error_new(ERROR_FAILED, "the guardian died as it started");
}

void guardian_stop(struct guardian *guardian)
{
	/* While its end of the socket is open, the pid is still the guardian's. */
	if (send_byte(guardian->socket))
		kill(guardian->pid, SIGCONT);
	reap(guardian);
}

bool guardian_tear_down(struct guardian *guardian)
{
	bool clean;

	shutdown(guardian->socket, SHUT_WR);
	clean = receive_byte(guardian->socket);
	reap(guardian);
	return clean;
}
