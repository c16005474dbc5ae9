/* A script, which is read for the programs that it may run. Nothing is run. */
#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/io.h"
#include "select/search/wrapper.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(wrapped_programs) programs = { 0 };
	AUTO_FD int fd = memfd_create("script", 0);
	char path[32];

	assert(fd >= 0 && !io_write_all(fd, "the input", data, size));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	error_free(wrapper_find_programs(path, (char *[]){ path, NULL }, &(struct launchers){ 0 },
					 &programs));
	assert(programs.count <= WRAPPED_PROGRAMS_MAX);
	return 0;
}
