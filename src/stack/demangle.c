/*
 * A mangled name refers back to its own parts, and each reference can double the result. libiberty
 * sets no bound on that, but keeps its state on the stack, so it can be left while it prints.
 */
#include "stack/demangle.h"

#include <setjmp.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define MANGLED_MAX 1024
#define PACK_REFERENCES_MAX 20

struct result {
	jmp_buf when_full;
	size_t size;
	char text[DEMANGLED_MAX];
};

static void append(const char *text, size_t size, void *context)
{
	struct result *result = context;

	if (size > sizeof(result->text) - result->size)
		longjmp(result->when_full, 1);
	if (size)
		memcpy(result->text + result->size, text, size);
	result->size += size;
}

/*
 * To expand a pack (Dp, sp, sZ or sP), the library follows all references before it prints any.
 * They look like S_, S1A_ and T0_. Counting too many is safe.
 */
static bool may_take_long(const char *name)
{
	size_t references = 0;

	for (const char *at = name; (at = strpbrk(at, "ST")); at++)
		references += at[1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '_';
	return references > PACK_REFERENCES_MAX && (strstr(name, "Dp") || strstr(name, "sp") ||
						    strstr(name, "sZ") || strstr(name, "sP"));
}

/* The library counts up to the number after FG or DG, also where it prints nothing. */
static bool has_many_lifetimes(const char *name)
{
	for (const char *at = name + 1; strncmp(name, "_R", 2) == 0 && (at = strchr(at, 'G'));
	     at++) {
		size_t digits = strcspn(at + 1, "_");

		if (strchr("FD", at[-1]) && digits > 1 && at[1 + digits])
			return true;
	}
	return false;
}

/* Rust's older names are also valid ones of C++, so it comes first. */
static bool run(const char *name, bool is_type, struct result *result)
{
	if (setjmp(result->when_full))
		return false;
	result->size = 0;
	if (!is_type && !has_many_lifetimes(name) &&
	    rust_demangle_callback(name, 0, append, result))
		return true;
	result->size = 0;
	return !may_take_long(name) &&
	       cplus_demangle_v3_callback(
		       name, DMGL_PARAMS | DMGL_ANSI | (is_type ? DMGL_TYPES : 0), append, result);
}

const char *demangle(const char *name, bool is_type, struct arena *arena)
{
	struct result result;

	/* GCC marks the name of a type that is private to its file with a star. */
	if (strlen(name) > MANGLED_MAX || !run(name + (is_type && *name == '*'), is_type, &result))
		return name;
	return arena_copy(arena, result.text, result.size) ?: name;
}
