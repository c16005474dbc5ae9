#include "cli/terminal.h"

#include <curses.h>
#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>

#include "base/buf.h"
#include "kernel/detached_child.h"

#define ESCAPE_DELAY_MS 25

struct terminal {
	SCREEN *screen;
	pid_t restorer;
	int socket; /* its closing wakes the restorer */
};

bool terminal_is_usable(void)
{
	const char *type = getenv("TERM");

	return isatty(STDOUT_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() && type && *type &&
	       strcmp(type, "dumb") != 0;
}

/*
 * Runs in a child, for a crash or a kill -9 of sdt. A shell that has set modes of its own by then
 * keeps them.
 */
__attribute__((noreturn)) static void restore_after_death(int socket, const struct termios *before)
{
	static const char *const capabilities[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	struct termios ours, now;
	char dismissed;

	tcgetattr(STDIN_FILENO, &ours);
	dup2(socket, STDERR_FILENO);
	closefrom(STDERR_FILENO + 1);
	detach_process("sdt-terminal");
	if (TEMP_FAILURE_RETRY(read(STDERR_FILENO, &dismissed, 1)) == 1)
		_exit(0);
	if (tcgetattr(STDIN_FILENO, &now) == 0 && now.c_lflag == ours.c_lflag &&
	    now.c_oflag == ours.c_oflag)
		tcsetattr(STDIN_FILENO, TCSANOW, before);
	for (size_t i = 0; i < ARRAY_SIZE(capabilities); i++) {
		const char *sequence = tigetstr(capabilities[i]);

		if (sequence)
			(void)!write(STDOUT_FILENO, sequence, strlen(sequence));
	}
	_exit(0);
}

static struct sdt_error *start_restorer(struct terminal *terminal, const struct termios *before)
{
	int sockets[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0)
		return error_system(errno, "cannot set up the terminal");
	terminal->socket = sockets[0];
	terminal->restorer = fork();
	if (!terminal->restorer)
		restore_after_death(sockets[1], before);
	close(sockets[1]);
	return terminal->restorer < 0 ? error_system(errno, "cannot set up the terminal") : NULL;
}

struct sdt_error *terminal_open(struct terminal **terminal)
{
	AUTO_PTR(terminal) made = calloc(1, sizeof(*made));
	struct termios before;

	TRY_ALLOC(made);
	made->socket = -1;
	setlocale(LC_CTYPE, "");
	tcgetattr(STDIN_FILENO, &before);
	made->screen = newterm(NULL, stdout, stdin);
	if (!made->screen)
		return error_hint(error_new(ERROR_FAILED,
					    "the terminal type '%s' is not known here",
					    getenv("TERM")),
				  "set TERM=xterm, or pipe the output through cat");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	TRY(start_restorer(made, &before));
	*terminal = TAKE(made);
	return NULL;
}

void terminal_close(struct terminal *terminal)
{
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	if (terminal->restorer > 0) {
		send(terminal->socket, "", 1, MSG_NOSIGNAL);
		waitpid(terminal->restorer, NULL, 0);
	}
	fd_close(&terminal->socket);
	free(terminal);
}
