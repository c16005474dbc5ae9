#include "record/environment.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "base/io.h"
#include "base/units.h"

#define DESCRIPTORS_MIN 20

/* Several for each CPU, and one for each binary. */
static struct sdt_error *allow_all_descriptors(void)
{
	uint64_t needed = DESCRIPTORS_MIN + 3 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return NULL;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	/* Found out later, it could look like a process that is gone. */
	return limit.rlim_max < needed
		       ? error_system(EMFILE, "a recording needs %" PRIu64 " file descriptors",
				      needed)
		       : NULL;
}

/* NSpid lists a process's ids from the namespace of this /proc down to its own. */
static bool proc_is_of_own_namespace(void)
{
	AUTO(buf) status = { 0 };
	AUTO_PTR(sdt_error) error = io_read_file(AT_FDCWD, "/proc/self/status", MIB, &status);
	const char *ids = strstr(buf_text(&status), "\nNSpid:\t");

	return !error && (!ids || ids[8 + strspn(ids + 8, "0123456789")] == '\n');
}

/* Without /proc, or after "unshare --pid" alone, sdt mounts one that only it sees. */
static struct sdt_error *ensure_own_proc(void)
{
	if (proc_is_of_own_namespace())
		return NULL;
	if (unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
	    mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL) == 0)
		return NULL;
	return error_hint(error_system(errno, "/proc is not that of sdt's PID namespace"),
			  "mount it: mount -t proc proc /proc");
}

static struct sdt_error *check_clock(void)
{
	AUTO(buf) offsets = { 0 };
	const char *line;

	error_free(io_read_file(AT_FDCWD, "/proc/self/timens_offsets", MIB, &offsets));
	line = strstr(buf_text(&offsets), "monotonic");
	if (!line || strcspn(line, "123456789") >= strcspn(line, "\n"))
		return NULL;
	return error_hint(error_new(ERROR_FAILED, "sdt is in a time namespace, whose clock differs "
						  "from the one that the kernel stamps hits with"),
			  "run sdt outside it, and name the process with -p");
}

struct sdt_error *environment_prepare(void)
{
	TRY(allow_all_descriptors());
	TRY(ensure_own_proc());
	return check_clock();
}
