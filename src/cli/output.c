#include "cli/output.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/io.h"

PRINTF(2, 0) static void say_line(const char *prefix, const char *format, va_list values)
{
	AUTO(buf) line = { 0 };
	AUTO_FREE char *text = NULL;

	if (vasprintf(&text, format, values) < 0) {
		text = NULL;
		fputs("sdt: out of memory\n", stderr);
		return;
	}
	buf_puts(&line, prefix);
	escape_terminal(&line, text, strlen(text));
	buf_putc(&line, '\n');
	fflush(stdout);
	fputs(buf_text(&line), stderr);
}

void say(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	say_line("sdt: ", format, values);
	va_end(values);
}

void say_more(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	say_line("     ", format, values);
	va_end(values);
}

void say_error(const struct sdt_error *error)
{
	say("%s", error->message);
	if (error->errnum == EMFILE)
		say_more("sdt has run out of file descriptors; raise the limit with 'ulimit -n'");
	else if (error->hint)
		say_more("%s", error->hint);
}

static void say_notice(void *context, enum notice_level level, const char *text)
{
	(void)context;
	say("%s%s", level == NOTICE_WARNING ? "warning: " : "", text);
}

const struct notifier say_notifier = { say_notice, NULL };

bool output_has_colour(int fd)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");

	return isatty(fd) && !(refused && *refused) && !(terminal && strcmp(terminal, "dumb") == 0);
}

struct sdt_error *output_take(void *context, const char *bytes, size_t size)
{
	(void)context;
	return io_write_all(STDOUT_FILENO, "standard output", bytes, size);
}

struct sdt_error *output_write(struct buf *out)
{
	size_t size = out->size;

	out->size = 0;
	TRY(buf_check(out));
	return io_write_all(STDOUT_FILENO, "standard output", out->data, size);
}

struct sdt_error *output_finish(void)
{
	if (fflush(stdout) != 0 || ferror(stdout))
		return error_system(errno, "cannot write to standard output");
	return NULL;
}

struct sdt_error *output_check_reader(void)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	if (poll(&out, 1, 0) > 0 && out.revents & POLLERR)
		return error_system(EPIPE, "cannot write to standard output");
	return NULL;
}

bool output_is_closed_pipe(const struct sdt_error *error)
{
	return error->errnum == EPIPE;
}
