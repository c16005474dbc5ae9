#include "kernel/detached_child.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/io.h"
#include "base/units.h"

void detach_process(const char *name)
{
	AUTO(buf) line = { 0 };
	AUTO_PTR(sdt_error) error = io_read_file(AT_FDCWD, "/proc/self/cmdline", 16 * MIB, &line);

	setsid();
	prctl(PR_SET_NAME, name);
	if (error || !line.size || strcmp(buf_text(&line), program_invocation_name) != 0)
		return;
	memset(program_invocation_name, 0, line.size);
	memcpy(program_invocation_name, name, MIN(line.size - 1, strlen(name)));
}

static int make_change(enum fragile_change change, int fd, const char *text)
{
	switch (change) {
	case CHANGE_MAKE_INSTANCE:
		return mkdirat(fd, text, 0700) < 0 ? errno : 0;
	case CHANGE_REMOVE_INSTANCE:
		return unlinkat(fd, text, AT_REMOVEDIR) < 0 ? errno : 0;
	case CHANGE_SWITCH:
		return write(fd, text, strlen(text)) < 0 ? errno : 0;
	}
	return EINVAL;
}

/*
 * The child keeps all descriptors: while it holds the lock on the instances and the guardian's
 * socket, nobody clears up before the change is made. It answers by socket, as an ignored SIGCHLD
 * would lose a status.
 */
int change_in_child(enum fragile_change change, int fd, const char *text)
{
	HOLD_SIGNALS();
	AUTO_FD int ours = -1;
	AUTO_FD int theirs = -1;
	int ends[2], errnum;
	pid_t pid = -1;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
		ours = ends[0];
		theirs = ends[1];
		pid = fork();
	}
	if (pid < 0) /* clearing up must work also where no process can be started */
		return make_change(change, fd, text);
	if (pid == 0) {
		detach_process("sdt-tracefs");
		errnum = make_change(change, fd, text);
		send(theirs, &errnum, sizeof(errnum), MSG_NOSIGNAL);
		_exit(0);
	}
	fd_close(&theirs);
	if (TEMP_FAILURE_RETRY(recv(ours, &errnum, sizeof(errnum), 0)) != sizeof(errnum))
		errnum = ECANCELED;
	TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
	return errnum;
}

/* The child ends without a signal, so that it can be waited for even if SIGCHLD is ignored. */
void call_in_child(void (*function)(void *context), void *context)
{
	HOLD_SIGNALS();
	long pid = syscall(SYS_clone, CLONE_FILES, NULL, NULL, NULL, NULL);

	if (pid == 0)
		detach_process("sdt-tracefs");
	if (pid <= 0) /* it must work also where no process can be started */
		function(context);
	if (pid == 0)
		_exit(0);
	if (pid > 0)
		TEMP_FAILURE_RETRY(waitpid((pid_t)pid, NULL, __WCLONE));
}
