#include "process/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/units.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

/* What a child that could not exec tells its parent. */
struct failure {
	enum {
		FAILED_USER,
		FAILED_PRELOAD,
		FAILED_EXEC
	} step;
	int errnum;
};

static int why_not_runnable(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || access(path, X_OK) < 0)
		return errno;
	return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

static struct sdt_error *refuse(struct launch *launch, const char *name, int errnum)
{
	struct sdt_error *error = error_system(errnum, "cannot run '%s'", name);

	launch->refused = true;
	if (errnum != ENOENT)
		return error_hint(error, "check that it is a program, and its permissions");
	if (why_not_runnable(name))
		return error_hint(error, "check the name; sudo may have changed PATH");
	if (strchr(name, '/'))
		return error_hint(error, "the file exists, so its interpreter or loader does not");
	return error_hint(error, "for the program in this folder, write './%s'", name);
}

static struct sdt_error *find_program(struct launch *launch, const char *name)
{
	const char *folders = getenv("PATH");
	int errnum = ENOENT;

	if (strchr(name, '/')) {
		errnum = why_not_runnable(name);
		TRY_ALLOC(launch->path = strdup(name));
		return errnum ? refuse(launch, name, errnum) : NULL;
	}
	for (const char *at = folders ? folders : DEFAULT_PATH; *name; at++) {
		int length = (int)strcspn(at, ":"), found;
		char *path;

		TRY_ALLOC(asprintf(&path, "%.*s/%s", MAX(length, 1), length ? at : ".", name) >= 0);
		found = why_not_runnable(path);
		if (!found) {
			launch->path = path;
			return NULL;
		}
		free(path);
		errnum = found == EACCES ? found : errnum;
		at += length;
		if (!*at)
			break;
	}
	return refuse(launch, name, errnum);
}

static struct sdt_error *find_user(const char *name, const struct passwd **user)
{
	AUTO_PTR(sdt_error) not_a_number = NULL;
	uint64_t uid;

	*user = getpwnam(name);
	not_a_number = parse_number(name, 0, UINT32_MAX - 1, &uid);
	if (!*user && !not_a_number)
		*user = getpwuid((uid_t)uid);
	if (*user)
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "there is no user '%s'", name),
			  "give -u a name or number that 'getent passwd' lists");
}

static bool become(const struct passwd *user)
{
	const uid_t uid = user->pw_uid;
	const gid_t gid = user->pw_gid;

	return setenv("HOME", user->pw_dir, 1) == 0 && setenv("USER", user->pw_name, 1) == 0 &&
	       setenv("LOGNAME", user->pw_name, 1) == 0 && initgroups(user->pw_name, gid) == 0 &&
	       setresgid(gid, gid, gid) == 0 && setresuid(uid, uid, uid) == 0;
}

/* After the user's own libraries, some of which must come first. The setting follows its path. */
static bool preload(char *library)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *list;

	return access(library, R_OK) == 0 &&
	       asprintf(&list, "LD_PRELOAD=%s%s%s", others, *others ? ":" : "", library) >= 0 &&
	       putenv(list) == 0 && putenv(library + strlen(library) + 1) == 0;
}

static _Noreturn void run_child(const char *path, const struct launch_options *options,
				const struct passwd *user, int channel)
{
	struct failure failure = { 0 };
	char message[2 * PATH_MAX] = "";
	ssize_t got;

	/* One byte is the word to go. It leaves what launch_preload() has sent behind that byte. */
	while ((got = recv(channel, message, sizeof(message) - 2, 0)) > 1 ||
	       (got < 0 && errno == EINTR))
		;
	if (got != 1) /* sdt has given up, or died */
		_exit(EXIT_FAILURE);
	if (options->output_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (!user || become(user))
		failure.step = !message[1] || preload(message + 1) ? FAILED_EXEC : FAILED_PRELOAD;
	if (failure.step == FAILED_EXEC)
		execvp(path, options->argv);
	failure.errnum = errno;
	send(channel, &failure, sizeof(failure), MSG_NOSIGNAL);
	_exit(EXIT_FAILURE);
}

struct sdt_error *launch_prepare(struct launch *launch, const struct launch_options *options)
{
	const struct passwd *user = NULL;
	struct sigaction inherited;
	int ends[2], errnum;

	TRY(find_program(launch, options->argv[0]));
	if (options->user)
		TRY(find_user(options->user, &user));
	launch->user = user ? user->pw_uid : geteuid();
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return error_system(errno, "cannot start the command");
	/* With SIGCHLD ignored the kernel would discard the command's status. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited);
	launch->pid = fork();
	errnum = errno;
	if (launch->pid == 0) {
		sigaction(SIGCHLD, &inherited, NULL);
		close(ends[0]);
		run_child(launch->path, options, user, ends[1]);
	}
	close(ends[1]);
	launch->channel = ends[0];
	if (launch->pid < 0) {
		launch->pid = 0;
		return error_system(errnum, "cannot start the command");
	}
	/* Without one, the end of the command is noticed a little later. */
	launch->pidfd = (int)syscall(SYS_pidfd_open, launch->pid, 0);
	return NULL;
}

struct sdt_error *launch_preload(struct launch *launch, const char *library, const char *setting)
{
	AUTO_FREE char *message = NULL;
	int size = asprintf(&message, " %s%c%s", library, '\0', setting);

	TRY_ALLOC(size >= 0);
	if (send(launch->channel, message, (size_t)size, MSG_NOSIGNAL) != size)
		return error_system(errno, "cannot prepare the command");
	return NULL;
}

void launch_go(struct launch *launch)
{
	launch->started = send(launch->channel, "", 1, MSG_NOSIGNAL) == 1;
}

struct sdt_error *launch_confirm(struct launch *launch)
{
	struct failure failure;
	ssize_t got;

	while ((got = recv(launch->channel, &failure, sizeof(failure), 0)) < 0 && errno == EINTR)
		;
	fd_close(&launch->channel);
	if (!launch->started)
		return error_new(ERROR_FAILED, "the command was killed before it could start");
	if (got != (ssize_t)sizeof(failure))
		return NULL;
	launch->started = false;
	if (failure.step == FAILED_EXEC)
		return refuse(launch, launch->path, failure.errnum);
	if (failure.step == FAILED_PRELOAD)
		return error_hint(
			error_system(failure.errnum, "that user cannot read sdt's library"),
			"install sdt, or move it to a folder that the user can enter");
	return error_system(failure.errnum, "cannot run the command as that user");
}

bool launch_reap(struct launch *launch, bool block)
{
	if (launch->pid && !launch->ended)
		launch->ended = waitpid(launch->pid, &launch->status, block ? 0 : WNOHANG) > 0;
	if (launch->ended)
		fd_close(&launch->pidfd);
	return launch->ended;
}

void launch_signal(const struct launch *launch, int number)
{
	if (launch->pid && !launch->ended)
		kill(launch->pid, number);
}

void launch_release(struct launch *launch)
{
	fd_close(&launch->channel);
	if (launch->pid && !launch->started) {
		launch_signal(launch, SIGKILL);
		while (!launch_reap(launch, true) && errno == EINTR)
			;
	}
	fd_close(&launch->pidfd);
	free(launch->path);
	*launch = LAUNCH_NONE;
}
