/* Small helpers for the compiler, and scope-bound cleanup. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define MUST_CHECK __attribute__((warn_unused_result))
/* Keeps a rare path out of a hot function, which then saves no registers. */
#define NOINLINE __attribute__((noinline))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* AUTO(plan) p = { 0 }; calls plan_release(&p) at the end of the scope. */
#define AUTO(type) __attribute__((cleanup(type##_release))) struct type

/* AUTO_PTR(binary) b = NULL; frees b with the function given to DEFINE_AUTO_PTR. */
#define AUTO_PTR(type) __attribute__((cleanup(type##_auto_free))) struct type *
#define DEFINE_AUTO_PTR(type, free_function)                                                       \
	static inline void type##_auto_free(struct type **object)                                  \
	{                                                                                          \
		if (*object)                                                                       \
			free_function(*object);                                                    \
	}

#define AUTO_FREE __attribute__((cleanup(auto_free)))
#define AUTO_FD __attribute__((cleanup(fd_close)))

/* Moves a pointer out of an AUTO_PTR or AUTO_FREE variable. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__auto_type taken_ = (pointer);                                                    \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline void auto_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline int fd_take(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}
