#include "evtr/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/io.h"

#define WINDOW_LOG_MAX 27
#define BLOCK_HEADER_SIZE 3
#define PACKED_SIZE ((size_t)128 * 1024)

struct evtr_input {
	int fd;
	char *name;
	off_t start; /* or -1 if it cannot seek */
	uint64_t file_size;
	struct evtr_waiter waiter;
	ZSTD_DCtx *zstd; /* NULL for a plain file */
	struct progress {
		uint64_t taken, given;
		size_t at, size; /* what is left in `packed` */
		size_t wanted;	 /* zstd's last answer: 0 between frames */
		bool has_more;	 /* zstd may hold output */
	} progress;
	uint8_t packed[PACKED_SIZE];
};

static struct sdt_error *open_source(struct evtr_input *input, const char *path)
{
	struct sdt_error *error;

	if (strcmp(path, "-") == 0) {
		TRY_ALLOC(input->name = strdup("standard input"));
		input->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
		return input->fd < 0 ? error_system(errno, "cannot read standard input") : NULL;
	}
	TRY_ALLOC(input->name = malloc(strlen(path) + sizeof("''")));
	sprintf(input->name, "'%s'", path);
	error = io_open_regular(AT_FDCWD, path, &input->fd, NULL);
	if (error && error->kind == ERROR_DAMAGED)
		return error_hint(error, "name a file, or '-' to read standard input");
	return error;
}

struct sdt_error *evtr_input_open(const char *path, struct evtr_input **input)
{
	struct evtr_input *made = calloc(1, sizeof(*made));
	struct sdt_error *error;
	struct stat status;

	TRY_ALLOC(made);
	made->fd = -1;
	made->start = -1;
	error = open_source(made, path);
	if (error) {
		evtr_input_close(made);
		return error;
	}
	if (fstat(made->fd, &status) == 0 && S_ISREG(status.st_mode)) {
		made->start = lseek(made->fd, 0, SEEK_CUR);
		made->file_size = (uint64_t)status.st_size;
	}
	*input = made;
	return NULL;
}

void evtr_input_close(struct evtr_input *input)
{
	if (!input)
		return;
	fd_close(&input->fd);
	ZSTD_freeDCtx(input->zstd);
	free(input->name);
	free(input);
}

void evtr_input_set_waiter(struct evtr_input *input, struct evtr_waiter waiter)
{
	input->waiter = waiter;
}

static struct sdt_error *read_some(struct evtr_input *input, void *bytes, size_t room, size_t *size)
{
	ssize_t got;

	if (input->start < 0 && input->waiter.before_wait)
		TRY(input->waiter.before_wait(input->waiter.context));
	while ((got = read(input->fd, bytes, room)) < 0) {
		if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, -1);
		else if (errno != EINTR)
			return error_system(errno, "cannot read %s", input->name);
	}
	*size = (size_t)got;
	input->progress.taken += *size;
	return NULL;
}

static struct sdt_error *refill(struct evtr_input *input)
{
	input->progress.at = input->progress.size = 0;
	return read_some(input, input->packed, PACKED_SIZE, &input->progress.size);
}

/* No evtr record starts as a zstd frame or a skippable frame does, so one byte tells. */
static struct sdt_error *detect(struct evtr_input *input)
{
	uint8_t first;

	TRY(refill(input));
	first = input->progress.size ? input->packed[0] : 0;
	if (first != (ZSTD_MAGICNUMBER & 0xff) &&
	    (first & 0xf0) != (ZSTD_MAGIC_SKIPPABLE_START & 0xff))
		return NULL;
	TRY_ALLOC(input->zstd = ZSTD_createDCtx());
	ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
	return NULL;
}

static struct sdt_error *over_limit(const struct evtr_input *input, const char *what)
{
	return error_hint(error_new(ERROR_LIMIT, "%s %s", input->name, what),
			  "if you trust the file, expand it with 'zstd -d' first");
}

static struct sdt_error *zstd_failure(const struct evtr_input *input, size_t result)
{
	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return error_memory();
	if (ZSTD_getErrorCode(result) == ZSTD_error_frameParameter_windowTooLarge)
		return over_limit(input, "needs a zstd window over the limit of 128 MiB");
	return evtr_input_damage(input, input->progress.given, ZSTD_getErrorName(result));
}

/*
 * A call that fails does not say what it had expanded by then. So each call gets one thing to do:
 * pass on output, or take a header, or take a block without the next one's header.
 */
static struct sdt_error *expand_step(struct evtr_input *input, ZSTD_outBuffer *out)
{
	struct progress *progress = &input->progress;
	size_t step = MAX(progress->wanted, (size_t)BLOCK_HEADER_SIZE + 1) - BLOCK_HEADER_SIZE;
	ZSTD_inBuffer in = { input->packed, progress->at, progress->at };

	if (!progress->has_more)
		in.size = MIN(progress->size, progress->at + step);
	progress->wanted = ZSTD_decompressStream(input->zstd, out, &in);
	if (ZSTD_isError(progress->wanted))
		return zstd_failure(input, progress->wanted);
	progress->at = in.pos;
	progress->has_more = progress->wanted && out->pos == out->size;
	return NULL;
}

static struct sdt_error *expand(struct evtr_input *input, void *bytes, size_t room, size_t *size)
{
	struct progress *progress = &input->progress;
	ZSTD_outBuffer out = { bytes, room, 0 };

	if (progress->given > EVTR_EXPANSION_ALLOWANCE + progress->taken * EVTR_EXPANSION_MAX)
		return over_limit(input, "expands past the limit of 1,024 times its size");
	while (!out.pos) {
		if (progress->at == progress->size && !progress->has_more) {
			TRY(refill(input));
			if (!progress->size && progress->wanted)
				return evtr_input_damage(input, progress->given, NULL);
			if (!progress->size)
				break;
		}
		TRY(expand_step(input, &out));
	}
	*size = out.pos;
	progress->given += out.pos;
	return NULL;
}

struct sdt_error *evtr_input_read(struct evtr_input *input, void *bytes, size_t room, size_t *size)
{
	struct progress *progress = &input->progress;

	if (!progress->taken)
		TRY(detect(input));
	if (input->zstd)
		return expand(input, bytes, room, size);
	if (progress->taken && progress->at == progress->size)
		return read_some(input, bytes, room, size);
	*size = MIN(room, progress->size - progress->at);
	memcpy(bytes, input->packed + progress->at, *size);
	progress->at += *size;
	return NULL;
}

struct sdt_error *evtr_input_rewind(struct evtr_input *input)
{
	if (input->start < 0 || lseek(input->fd, input->start, SEEK_SET) < 0)
		return error_hint(error_new(ERROR_FAILED, "cannot read %s twice", input->name),
				  "save it to a file first");
	ZSTD_freeDCtx(TAKE(input->zstd));
	input->progress = (struct progress){ 0 };
	return NULL;
}

const char *evtr_input_name(const struct evtr_input *input)
{
	return input->name;
}

bool evtr_input_is_compressed(const struct evtr_input *input)
{
	return input->zstd;
}

/* A recorder holds a lock on its file, until it ends in whatever way. */
bool evtr_input_is_being_written(const struct evtr_input *input)
{
	if (input->start < 0)
		return false;
	if (flock(input->fd, LOCK_SH | LOCK_NB) < 0)
		return errno == EWOULDBLOCK;
	flock(input->fd, LOCK_UN);
	return false;
}

uint64_t evtr_input_size(const struct evtr_input *input)
{
	return MAX(input->file_size, input->progress.taken);
}

struct sdt_error *evtr_input_damage(const struct evtr_input *input, uint64_t offset,
				    const char *cause)
{
	const char *of = input->zstd ? " of its expanded data" : "";

	if (!cause && evtr_input_is_being_written(input))
		return error_hint(
			error_new(ERROR_DAMAGED,
				  "%s is still being written, and ends at offset %" PRIu64
				  "%s so far",
				  input->name, offset, of),
			"the events before that were read; read it again later for the rest");
	if (!input->progress.taken)
		return error_new(ERROR_DAMAGED, "%s is empty: it ends at offset 0", input->name);
	if (cause && !offset)
		return error_hint(error_new(ERROR_DAMAGED,
					    "%s is not an evtr file, or is damaged at offset 0: %s",
					    input->name, cause),
				  "'sdt record' makes a trace");
	if (cause)
		return error_hint(error_new(ERROR_DAMAGED,
					    "%s is damaged at offset %" PRIu64 "%s: %s",
					    input->name, offset, of, cause),
				  "only the events before that were read");
	return error_hint(error_new(ERROR_DAMAGED, "%s is cut short at offset %" PRIu64 "%s",
				    input->name, offset, of),
			  "the events before that were read; its recorder was killed, or this is a "
			  "part of the file");
}
