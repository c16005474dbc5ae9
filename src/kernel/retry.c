#include "kernel/retry.h"

#include <errno.h>
#include <sys/file.h>

#include "base/units.h"

#define FIRST_PAUSE (NS_PER_MS / 4)
#define LONGEST_PAUSE (8 * NS_PER_MS)

struct retry retry_for_ms(uint64_t ms)
{
	return (struct retry){ clock_ns(CLOCK_MONOTONIC) + ms * NS_PER_MS, FIRST_PAUSE };
}

bool retry_wait(struct retry *retry)
{
	/* However slow the first attempt was, there is a second. */
	if (retry->pause > FIRST_PAUSE && clock_ns(CLOCK_MONOTONIC) >= retry->deadline)
		return false;
	nanosleep(&(struct timespec){ .tv_nsec = (long)retry->pause }, NULL);
	retry->pause = MIN(retry->pause * 2, LONGEST_PAUSE);
	return true;
}

struct sdt_error *lock_with_timeout(int fd, int operation, uint64_t ms, const char *what)
{
	struct retry retry = retry_for_ms(ms);

	do {
		if (flock(fd, operation | LOCK_NB) == 0)
			return NULL;
		if (errno != EWOULDBLOCK)
			return error_system(errno, "cannot lock %s", what);
	} while (retry_wait(&retry));
	return error_hint(error_new(ERROR_FAILED, "another process keeps %s locked", what),
			  "'lslocks' names it; if it is a stopped sdt, let it continue");
}
