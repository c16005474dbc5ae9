#include "cli/signals.h"

#include <sys/stat.h>

#include "base/units.h"

#define STALL_SECONDS 5

static struct interruption interruption;
/* The exit status for giving up; 0 while nothing can stall. */
static volatile sig_atomic_t stall_status;

struct interruption *signals_interruption(void)
{
	return &interruption;
}

static void give_up(void)
{
	static const char message[] =
		"sdt: giving up, as nothing reads the output; the guardian removes the probes\n";
	struct pollfd messages = { .fd = STDERR_FILENO, .events = POLLOUT };

	if (poll(&messages, 1, 0) > 0)
		(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	_exit(interruption.number ? 128 + interruption.number : stall_status);
}

static bool asks_to_end(int number)
{
	return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static void note_signal(int number, siginfo_t *info, void *unused)
{
	(void)unused;
	if (number == SIGALRM && info->si_code == SI_KERNEL && stall_status)
		give_up();
	if (stall_status && !interruption.number)
		alarm(STALL_SECONDS);
	interruption.number = number;
	/* A hang-up goes to the session's leader alone. */
	interruption.from_terminal = info->si_code == SI_KERNEL && number != SIGHUP;
	interruption.is_for_command = asks_to_end(number);
	interruption.unhandled = true;
}

/* One that was ignored, as by nohup, stays so, unless it is how a user or sdt itself stops sdt. */
static void catch_signal(int number)
{
	const struct sigaction action = { .sa_sigaction = note_signal,
					  .sa_flags = SA_SIGINFO | SA_RESTART };
	bool is_needed = number == SIGALRM || (asks_to_end(number) && number != SIGHUP);
	struct sigaction old;
	sigset_t set;

	sigaction(number, NULL, &old);
	if (is_needed || old.sa_handler == SIG_DFL)
		sigaction(number, &action, NULL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

void signals_catch(void)
{
	static const int numbers[] = { SIGINT,	SIGTERM, SIGHUP,   SIGQUIT,   SIGUSR1,
				       SIGUSR2, SIGALRM, SIGXCPU,  SIGVTALRM, SIGPROF,
				       SIGPWR,	SIGIO,	 SIGSTKFLT };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		catch_signal(numbers[i]);
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		catch_signal(number);
}

void signals_watch_for_stall(uint64_t duration_ns, int status)
{
	stall_status = status;
	if (duration_ns)
		alarm((unsigned int)MIN(duration_ns / NS_PER_S + 1 + STALL_SECONDS,
					(uint64_t)INT32_MAX));
}

void signals_note_progress(bool armed)
{
	if (stall_status && (interruption.number || !armed))
		alarm(interruption.number ? STALL_SECONDS : 0);
}

void signals_stop_watching(void)
{
	alarm(0);
	stall_status = 0;
}

static void pass_over(int number)
{
	(void)number;
}

void signals_outlast_writer(void)
{
	const struct sigaction once = { .sa_handler = pass_over,
					.sa_flags = SA_RESETHAND | SA_RESTART };
	struct sigaction old;
	struct stat input;

	if (fstat(STDIN_FILENO, &input) == 0 &&
	    (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)) &&
	    sigaction(SIGINT, NULL, &old) == 0 && old.sa_handler == SIG_DFL)
		sigaction(SIGINT, &once, NULL);
}
