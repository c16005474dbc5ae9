/* Names and types of probes' arguments, from DTrace provider files and built into sdt. */
#pragma once

#include "base/notice.h"
#include "probe-cache/binary.h"
#include "select/signature/provider.h"

struct signatures;

/* The built-in signatures, and before them those of the given .d files. */
struct sdt_error *signatures_load(const struct strings *paths, struct signatures **signatures);
void signatures_free(struct signatures *signatures);
DEFINE_AUTO_PTR(signatures, signatures_free)

/* The first declaration of each probe in turn; NULL after the last. */
const struct signature *signatures_probe(const struct signatures *signatures, size_t index);
/* Whether the spec matches a probe that has a signature. */
bool signatures_know(const struct signatures *signatures, const struct spec *spec);
/* One for each probe that sdt knows by itself; NULL past the last. */
const struct signature *signatures_built_in(const struct signatures *signatures, size_t index);

typedef bool probe_test(const void *context, const char *provider, const char *name);

/* Warns of each of the user's files that declares no probe which passes the test. */
void signatures_warn_unused(const struct signatures *signatures, probe_test *is_used,
			    const void *context, const struct notifier *notifier);

/*
 * The first signature whose count and sizes agree with the site's note, or NULL. `passed_over`
 * is one from the user's files that does not agree, if none of theirs does.
 */
struct signature_match {
	const struct signature *signature, *passed_over;
	const struct remark *silence_hint, *warning;
};

struct sdt_error *signatures_match(const struct signatures *signatures, const struct binary *binary,
				   const struct site *site, struct signature_match *match);

/* The type of an operand that agrees with the parameter; false if the note is to decide. */
bool parameter_type(const struct parameter *parameter, const struct binary *binary,
		    enum value_type *type);

/* Whether it fits a register: not a struct, and not a long double. */
static inline bool operand_is_scalar(const struct operand *operand)
{
	return size_is_scalar(operand->size);
}

static inline bool operand_is_integer(const struct operand *operand)
{
	return operand_is_scalar(operand) && !operand->is_float;
}
