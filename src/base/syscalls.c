#include "base/syscalls.h"

#include <stddef.h>
#include <sys/syscall.h>

#include "base/macros.h"

/* The build lists them from the kernel's headers. */
static const char *const native_syscalls[] = {
#include "native_syscalls.h"
};

#ifdef __x86_64__
static const char *const i386_syscalls[] = {
#include "i386_syscalls.h"
};
#else
static const char *const i386_syscalls[] = { NULL };
#endif

const char *syscall_name(long number, bool is_i386)
{
	const char *const *names = is_i386 ? i386_syscalls : native_syscalls;
	size_t count = is_i386 ? ARRAY_SIZE(i386_syscalls) : ARRAY_SIZE(native_syscalls);

	return (size_t)number < count ? names[number] : NULL;
}
