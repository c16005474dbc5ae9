/*
 * The output is always a new file, which is then renamed. Nothing that exists is ever opened for
 * writing, so a link or a pipe that is put there after the check is replaced, never followed.
 */
#include "cli/export_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/io.h"
#include "base/map.h"
#include "trace/reader.h"

static struct sdt_error *write_error(struct export_file *file)
{
	return error_system(errno, "cannot write to %s", buf_text(&file->label));
}

static struct sdt_error *check_not_trace(struct export_file *file, const struct stat *output,
					 const char *trace)
{
	struct stat input;
	int result = strcmp(trace, "-") == 0 ? fstat(STDIN_FILENO, &input) : stat(trace, &input);

	if (result < 0 || !S_ISREG(output->st_mode) ||
	    !file_id_equal(file_id_of(&input), file_id_of(output)))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "%s is the trace itself", buf_text(&file->label)),
			  "choose another name with -o");
}

static struct sdt_error *check_not_input(struct export_file *file, const struct stat *output,
					 struct view_files traces)
{
	for (size_t i = 0; i < traces.count; i++)
		TRY(check_not_trace(file, output, traces.paths[i]));
	return NULL;
}

/* An export can be made again, and a recording cannot. */
static struct sdt_error *check_no_recording(const char *path)
{
	AUTO_PTR(trace_reader) reader = NULL;
	AUTO_PTR(sdt_error) error = trace_reader_open(path, &reader);
	const struct trace_event *header;

	if (!error)
		error = trace_reader_next(reader, &header);
	if (error)
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "'%s' is a trace, and would be lost", path),
			  "choose another name with -o, or remove it first");
}

static void name_draft(struct export_file *file)
{
	snprintf(file->draft, sizeof(file->draft), ".sdt-export-%016" PRIx64, hash_bytes("", 0));
}

static struct sdt_error *create(struct export_file *file)
{
	const int flags = O_WRONLY | O_CLOEXEC;
	struct destination *destination = &file->destination;

	/* Without a name, it cannot be left behind. Naming it later needs /proc. */
	if (access("/proc/self/fd", F_OK) == 0)
		destination->fd = openat(destination->folder, ".", flags | O_TMPFILE, 0600);
	if (destination->fd < 0) {
		name_draft(file);
		destination->fd =
			openat(destination->folder, file->draft, flags | O_CREAT | O_EXCL, 0600);
	}
	if (destination->fd < 0) {
		*file->draft = '\0';
		return write_error(file);
	}
	destination_make_private(destination->fd);
	return NULL;
}

struct sdt_error *export_file_open(struct export_file *file, const char *path,
				   struct view_files traces)
{
	struct destination *destination = &file->destination;
	struct stat status;

	if (destination_descriptor(path) == STDOUT_FILENO) {
		buf_puts(&file->label, "standard output");
		destination->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
	} else {
		buf_printf(&file->label, "'%s'", path);
		TRY(destination_check(destination, path));
	}
	if (destination->folder < 0)
		return fstat(destination->fd, &status) < 0 ? write_error(file)
							   : check_not_input(file, &status, traces);
	if (fstatat(destination->folder, destination->name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
		TRY(check_not_input(file, &status, traces));
		TRY(check_no_recording(path));
	}
	return create(file);
}

struct sdt_error *export_file_write(void *context, const char *bytes, size_t size)
{
	struct export_file *file = context;

	return io_write_all(file->destination.fd, buf_text(&file->label), bytes, size);
}

struct sdt_error *export_file_commit(struct export_file *file)
{
	char link[32];

	if (file->destination.folder < 0)
		return NULL;
	if (!*file->draft) {
		name_draft(file);
		snprintf(link, sizeof(link), "/proc/self/fd/%d", file->destination.fd);
		if (linkat(AT_FDCWD, link, file->destination.folder, file->draft,
			   AT_SYMLINK_FOLLOW) < 0) {
			*file->draft = '\0';
			return write_error(file);
		}
	}
	if (close(fd_take(&file->destination.fd)) < 0 ||
	    renameat(file->destination.folder, file->draft, file->destination.folder,
		     file->destination.name) < 0)
		return write_error(file);
	*file->draft = '\0';
	return NULL;
}

void export_file_release(struct export_file *file)
{
	if (*file->draft)
		unlinkat(file->destination.folder, file->draft, 0);
	destination_release(&file->destination);
	buf_release(&file->label);
}
