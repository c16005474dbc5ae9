#include "engine/jump/conditions.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "engine/jump/shared.h"
#include "probe-cache/elf/elf_file.h"
#include "select/search/dynamic.h"

#define USE_UPROBES "record it as root, with --engine bpf or tracefs"

/* Beside sdt, as it was built, or where it is installed. */
static struct sdt_error *find_library(char **library)
{
	static const char *const places[] = { JUMP_LIBRARY, "../lib/sdt/" JUMP_LIBRARY };
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
	const char *folder = dirname(program);
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_SIZE(places) && !*library; i++) {
		snprintf(path, sizeof(path), "%s/%s", folder, places[i]);
		*library = realpath(path, NULL);
	}
	if (!*library)
		return error_hint(error_new(ERROR_FAILED,
					    "there is no " JUMP_LIBRARY
					    " in '%s' or in '%s/../lib/sdt'",
					    folder, folder),
				  "copy it along with sdt, or run 'make install'");
	if (strpbrk(*library, " :$"))
		return error_hint(error_new(ERROR_FAILED,
					    "LD_PRELOAD cannot name '%s', for the space, colon or "
					    "dollar sign in its path",
					    *library),
				  "move or install sdt elsewhere");
	return NULL;
}

struct sdt_error *jump_check_machine(char **library)
{
	char from = 0, to;

	TRY(find_library(library));
	if (process_vm_readv(getpid(), &(struct iovec){ &to, 1 }, 1, &(struct iovec){ &from, 1 }, 1,
			     0) < 0)
		return error_hint(
			error_system(errno, "a process cannot read its own memory safely"),
			"allow the system call process_vm_readv");
	return NULL;
}

static const char *flaw_of_file(const char *path, int fd, const struct stat *status, uid_t user)
{
	AUTO(arena) arena = { 0 };
	struct dynamic dynamic;
	AUTO_PTR(sdt_error) not_elf = dynamic_read(fd, path, &arena, &dynamic);

	if (not_elf) /* a script; its interpreter is told of once it runs */
		return NULL;
	if ((status->st_mode & S_ISUID && status->st_uid != user) ||
	    (status->st_mode & S_ISGID && status->st_mode & S_IXGRP && status->st_gid != getgid()))
		return "is set-uid or set-gid";
	if (user && fgetxattr(fd, "security.capability", NULL, 0) > 0)
		return "has file capabilities";
	if (dynamic.class != ELFCLASS64)
		return "is a 32-bit program";
	if (!dynamic.interpreter) /* the loader itself has a name */
		return dynamic.soname ? NULL : "is linked statically";
	return strstr(dynamic.interpreter, "ld-musl") ? "does not use the GNU C library" : NULL;
}

struct sdt_error *jump_check_program(const char *path, uid_t user)
{
	const char *tunables = getenv("GLIBC_TUNABLES") ?: "", *flaw = NULL;
	struct stat status;
	AUTO_FD int fd = -1;
	AUTO_PTR(sdt_error) unreadable = io_open_regular(AT_FDCWD, path, &fd, &status);

	if (!unreadable)
		flaw = flaw_of_file(path, fd, &status, user);
	if (flaw)
		return error_hint(error_new(ERROR_FAILED,
					    "the jump engine cannot load its library into '%s', "
					    "which %s",
					    path, flaw),
				  USE_UPROBES);
	if (strstr(tunables, "=SHSTK") || strstr(tunables, ",SHSTK") ||
	    strstr(tunables, "x86_shstk=on") ||
	    (strstr(tunables, "aarch64_gcs=") && !strstr(tunables, "aarch64_gcs=0")))
		return error_hint(error_new(ERROR_FAILED,
					    "the jump engine cannot patch a program that has a "
					    "shadow stack, as GLIBC_TUNABLES asks"),
				  "take that out of GLIBC_TUNABLES, or " USE_UPROBES);
	return NULL;
}
